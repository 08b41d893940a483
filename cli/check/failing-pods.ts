import { objectName } from '../../operator/api/fields.ts';
import type { KubeObject, Metadata } from '../../operator/model/objects.ts';
import { pullSecretsOf } from '../../operator/model/pod-images.ts';
import { accountNameOf, hasEnded, type Pod } from '../../operator/model/pod.ts';
import { hasRun, type ObservedPod, replacingControllerOf, stuckImagesOf } from '../../operator/model/stuck-pod.ts';
import { isPullFailure, type KubeletError, withoutCredentials } from './kubelet-errors.ts';

const KIND = /^[a-z][-a-z0-9]{0,62}$/i;

export type ReportedPod = ObservedPod & KubeObject & { readonly spec: { readonly nodeName?: string } };

/** One image that one pod fails to pull. It is all that is kept of a pod. */
export interface FailedPull {
  readonly namespace: string;
  readonly pod: string;
  readonly uid: string;
  readonly node: string | undefined;
  /** What the pod's template belongs to. Undefined for a bare pod. */
  readonly workload: { readonly kind: string; readonly name: string } | undefined;
  readonly hasStarted: boolean;
  /** Whether `podRescue` may evict it, if its successor would fare better. */
  readonly isRescuable: boolean;
  readonly account: string;
  readonly pullSecrets: readonly string[];
  /** Whether its author wrote that list, which then hides the account's. Undefined if the pod does not show it. */
  readonly hasOwnList: boolean | undefined;
  readonly field: 'initContainers' | 'containers' | 'volumes';
  /** The container's or the volume's. */
  readonly name: string;
  readonly image: string;
  readonly error: KubeletError;
  /** When kubelet last failed, if an Event says so. */
  readonly failedAt?: number;
}

export function isLive(pod: ReportedPod): boolean {
  return pod.metadata.deletionTimestamp === undefined && !hasEnded(pod);
}

export function hasAllImages({ status }: ReportedPod): boolean {
  return status?.containerStatuses?.every(({ imageID }) => imageID) ?? false;
}

/** Ephemeral containers are left out: one with a mistyped image can be neither corrected nor removed. */
export function failedPullsOf(pod: ReportedPod): FailedPull[] {
  const { metadata, spec, status } = pod;
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const failures = statuses.flatMap(({ name, state }) => {
    const { reason = '', message = '' } = state?.waiting ?? {};
    if (!isPullFailure({ reason, message })) return [];
    return { ...imageFieldOf(pod, name, message), error: { reason, message: withoutCredentials(message) } };
  });
  if (failures.length === 0) return [];
  const ofPod = {
    namespace: metadata.namespace ?? '',
    pod: metadata.name,
    uid: metadata.uid,
    node: spec.nodeName,
    workload: workloadOf(metadata),
    hasStarted: hasRun(pod),
    isRescuable: !hasRun(pod) && replacingControllerOf(pod) !== undefined && stuckImagesOf(pod).length > 0,
    account: accountNameOf(pod),
    pullSecrets: pullSecretsOf(pod),
    hasOwnList: wroteList(metadata),
  };
  return [...Map.groupBy(failures, ({ image }) => image).values()].flatMap(([first]) =>
    first ? { ...ofPod, ...first } : [],
  );
}

/** kubelet reports an image volume's failure on the container that mounts it. */
function imageFieldOf({ spec }: Pod, name: string, message: string): Pick<FailedPull, 'field' | 'name' | 'image'> {
  const volume = spec.volumes?.find(({ image }) => image?.reference && message.includes(`"${image.reference}"`));
  if (volume) return { field: 'volumes', name: volume.name, image: volume.image?.reference ?? '' };
  const field = spec.initContainers?.some((container) => container.name === name) ? 'initContainers' : 'containers';
  return { field, name, image: spec[field]?.find((container) => container.name === name)?.image ?? '' };
}

function workloadOf({ ownerReferences, labels }: Metadata): FailedPull['workload'] {
  // The API server checks neither an owner's kind nor its name, and both go into fixes.
  const owner = ownerReferences?.find(
    ({ controller, kind, name }) => controller && KIND.test(kind) && objectName.safeParse(name).success,
  );
  if (!owner) return undefined;
  const suffix = `-${labels?.['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)
    ? { kind: 'Deployment', name: owner.name.slice(0, -suffix.length) }
    : { kind: owner.kind, name: owner.name };
}

/** What admission adds to a pod has no field manager. */
function wroteList({ managedFields }: Metadata): boolean | undefined {
  return managedFields?.some(
    ({ fieldsV1 }) => (fieldsV1 as Record<string, Record<string, unknown>>)?.['f:spec']?.['f:imagePullSecrets'],
  );
}
