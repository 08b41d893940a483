import { isDeepStrictEqual } from 'node:util';
import { ARGO_SECRET_TYPE } from '../api/names.ts';
import { type ResourceType, SECRET } from '../api/resource-type.ts';
import { CAPI_CLUSTER, GITOPS_CLUSTER } from '../api/secret-sync.ts';
import { MultiMap } from '../base/multi-map.ts';
import { compareText } from '../base/text.ts';
import type { Quota } from '../kube/cache/cache.ts';
import type { Informer } from '../kube/cache/informer.ts';
import { OptionalKind } from '../kube/cache/optional-kind.ts';
import { cacheBehind } from '../kube/client/errors.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { keyOf, type KubeObject, type Ref } from '../model/objects.ts';
import type { AccessRef } from './access.ts';
import { BEING_DELETED, capiClusterOf, type Leaf, viewCluster } from './cluster-kinds.ts';

/** One tool's description of clusters. */
interface ClusterSource {
  readonly type: ResourceType | undefined;
  readonly cache: Informer<KubeObject, Leaf> | undefined;
  readonly filter?: (object: KubeObject) => boolean;
  isInstalled(): Promise<boolean>;
}

/** Without `leaves`, any cluster of the namespace may have changed; without a namespace, any at all. */
export type ClusterListener = (namespace?: string, leaves?: readonly Leaf[]) => void;

/** The clusters of Weave GitOps, Cluster API and Argo CD, whichever are installed. */
export class Clusters {
  readonly #runtime: Runtime;
  readonly #listener: ClusterListener;
  readonly #sources: Record<Leaf['kind'], ClusterSource>;
  /** By a Cluster API cluster's key: the GitopsClusters that refer to it. */
  readonly #referrers = new MultiMap<string, Leaf>();

  constructor(runtime: Runtime, listener: ClusterListener) {
    this.#runtime = runtime;
    this.#listener = listener;
    const quota: Quota<Leaf> = {
      max: runtime.limits.clusters,
      order: (a, b) => a.createdAt - b.createdAt || compareText(a.name, b.name),
    };
    const optional = (kind: Leaf['kind'], type: ResourceType, versions: string[]): ClusterSource =>
      new OptionalKind<KubeObject, Leaf>(runtime, {
        type,
        versions,
        quota,
        view: (object) => this.#view(kind, object),
        onChange: (ref, before, after) => (ref ? this.#onChange(ref, before, after) : this.#onNewCache(kind)),
      });
    const filter = ({ metadata }: KubeObject): boolean => metadata.labels?.[ARGO_SECRET_TYPE] === 'cluster';
    const argo = runtime.informers.start({
      type: SECRET,
      metadataOnly: true,
      filter,
      quota,
      view: (secret) => this.#view('Secret', secret),
    });
    argo.onChange((ref, before, after) => this.#onChange(ref, before, after));
    argo.onTruncationChange(listener);
    this.#sources = {
      GitopsCluster: optional('GitopsCluster', GITOPS_CLUSTER, ['v1alpha1']),
      Cluster: optional('Cluster', CAPI_CLUSTER, ['v1beta2', 'v1beta1']),
      Secret: { type: SECRET, cache: argo, filter, isInstalled: () => Promise.resolve(true) },
    };
    runtime.exportLimit('clusters', this);
  }

  get haveSynced(): boolean {
    return this.#caches.every(({ hasSynced }) => hasSynced);
  }

  /** The namespaces that have more clusters than the limit. */
  get truncated(): ReadonlySet<string> {
    return new Set(this.#caches.flatMap(({ truncated }) => [...truncated]));
  }

  inNamespace(namespace: string): Leaf[] {
    return this.#caches.flatMap((cache) => cache.inNamespace(namespace)).map((leaf) => this.#resolve(namespace, leaf));
  }

  /** Two tools may describe a cluster of one name, and then it is synced by way of each. */
  named(namespace: string, name: string): Leaf[] {
    return this.#caches
      .flatMap((cache) => cache.get({ namespace, name }) ?? [])
      .map((leaf) => this.#resolve(namespace, leaf));
  }

  /** Checks the cache against a live read. False for a cluster past a limit, and while its tool is being uninstalled. */
  async confirm(kind: Leaf['kind'], ref: Ref & { readonly namespace: string }): Promise<boolean> {
    const source = this.#sources[kind];
    const live = await this.#readLive(kind, ref);
    const { cache } = source;
    if (!cache || !(await source.isInstalled())) return false;
    const cached = cache.get(ref);
    if (live && (!live.labels || (!cached && cache.truncated.has(ref.namespace)))) return false;
    if (isDeepStrictEqual([live?.uid, live?.labels], [cached?.uid, cached?.labels])) return true;
    throw cacheBehind(`clean up in cluster ${ref.name}`);
  }

  /** Undefined unless these are the credentials of a Cluster API cluster that is there. */
  isPaused(namespace: string, access: AccessRef): boolean | undefined {
    const name = capiClusterOf(access);
    return name === undefined ? undefined : this.#sources.Cluster.cache?.get({ namespace, name })?.isPaused;
  }

  /** Reads live, since the cache may have yet to see a pause. */
  async confirmUnpaused(namespace: string, access: AccessRef): Promise<boolean> {
    const name = capiClusterOf(access);
    const live = name === undefined ? undefined : await this.#readLive('Cluster', { namespace, name });
    if (!live && this.isPaused(namespace, access) !== undefined) throw cacheBehind(`clean up in cluster ${name}`);
    return !live?.isPaused;
  }

  /** By a list, since we have no right to get these. */
  async #readLive(kind: Leaf['kind'], ref: Ref): Promise<Leaf | undefined> {
    const { type, filter } = this.#sources[kind];
    let live: Leaf | undefined;
    if (!type) return live;
    for await (const object of this.#runtime.reader.stream(type, { ...ref, metadataOnly: kind !== 'Cluster' }))
      if (filter?.(object) !== false) live = this.#view(kind, object);
    return live;
  }

  get #caches(): Informer<KubeObject, Leaf>[] {
    return Object.values(this.#sources).flatMap(({ cache }) => cache ?? []);
  }

  #view(kind: Leaf['kind'], object: KubeObject): Leaf {
    return viewCluster(kind, object, this.#runtime.limits.clusterLabelBytes);
  }

  /** Cluster API knows better than the GitopsCluster that refers to it. */
  #resolve(namespace: string, leaf: Leaf): Leaf {
    const capi = leaf.capiCluster && this.#sources.Cluster.cache?.get({ namespace, name: leaf.capiCluster });
    return capi && leaf.skipped !== BEING_DELETED ? { ...leaf, skipped: capi.skipped } : leaf;
  }

  #onChange(ref: Ref, before: Leaf | undefined, after: Leaf | undefined): void {
    const { namespace } = ref;
    if (before?.capiCluster) this.#referrers.delete(keyOf({ namespace, name: before.capiCluster }), before);
    if (after?.capiCluster) this.#referrers.add(keyOf({ namespace, name: after.capiCluster }), after);
    if (isDeepStrictEqual(before, after)) return;
    const changed = [before, after].filter((leaf) => leaf !== undefined);
    this.#listener(namespace, [...changed, ...this.#referrers.get(keyOf(ref))]);
  }

  /** The kind was installed, removed, or is now read at another version. */
  #onNewCache(kind: Leaf['kind']): void {
    const { cache } = this.#sources[kind];
    if (kind === 'GitopsCluster' && !cache) this.#referrers.clear();
    cache?.onTruncationChange(this.#listener);
    this.#listener();
  }
}
