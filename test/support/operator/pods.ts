export const RULES = '/apis/keyferry.io/v1alpha1/imagerewriterules';

/** An ImageRewriteRule for the namespaces labelled `test: <the first word of its name>`. */
export const ruleOf = (name, matches, replace, spec = {}) => ({
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'ImageRewriteRule',
  metadata: { name },
  spec: { matches: [matches], replace, namespaceSelector: { matchLabels: { test: name.split('-')[0] } }, ...spec },
});

export const containersOf = (images, prefix = 'c') =>
  images.map((image, index) => ({ name: `${prefix}${index}`, image }));

export const podOf = (namespace, images, { metadata = {}, ...spec } = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { namespace, generateName: 'pod-', ...metadata },
  spec: { containers: containersOf([images].flat()), ...spec },
});

export const imagesOf = ({ spec }) => [...(spec.initContainers ?? []), ...spec.containers].map(({ image }) => image);
export const pullSecretsOf = ({ spec }) => (spec.imagePullSecrets ?? []).map(({ name }) => name);

/** A controller whose pods have the label `app: <its name>`. `spec` adds to the pods' spec. */
export function podControllerOf(kind, { namespace, name, replicas = 1 }, image, spec = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: containersOf([image]), ...spec } };
  const isCore = kind === 'ReplicationController';
  return {
    apiVersion: isCore ? 'v1' : 'apps/v1',
    kind,
    metadata: { namespace, name },
    spec: { selector: isCore ? labels : { matchLabels: labels }, template, ...(kind !== 'DaemonSet' && { replicas }) },
  };
}

/** What kubelet reports of a pod that can pull none of its images. */
export const stuckStatusOf = ({ spec }, reason = 'ImagePullBackOff') => ({
  phase: 'Pending',
  containerStatuses: spec.containers.map(({ name, image }) => ({ name, image, state: { waiting: { reason } } })),
});

/** Changes keyferry's webhook entries for as long as `work` takes. */
export async function withWebhooks(api, change, work) {
  const path = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/keyferry';
  const { webhooks, metadata } = await api.get(path);
  await api.patch(path, { webhooks: change(webhooks) });
  try {
    await work();
  } finally {
    await api.patch(path, { webhooks });
    // Or the next apply would conflict with this test.
    await api.patch(path, { metadata: { managedFields: metadata.managedFields } });
  }
}
