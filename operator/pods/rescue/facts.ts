import { namespacesWithoutWebhooks } from '../../api/declaration.ts';
import { MAX_POD_IMAGES } from '../../api/pods.ts';
import { POD, SERVICE_ACCOUNT } from '../../api/resource-type.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import { cacheBehind } from '../../kube/client/errors.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { type AccountView, type ServiceAccount, viewAccount } from '../../model/accounts.ts';
import type { ImageRewriter } from '../../model/image-rewriter.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import { keyOf } from '../../model/objects.ts';
import { imageFieldsOf } from '../../model/pod-images.ts';
import type { AccountSecret } from '../../model/pod-secrets.ts';
import { accountNameOf, type Pod } from '../../model/pod.ts';
import { type PodController, pullSecretsAtBirth, type RescueFacts } from '../../model/rescue.ts';
import { type ObservedPod, replacingControllerOf } from '../../model/stuck-pod.ts';
import { accountSecrets } from '../account-secrets.ts';
import type { PendingPod } from './pending-pods.ts';

export interface RescueParts {
  readonly runtime: Runtime;
  readonly delivered: DeliveryState;
  readonly rewriter: ImageRewriter | undefined;
  readonly hasPodSecrets: boolean;
}

export interface LiveRescueFacts extends RescueFacts {
  readonly storedAccount: ServiceAccount | undefined;
}

/** The Secrets that a new pod of this account could pull with now. */
export function usableSecrets(
  delivered: DeliveryState,
  account: Pick<AccountView, 'name' | 'isOptedOut'>,
  namespace: NamespaceView,
): AccountSecret[] {
  const now = Date.now();
  return accountSecrets(delivered, account, namespace)
    .filter(({ name }) => delivered.secrets.cache.get({ namespace: namespace.name, name })?.is === 'copy')
    .map(({ name, logins }) => ({ name, logins: logins.filter(({ expiresAt = Infinity }) => expiresAt > now) }));
}

/** An eviction cannot be undone, so the pod, its controller and its account are read live. */
export async function readFacts(
  { runtime, delivered, rewriter, hasPodSecrets }: RescueParts,
  cached: PendingPod,
  namespace: NamespaceView,
): Promise<LiveRescueFacts> {
  const { reader } = runtime;
  const pod = await reader.get<ObservedPod>(POD, cached);
  // It may be the pod that we last evicted, whose successor has yet to show.
  if (pod?.metadata.uid !== cached.uid || pod.metadata.deletionTimestamp)
    throw cacheBehind(`rescue pod ${keyOf(cached)}`);
  const owner = replacingControllerOf(pod);
  const [controller, storedAccount] = await Promise.all([
    owner && reader.get<PodController>(owner.type, { namespace: namespace.name, name: owner.name }),
    reader.get<ServiceAccount>(SERVICE_ACCOUNT, { namespace: namespace.name, name: cached.account }),
  ]);
  const account = storedAccount && viewAccount(storedAccount);
  const template = controller?.spec.template;
  return {
    pod,
    controller,
    account,
    storedAccount,
    // Or the webhook would be probed there for ever.
    hasPodSecrets: hasPodSecrets && !namespacesWithoutWebhooks(runtime.namespace).includes(namespace.name),
    secrets: account ? usableSecrets(delivered, account, namespace) : [],
    rewrites: new Map(rewriter && template && account && (await rewritesOf(rewriter, template, account, namespace))),
  };
}

async function rewritesOf(
  rewriter: ImageRewriter,
  template: Pod,
  account: AccountView,
  namespace: NamespaceView,
): Promise<[string, string][]> {
  const images = imageFieldsOf(template).map(({ image }) => image);
  // The webhook rewrites none of them then.
  if (images.length > MAX_POD_IMAGES) return [];
  const rewrite = rewriter.forPod({
    namespace,
    labels: template.metadata.labels ?? {},
    images,
    serviceAccount: accountNameOf(template),
    pullSecrets: pullSecretsAtBirth(template, account),
    exists: false,
  });
  return Promise.all(images.map(async (image) => [image, (await rewrite(image))?.image ?? image]));
}
