import { ANNOTATIONS } from '../../api/names.ts';
import { PROBE_ANSWER } from '../../api/pods.ts';
import { POD } from '../../api/resource-type.ts';
import { messageOf } from '../../base/errors.ts';
import type { Client } from '../../kube/client/client.ts';
import { hasCode } from '../../kube/client/errors.ts';
import type { Location } from '../../kube/client/paths.ts';
import type { KubeObject, Metadata } from '../../model/objects.ts';

/** Evicts this very version of the pod: not one that has started since, nor a StatefulSet's next of the same name. */
export async function evict(writer: Client, { metadata }: KubeObject): Promise<void> {
  await writer.createBelow(POD, locationOf(metadata), evictionOf(metadata));
}

/** Whether the API server reaches the webhook of `podSecrets` for a pod like this one. It evicts nothing. */
export async function isWebhookCalled(writer: Client, { metadata }: KubeObject): Promise<boolean> {
  const probe = evictionOf(metadata, { labels: metadata.labels, annotations: { [ANNOTATIONS.probe]: 'true' } });
  try {
    await writer.createBelow(POD, locationOf(metadata), probe, { dryRun: 'All' });
    return false;
  } catch (error) {
    if (hasCode(error, 403) && messageOf(error).includes(PROBE_ANSWER)) return true;
    throw error;
  }
}

function locationOf({ namespace = '', name }: Metadata): Required<Location> {
  return { namespace, name, subresource: 'eviction' };
}

function evictionOf({ namespace, name, uid, resourceVersion }: Metadata, marks: object = {}): object {
  return {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name, ...marks },
    deleteOptions: { preconditions: { uid, resourceVersion } },
  };
}
