import { MAX_POD_IMAGES } from '../../api/pods.ts';
import { messageOf } from '../../base/errors.ts';
import { findNamespace, type Namespaces } from '../../kube/cache/namespaces.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { imageFieldsOf, pullSecretsOf } from '../../model/pod-images.ts';
import { accountNameOf, type Pod } from '../../model/pod.ts';
import { parseReference } from '../../registry/reference.ts';
import { Denial, type Mutator, PartialFailure } from '../../serving/admission.ts';
import { type ImageChange, type ClassifiedImages, podPatch, classifyImages } from './pod.ts';
import type { Rewriter } from './rewriter.ts';

export interface PodWebhookParts {
  readonly runtime: Runtime;
  readonly namespaces: Namespaces;
  readonly rewriter: Rewriter;
  /** Whether the admission policy is installed, which must be able to tell that we saw a pod. */
  readonly hasPolicy: boolean;
}

interface PodDecision {
  readonly changes: ImageChange[];
  readonly errors: unknown[];
  readonly refusal?: string | undefined;
}

export function podWebhook({ runtime, namespaces, rewriter, hasPolicy }: PodWebhookParts): Mutator<Pod> {
  /** An image whose rewrite fails stays as it is, and holds up no other. */
  async function decide(
    name: string,
    pod: Pod,
    exists: boolean,
    { kept, fresh }: ClassifiedImages,
  ): Promise<PodDecision> {
    if (fresh.length > MAX_POD_IMAGES)
      throw new Error(`failed to rewrite a pod: it has more than ${MAX_POD_IMAGES} images`);
    const { labels = {} } = pod.metadata;
    const namespace = await findNamespace(namespaces, runtime.reader, name);
    if (!namespace || !rewriter.covers(namespace, labels)) return { changes: [], errors: [] };

    const rewrite = rewriter.forPod({
      namespace,
      labels,
      images: imageFieldsOf(pod).map(({ image }) => image),
      serviceAccount: accountNameOf(pod),
      pullSecrets: pullSecretsOf(pod),
      exists,
    });
    const errors: unknown[] = [];
    const rewritten = await Promise.all(
      fresh.map(async (field) => {
        const chosen = await rewrite(field.image).catch((error: unknown) => void errors.push(error));
        return chosen ? [{ ...chosen, field }] : [];
      }),
    );
    const changes = rewritten.flat();
    return { changes: [...kept, ...changes], errors, refusal: changes.find(({ refusal }) => refusal)?.refusal };
  }

  return async ({ namespace, object: pod, oldObject, dryRun }) => {
    const stored = oldObject ?? undefined;
    const { kept, fresh } = classifyImages(pod, stored);
    if (!namespace || kept.length + fresh.length === 0) return [];
    const { changes, errors, refusal } = await decide(namespace, pod, stored !== undefined, { kept, fresh }).catch(
      (error: unknown): PodDecision => ({ changes: [], errors: [error] }),
    );
    if (refusal) throw new Denial(refusal);
    if (!dryRun)
      for (const source of changes.flatMap(({ sources }) => sources)) runtime.metrics.count('rewrites', source);

    const mustMark = hasPolicy && !stored && fresh.some(({ image }) => !parseReference(image)?.hasHost);
    const patch = podPatch(pod, { stored, fresh, changes, mustMark });
    if (errors.length > 0) throw new PartialFailure(messageOf(errors[0]), patch);
    return patch;
  };
}
