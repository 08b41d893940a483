import { SECRET } from '../api/resource-type.ts';
import { pause } from '../base/async.ts';
import { Backoff } from '../base/backoff.ts';
import { messageOf } from '../base/errors.ts';
import { FairLimiter } from '../base/fair-limiter.ts';
import { MultiMap } from '../base/multi-map.ts';
import type { Informer } from '../kube/cache/informer.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import {
  type ExistingSecret,
  isLabelledCopy,
  observeCopy,
  type ObservedCopy,
  viewExistingSecret,
} from '../model/copies.ts';
import { keyOf, type KubeObject, type Ref, refOf, type Secret } from '../model/objects.ts';
import { isDeliveredHere } from '../model/owner.ts';
import type { SecretContent } from '../model/secret-content.ts';
import { ownerKey, type OwnerRef, parseOwnerKey } from './claims.ts';

/** A tenant can put our marks on any number of Secrets. Those with a name that we deliver under do not count. */
const MAX_COPIES_PER_NAMESPACE = 1000;
/** The API server looks at every Secret to find those of one name. For more names than this, one list of all is cheaper. */
const MAX_LISTS_BY_NAME = 4;
const LOCAL_LOADS = { total: 16, perTenant: 2 };
const LOAD_RETRY = { firstMs: 250, maxMs: 30_000 };

/** A live read of a copy. */
export interface CopyReading {
  readonly live: Secret;
  readonly observed: ObservedCopy;
}

/**
 * Our copies, and other Secrets that have a name which we deliver under, by the shared watch of Secrets' metadata.
 * Any edit gives a Secret a new resourceVersion, and what was observed of its data counts for that version alone.
 */
export class ExistingSecrets {
  readonly cache: Informer<KubeObject, ExistingSecret>;
  /** By `ownerKey`. */
  readonly copiesOf: (owner: string) => ReadonlySet<ExistingSecret>;
  readonly #runtime: Runtime;
  readonly #observed = new WeakMap<ExistingSecret, ObservedCopy>();
  /** A cluster-scoped resource wants a name everywhere, and a namespaced one wants `namespace/name`. */
  readonly #ownersByName = new MultiMap<string, string>();
  readonly #namesByOwner = new Map<string, readonly string[]>();
  readonly #othersNamed: (name: string) => ReadonlySet<ExistingSecret>;
  /** Names that the cache has not been filled in for yet. */
  readonly #unloaded = new Set<string>();
  readonly #unloadedLocal = new Set<string>();
  readonly #localLoads = new FairLimiter(LOCAL_LOADS);
  readonly #loadListeners: ((owner: OwnerRef) => void)[] = [];
  readonly #observationListeners: ((ref: Ref) => void)[] = [];
  #hasListBegun = false;
  #isLoading = false;

  /** The first list waits for `namesKnown`, so that it finds all that is needed. */
  constructor(
    runtime: Runtime,
    namesKnown: Promise<unknown>,
    ownerIn: (namespace: string | undefined, stamped: OwnerRef) => OwnerRef,
  ) {
    this.#runtime = runtime;
    const isNamed = (ref: Ref): boolean => this.#isNamed(ref);
    this.cache = runtime.informers.start({
      type: SECRET,
      metadataOnly: true,
      after: namesKnown.then(() => (this.#hasListBegun = true)),
      filter: ({ metadata }) => isNamed(metadata) || (isLabelledCopy(metadata) && isDeliveredHere(metadata)),
      view: viewExistingSecret,
      quota: { max: MAX_COPIES_PER_NAMESPACE, isExempt: isNamed },
    });
    this.copiesOf = this.cache.index(({ namespace, owner }) => (owner ? [ownerKey(ownerIn(namespace, owner))] : []));
    this.#othersNamed = this.cache.index(({ is, owner, name }) => (is === 'copy' && owner ? [] : [name]));
  }

  /** The resource now delivers under these names and no others. */
  setNames(resource: OwnerRef, secretNames: readonly string[]): void {
    const [owner, { namespace }] = [ownerKey(resource), resource];
    const names = secretNames.map((name) => keyOf({ namespace, name }));
    const dropped = this.#namesByOwner.get(owner)?.filter((name) => !names.includes(name)) ?? [];
    for (const name of names) {
      const isNew = this.#hasListBegun && !this.#ownersByName.has(name);
      this.#ownersByName.add(name, owner);
      if (isNew && namespace === undefined) this.#unloaded.add(name);
      else if (isNew && !this.#unloadedLocal.has(name)) void this.#loadLocal(name);
    }
    for (const name of dropped) {
      this.#ownersByName.delete(name, owner);
      this.#forgetOthers(refOf(name));
    }
    if (names.length > 0) this.#namesByOwner.set(owner, names);
    else this.#namesByOwner.delete(owner);
    if (this.#unloaded.size > 0 && !this.#isLoading) void this.#loadNames();
  }

  /** Whether this Secret does not exist if the cache lacks it. */
  knows(ref: Ref): boolean {
    const isKnownEverywhere = this.#ownersByName.has(ref.name) && !this.#unloaded.has(ref.name);
    const key = keyOf(ref);
    return (
      isKnownEverywhere || (this.#ownersByName.has(key) ? !this.#unloadedLocal.has(key) : !this.#unloaded.has(ref.name))
    );
  }

  /** Called for each resource that has a name which has just become known. */
  onLoaded(listener: (owner: OwnerRef) => void): void {
    this.#loadListeners.push(listener);
  }

  onObserved(listener: (ref: Ref) => void): void {
    this.#observationListeners.push(listener);
  }

  /** Undefined unless the Secret's present version has been read, or written by us. */
  observedAt(ref: Ref): ObservedCopy | undefined {
    const existing = this.cache.get(ref);
    return existing && this.#observed.get(existing);
  }

  async read(ref: Ref, content: SecretContent): Promise<CopyReading | undefined> {
    const live = await this.#runtime.reader.get<Secret>(SECRET, ref);
    return live && { live, observed: this.remember(live, content) };
  }

  /** Whether the Secret holds this content. It reads live if it has to. */
  async holds(ref: Ref, content: SecretContent): Promise<boolean> {
    if (this.cache.get(ref)?.is !== 'copy') return false;
    const isKnownTo = this.observedAt(ref)?.digest === content.digest;
    return isKnownTo || (await this.read(ref, content))?.observed.digest === content.digest;
  }

  remember(live: Secret, content: SecretContent): ObservedCopy {
    const observed = observeCopy(live, content);
    this.cache.remember(live);
    const existing = this.cache.get(live.metadata);
    if (existing?.resourceVersion === observed.resourceVersion) this.#observed.set(existing, observed);
    for (const listener of this.#observationListeners) listener(live.metadata);
    return observed;
  }

  #isNamed(ref: Ref): boolean {
    return this.#ownersByName.has(ref.name) || this.#ownersByName.has(keyOf(ref));
  }

  #forgetOthers(ref: Ref): void {
    const others = this.#othersNamed(ref.name);
    for (const secret of ref.namespace === undefined ? others : [this.cache.get(ref)])
      if (secret && others.has(secret) && !this.#isNamed(secret)) this.cache.forget(secret);
  }

  /** Apart from the other names, so that a tenant can neither delay those nor have the whole cluster listed. */
  async #loadLocal(name: string): Promise<void> {
    const ref = refOf(name);
    const load = async (): Promise<void> => {
      if (this.#ownersByName.has(name)) await this.cache.load(ref);
    };
    this.#unloadedLocal.add(name);
    await this.cache.synced;
    for (const backoff = new Backoff(); this.#unloadedLocal.has(name) && !this.cache.isStopped;) {
      await this.#localLoads.run(ref.namespace, load).then(
        () => this.#markLoaded(name),
        (error: unknown) => this.#backOff(backoff, error),
      );
    }
  }

  /** The watch kept nothing of Secrets with these names before they were wanted. */
  async #loadNames(): Promise<void> {
    this.#isLoading = true;
    await this.cache.synced;
    for (const backoff = new Backoff(); this.#unloaded.size > 0 && !this.cache.isStopped;) {
      const names = [...this.#unloaded];
      const scopes = names.length > MAX_LISTS_BY_NAME ? [{}] : names.map((name) => ({ name }));
      try {
        await Promise.all(scopes.map((scope) => this.cache.load(scope)));
        for (const name of names) this.#markLoaded(name);
      } catch (error) {
        await this.#backOff(backoff, error);
      }
    }
    this.#isLoading = false;
  }

  #backOff(backoff: Backoff, error: unknown): Promise<void> {
    this.#runtime.log.warn('could not look for existing Secrets', { error: messageOf(error) });
    return pause(backoff.fail(LOAD_RETRY));
  }

  #markLoaded(name: string): void {
    for (const unloaded of [this.#unloaded, this.#unloadedLocal]) unloaded.delete(name);
    for (const owner of this.#ownersByName.get(name))
      for (const listener of this.#loadListeners) listener(parseOwnerKey(owner));
  }
}
