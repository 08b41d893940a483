import { SECRET } from '../api/resource-type.ts';
import { SECRET_SYNC } from '../api/secret-sync.ts';
import { asOperatorError } from '../base/errors.ts';
import { MultiMap } from '../base/multi-map.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { keyOf, refOf } from '../model/objects.ts';
import { NO_KUBECONFIG } from './connections.ts';
import { type LedgerEntry, idOf } from './ledger.ts';
import { removeCopy } from './push.ts';
import type { SyncState } from './state.ts';

/** Takes the copies out of leaves that the ledger has and the SecretSync no longer wants. */
export class Removals {
  readonly #runtime: Runtime;
  readonly #state: SyncState;
  /** Entries that are dealt with, until the ledger is next written. */
  readonly #settled = new MultiMap<string, string>();

  constructor(runtime: Runtime, state: SyncState) {
    this.#runtime = runtime;
    this.#state = state;
    runtime.onTakeover(() => this.#settled.clear());
  }

  isSettled(key: string, entry: LedgerEntry): boolean {
    return this.#settled.get(key).has(idOf(entry));
  }

  /** Lets these entries leave the ledger while their copies stay. */
  retain(key: string, entries: readonly LedgerEntry[]): void {
    for (const entry of entries) this.#settled.add(key, idOf(entry));
  }

  /** For an entry that has left the ledger, or is wanted again. */
  forget(key: string, entry: LedgerEntry): void {
    this.#settled.delete(key, idOf(entry));
  }

  /** Calls `onSettled` for each entry that can leave the ledger. `vetoed` means that one has to stay for now. */
  async removeFrom(key: string, cluster: string, onSettled: () => void): Promise<'done' | 'vetoed'> {
    let result: 'done' | 'vetoed' = 'done';
    for (const entry of this.#state.entriesIn(key, cluster)) {
      if (!this.#state.isUnwanted(key, entry) || this.isSettled(key, entry)) continue;
      if (await this.#mayRemove(key, entry)) {
        await this.#remove(key, entry);
        this.#settled.add(key, idOf(entry));
        onSettled();
      } else {
        result = 'vetoed';
      }
    }
    return result;
  }

  #mayRemove(key: string, entry: LedgerEntry): Promise<boolean> {
    const { syncs, clusters, ledgers } = this.#state;
    const ref = refOf(key);
    const cluster = { namespace: ref.namespace ?? '', name: entry.cluster };
    return syncs.crd.mayRemove({
      crdUid: ledgers.get(key)?.owner?.crdUid,
      isUnwanted: () => this.#state.isUnwanted(key, entry) && !this.isSettled(key, entry),
      // A deleted SecretSync wants no copy, whatever has become of the cluster.
      confirm: async () =>
        (await syncs.confirm(ref)) &&
        (await clusters.confirmUnpaused(cluster.namespace, entry.access)) &&
        (!this.#state.get(key) || clusters.confirm(entry.kind, cluster)),
    });
  }

  async #remove(key: string, entry: LedgerEntry): Promise<void> {
    const { cluster, target, access } = entry;
    const ref = refOf(key);
    const log = this.#runtime.log.about({ kind: SECRET_SYNC.kind, ...ref });
    const fields = { cluster, targetNamespace: target.namespace };
    try {
      const { client, serverId } = await this.#state.connections.to({ ...access, namespace: ref.namespace ?? '' });
      if (await this.#isWantedAt(serverId, key, entry)) return;
      const source =
        target.namespace === ref.namespace ? await this.#runtime.reader.getMetadata(SECRET, target) : undefined;
      if (await removeCopy(client, target, key, source?.metadata.uid)) log.info('removed a copy', fields);
    } catch (cause) {
      const error = asOperatorError(cause, `remove Secret ${keyOf(target)}`);
      // With its credentials gone, there is no way to that cluster any more.
      if (error.reason !== NO_KUBECONFIG) throw error;
      log.warn('left a copy behind', { ...fields, error: error.message });
      const message = `Secret ${keyOf(target)} stays in cluster ${cluster}: ${error.message}`;
      const { sync } = this.#state.ledgers.get(key)?.payload ?? {};
      if (sync) this.#runtime.events.record(SECRET_SYNC, sync, { type: 'Warning', reason: 'CopyLeftBehind', message });
    }
  }

  /** The cluster may still be selected under another name, or by a SecretSync that then takes the copy over. */
  async #isWantedAt(serverId: string, key: string, { cluster: name, target }: LedgerEntry): Promise<boolean> {
    for (const sync of this.#state.writersOf(refOf(key).namespace ?? '', target)) {
      if (await this.#state.wantsAt(sync, target, { name, serverId })) return true;
    }
    return false;
  }
}
