import { DIAGNOSTICS_API } from '../../operator/api/diagnostics.ts';
import { apiServiceName } from '../../operator/api/features.ts';
import { IMAGE_PULL_SECRET } from '../../operator/api/image-pull-secret.ts';
import { METRICS } from '../../operator/api/metrics.ts';
import { REGISTRY_CREDENTIAL } from '../../operator/api/registry-credential.ts';

/** Reasons that mean a resource's renewal is failing. */
const RENEWAL_REASONS =
  'Aws.*|NoAws.*|TokenExpired|MasterWriteFailed|Harbor.*|LoginRefused|NoAccessSecret|InvalidServerURL|RateLimited';
/** The same, of a RegistryCredential alone: a SecretSync's source can be missing too, and that is its tenant's matter. */
const LOGIN_REASONS = 'Issuer.*|InvalidAnswer|InvalidLogin|SourceMissing|SourceInvalid|AudienceRefused|NoIdentityToken';

// Every replica reports a resource's status.
const expiry = `min by (kind, name) (${METRICS.expiry.name})`;
const due = `min by (kind, name) (${METRICS.renewalDue.name})`;
const overdue = `min by (kind, name) (${METRICS.overdue.name})`;
const notReady = (...matchers: string[]): string =>
  `max by (kind, name, reason) (${METRICS.resources.name}{${['ready="False"', ...matchers].join(', ')}}) > 0`;
const renewalFailing = [
  notReady(`kind!="${IMAGE_PULL_SECRET.kind}"`, `reason=~"${RENEWAL_REASONS}"`),
  // A tenant's login is its own matter. The operator's namespace is not.
  notReady(`kind="${IMAGE_PULL_SECRET.kind}"`, 'reason="MasterWriteFailed"'),
  notReady(`kind="${REGISTRY_CREDENTIAL.kind}"`, `reason=~"${LOGIN_REASONS}"`),
].join(' or ');

interface AlertingRule {
  readonly alert: string;
  readonly expr: string;
  readonly for: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: { readonly summary: string };
}

/** Each is labelled with the operator's namespace, since an AlertmanagerConfig sees only alerts that name its own. */
export function alertsFor(namespace: string): AlertingRule[] {
  const alert = (name: string, expr: string, [wait, severity]: [string, string], summary: string): AlertingRule => ({
    alert: `Keyferry${name}`,
    expr,
    for: wait,
    labels: { severity, namespace },
    annotations: { summary },
  });
  return [
    alert(
      'CredentialExpiring',
      // The metrics follow the oldest copy, so this is true whether issuing or writing fails. With no renewal due
      // (suspended), it is true once an hour is left. A login with no expiry has none of these metrics.
      `${overdue} < time() or (${expiry} - time() < 3600 unless ${due})`,
      ['1m', 'critical'],
      'A credential of {{ $labels.kind }} {{ $labels.name }} is about to expire: it has not been renewed, or the new one has not reached every namespace.',
    ),
    alert(
      'RenewalFailing',
      renewalFailing,
      ['5m', 'warning'],
      '{{ $labels.kind }} {{ $labels.name }} gets no new credential: {{ $labels.reason }}.',
    ),
    alert(
      'ResourceNotReady',
      `${notReady()} unless (${renewalFailing})`,
      ['30m', 'info'],
      '{{ $labels.kind }} {{ $labels.name }} is not Ready: {{ $labels.reason }}.',
    ),
    alert(
      'NoLeader',
      // Not an operator that was left behind in another namespace. A scrape config may also set no such label.
      `absent(${METRICS.leader.name}{namespace=~"${namespace}|"} == 1)`,
      ['2m', 'critical'],
      'No keyferry replica leads, so nothing is renewed.',
    ),
    alert(
      'APIServiceDown',
      `max(aggregator_unavailable_apiservice{name="${apiServiceName(DIAGNOSTICS_API)}"}) > 0`,
      ['5m', 'critical'],
      "keyferry's APIService is unavailable, so no namespace finishes deleting.",
    ),
  ];
}
