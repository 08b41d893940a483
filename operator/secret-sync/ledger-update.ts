import { refOf } from '../model/objects.ts';
import type { Owner } from '../model/owner.ts';
import { type LedgerEntry, idOf, type Ledger, nextEntries } from './ledger.ts';
import type { Removals } from './removal.ts';
import { entryFor, type Sync, type SyncState } from './state.ts';

/** Records every copy that may be written, before it is. Drops those that were removed, and returns them. */
export async function updateLedger(
  state: SyncState,
  removals: Removals,
  key: string,
  clusters: readonly string[],
): Promise<LedgerEntry[]> {
  const { syncs, ledgers } = state;
  const sync = state.get(key);
  const { owner, ref } = identityOf(state, key);
  if (!owner || !ref) return [];

  const before = state.entriesOf(key);
  const wanted = sync?.spec.deletionPolicy === 'Delete' && !sync.spec.suspend ? wantedBy(sync, state, clusters) : [];
  const wasPaused = new Set(before.filter(({ paused }) => paused).map(idOf));
  const isDropped = (entry: LedgerEntry): boolean => isLeftForGood(state, key, entry) || removals.isSettled(key, entry);
  const entries = nextEntries(before, wanted, isDropped).map((entry): LedgerEntry => {
    const isPaused = state.clusters.isPaused(ref.namespace, entry.access) ?? wasPaused.has(idOf(entry));
    return { ...entry, paused: isPaused || undefined };
  });
  const suspended = state.policyOf(key)?.isSuspended ? true : undefined;
  if (entries.length + before.length > 0)
    await ledgers.write(key, owner, { version: 1, sync: ref, entries, suspended });
  const kept = new Set(entries.map(idOf));
  const removed = before.filter((entry) => !kept.has(idOf(entry)) && removals.isSettled(key, entry));
  for (const entry of removed) removals.forget(key, entry);
  // An empty ledger protects nothing, so no live read is needed to drop it.
  if (entries.length === 0)
    await ledgers.remove(key, ({ crdUid }) =>
      syncs.crd.mayRemove({ crdUid, isUnwanted: () => true, confirm: () => Promise.resolve(true) }),
    );
  return removed;
}

/** Whether the copy is to stay: under Retain, or since something was deleted while it was suspended or paused. */
function isLeftForGood(state: SyncState, key: string, entry: LedgerEntry): boolean {
  const [policy, ledger] = [state.policyOf(key), state.ledgers.get(key)?.payload];
  if (policy?.isRetained || (ledger?.suspended && policy?.uid !== ledger.sync.uid)) return true;
  const isPaused = state.clusters.isPaused(refOf(key).namespace ?? '', entry.access);
  return isPaused === undefined ? entry.paused === true && state.clusters.haveSynced : isPaused && !policy;
}

/** Whose ledger it is: by the SecretSync or, once that is gone, by what is stored. */
function identityOf(state: SyncState, key: string): { owner: Owner | undefined; ref: Ledger['sync'] | undefined } {
  const [sync, ledger] = [state.get(key), state.ledgers.get(key)];
  if (!sync) return { owner: ledger?.owner, ref: ledger?.payload?.sync };
  const { namespace = '', name, uid } = sync.metadata;
  // No namespace has a dot, so this names one SecretSync.
  return { owner: state.syncs.crd.ownerNamed(`${namespace}.${name}`), ref: { namespace, name, uid } };
}

function wantedBy(sync: Sync, state: SyncState, clusters: readonly string[]): LedgerEntry[] {
  return clusters
    .flatMap((cluster) => state.leavesOf(sync, cluster))
    .filter(({ skipped }) => !skipped)
    .map((leaf) => entryFor(sync, leaf));
}
