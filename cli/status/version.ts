import { DEPLOYMENT, REPLICA_SET } from '../../operator/api/resource-type.ts';
import { KEYFERRY_VERSION, VERSION_LABEL } from '../../operator/api/version.ts';
import type { ReadClient } from '../../operator/kube/client/client.ts';
import type { Deployment } from '../installation.ts';

/** What is shown for pods without the label, which the first release did not set. */
const UNLABELLED = 'older than 0.2.0';

export interface VersionReport {
  readonly command: string;
  /** What the Deployment asks for. Absent if there is none, or the user may not read it. */
  readonly operator?: string;
  /** Only during a rollout: how many replicas of each version are ready. */
  readonly readyReplicas?: Readonly<Record<string, number>>;
}

/** From the pod template, since a deploy tool may overwrite the labels of the object itself. */
export function versionOf({ spec }: Deployment): string {
  return spec.template.metadata.labels?.[VERSION_LABEL] ?? UNLABELLED;
}

export function isRollingOut({ metadata, status }: Deployment): boolean {
  return status.observedGeneration !== metadata.generation || status.updatedReplicas !== status.replicas;
}

export async function countReadyByVersion(
  client: ReadClient,
  { metadata }: Deployment,
): Promise<Record<string, number>> {
  const counts = new Map<string, number>();
  // A ReplicaSet has the fields that we read of a Deployment.
  for (const set of await client.list<Deployment>(REPLICA_SET, { namespace: metadata.namespace })) {
    const { readyReplicas } = set.status;
    if (
      readyReplicas &&
      set.metadata.ownerReferences?.some(({ kind, name }) => kind === DEPLOYMENT.kind && name === metadata.name)
    )
      counts.set(versionOf(set), (counts.get(versionOf(set)) ?? 0) + readyReplicas);
  }
  return Object.fromEntries(counts);
}

/** Without `readyReplicas`, a rollout may be from any version. */
export function describeVersion(deployment: Deployment, readyReplicas?: Record<string, number>): string {
  const desired = versionOf(deployment);
  const earlier = Object.entries(readyReplicas ?? {}).filter(([version]) => version !== desired);
  const isChanging = readyReplicas ? earlier.length > 0 : isRollingOut(deployment);
  return [
    isChanging ? `rolling out ${desired}` : desired,
    ...earlier.map(
      ([version, count]) => `${count} ready ${count === 1 ? 'replica is' : 'replicas are'} still ${version}`,
    ),
    ...(desired === KEYFERRY_VERSION ? [] : [`this command is ${KEYFERRY_VERSION}`]),
  ].join('; ');
}
