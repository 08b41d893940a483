import { MultiMap } from '../../base/multi-map.ts';
import { keyOf, type KubeObject, type Ref } from '../../model/objects.ts';
import { cacheBehind } from '../client/errors.ts';

/** One of the two is undefined for an object that came or went. */
export type ChangeListener<T> = (ref: Ref, before: T | undefined, after: T | undefined) => void;

/** How much of one namespace a cache holds. */
export interface Quota<View> {
  readonly max: number;
  /** Held however full the namespace is. */
  readonly isExempt?: (view: View) => boolean;
  /** Not held however empty it is. */
  readonly isOversized?: (view: View) => boolean;
  /** With this, an object displaces a later one that is not exempt. Without, the first to come stay. */
  readonly order?: (a: View, b: View) => number;
  /** Gets each object that is left out or displaced. */
  readonly onRefused?: (view: View) => void;
}

export interface CacheOptions<Wire, View> {
  /** What to keep of each object. It must be small and must not throw, whatever a tenant wrote. */
  readonly view: (object: Wire) => View;
  /** Of other objects nothing is kept. */
  readonly filter?: (object: Wire) => boolean;
  readonly quota?: Quota<View>;
}

/** Some objects of a type: those of one namespace, of one name, or both. */
export type Scope = Partial<Ref>;

interface Entry<View> {
  version: bigint;
  /** The last list that showed the object. */
  listed: number;
  readonly view: View;
}

interface HeldView<View> {
  readonly name: string;
  readonly view: View;
}

/**
 * What we keep of the objects of one type: a view of each, small enough to hold for a whole cluster.
 * It never goes back in time, so our own writes can enter it before the watch reports them.
 */
export class Cache<Wire extends KubeObject, View> {
  readonly #options: CacheOptions<Wire, View>;
  readonly #byNamespace = new Map<string | undefined, Map<string, Entry<View>>>();
  readonly #listeners: ChangeListener<View>[] = [];
  readonly #truncated = new Set<string>();
  /** Of a full namespace, until it changes: a refusal must not cost a look at all that it holds. */
  readonly #firstToGo = new Map<string | undefined, HeldView<View> | undefined>();
  readonly #backfills = new Set<{ readonly scope: Scope; readonly overtaken: Set<string> }>();
  /** The cache has every change up to this resourceVersion. */
  #position = 0n;
  #lists = 0;

  constructor(options: CacheOptions<Wire, View>) {
    this.#options = options;
  }

  get({ namespace, name }: Ref): View | undefined {
    return this.#byNamespace.get(namespace)?.get(name)?.view;
  }

  inNamespace(namespace: string): View[] {
    return Array.from(this.#byNamespace.get(namespace)?.values() ?? [], ({ view }) => view);
  }

  all(): View[] {
    return [...this.#byNamespace.values()].flatMap((entries) => Array.from(entries.values(), ({ view }) => view));
  }

  /** The namespaces that have objects beyond their quota. */
  get truncated(): ReadonlySet<string> {
    return this.#truncated;
  }

  onChange(listener: ChangeListener<View>): void {
    this.#listeners.push(listener);
  }

  /** Looks views up by other keys. Call it before `onChange`, so that listeners find it up to date. */
  index(keysOf: (view: View) => Iterable<string>): (key: string) => ReadonlySet<View> {
    const views = new MultiMap<string, View>();
    this.onChange((_, before, after) => {
      if (before !== undefined) for (const key of keysOf(before)) views.delete(key, before);
      if (after !== undefined) for (const key of keysOf(after)) views.add(key, after);
    });
    return (key) => views.get(key);
  }

  /** Takes in the answer to our own write, unless the watch is past it: the object may be gone since. */
  remember(object: Wire): void {
    if (versionOf(object) > this.#position) this.put(object);
  }

  /** Takes in a live read of objects that the watch passed over. What the watch says of them meanwhile wins. */
  async backfill(scope: Scope, objects: AsyncIterable<Wire>): Promise<void> {
    const [backfill, lists] = [{ scope, overtaken: new Set<string>() }, this.#lists];
    this.#backfills.add(backfill);
    try {
      for await (const object of objects) {
        if (lists !== this.#lists) throw cacheBehind('fill a cache');
        if (!backfill.overtaken.has(keyOf(object.metadata))) this.#store(object, lists);
      }
    } finally {
      this.#backfills.delete(backfill);
    }
  }

  /** Drops an object that the filter no longer wants. */
  forget({ namespace, name }: Ref): void {
    const entries = this.#byNamespace.get(namespace);
    const before = entries?.get(name);
    if (!entries || !before) return;
    entries.delete(name);
    if (entries.size === 0) this.#byNamespace.delete(namespace);
    this.#notify({ namespace, name }, before.view, undefined);
  }

  // The rest is for the list and watch that feed it.

  advanceTo(resourceVersion: string): void {
    this.#position = BigInt(resourceVersion);
  }

  put(object: Wire): void {
    this.#overtake(object.metadata);
    this.#store(object, 0);
  }

  /** Drops an object that was gone at the given version, unless we know of a later one. */
  drop(ref: Ref, resourceVersion: string | bigint): void {
    this.#overtake(ref);
    const before = this.#byNamespace.get(ref.namespace)?.get(ref.name);
    if (before && before.version <= BigInt(resourceVersion)) this.forget(ref);
  }

  beginList(): void {
    this.#lists += 1;
  }

  putListed(object: Wire): void {
    this.#store(object, this.#lists);
  }

  /** Drops what the list did not show. A kind that is not installed has no version, and no objects. */
  endList(resourceVersion: string | undefined): void {
    for (const [namespace, entries] of this.#byNamespace) {
      for (const [name, { listed, version }] of entries)
        if (listed !== this.#lists) this.drop({ namespace, name }, resourceVersion ?? version);
    }
    if (resourceVersion !== undefined) this.advanceTo(resourceVersion);
  }

  /** After a restore of etcd, the versions that we hold say nothing. */
  forgetVersions(): void {
    for (const entries of this.#byNamespace.values()) for (const entry of entries.values()) entry.version = 0n;
  }

  protected versionAt({ namespace, name }: Ref): bigint | undefined {
    return this.#byNamespace.get(namespace)?.get(name)?.version;
  }

  protected setTruncated(namespace: string, isTruncated: boolean): void {
    if (isTruncated) this.#truncated.add(namespace);
    else this.#truncated.delete(namespace);
  }

  #store(object: Wire, listed: number): void {
    const { namespace, name } = object.metadata;
    const version = versionOf(object);
    const before = this.#byNamespace.get(namespace)?.get(name);
    if (before) before.listed = Math.max(before.listed, listed);
    if (before && before.version >= version) return;
    if (this.#options.filter?.(object) === false) return this.forget({ namespace, name });

    const view = this.#options.view(object);
    if (namespace !== undefined && !this.#makeRoom(namespace, view, !before)) {
      this.#refuse({ namespace, name }, view);
      return;
    }
    const entries = this.#byNamespace.get(namespace) ?? new Map<string, Entry<View>>();
    this.#byNamespace.set(namespace, entries.set(name, { version, view, listed: before?.listed ?? listed }));
    this.#notify({ namespace, name }, before?.view, view);
  }

  #makeRoom(namespace: string, view: View, isNew: boolean): boolean {
    const { max = Infinity, isExempt, isOversized, order } = this.#options.quota ?? {};
    const entries = this.#byNamespace.get(namespace);
    if (isOversized?.(view)) return false;
    if (!isNew || !entries || entries.size < max) return true;
    const mustStay = isExempt?.(view) ?? false;
    const last = order && this.#firstToGoIn(namespace, () => lastOf(entries, order, isExempt));
    if (!last || !(mustStay || order(view, last.view) < 0)) return mustStay;
    this.#refuse({ namespace, name: last.name }, last.view);
    return true;
  }

  #firstToGoIn(namespace: string, find: () => HeldView<View> | undefined): HeldView<View> | undefined {
    if (!this.#firstToGo.has(namespace)) this.#firstToGo.set(namespace, find());
    return this.#firstToGo.get(namespace);
  }

  #refuse(ref: Ref & { readonly namespace: string }, view: View): void {
    this.setTruncated(ref.namespace, true);
    this.forget(ref);
    this.#options.quota?.onRefused?.(view);
  }

  #overtake({ namespace, name }: Ref): void {
    for (const { scope, overtaken } of this.#backfills) {
      const isInScope = (scope.namespace ?? namespace) === namespace && (scope.name ?? name) === name;
      if (isInScope) overtaken.add(keyOf({ namespace, name }));
    }
  }

  #notify(ref: Ref, before: View | undefined, after: View | undefined): void {
    this.#firstToGo.delete(ref.namespace);
    for (const listener of this.#listeners) listener(ref, before, after);
  }
}

/** Of equals, the one that came last. */
function lastOf<View>(
  entries: ReadonlyMap<string, Entry<View>>,
  order: (a: View, b: View) => number,
  isExempt: Quota<View>['isExempt'],
): HeldView<View> | undefined {
  let last: HeldView<View> | undefined;
  for (const [name, { view }] of entries)
    if (!isExempt?.(view) && (!last || order(view, last.view) >= 0)) last = { name, view };
  return last;
}

/** The API server's resourceVersions are etcd's revisions, and so rise with time. */
export function versionOf(object: KubeObject): bigint {
  return BigInt(object.metadata.resourceVersion);
}
