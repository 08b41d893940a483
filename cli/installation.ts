import { OPERATOR_NAME } from '../operator/api/names.ts';
import { CLUSTER_ROLE_BINDING, DEPLOYMENT } from '../operator/api/resource-type.ts';
import type { ReadClient } from '../operator/kube/client/client.ts';
import type { KubeObject } from '../operator/model/objects.ts';

/** Twice the Lease's length, since this machine's clock is not the leader's. */
const STALE_MS = 30_000;

interface DeployedContainer {
  readonly env?: readonly { readonly name: string; readonly value?: string }[];
}

export interface Deployment extends KubeObject {
  readonly spec: {
    readonly replicas: number;
    readonly template: {
      readonly metadata: { readonly labels?: Readonly<Record<string, string>> };
      readonly spec: { readonly containers: readonly DeployedContainer[] };
    };
  };
  readonly status: {
    readonly observedGeneration?: number;
    readonly replicas?: number;
    readonly updatedReplicas?: number;
    readonly readyReplicas?: number;
  };
}

export interface LeaderLease extends KubeObject {
  readonly spec: { readonly holderIdentity?: string; readonly renewTime?: string };
}

type ClusterRoleBinding = KubeObject & { readonly subjects?: readonly { readonly namespace?: string }[] };

/** The operator's Deployments, in whichever namespaces. Not by label, which a deploy tool may overwrite. */
export async function findOperators(client: ReadClient): Promise<Deployment[]> {
  const found = await client.list<Deployment>(DEPLOYMENT, { name: OPERATOR_NAME });
  return found.filter((deployment) => !deployment.metadata.deletionTimestamp && featuresOf(deployment));
}

/** The operator that counts has the cluster-wide rights, which each apply moves to its own namespace. */
export async function findOperatorNamespace(client: ReadClient): Promise<string | undefined> {
  const binding = await client.get<ClusterRoleBinding>(CLUSTER_ROLE_BINDING, { name: OPERATOR_NAME });
  return binding?.subjects?.[0]?.namespace;
}

/** The features that are on, or undefined for a Deployment that does not run the operator. */
export function featuresOf({ spec }: Deployment): string[] | undefined {
  const variable = spec.template.spec.containers
    .flatMap(({ env = [] }) => env)
    .find(({ name }) => name === 'KEYFERRY_FEATURES');
  return variable && (variable.value ?? '').split(',').map((feature) => feature.trim());
}

export function leaderOf(lease: LeaderLease | undefined): string | undefined {
  const { holderIdentity, renewTime = '' } = lease?.spec ?? {};
  return holderIdentity && Date.now() - Date.parse(renewTime) < STALE_MS
    ? holderIdentity.replace(/_[^_]*$/, '')
    : undefined;
}
