import { pause } from '../../base/async.ts';
import { messageOf } from '../../base/errors.ts';
import type { KubeObject, Ref } from '../../model/objects.ts';
import { Cache, type CacheOptions, type Scope, versionOf } from './cache.ts';
import type { Reflector, ReflectorDeps, Sink, WatchSource } from './reflector.ts';

export interface InformerOptions<Wire, View> extends WatchSource, CacheOptions<Wire, View> {
  /** The first list waits for this. */
  readonly after?: Promise<unknown>;
  /** For an optional kind: called when lists begin to fail, or work again. */
  readonly onFailureChange?: () => void;
}

/** A namespace over its quota is listed again for at most a fifth of the time. */
const REFILL = { minDelayMs: 1000, restFactor: 4 };

/** A cache that a reflector keeps up to date. */
export class Informer<Wire extends KubeObject, View> extends Cache<Wire, View> implements Sink<Wire> {
  readonly #options: InformerOptions<Wire, View>;
  readonly #reflector: Reflector<Wire>;
  readonly #deps: ReflectorDeps;
  readonly #truncationListeners: ((namespace: string) => void)[] = [];
  readonly #refillListeners: ((namespace: string) => void)[] = [];
  /** The namespaces that are being refilled: whether another pass is due, and whether this one left anything out. */
  readonly #refills = new Map<string, { isDue: boolean; hasRefused: boolean }>();
  #awaitingList: (() => void)[] = [];
  #isListing = false;
  #hasSynced = false;
  #isStopped = false;
  #failure: Error | undefined;

  /** Resolves when the first list is in the cache, or the informer is stopped. */
  readonly synced: Promise<void> = this.#nextList();

  constructor(options: InformerOptions<Wire, View>, reflector: Reflector<Wire>, deps: ReflectorDeps) {
    super(options);
    this.#options = options;
    this.#reflector = reflector;
    this.#deps = deps;
    reflector.add(this);
  }

  get after(): Promise<unknown> | undefined {
    return this.#options.after;
  }

  get hasSynced(): boolean {
    return this.#hasSynced;
  }

  /** Why the last list failed, if the kind is optional or not installed. */
  get failure(): Error | undefined {
    return this.#failure;
  }

  get isStopped(): boolean {
    return this.#isStopped;
  }

  stop(): void {
    this.#isStopped = true;
    this.#reflector.remove(this);
    this.#releaseWaiters();
  }

  /** Resolves when the cache holds a list that began after this call. */
  refresh(): Promise<void> {
    this.#reflector.relist();
    return this.#nextList();
  }

  /** Not during a list, which could not tell whether an object that it lacks was read before or after it. */
  override async backfill(scope: Scope, objects: AsyncIterable<Wire>): Promise<void> {
    while (this.#isListing && !this.#isStopped) await this.#nextList();
    return super.backfill(scope, objects);
  }

  override beginList(): void {
    this.#isListing = true;
    super.beginList();
  }

  /** Lists these objects live, and takes in those that the watch passed over. */
  load(scope: Scope): Promise<void> {
    return this.backfill(scope, this.#deps.client.stream<Wire>(this.#options.type, { ...this.#options, ...scope }));
  }

  /** Reads live, and says whether the cache holds the same objects at the same versions, as far as it has room. */
  async matchesLive(namespace = this.#options.namespace): Promise<boolean> {
    const { type, filter } = this.#options;
    const isTruncated = namespace !== undefined && this.truncated.has(namespace);
    let matched = 0;
    for await (const live of this.#deps.client.stream<Wire>(type, { ...this.#options, namespace })) {
      const held = this.versionAt(live.metadata);
      if (held === versionOf(live)) matched += 1;
      else if (held !== undefined || (!isTruncated && filter?.(live) !== false)) return false;
    }
    return matched === (namespace === undefined ? this.all() : this.inNamespace(namespace)).length;
  }

  /** Called when a namespace goes over its quota, or is back within it. */
  onTruncationChange(listener: (namespace: string) => void): void {
    this.#truncationListeners.push(listener);
  }

  /** Called after each `refill`. It is the only sign that an object which was left out may have been deleted. */
  onRefilled(listener: (namespace: string) => void): void {
    this.#refillListeners.push(listener);
  }

  /** Looks again, soon, at what was left out of a namespace that is over its quota. */
  refill(namespace: string): void {
    if (!this.truncated.has(namespace)) return;
    const running = this.#refills.get(namespace);
    if (running) running.isDue = true;
    else void this.#refillWhileDue(namespace);
  }

  /** An edit can make room too: the object leaves the filter, or is no longer too large. */
  override put(object: Wire): void {
    const { namespace } = object.metadata;
    if (namespace === undefined || !this.truncated.has(namespace)) return super.put(object);
    const wasHeld = this.versionAt(object.metadata) !== undefined;
    super.put(object);
    const isAdmitted = !wasHeld && this.versionAt(object.metadata) !== undefined;
    if (isAdmitted || this.#options.filter?.(object) === false) this.refill(namespace);
  }

  /** Only a list can tell what has room after a deletion, or whether anything is still left out. */
  override drop(ref: Ref, resourceVersion: string | bigint): void {
    super.drop(ref, resourceVersion);
    if (ref.namespace !== undefined) this.refill(ref.namespace);
  }

  onListed(failure: Error | undefined): void {
    const isNews = this.#hasSynced && (failure === undefined) !== (this.#failure === undefined);
    if (this.#hasSynced && !failure) for (const namespace of this.truncated) this.refill(namespace);
    this.#failure = failure;
    this.#isListing = false;
    this.#hasSynced = true;
    this.#releaseWaiters();
    if (isNews) this.#options.onFailureChange?.();
  }

  protected override setTruncated(namespace: string, isTruncated: boolean): void {
    const refill = this.#refills.get(namespace);
    if (refill && isTruncated) refill.hasRefused = true;
    if (this.truncated.has(namespace) === isTruncated) return;
    super.setTruncated(namespace, isTruncated);
    for (const listener of this.#truncationListeners) listener(namespace);
  }

  async #refillWhileDue(namespace: string): Promise<void> {
    const refill = { isDue: true, hasRefused: false };
    this.#refills.set(namespace, refill);
    for (let tookMs = 0; ;) {
      await pause(Math.max(REFILL.minDelayMs, tookMs * REFILL.restFactor));
      if (!refill.isDue || this.#isStopped) break;
      Object.assign(refill, { isDue: false, hasRefused: false });
      const startedAt = performance.now();
      try {
        await this.load({ namespace });
        this.setTruncated(namespace, refill.hasRefused);
        for (const listener of this.#refillListeners) listener(namespace);
      } catch (error) {
        this.#deps.log.debug('could not refill a cache', { error: messageOf(error) });
        refill.isDue = true;
      }
      tookMs = performance.now() - startedAt;
    }
    this.#refills.delete(namespace);
  }

  #nextList(): Promise<void> {
    return new Promise((resolve) => this.#awaitingList.push(resolve));
  }

  #releaseWaiters(): void {
    for (const resolve of this.#awaitingList.splice(0)) resolve();
  }
}
