import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { listen } from '../net/listen.ts';
import { podOf } from '../operator/pods.ts';
import { namespaceOf, secretOf } from '../operator/resources.ts';
import { waitFor } from '../wait.ts';

/** Makes a namespace in which another project's webhook patches every Secret, or every pod. Returns a function that ends that. */
export async function startMutator({ api, ca, serving }, namespace, patch, resource = 'secrets') {
  let calls = 0;
  async function answer(request, response) {
    const { uid } = (await json(request)).request;
    calls += 1;
    const verdict = { uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
  }
  const { port, stop } = await listen(createServer(serving, (request, response) => void answer(request, response)));
  await api.create(namespaceOf(namespace));
  await api.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: [
      {
        name: 'mutator.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        failurePolicy: 'Ignore',
        clientConfig: { url: `https://127.0.0.1:${port}`, caBundle: btoa(ca) },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: [resource], operations: ['CREATE', 'UPDATE'] }],
      },
    ],
  });
  const probe = resource === 'pods' ? podOf(namespace, 'probe') : secretOf(namespace, 'probe', { a: 'b' });
  await waitFor('the webhook', async () => {
    await api.request('POST', `/api/v1/namespaces/${namespace}/${resource}?dryRun=All`, probe);
    return calls > 0;
  });
  return stop;
}
