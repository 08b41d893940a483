import type { Manifest } from '../../constructs/config.ts';
import type { Manifests } from '../../constructs/manifests.ts';
import { CUSTOM_RESOURCE_DEFINITION, NAMESPACE } from '../../operator/api/resource-type.ts';

/** Each stage is created after those before it, and so is deleted before them. */
export const STAGES = ['foundations', 'support', 'workloads', 'registrations', 'resources', 'nodeAgent'] as const;
export type Stage = (typeof STAGES)[number];

export function objectsOfStage(stage: Stage, { operator, resources }: Manifests): Manifest[] {
  if (stage === 'resources') return resources;
  const objects = operator.filter((object) => stageOf(object) === stage);
  return stage === 'nodeAgent' ? objects.map(withSkipAwait) : objects;
}

/** Pulumi would wait for a ready pod on every node, and so fail while one node is down. */
function withSkipAwait(object: Manifest): Manifest {
  const annotations = { ...object.metadata.annotations, 'pulumi.com/skipAwait': 'true' };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

function stageOf({ apiVersion, kind }: Manifest): Stage {
  if (kind === NAMESPACE.kind || kind === CUSTOM_RESOURCE_DEFINITION.kind) return 'foundations';
  if (kind === 'DaemonSet') return 'nodeAgent';
  // Pulumi waits for a Service to have ready pods, so no pod may wait for its Service.
  if (apiVersion.startsWith('apps/') || kind === 'Service') return 'workloads';
  // An unavailable APIService blocks the deletion of every namespace.
  if (/^(api|admission)registration\.k8s\.io\//.test(apiVersion)) return 'registrations';
  return 'support';
}
