import { expect } from 'vitest';
import { pathOf } from '../cluster/api.ts';
import { accountOf, authsOf, readyOf, requestRenewal, secretPath } from './resources.ts';

/** A RegistryCredential whose Secret has its name, and which selects the namespaces that start with its name. */
export const registryCredentialOf = (name, logins, spec = {}) => ({
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'RegistryCredential',
  metadata: { name },
  spec: { logins, secretName: name, namespaces: [name, `${name}-*`], ...spec },
});

/** An ImagePullSecret called `pull`, which acts as the account of `pullerOf`. */
export const imagePullSecretOf = (namespace, logins, { name = 'pull', ...spec } = {}) => ({
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'ImagePullSecret',
  metadata: { namespace, name },
  spec: { serviceAccountName: 'puller', logins, ...spec },
});

export const pullerOf = (namespace, label = 'allowed') =>
  accountOf(namespace, 'puller', { metadata: { labels: { 'keyferry.io/identity': label } } });

/** Shorthands for one resource that has logins, and its copy in its own namespace or in that of its name. */
export function follow(api, resource) {
  const { name, namespace = name } = resource.metadata;
  const path = pathOf(resource);
  const copyPath = secretPath(namespace, resource.spec.secretName ?? name);
  /** Its status, once that is about the current spec, with Ready's fields beside the others. */
  async function status() {
    const live = await api.get(path);
    return live?.status?.observedGeneration === live?.metadata.generation ? { ...live?.status, ...readyOf(live) } : {};
  }
  const auths = async () => authsOf(await api.get(copyPath));
  return {
    path,
    copyPath,
    status,
    auths,
    password: async (registry) => (await auths())?.[registry]?.password,
    until: (expected) => expect.poll(status).toMatchObject(expected),
    edit: (spec) => api.patch(path, { spec }),
    async renew() {
      const request = String(performance.now());
      await requestRenewal(api, resource, request);
      await expect.poll(status).toMatchObject({ lastHandledReconcileAt: request });
    },
  };
}
