import { randomUUID } from 'node:crypto';
import { REGION } from '../aws/names.ts';
import { pathOf } from '../cluster/api.ts';

export const CREDENTIALS = '/apis/keyferry.io/v1alpha1/awsecrcredentials';
export const COPIES = '/api/v1/secrets?labelSelector=keyferry.io/role=copy';

export const secretPath = (namespace, name) => `/api/v1/namespaces/${namespace}/secrets/${name}`;
export const accountPath = (namespace, name = 'default') => `/api/v1/namespaces/${namespace}/serviceaccounts/${name}`;

export const namespaceOf = (name, labels = {}) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });

export const accountOf = (namespace, name, { metadata = {}, ...fields } = {}) => ({
  apiVersion: 'v1',
  kind: 'ServiceAccount',
  metadata: { namespace, name, ...metadata },
  ...fields,
});

export const secretOf = (namespace, name, stringData, { metadata = {}, ...fields } = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { namespace, name, ...metadata },
  stringData,
  ...fields,
});

export const keysOf = ({ accessKeyId, secretAccessKey }) => ({ accessKeyId, secretAccessKey });

/** An AWSECRCredential whose Secret has its name, and which selects the namespaces that start with its name. */
export const credentialOf = (name, awsAccess, spec = {}) => ({
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'AWSECRCredential',
  metadata: { name },
  spec: { awsAccess: { region: REGION, ...awsAccess }, secretName: name, namespaces: [name, `${name}-*`], ...spec },
});

/** The `auths` of a pull Secret, by registry. */
export const authsOf = (secret) =>
  secret && JSON.parse(Buffer.from(secret.data['.dockerconfigjson'], 'base64').toString()).auths;

export const readyOf = (resource) => resource?.status?.conditions?.find(({ type }) => type === 'Ready');

export const requestRenewal = (api, resource, request = randomUUID()) =>
  api.patch(pathOf(resource), { metadata: { annotations: { 'keyferry.io/reconcile-requested-at': request } } });

/** Shorthands for what tests ask of a cluster that keyferry runs in. */
export function inspect(api) {
  const credential = (name) => api.get(`${CREDENTIALS}/${name}`);
  const secret = (namespace, name) => api.get(secretPath(namespace, name));
  return {
    credential,
    secret,
    auths: async (namespace, name) => authsOf(await secret(namespace, name)),
    password: async (namespace, name) => Object.values(authsOf(await secret(namespace, name)) ?? {})[0]?.password,
    /** Undefined if there is no such account. */
    async entries(namespace, name = 'default') {
      const account = await api.get(accountPath(namespace, name));
      return account && (account.imagePullSecrets ?? []).map((entry) => entry.name);
    },
    /** The Ready condition, once it is about the current spec. */
    async ready(name) {
      const resource = await credential(name);
      const ready = readyOf(resource);
      return ready?.observedGeneration === resource?.metadata.generation ? ready : undefined;
    },
    status: async (name) => (await credential(name))?.status,
    events: (name) => api.list(`/api/v1/events?fieldSelector=involvedObject.name=${name}`),
    forceRenewal: (name, value = new Date().toISOString()) => requestRenewal(api, credentialOf(name), value),
  };
}
