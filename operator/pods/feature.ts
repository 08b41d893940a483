import type { FeatureName } from '../api/features.ts';
import type { Delivery } from '../delivery/delivery.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import type { ImageRewriter } from '../model/image-rewriter.ts';
import type { Server } from '../serving/server.ts';
import { startPodRescue } from './rescue/feature.ts';
import { startPodSecrets } from './secrets/webhook.ts';

export interface PodFeatureParts {
  readonly runtime: Runtime;
  readonly server: Server;
  readonly delivery: Delivery | undefined;
  readonly rewriter: ImageRewriter | undefined;
}

/** Starts what gets delivered Secrets onto pods that would go without. */
export function startPodFeatures(
  { runtime, server, delivery, rewriter }: PodFeatureParts,
  isOn: (feature: FeatureName) => boolean,
): void {
  if (!delivery) return;
  const hasPodSecrets = isOn('podSecrets');
  if (hasPodSecrets) startPodSecrets(runtime, server, delivery.state);
  if (isOn('podRescue')) startPodRescue(delivery, { runtime, rewriter, hasPodSecrets });
}
