import { LABELS } from '../../operator/api/names.ts';
import { type ResourceType, SECRET } from '../../operator/api/resource-type.ts';
import { BUILT_IN_WORKLOADS, SERVICE_BINDING } from '../../operator/api/service-binding.ts';
import { parseJsonAs } from '../../operator/base/json.ts';
import type { Client } from '../../operator/kube/client/client.ts';
import { patchWorkload } from '../../operator/kube/client/patch-workload.ts';
import { decodeData, type KubeObject, type Secret } from '../../operator/model/objects.ts';
import { diff } from '../../operator/model/projection/patch.ts';
import { boundKinds, type Projection, recordOf, type Workload } from '../../operator/model/projection/record.ts';
import { unproject } from '../../operator/model/projection/unproject.ts';
import { streamIfInstalled } from '../reads.ts';
import type { OrphanPredicate, Orphan } from './orphan.ts';

export interface BoundWorkload {
  readonly type: ResourceType;
  readonly workload: Workload & KubeObject;
}

/** Not Jobs, whose pod template cannot be changed. */
export async function listBoundWorkloads(client: Client): Promise<BoundWorkload[]> {
  const records = await client.list<Secret>(SECRET, {
    labelSelector: `${LABELS.role}=master,${LABELS.sourceKind}=${SERVICE_BINDING.kind}`,
  });
  const custom = records
    .flatMap(({ data }) => Object.values(decodeData(data)))
    .flatMap((text) => parseJsonAs(boundKinds, text)?.kinds ?? []);
  const found: BoundWorkload[] = [];
  for (const type of [...BUILT_IN_WORKLOADS.filter(({ kind }) => kind !== 'Job'), ...custom]) {
    const workloads = streamIfInstalled<BoundWorkload['workload']>(client, type, { labelSelector: LABELS.bound });
    for await (const workload of workloads) found.push({ type, workload });
  }
  return found;
}

export function orphanedProjections(
  client: Client,
  { type, workload }: BoundWorkload,
  isOrphan: OrphanPredicate,
): Orphan[] {
  const { metadata } = workload;
  const isOrphaned = ({ binding, install }: Projection): boolean =>
    isOrphan(`${SERVICE_BINDING.kind}/${binding}/${install}`, metadata.namespace);
  const names =
    recordOf(workload, type.kind)
      ?.projections.filter(isOrphaned)
      .map(({ binding }) => binding) ?? [];
  if (names.length === 0) return [];
  const remove = (): Promise<unknown> =>
    patchWorkload(client, { type, workload, patch: diff(workload, unproject(workload, type.kind, isOrphaned)) });
  return [{ type, ref: metadata, note: `only its bindings, with a rollout: ${names.join(', ')}`, remove }];
}
