import { ANNOTATIONS } from '../../api/names.ts';
import { MAX_POD_IMAGES, POD_SECRETS_WEBHOOK, PROBE_ANSWER } from '../../api/pods.ts';
import { POD } from '../../api/resource-type.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import { findNamespace } from '../../kube/cache/namespaces.ts';
import type { ReadClient } from '../../kube/client/client.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { isMountable } from '../../model/accounts.ts';
import { appendPullSecrets } from '../../model/json-patch.ts';
import { imageFieldsOf, pullSecretsOf } from '../../model/pod-images.ts';
import { missingSecrets } from '../../model/pod-secrets.ts';
import { accountNameOf, type Pod } from '../../model/pod.ts';
import { Denial, type Mutator, serveMutation } from '../../serving/admission.ts';
import type { Server } from '../../serving/server.ts';
import { accountSecrets } from '../account-secrets.ts';
import { findAccount } from '../allowed-secrets.ts';

/** Serves the webhook that appends delivered Secrets to a new pod's list. */
export function startPodSecrets(runtime: Runtime, server: Server, delivered: DeliveryState): void {
  serveMutation(server, runtime, POD_SECRETS_WEBHOOK, podSecretsWebhook(runtime.reader, delivered));
}

/** It only appends what is missing, so it can be called again after another webhook has changed an image. */
function podSecretsWebhook(reader: ReadClient, delivered: DeliveryState): Mutator<Pod> {
  return async ({ kind, namespace: name, object: pod, dryRun }) => {
    if (kind.kind !== POD.kind) {
      // An eviction is not returned to its sender, so only a refusal can show that we were called.
      if (dryRun && pod.metadata.annotations?.[ANNOTATIONS.probe] !== undefined) throw new Denial(PROBE_ANSWER);
      return [];
    }
    const images = imageFieldsOf(pod).map(({ image }) => image);
    if (!name || images.length === 0) return [];
    if (images.length > MAX_POD_IMAGES)
      throw new Error(`failed to add pull Secrets to a pod: it has more than ${MAX_POD_IMAGES} images`);
    const namespace = await findNamespace(delivered.namespaces, reader, name);
    if (!namespace) return [];

    const ref = { namespace: name, name: accountNameOf(pod) };
    const secrets = accountSecrets(delivered, { name: ref.name, isOptedOut: false }, namespace);
    const missing = missingSecrets(images, pullSecretsOf(pod), secrets);
    // Last, as it may take a live read.
    const account = missing.length > 0 ? await findAccount(reader, delivered, ref) : undefined;
    if (!account || account.isOptedOut) return [];
    const allowed = missing.filter((secret) => isMountable(account, secret));
    return appendPullSecrets('/spec', pod.spec.imagePullSecrets, allowed);
  };
}
