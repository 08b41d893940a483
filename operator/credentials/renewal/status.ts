import type { CredentialStatus, DeliveryTargets } from '../../api/credential.ts';
import type { Failure, StatusWarning } from '../../api/status.ts';
import type { OperatorError } from '../../base/errors.ts';
import { formatTime } from '../../base/text.ts';
import type { DeliveryReport, Lifetime } from '../../delivery/report.ts';
import { deliveryStatus, judgeDelivery, type Progress } from '../../delivery/status.ts';
import { type Readiness, type StatusDraft, SUSPENDED } from '../../kube/status/writer.ts';
import { isJudged, renewalRequestOf } from '../../model/conditions.ts';
import type { CustomResource } from '../../model/objects.ts';
import { warningsOf } from './login-status.ts';
import { TOKEN_EXPIRED } from './token-pool.ts';
import { isExpired, type Token } from './tokens.ts';

export interface CredentialFacts {
  /** With its targets in place of its spec. */
  readonly resource: CustomResource<DeliveryTargets, CredentialStatus>;
  /** Those that it still wants. */
  readonly tokens: readonly Token[];
  /** Why the last renewal failed. */
  readonly error: OperatorError | undefined;
  /** Whether a renewal's first result is still to come. */
  readonly isRenewing: boolean;
  readonly delivery: DeliveryReport;
  readonly hasNamespace: (name: string) => boolean;
  readonly now: number;
}

/** The status to store, or undefined to leave it: work under way is no news unless the spec is new. */
export function decideCredentialStatus(facts: CredentialFacts): StatusDraft<CredentialStatus> | undefined {
  const { resource, tokens, error, delivery } = facts;
  const { spec, status } = resource;
  const progress = { delivery, failures: argoFailures(facts) };
  const ready = judgeReady(facts, progress);

  const isRenewing = !spec.suspend && facts.isRenewing && !error;
  if (isJudged(resource) && (isRenewing || delivery.isIncomplete || ready.reason === 'Progressing')) return undefined;
  const isHandled = !spec.suspend && !isRenewing;
  return {
    ...deliveryStatus(
      progress,
      tokens.filter(({ login, entries }) => login ?? entries),
      spec.suspend,
    ),
    lastHandledReconcileAt: (isHandled ? renewalRequestOf(resource) : undefined) ?? status?.lastHandledReconcileAt,
    conditions: [{ type: 'Ready', ...ready }],
    warnings: issuerWarnings(tokens),
  };
}

/** Logins differ in how long they live, so the first to expire may not be the one whose renewal is late. */
export function overdueTimeOf(lifetimes: readonly Lifetime[]): string | undefined {
  const time = lifetimes.reduce(
    (first, { renewAt = Infinity, expiresAt = Infinity }) => Math.min(first, (renewAt + expiresAt) / 2),
    Infinity,
  );
  return time === Infinity ? undefined : formatTime(time);
}

function issuerWarnings(tokens: readonly Token[]): StatusWarning[] {
  const warnings = tokens.flatMap(warningsOf);
  return [...new Map(warnings.map((warning) => [warning.message, warning])).values()];
}

function judgeReady({ resource, tokens, error, isRenewing, now }: CredentialFacts, progress: Progress): Readiness {
  if (resource.spec.suspend) return SUSPENDED;
  if (error) return { status: 'False', reason: error.reason, message: error.message };
  const expired = !isRenewing && tokens.find((token) => isExpired(token, now));
  if (expired) {
    const message = `The token for ${expired.scope} expired at ${formatTime(expired.expiresAt ?? now)}`;
    return { status: 'False', reason: TOKEN_EXPIRED, message };
  }
  return judgeDelivery(progress, resource.spec.secretName, isRenewing);
}

function argoFailures({ resource: { spec }, hasNamespace }: CredentialFacts): Failure[] {
  if (!spec.argoCD || hasNamespace(spec.argoCD.namespace)) return [];
  return [{ target: spec.argoCD.namespace, reason: 'NamespaceMissing', message: "Argo CD's namespace does not exist" }];
}
