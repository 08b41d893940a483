import { DIAGNOSTICS_API } from '../../operator/api/diagnostics.ts';
import { apiServiceName } from '../../operator/api/features.ts';
import { OPERATOR_NAME } from '../../operator/api/names.ts';
import { API_SERVICE, LEASE, MUTATING_WEBHOOKS } from '../../operator/api/resource-type.ts';
import type { CommonStatus } from '../../operator/api/status.ts';
import { KEYFERRY_VERSION } from '../../operator/api/version.ts';
import type { Client } from '../../operator/kube/client/client.ts';
import { hasCode } from '../../operator/kube/client/errors.ts';
import type { KubeObject } from '../../operator/model/objects.ts';
import {
  type Deployment,
  featuresOf,
  findOperatorNamespace,
  findOperators,
  leaderOf,
  type LeaderLease,
} from '../installation.ts';
import { FORBIDDEN, unlessForbidden } from '../reads.ts';
import type { OperatorState } from './rows.ts';
import { countReadyByVersion, describeVersion, isRollingOut, versionOf, type VersionReport } from './version.ts';

export interface ComponentHealth {
  readonly name: string;
  /** Absent if the user may not read it. */
  readonly ok?: boolean;
  readonly message: string;
}

type WebhookConfiguration = KubeObject & {
  readonly webhooks?: readonly { readonly clientConfig: { readonly caBundle?: string } }[];
};

/** From the API server alone, so it works while the operator does not. */
export async function readHealth(
  client: Client,
): Promise<{ install: ComponentHealth[]; operator: OperatorState; version: VersionReport }> {
  const named = { name: OPERATOR_NAME };
  const [bound, deployments, leases, webhooks, apiService] = await Promise.all([
    unlessForbidden(findOperatorNamespace(client)),
    unlessForbidden(findOperators(client)),
    unlessForbidden(client.list<LeaderLease>(LEASE, named)),
    unlessForbidden(client.get<WebhookConfiguration>(MUTATING_WEBHOOKS, named)),
    unlessForbidden(
      client.get<KubeObject & { status?: CommonStatus }>(API_SERVICE, { name: apiServiceName(DIAGNOSTICS_API) }),
    ),
  ]);
  const all = deployments === FORBIDDEN ? [] : deployments;
  const namespace = (bound === FORBIDDEN ? undefined : bound) ?? newestNamespaceOf(all);
  const isCurrent = ({ metadata }: KubeObject): boolean => namespace === undefined || metadata.namespace === namespace;
  const current = all.find(isCurrent);

  const leader = linesFor('leader', leases, (found) => [leaderHealth(found.filter(isCurrent))]);
  const diagnostics =
    apiService === FORBIDDEN ? await probeDiagnostics(client) : apiService && apiServiceHealth(apiService.status);
  const { version, lines: versionLines } = await readVersion(client, current);
  const install = [
    ...linesFor('operator', deployments, (found) => [
      replicaHealth(current),
      ...found.filter((one) => one !== current).map(oldOperatorHealth),
    ]),
    ...leader,
    ...linesFor('webhooks', webhooks, (found) => (found ? [webhookHealth(found)] : [])),
    ...(diagnostics ? [diagnostics] : []),
    ...versionLines,
  ];
  const isRunning = leader[0]?.ok ?? diagnostics?.ok;
  return { install, version, operator: { isRunning, features: current && featuresOf(current), namespace } };
}

/** A rollout, or a command of another version, is no fault. */
async function readVersion(
  client: Client,
  deployment: Deployment | undefined,
): Promise<{ version: VersionReport; lines: ComponentHealth[] }> {
  if (!deployment) return { version: { command: KEYFERRY_VERSION }, lines: [] };
  const counts = isRollingOut(deployment) ? await unlessForbidden(countReadyByVersion(client, deployment)) : undefined;
  const readyReplicas = counts === FORBIDDEN ? undefined : counts;
  return {
    version: { command: KEYFERRY_VERSION, operator: versionOf(deployment), readyReplicas },
    lines: [{ name: 'version', ok: true, message: describeVersion(deployment, readyReplicas) }],
  };
}

/** Anybody may ask what an API serves, and only a running replica answers for this one. */
async function probeDiagnostics(client: Client): Promise<ComponentHealth | undefined> {
  const name = 'diagnostics';
  try {
    return (await client.discover(DIAGNOSTICS_API)) && { name, ok: true, message: 'the operator answers' };
  } catch (error) {
    if (hasCode(error, 403)) return { name, message: 'you may not read it' };
    if (!hasCode(error, 503)) throw error;
    return {
      name,
      ok: false,
      message: 'the operator does not answer, so what follows may be out of date; tell an administrator',
    };
  }
}

function linesFor<Value>(
  name: string,
  read: Value | typeof FORBIDDEN,
  judge: (value: Value) => ComponentHealth[],
): ComponentHealth[] {
  return read === FORBIDDEN ? [{ name, message: 'you may not read it' }] : judge(read);
}

function newestNamespaceOf(deployments: readonly Deployment[]): string | undefined {
  const createdAt = ({ metadata }: Deployment): number => Date.parse(metadata.creationTimestamp ?? '');
  return deployments.toSorted((a, b) => createdAt(b) - createdAt(a))[0]?.metadata.namespace;
}

function oldOperatorHealth({ metadata: { namespace } }: Deployment): ComponentHealth {
  const command = `kubectl -n ${namespace} delete deployment ${OPERATOR_NAME}`;
  return {
    name: 'old operator',
    ok: false,
    message: `an earlier install.namespace left one in ${namespace}; run ${command}`,
  };
}

function replicaHealth(operator: Deployment | undefined): ComponentHealth {
  if (!operator) return { name: 'operator', ok: false, message: 'there is no Deployment; apply the manifests' };
  const { readyReplicas = 0 } = operator.status;
  const message = `${readyReplicas} of ${operator.spec.replicas} replicas are ready in ${operator.metadata.namespace}`;
  return { name: 'operator', ok: readyReplicas > 0, message };
}

function leaderHealth(leases: readonly LeaderLease[]): ComponentHealth {
  const leader = leases.map(leaderOf).find(Boolean);
  if (leader) return { name: 'leader', ok: true, message: leader };
  return {
    name: 'leader',
    ok: false,
    message: 'none: the operator is down, nothing is renewed, and what follows may be out of date',
  };
}

function webhookHealth({ webhooks = [] }: WebhookConfiguration): ComponentHealth {
  const ok = webhooks.every(({ clientConfig }) => clientConfig.caBundle);
  return {
    name: 'webhooks',
    ok,
    message: ok ? `${webhooks.length} registered, with their CA` : 'they have no CA yet, so the API server skips them',
  };
}

function apiServiceHealth(status: CommonStatus | undefined): ComponentHealth {
  const available = status?.conditions?.find(({ type }) => type === 'Available');
  const ok = available?.status === 'True';
  return {
    name: 'diagnostics',
    ok,
    message: ok
      ? 'the APIService is available'
      : `the APIService is down (${available?.reason}), so no namespace finishes deleting`,
  };
}
