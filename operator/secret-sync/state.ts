import { LRUCache } from 'lru-cache';
import { SECRET_SYNC, type SecretSyncStatus, type StoredSyncSpec } from '../api/secret-sync.ts';
import type { AwsCredentialSource } from '../aws/identity.ts';
import { FairLimiter } from '../base/fair-limiter.ts';
import type { Informer } from '../kube/cache/informer.ts';
import { Resources } from '../kube/controller/resources.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { type Master, Masters } from '../kube/store/masters.ts';
import { type CustomResource, keyOf, type Ref, refOf } from '../model/objects.ts';
import { matchesSelector } from '../model/selectors.ts';
import { isDeregistered, type Leaf } from './cluster-kinds.ts';
import { Clusters } from './clusters.ts';
import { LeafConnections } from './connections.ts';
import { type LedgerEntry, idOf, type Ledger, ledgerSchema } from './ledger.ts';
import { Sources } from './sources.ts';

export type Sync = CustomResource<StoredSyncSpec, SecretSyncStatus>;

/** What a SecretSync says about removing its copies. */
export interface RemovalPolicy {
  readonly uid: string;
  readonly isRetained: boolean;
  readonly isSuspended: boolean;
}

/** Live reads of Secrets, any of which may hold a megabyte. */
const READS = { total: Infinity, perTenant: 2 };

export interface StateParts {
  readonly runtime: Runtime;
  readonly ownAwsCredentials: () => AwsCredentialSource;
  readonly eksNamespaces: readonly string[];
  readonly assertAllowed: (server: string) => void;
  /** Gets the key of each SecretSync for which something has changed. */
  readonly onChange: (syncKey: string) => void;
  /** Gets each Cluster API cluster that is or was paused, when it changes or goes. */
  readonly onPausedChange: (namespace: string, cluster: Leaf) => void;
  /** Gets the key of each target whose cluster's credentials have changed. */
  readonly onAccessChange: (targetKey: string) => void;
}

/** The SecretSyncs, and all that they refer to. */
export class SyncState {
  readonly syncs: Resources<Sync>;
  readonly clusters: Clusters;
  readonly connections: LeafConnections;
  readonly sources: Sources;
  readonly ledgers: Masters<Ledger>;
  /** Of each SecretSync that has a ledger. Unlike `syncs`, it has those that are past a limit. */
  readonly policies: Informer<Sync, RemovalPolicy>;
  readonly #ledgersIn: (namespace: string) => ReadonlySet<Master<Ledger>>;
  readonly #byCopy: (key: string) => ReadonlySet<Sync>;
  readonly #entriesByCluster = new WeakMap<readonly LedgerEntry[], Map<string, LedgerEntry[]>>();
  /** By SecretSync: the servers of its clusters, so that a run of removals looks them up once. */
  readonly #servers = new LRUCache<string, Promise<Set<string | undefined>>>({ max: 32, ttl: 5000 });

  constructor({ runtime, onChange, onPausedChange, onAccessChange, ...connecting }: StateParts) {
    const notify = (syncKey: string): void => {
      this.#servers.delete(syncKey);
      onChange(syncKey);
    };
    const reads = new FairLimiter(READS);
    this.syncs = new Resources(runtime, SECRET_SYNC);
    this.#byCopy = this.syncs.cache.index((sync) => [`${namespaceOf(sync)}/${keyOf(copyOf(sync))}`]);
    this.clusters = new Clusters(runtime, (namespace, leaves) => {
      const syncs = namespace === undefined ? this.syncs.cache.all() : this.syncs.cache.inNamespace(namespace);
      for (const sync of syncs)
        if (leaves?.some((leaf) => !leaf.labels || selects(sync, leaf)) ?? true) notify(keyOf(sync.metadata));
      for (const leaf of leaves ?? []) if (leaf.isPaused) onPausedChange(namespace ?? '', leaf);
    });
    this.connections = new LeafConnections({
      runtime,
      reads,
      ...connecting,
      onChange: (targetKey) => {
        this.#servers.delete(splitTargetKey(targetKey).syncKey);
        onAccessChange(targetKey);
      },
    });
    this.sources = new Sources(runtime, reads, onChange);
    this.ledgers = new Masters(runtime, SECRET_SYNC.kind, ledgerSchema);
    this.#ledgersIn = this.ledgers.index(({ payload }) => (payload ? [payload.sync.namespace] : []));
    this.policies = runtime.informers.start({
      type: SECRET_SYNC,
      after: this.ledgers.synced,
      filter: ({ metadata }) => this.ledgers.get(keyOf(metadata)) !== undefined,
      view: removalPolicyOf,
    });
    this.ledgers.onChange((_, ledger) => ledger && onChange(keyOf(ledger.sync)));
    this.syncs.crd.onChange(() => this.keys().forEach(onChange));
    this.syncs.onRevision((ref) => notify(keyOf(ref)));
  }

  /** Ledgers count too: that is how a SecretSync is found that was deleted while no operator ran. */
  keys(): string[] {
    return [
      ...this.syncs.keys(),
      ...this.ledgers.all().flatMap(({ payload }) => (payload ? [keyOf(payload.sync)] : [])),
    ];
  }

  /** Undefined also for one that is past a limit. */
  get(key: string): Sync | undefined {
    return this.syncs.cache.get(refOf(key));
  }

  /** Undefined for one that is deleted. */
  policyOf(key: string): RemovalPolicy | undefined {
    const sync = this.get(key);
    return sync ? removalPolicyOf(sync) : this.policies.get(refOf(key));
  }

  /** The keys of the SecretSyncs that have a ledger, deleted or not. */
  recordedIn(namespace: string): string[] {
    return [...this.#ledgersIn(namespace)].flatMap(({ payload }) => (payload ? [keyOf(payload.sync)] : []));
  }

  /** The clusters of this name that it selects. */
  leavesOf(sync: Sync, cluster: string): Leaf[] {
    return this.clusters.named(namespaceOf(sync), cluster).filter((leaf) => selects(sync, leaf));
  }

  /** The SecretSyncs of a namespace that write this Secret, in whichever clusters. */
  writersOf(namespace: string, copy: Ref): ReadonlySet<Sync> {
    return this.#byCopy(`${namespace}/${keyOf(copy)}`);
  }

  /** Whether this SecretSync wants the Secret in the cluster at that server, under whichever name. */
  async wantsAt(sync: Sync, copy: Ref, cluster: { name: string; serverId: string }): Promise<boolean> {
    if (keyOf(copyOf(sync)) !== keyOf(copy)) return false;
    if (!this.leavesOf(sync, cluster.name).every(isDeregistered)) return true;
    const key = keyOf(sync.metadata);
    const servers = this.#servers.get(key) ?? this.#readServers(sync);
    if (!this.#servers.has(key)) this.#servers.set(key, servers);
    return (await servers).has(cluster.serverId);
  }

  entriesOf(key: string): readonly LedgerEntry[] {
    return this.ledgers.get(key)?.payload?.entries ?? [];
  }

  entriesIn(key: string, cluster: string): readonly LedgerEntry[] {
    const entries = this.entriesOf(key);
    const byCluster = this.#entriesByCluster.get(entries) ?? Map.groupBy(entries, (entry) => entry.cluster);
    this.#entriesByCluster.set(entries, byCluster);
    return byCluster.get(cluster) ?? [];
  }

  /** By the caches. A cluster that is skipped still matches, and keeps what it has. */
  isUnwanted(key: string, entry: LedgerEntry): boolean {
    const sync = this.get(key);
    const policy = this.policyOf(key);
    if (policy?.isRetained || policy?.isSuspended || this.ledgers.get(key)?.payload?.suspended) return false;
    if (entry.paused || this.clusters.isPaused(refOf(key).namespace ?? '', entry.access)) return false;
    if (!sync) return true;
    return !this.leavesOf(sync, entry.cluster).some(
      (leaf) => !isDeregistered(leaf) && idOf(entryFor(sync, leaf)) === idOf(entry),
    );
  }

  async #readServers(sync: Sync): Promise<Set<string | undefined>> {
    const namespace = namespaceOf(sync);
    const leaves = this.clusters.inNamespace(namespace).filter((leaf) => selects(sync, leaf) && !isDeregistered(leaf));
    return new Set(
      await Promise.all(leaves.map(({ access }) => this.connections.serverIdOf({ ...access, namespace }))),
    );
  }
}

function removalPolicyOf({ metadata, spec }: Sync): RemovalPolicy {
  return { uid: metadata.uid, isRetained: spec.deletionPolicy === 'Retain', isSuspended: Boolean(spec.suspend) };
}

export function selects({ spec }: Sync, { labels }: Leaf): boolean {
  return labels !== undefined && matchesSelector(spec.clusterSelector, labels);
}

export function namespaceOf({ metadata }: Sync): string {
  return metadata.namespace ?? '';
}

export function sourceOf({ metadata, spec }: Sync): Ref {
  return { namespace: metadata.namespace, name: spec.secretRef.name };
}

export function copyOf(sync: Sync): LedgerEntry['target'] {
  return { namespace: sync.spec.targetNamespace ?? namespaceOf(sync), name: sync.spec.secretRef.name };
}

export function entryFor(sync: Sync, { name: cluster, kind, access }: Leaf): LedgerEntry {
  return { cluster, kind, access, target: copyOf(sync) };
}

/** A target is one cluster of one SecretSync. */
export function targetKeyOf(syncKey: string, cluster: string): string {
  return `${syncKey}/${cluster}`;
}

export function splitTargetKey(key: string): { syncKey: string; cluster: string } {
  const at = key.lastIndexOf('/');
  return { syncKey: key.slice(0, at), cluster: key.slice(at + 1) };
}
