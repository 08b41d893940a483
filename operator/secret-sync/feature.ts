import { SECRET_SYNC } from '../api/secret-sync.ts';
import type { OperatorEnvironment } from '../api/settings.ts';
import type { AwsCredentialSource } from '../aws/identity.ts';
import type { Queue, Result } from '../kube/controller/queue.ts';
import { REPORT_DELAY_MS } from '../kube/controller/resources.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { revisionOf } from '../model/conditions.ts';
import { keyOf, refOf } from '../model/objects.ts';
import { serverGuard } from './allowed-servers.ts';
import { updateLedger } from './ledger-update.ts';
import { Removals } from './removal.ts';
import { Retention } from './retention.ts';
import { Selections } from './selections.ts';
import { sourceOf, SyncState } from './state.ts';
import { decideStatus } from './status.ts';
import { Targets } from './targets.ts';

/** Clusters often change in bursts. One plan covers the changes of this long. */
const GATHER_MS = 20;

export interface SecretSyncParts {
  readonly runtime: Runtime;
  readonly settings: OperatorEnvironment;
  readonly ownAwsCredentials: () => AwsCredentialSource;
}

/** Wires up SecretSync: a plan for each resource selects its clusters and updates its ledger, then each cluster is synced by itself. */
export function startSecretSync({ runtime, settings, ownAwsCredentials }: SecretSyncParts): void {
  const replan = (key: string): void => plans.addAfter(key, GATHER_MS);
  const report = (key: string): void => statuses.addAfter(key, REPORT_DELAY_MS);
  const state = new SyncState({
    runtime,
    ownAwsCredentials,
    eksNamespaces: settings.KEYFERRY_EKS_NAMESPACES,
    assertAllowed: serverGuard(settings.KEYFERRY_SECRET_SYNC_HOSTS),
    onChange: replan,
    onPausedChange: (namespace, cluster) => retention.onPausedChange(namespace, cluster),
    onAccessChange: (key) => targets.restart(key),
  });
  const removals = new Removals(runtime, state);
  const retention: Retention = new Retention({ runtime, state, removals, replan, isLeading: () => plans.isOpen });
  const selections = new Selections(runtime, state, replan);
  const targets: Targets = new Targets({ runtime, state, removals, report, replan });
  // A SecretSync that was past a limit may have been deleted, of which the cache says nothing else.
  state.syncs.cache.onTruncationChange((namespace) => {
    for (const key of state.recordedIn(namespace)) if (!state.get(key)) targets.recheck(key);
  });

  async function plan(key: string): Promise<Result> {
    const sync = state.get(key);
    await state.sources.track(key, sync && sourceOf(sync));
    const selection = selections.select(key);
    const admitted = selection?.admitted ?? [];
    try {
      targets.recheckWriters(refOf(key).namespace ?? '', await updateLedger(state, removals, key, admitted));
    } finally {
      targets.update(key, new Set(admitted));
      selections.set(key, selection);
      report(key);
    }
    return 'done';
  }

  const plans: Queue = runtime.controller({
    name: 'secretsync-ledger',
    kind: SECRET_SYNC.kind,
    concurrency: 8,
    allKeys: () => state.keys(),
    reconcile: plan,
  });
  plans.outcomes.onChange(report);
  const statuses: Queue = state.syncs.reportStatus((sync) => {
    const key = keyOf(sync.metadata);
    const selection = selections.get(key);
    const source = plans.outcomes.errorOf(key) ?? state.sources.versionOf(sourceOf(sync));
    if (!source || !selection || selection.revision !== revisionOf(sync) || !state.clusters.haveSynced)
      return undefined;
    return decideStatus({ sync, selection, source, targets: targets.reportsOf(key) });
  });
}
