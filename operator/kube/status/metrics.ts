import type { CommonStatus } from '../../api/status.ts';
import { readyOf } from '../../model/conditions.ts';
import type { CustomResource } from '../../model/objects.ts';
import type { Metrics } from '../controller/metrics.ts';

interface Reported extends CommonStatus {
  readonly expiresAt?: string | undefined;
  readonly nextRenewalAt?: string | undefined;
  readonly overdueAt?: string | undefined;
  readonly failingTargets?: number | undefined;
}

/** From the stored status, so that every replica has these, and alerts work while none leads. */
export function exportStatus(
  metrics: Metrics,
  kind: string,
  all: () => readonly CustomResource<unknown, Reported>[],
): void {
  const forEach = (visit: (labels: { kind: string; name: string }, status: Reported) => void): void => {
    for (const { metadata, status = {} } of all())
      visit({ kind, name: metadata.namespace ? '' : metadata.name }, status);
  };
  // Times cannot be added up, as the values of a namespaced kind are.
  const forEachNamed: typeof forEach = (visit) =>
    forEach((labels, status) => labels.name !== '' && visit(labels, status));
  metrics.gauge('resources', (add) =>
    forEach((labels, status) => {
      const { status: ready = 'Unknown', reason = '' } = readyOf(status) ?? {};
      // With no leader, a status stays as it was.
      const hasLapsed = ready === 'True' && Date.parse(status.expiresAt ?? '') <= Date.now();
      add(hasLapsed ? { ...labels, ready: 'False', reason: 'TokenExpired' } : { ...labels, ready, reason }, 1);
    }),
  );
  metrics.gauge('failingTargets', (add) =>
    forEach((labels, { failingTargets }) => failingTargets !== undefined && add(labels, failingTargets)),
  );
  metrics.gauge('expiry', (add) =>
    forEachNamed((labels, { expiresAt }) => expiresAt && add(labels, Date.parse(expiresAt) / 1000)),
  );
  metrics.gauge('renewalDue', (add) =>
    forEachNamed((labels, { nextRenewalAt }) => nextRenewalAt && add(labels, Date.parse(nextRenewalAt) / 1000)),
  );
  metrics.gauge('overdue', (add) =>
    forEachNamed((labels, { overdueAt, expiresAt = '', nextRenewalAt = '' }) => {
      // A kind whose credentials all live equally long does not report it: its first to expire is also the first due.
      const time = overdueAt ? Date.parse(overdueAt) : (Date.parse(nextRenewalAt) + Date.parse(expiresAt)) / 2;
      if (!Number.isNaN(time)) add(labels, time / 1000);
    }),
  );
}
