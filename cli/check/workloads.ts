import {
  CRON_JOB,
  DAEMON_SET,
  DEPLOYMENT,
  JOB,
  POD,
  REPLICA_SET,
  type ResourceType,
  STATEFUL_SET,
} from '../../operator/api/resource-type.ts';
import type { KubeObject } from '../../operator/model/objects.ts';
import type { Pod } from '../../operator/model/pod.ts';
import type { Cluster } from '../cluster.ts';

export interface CheckedKind extends ResourceType {
  readonly shortName?: string;
  /** The kind through which it owns its pods. */
  readonly through?: ResourceType;
}

export interface CheckedWorkload {
  readonly template: Pod;
  readonly owns: (pod: KubeObject) => boolean;
}

interface TemplatedSpec {
  readonly template: Pod;
  readonly jobTemplate?: { readonly spec: TemplatedSpec };
}

const KINDS: readonly CheckedKind[] = [
  { ...POD, shortName: 'po' },
  { ...DEPLOYMENT, shortName: 'deploy', through: REPLICA_SET },
  { ...STATEFUL_SET, shortName: 'sts' },
  { ...DAEMON_SET, shortName: 'ds' },
  JOB,
  { ...CRON_JOB, shortName: 'cj', through: JOB },
];

/** `KIND/NAME` in any of kubectl's spellings. Undefined for an image. */
export function parseObjectName(text: string): { type: CheckedKind; name: string } | undefined {
  const [, spelling = '', name = ''] = /^([^/]+)\/([^/:@]*)$/.exec(text) ?? [];
  const [word, ...rest] = spelling.toLowerCase().split('.');
  const type = KINDS.find(
    ({ kind, plural, shortName = plural, group }) =>
      [kind.toLowerCase(), plural, shortName].includes(word ?? '') &&
      ['', group, `v1.${group}`].includes(rest.join('.')),
  );
  return type && { type, name };
}

export async function readWorkload(
  { client, namespace }: Cluster,
  type: CheckedKind,
  name: string,
): Promise<CheckedWorkload> {
  const workload = await client.get<KubeObject & { spec: TemplatedSpec }>(type, { namespace, name });
  if (!workload) throw new Error(`there is no ${type.kind} ${name} in namespace ${namespace}`);
  const owners = new Set([`${type.kind}/${name}`]);
  const owns = ({ metadata }: KubeObject): boolean =>
    metadata.ownerReferences?.some((owner) => owners.has(`${owner.kind}/${owner.name}`)) ?? false;
  if (type.through) {
    for await (const child of client.stream(type.through, { namespace, metadataOnly: true }))
      if (owns(child)) owners.add(`${type.through.kind}/${child.metadata.name}`);
  }
  return { template: (workload.spec.jobTemplate?.spec ?? workload.spec).template, owns };
}
