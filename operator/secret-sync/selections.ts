import { MultiMap } from '../base/multi-map.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { revisionOf } from '../model/conditions.ts';
import { refOf } from '../model/objects.ts';
import { idOf } from './ledger.ts';
import { entryFor, namespaceOf, selects, type Sync, type SyncState } from './state.ts';

/** The clusters that one SecretSync selects. */
export interface ClusterSelection {
  /** Of the SecretSync. */
  readonly revision: string | undefined;
  /** The names of those that are within the limit. */
  readonly admitted: readonly string[];
  /** Those of them that are synced. The rest are skipped. */
  readonly active: readonly string[];
  /** How many are past the limit. */
  readonly refused: number;
  /** Says which limit keeps clusters from it, if any. */
  readonly overLimit: string | undefined;
}

/**
 * Selects each SecretSync's clusters, within `limits.syncTargets` for its namespace. A copy that is still to be removed
 * counts too. A cluster that is served already, by the status or the ledger, is never refused.
 */
export class Selections {
  readonly #runtime: Runtime;
  readonly #state: SyncState;
  readonly #replan: (syncKey: string) => void;
  readonly #selections = new Map<string, ClusterSelection>();
  readonly #usedBySync = new Map<string, number>();
  readonly #usedByNamespace = new Map<string, number>();
  /** By namespace: the SecretSyncs that wait for room. */
  readonly #waiting = new MultiMap<string, string>();
  #hasCountedStored = false;

  constructor(runtime: Runtime, state: SyncState, replan: (syncKey: string) => void) {
    this.#runtime = runtime;
    this.#state = state;
    this.#replan = replan;
    runtime.exportLimit('syncTargets', this);
    runtime.onStepDown(() => {
      for (const map of [this.#selections, this.#usedBySync, this.#usedByNamespace, this.#waiting]) map.clear();
      this.#hasCountedStored = false;
    });
  }

  get truncated(): ReadonlySet<string> {
    return new Set(this.#waiting.keys());
  }

  get(key: string): ClusterSelection | undefined {
    return this.#selections.get(key);
  }

  /** Call it once the targets are queued, so that status never pairs a new selection with old results. */
  set(key: string, selection: ClusterSelection | undefined): void {
    if (selection) this.#selections.set(key, selection);
    else this.#selections.delete(key);
  }

  /** Selects anew, and reserves the room. */
  select(key: string): ClusterSelection | undefined {
    if (!this.#hasCountedStored) this.#countStored();
    const sync = this.#state.get(key);
    const selection = sync && this.#admit(key, sync);
    if (!sync) this.#setUsed(key, this.#state.entriesOf(key).length);
    this.#waiting[selection?.refused ? 'add' : 'delete'](refOf(key).namespace ?? '', key);
    return selection;
  }

  #admit(key: string, sync: Sync): ClusterSelection {
    const namespace = namespaceOf(sync);
    const leaves = this.#state.clusters.inNamespace(namespace);
    const selected = Map.groupBy(
      leaves.filter((leaf) => selects(sync, leaf)),
      ({ name }) => name,
    );
    const held = new Set(this.#state.entriesOf(key).map(idOf));
    // Under Delete the ledger decides, or each edit of the target could add entries past the limit.
    const isServed = new Set(held.size > 0 ? [] : (this.get(key)?.admitted ?? storedClusters(sync)));
    const usedByOthers = (this.#usedByNamespace.get(namespace) ?? 0) - (this.#usedBySync.get(key) ?? 0);
    const admitted: string[] = [];
    let used = held.size;
    for (const [name, named] of [...selected].toSorted(([a], [b]) => +isServed.has(b) - +isServed.has(a))) {
      const cost = named.filter((leaf) => !held.has(idOf(entryFor(sync, leaf)))).length;
      if (cost > 0 && !isServed.has(name) && usedByOthers + used + cost > this.#runtime.limits.syncTargets) continue;
      admitted.push(name);
      used += cost;
    }
    this.#setUsed(key, used);
    const refused = selected.size - admitted.length;
    return {
      revision: revisionOf(sync),
      admitted,
      active: admitted.filter((name) => selected.get(name)?.some(({ skipped }) => !skipped)),
      refused,
      overLimit: this.#describeLimit(namespace, refused, leaves.find(({ labels }) => !labels)?.name),
    };
  }

  #describeLimit(namespace: string, refused: number, oversized: string | undefined): string | undefined {
    const { syncTargets, clusters, clusterLabelBytes } = this.#runtime.limits;
    if (refused > 0)
      return `This namespace has its limit of ${syncTargets} copies in other clusters, which leaves out ${refused} here; select fewer, or ask an administrator to raise the setting limits.syncTargets`;
    if (this.#state.clusters.truncated.has(namespace))
      return `This namespace has more than ${clusters} clusters of one tool, and the newest are left out; delete some, or ask an administrator to raise the setting limits.clusters`;
    return (
      oversized &&
      `Cluster ${oversized} is left out, as its labels take more than ${clusterLabelBytes} bytes; remove some, or ask an administrator to raise the setting limits.clusterLabelBytes`
    );
  }

  /** Reserves room for what the last leader served, before any newcomer can take it. */
  #countStored(): void {
    this.#hasCountedStored = true;
    for (const key of this.#state.keys())
      this.#setUsed(key, this.#state.entriesOf(key).length || storedClusters(this.#state.get(key)).length);
  }

  #setUsed(key: string, used: number): void {
    const { namespace = '' } = refOf(key);
    const change = used - (this.#usedBySync.get(key) ?? 0);
    setCount(this.#usedBySync, key, used);
    setCount(this.#usedByNamespace, namespace, (this.#usedByNamespace.get(namespace) ?? 0) + change);
    if (change < 0) for (const waiting of this.#waiting.get(namespace)) this.#replan(waiting);
  }
}

function storedClusters(sync: Sync | undefined): string[] {
  return Object.keys(sync?.status?.versions ?? {});
}

function setCount(counts: Map<string, number>, key: string, count: number): void {
  if (count > 0) counts.set(key, count);
  else counts.delete(key);
}
