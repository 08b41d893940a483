import * as z from 'zod';
import { namespacesWithoutWebhooks } from '../api/declaration.ts';
import {
  PULL_CHECK,
  pullCheckSpec,
  type PullCheckSpec,
  pullCheckStatus,
  type PullCheckStatus,
  type Step,
} from '../api/diagnostics.ts';
import { messageOf } from '../base/errors.ts';
import type { DeliveryState } from '../delivery/state.ts';
import { findNamespace, type Namespaces } from '../kube/cache/namespaces.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import type { ChosenRewrite, ImageRewriter } from '../model/image-rewriter.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { formatReference, parseReference } from '../registry/reference.ts';
import type { Registries } from '../registry/registries.ts';
import { Refusal } from '../serving/http.ts';
import type { CreatedResource } from '../serving/served-resource.ts';
import { findOffer, type Offer } from './offered-secrets.ts';
import { CallerRateLimiter } from './rate-limiter.ts';
import { askRegistry } from './registry-answer.ts';
import { failed, passed, undetermined } from './steps.ts';

/** A part is undefined unless a feature that has it is on. */
export interface CheckParts {
  readonly runtime: Runtime;
  readonly registries: Registries;
  readonly namespaces: Namespaces | undefined;
  readonly delivered: DeliveryState | undefined;
  readonly rewriter: ImageRewriter | undefined;
  readonly hasPodSecrets: boolean;
}

const fields = z.object({ spec: pullCheckSpec, status: pullCheckStatus });
const NEVER =
  'with imagePullPolicy: Never the pod does not pull, and runs only where the node has the image; load it there, or change the policy';
const WITHOUT_DELIVERY: Offer = {
  steps: [undetermined('pullSecrets', 'SecretNotRead', 'keyferry delivers no pull Secrets here, and may read none')],
  logins: [],
  hasOthers: true,
};

export function pullChecks(parts: CheckParts): CreatedResource {
  const limiter = new CallerRateLimiter();
  return {
    type: PULL_CHECK,
    description: 'Asks whether a pod in this namespace would pull an image. It is answered at once, and never stored.',
    fields,
    async create(namespace, body, user) {
      const { data, error } = fields.pick({ spec: true }).safeParse(body);
      if (error) throw invalid(error);
      return { spec: data.spec, status: await limiter.run(user, () => check(parts, namespace, data.spec)) };
    },
  };
}

function invalid({ issues }: z.ZodError): Refusal {
  const causes = issues
    .slice(0, 10)
    .map(({ path, message }) => ({ field: path.join('.'), message: message.slice(0, 200) }));
  return new Refusal(422, causes.map(({ field, message }) => `${field}: ${message}`).join('; '), {
    kind: PULL_CHECK.kind,
    causes,
  });
}

/** Follows the steps of a real pod, with the functions that the webhook and the delivery controller use. */
async function check(
  { runtime, registries, namespaces, delivered, rewriter, hasPodSecrets }: CheckParts,
  name: string,
  spec: PullCheckSpec,
): Promise<PullCheckStatus> {
  const written = parseReference(spec.image);
  if (!written)
    return {
      result: 'NotPullable',
      image: spec.image,
      steps: [
        failed(
          'image',
          'InvalidImageName',
          'it is not a valid reference; a name is in lower case, and a tag has letters, digits, "_", "." and "-"',
        ),
      ],
    };
  if (spec.imagePullPolicy === 'Never')
    return { result: 'Unknown', image: spec.image, steps: [undetermined('image', 'NeverPull', NEVER)] };
  const namespace = namespaces && (await findNamespace(namespaces, runtime.reader, name));
  if (namespaces && !namespace)
    throw new Refusal(404, `namespaces ${JSON.stringify(name)} not found`, { kind: 'namespaces', name });

  const { rewrite, step: rewriting } = await predictRewrite(rewriter, namespace, spec);
  const { image = spec.image, reference = written, pullSecrets: added = [] } = rewrite ?? {};
  const steps = [passed('image', `it resolves to ${formatReference(written)}`), rewriting];
  const offer =
    delivered && namespace
      ? await findOffer(delivered, runtime.reader, {
          spec,
          namespace,
          image: reference,
          added,
          hasPodSecrets: hasPodSecrets && !namespacesWithoutWebhooks(runtime.namespace).includes(name),
          loginSources: registries.loginSourcesFor(reference.host),
        })
      : WITHOUT_DELIVERY;
  if (!offer) {
    return {
      result: 'NotPullable',
      image,
      steps: [
        ...steps,
        failed(
          'serviceAccount',
          'AccountMissing',
          `there is no ServiceAccount ${spec.serviceAccount}, so the pod would be rejected; create it`,
        ),
      ],
    };
  }
  const { result, step } = await askRegistry(registries, reference, offer, runtime.callOptions.timeoutMs);
  return { result, image, steps: [...steps, ...offer.steps, step] };
}

async function predictRewrite(
  rewriter: ImageRewriter | undefined,
  namespace: NamespaceView | undefined,
  spec: PullCheckSpec,
): Promise<{ rewrite?: ChosenRewrite; step: Step }> {
  if (spec.admitted) return { step: passed('rewrite', 'the pod exists, so its image stays') };
  try {
    const { image, serviceAccount, labels = {}, imagePullSecrets = [] } = spec;
    const pod = {
      labels,
      serviceAccount,
      images: [image],
      pullSecrets: imagePullSecrets.map(({ name }) => name),
      exists: false,
    };
    const rewrite = namespace && (await rewriter?.forPod({ ...pod, namespace })(image));
    if (!rewrite) return { step: passed('rewrite', 'it is not rewritten') };
    if (rewrite.refusal)
      return { rewrite, step: failed('rewrite', 'RewriteRefused', `the pod would be rejected: ${rewrite.refusal}`) };
    const sources = rewrite.sources.map(({ kind, name }) => `${kind} ${name}`).join(', then ');
    return { rewrite, step: passed('rewrite', `${sources} rewrites it to ${rewrite.image}`) };
  } catch (error) {
    return {
      step: failed(
        'rewrite',
        'RewriteFailed',
        `the image would stay as it is: ${messageOf(error)}; check that registry`,
      ),
    };
  }
}
