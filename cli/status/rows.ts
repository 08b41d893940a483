import { kindNamed } from '../../operator/api/features.ts';
import type { LoginStatus } from '../../operator/api/logins.ts';
import { IMAGE_REWRITE_RULE } from '../../operator/api/rewrite.ts';
import type { Failure, StatusWarning } from '../../operator/api/status.ts';
import { readyOf } from '../../operator/model/conditions.ts';
import { progressOf, type Resource } from '../resource.ts';

export interface StatusRow {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly ready: 'True' | 'False' | 'Unknown';
  readonly reason: string;
  readonly message: string;
  readonly targets: string | undefined;
  readonly expiresAt: string | undefined;
  readonly nextRenewalAt: string | undefined;
  readonly failingTargets: number;
  readonly failures: readonly Failure[];
  readonly warnings: readonly StatusWarning[];
  /** For a kind that has several. */
  readonly logins: readonly LoginStatus[] | undefined;
}

/** Each is absent if the user may not read it. */
export interface OperatorState {
  /** Whether a replica leads or, for a user who may not see that, whether one answers. */
  readonly isRunning?: boolean | undefined;
  readonly features?: readonly string[] | undefined;
  readonly namespace?: string | undefined;
}

/** A running operator has renewed, or turned Ready False, long before this. */
const OVERDUE_MS = 300_000;
const UNSEEN = {
  status: 'Unknown',
  reason: 'Unseen',
  message: 'The operator has not reconciled this spec yet',
} as const;

export function rowOf(kind: string, resource: Resource): StatusRow {
  const { namespace, name, generation } = resource.metadata;
  const { observedGeneration, expiresAt, nextRenewalAt, ...status } = resource.status ?? {};
  const { failingTargets = 0, failures = [], warnings = [] } = status;
  const { status: ready, reason, message } = (observedGeneration === generation && readyOf(resource.status)) || UNSEEN;
  const targets = progressOf(resource);
  return {
    kind,
    namespace,
    name,
    ready,
    reason,
    message,
    targets,
    expiresAt,
    nextRenewalAt,
    failingTargets,
    failures,
    warnings,
    logins: status.logins,
  };
}

/** A stored status stays as it was last written, also once nobody keeps it true. */
export function withoutStaleVerdict(row: StatusRow, { isRunning, features }: OperatorState, now: number): StatusRow {
  const unattended = (message: string): StatusRow => ({ ...row, ready: 'Unknown', reason: 'Unattended', message });
  const feature = kindNamed(row.kind)?.feature;
  if (feature && features && !features.includes(feature))
    return unattended(`install.features.${feature} is off, so nothing reconciles it; turn that on, or delete it`);
  if (row.ready !== 'True') return row;
  if (hasExpired(row, now))
    return {
      ...row,
      ready: 'False',
      reason: 'TokenExpired',
      message: 'Its credential has expired, and the operator has not reported it',
    };
  if (isRunning === false) return unattended('It was Ready when the operator last ran');
  if (row.nextRenewalAt !== undefined && Date.parse(row.nextRenewalAt) + OVERDUE_MS < now)
    return unattended('Its renewal is overdue and no failure is reported, so the operator is down or stuck');
  return row;
}

export function hasExpired({ expiresAt }: StatusRow | LoginStatus, now: number): boolean {
  return expiresAt !== undefined && Date.parse(expiresAt) <= now;
}

/** A suspended rule is merely off. Any other suspended kind has a credential that nobody looks after. */
export function isHealthy({ kind, ready, reason }: StatusRow): boolean {
  return ready === 'True' || (kind === IMAGE_REWRITE_RULE.kind && reason === 'Suspended');
}
