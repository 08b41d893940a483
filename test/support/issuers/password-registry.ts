import { secretOf } from '../operator/resources.ts';
import { registryOperations } from './gate.ts';
import { createService } from './service.ts';

/** Images name one host, others serve them and have the realm, and `docker login` writes a URL as the key. */
export const DOCKER_HUB = {
  name: 'hub',
  host: 'docker.io',
  apiHosts: ['registry-1.docker.io', 'index.docker.io'],
  realm: 'https://auth.docker.io/token',
  serviceName: 'registry.docker.io',
  key: 'https://index.docker.io/v1/',
};

export const GHCR = { name: 'ghcr', host: 'ghcr.io', realm: 'https://ghcr.io/token' };

/** A registry whose passwords never expire. `login` reads the Secret that `secret()` describes. */
export function createPasswordRegistry(context, { name, host, apiHosts = [host], key = host, realm, serviceName }) {
  const service = createService(context, {});
  const secretRef = { namespace: 'default', name };

  /** Adds a login, and returns it. The default password has what careless quoting would spoil. */
  function addUser({ username = 'acme', password = `${service.secret()}"'\\n\\:$ pässwörd密` } = {}) {
    return { username, password: service.admit(service.secret(password), { username, expiresAt: Infinity }) };
  }
  const user = addUser();

  /** A pull Secret with that login, as `docker login` writes it. */
  function secret({ username, password } = user, where = secretRef) {
    const auths = { [key]: { auth: Buffer.from(`${username}:${password}`).toString('base64') } };
    const data = { '.dockerconfigjson': JSON.stringify({ auths }) };
    return secretOf(where.namespace, where.name, data, { type: 'kubernetes.io/dockerconfigjson' });
  }

  return service.expose(registryOperations(service, { hosts: apiHosts, realm, serviceName }), {
    host,
    hosts: [...new Set([...apiHosts, new URL(realm).host])],
    login: { secretRef },
    user,
    addUser,
    secret,
  });
}
