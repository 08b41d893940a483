import { POD_CONTROLLERS } from '../api/pods.ts';
import { apiVersionOf, type ResourceType } from '../api/resource-type.ts';
import type { Metadata } from './objects.ts';
import { type ImageField, imageFieldsOf } from './pod-images.ts';
import type { Pod } from './pod.ts';

/** With `InvalidImageName` or `ErrImageNeverPull`, no Secret would help. */
const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff'];

interface ContainerProgress {
  readonly name: string;
  readonly containerID?: string;
  readonly imageID?: string;
  readonly restartCount?: number;
  readonly state?: {
    readonly waiting?: { readonly reason?: string; readonly message?: string };
    readonly running?: object;
    readonly terminated?: object;
  };
  readonly lastState?: object;
}

interface ControllerReference {
  readonly apiVersion?: string;
  readonly kind: string;
  readonly name: string;
  readonly uid?: string;
  readonly controller?: boolean;
}

/** A stored pod, with what kubelet says of it. */
export interface ObservedPod extends Pod {
  readonly metadata: Omit<Metadata, 'ownerReferences'> & { readonly ownerReferences?: readonly ControllerReference[] };
  readonly status?: {
    readonly phase?: string;
    readonly initContainerStatuses?: readonly ContainerProgress[];
    readonly containerStatuses?: readonly ContainerProgress[];
    readonly ephemeralContainerStatuses?: readonly ContainerProgress[];
  };
}

export interface PodControllerRef {
  readonly type: ResourceType;
  readonly name: string;
  readonly uid: string;
}

/** Undefined for a bare pod, a Job's, and one of any controller whose next pod cannot be foreseen. */
export function replacingControllerOf({ metadata }: ObservedPod): PodControllerRef | undefined {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const type = POD_CONTROLLERS.find((one) => one.kind === owner?.kind && apiVersionOf(one) === owner.apiVersion);
  return type && owner?.uid ? { type, name: owner.name, uid: owner.uid } : undefined;
}

/** Whether any container was ever created: also an init container, and one that waits to restart. */
export function hasRun(pod: ObservedPod): boolean {
  return progressOf(pod).some(
    ({ containerID, restartCount = 0, state = {}, lastState = {} }) =>
      Boolean(containerID || state.running || state.terminated) || restartCount + Object.keys(lastState).length > 0,
  );
}

/** The images that a Pending pod fails to pull. kubelet reports an image volume on the containers that mount it. */
export function stuckImagesOf(pod: ObservedPod): ImageField[] {
  if (pod.status?.phase !== 'Pending') return [];
  const failing = progressOf(pod).filter(({ state }) => PULL_FAILURES.includes(state?.waiting?.reason ?? ''));
  if (failing.length === 0) return [];
  const names = new Set(failing.map(({ name }) => name));
  const volumes = [...(pod.spec.initContainers ?? []), ...(pod.spec.containers ?? [])]
    .filter(({ name }) => names.has(name))
    .flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => `volume/${name}`));
  const keys = new Set([...names, ...volumes]);
  return imageFieldsOf(pod).filter(({ key }) => keys.has(key));
}

function progressOf({ status = {} }: ObservedPod): ContainerProgress[] {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = status;
  return [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
}
