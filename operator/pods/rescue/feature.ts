import { isDeepStrictEqual } from 'node:util';
import { POD_CONTROLLERS } from '../../api/pods.ts';
import { POD } from '../../api/resource-type.ts';
import type { Delivery } from '../../delivery/delivery.ts';
import type { Queue } from '../../kube/controller/queue.ts';
import type { RescueParts } from './facts.ts';
import { type PendingPod, watchPendingPods } from './pending-pods.ts';
import { RescueReconciler } from './reconciler.ts';

/** Gathers a burst of changes, and lets the API server's own cache of accounts catch up with a new entry. */
const SETTLE_MS = 1000;
const CONCURRENCY = 4;

function controllerKeyOf({ namespace, controllerUid }: PendingPod): string {
  return `${namespace}/${controllerUid}`;
}

/** Wires up the eviction of pods that are older than their pull Secret. */
export function startPodRescue(delivery: Delivery, parts: Omit<RescueParts, 'delivered'>): void {
  const [{ runtime }, delivered] = [parts, delivery.state];
  const pods = watchPendingPods(runtime);
  const podsOf = pods.index((pod) => [controllerKeyOf(pod)]);
  const stuckIn = pods.index(({ namespace, stuckImages }) => (stuckImages.length > 0 ? [namespace] : []));
  const reconciler = new RescueReconciler({ ...parts, delivered }, podsOf);
  for (const { kind } of POD_CONTROLLERS) runtime.metrics.count('podRescues', { kind }, 0);

  const controllers: Queue = runtime.controller({
    name: 'pod-rescue',
    kind: POD.kind,
    concurrency: CONCURRENCY,
    perNamespace: 1,
    allKeys: () => new Set(pods.all().map(controllerKeyOf)),
    reconcile: (key) => reconciler.reconcile(key),
  });
  pods.onChange((_, before, after) => {
    // kubelet keeps switching a pod between ErrImagePull and ImagePullBackOff.
    if (isDeepStrictEqual(before, after)) return;
    for (const pod of [before, after]) if (pod) controllers.addAfter(controllerKeyOf(pod), SETTLE_MS);
  });

  const unsettled = new Set<string>();
  const review = (namespace = ''): void => {
    if (unsettled.has(namespace) || stuckIn(namespace).size === 0) return;
    unsettled.add(namespace);
    setTimeout(() => {
      unsettled.delete(namespace);
      for (const pod of stuckIn(namespace)) controllers.add(controllerKeyOf(pod), 'bulk');
    }, SETTLE_MS).unref();
  };
  delivery.onProgress((_, namespace) => review(namespace));
  delivered.accounts.onChange(({ namespace }) => review(namespace));
}
