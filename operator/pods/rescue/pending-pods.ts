import { POD } from '../../api/resource-type.ts';
import type { Informer } from '../../kube/cache/informer.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { pullSecretsOf } from '../../model/pod-images.ts';
import { accountNameOf } from '../../model/pod.ts';
import type { PendingSibling } from '../../model/rescue-history.ts';
import { hasRun, type ObservedPod, replacingControllerOf, stuckImagesOf } from '../../model/stuck-pod.ts';

/** Room for about 25 names and images. A tenant's pod can hold a megabyte of them. */
const MAX_VIEW_BYTES = 4096;
const ENTRY_OVERHEAD_BYTES = 32;

/** Enough to tell which pods are worth a live read. */
export interface PendingPod extends PendingSibling {
  readonly namespace: string;
  readonly uid: string;
  readonly controllerUid: string;
  readonly account: string;
  /** Empty if the pod has run. */
  readonly stuckImages: readonly string[];
  /** When a pod that is being deleted should be gone. */
  readonly goneBy: number | undefined;
}

/** The Pending pods that a controller would replace. */
export function watchPendingPods(runtime: Runtime): Informer<ObservedPod, PendingPod> {
  const pods = runtime.informers.start<ObservedPod, PendingPod>({
    type: POD,
    fieldSelector: 'status.phase=Pending',
    filter: (pod) => replacingControllerOf(pod) !== undefined,
    view: viewPendingPod,
    quota: { max: runtime.limits.pendingPods, isOversized: (pod) => bytesOf(pod) > MAX_VIEW_BYTES },
  });
  runtime.exportLimit('pendingPods', pods);
  return pods;
}

function viewPendingPod(pod: ObservedPod): PendingPod {
  const { namespace = '', name, uid, creationTimestamp, deletionTimestamp } = pod.metadata;
  return {
    namespace,
    name,
    uid,
    createdAt: Date.parse(creationTimestamp),
    controllerUid: replacingControllerOf(pod)?.uid ?? '',
    account: accountNameOf(pod),
    pullSecrets: pullSecretsOf(pod),
    stuckImages: hasRun(pod) ? [] : [...new Set(stuckImagesOf(pod).map(({ image }) => image))],
    goneBy: deletionTimestamp === undefined ? undefined : Date.parse(deletionTimestamp),
  };
}

function bytesOf({ controllerUid, pullSecrets, stuckImages }: PendingPod): number {
  const texts = [controllerUid, ...pullSecrets, ...stuckImages];
  return texts.reduce((sum, text) => sum + text.length + ENTRY_OVERHEAD_BYTES, 0);
}
