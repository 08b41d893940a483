import { generateKeyPairSync } from 'node:crypto';
import { createAuthority } from '../net/certificates.ts';

export const FRONT_PROXY_USER = 'front-proxy-client';

/** The certificates and keys of a new cluster, whose API server answers on `hosts`. */
export async function createIdentities(hosts) {
  const authority = await createAuthority('cluster');
  const frontProxyAuthority = await createAuthority('front-proxy');
  const superuser = (name) => authority.issue(name, { groups: ['system:masters'] });
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });

  return {
    ca: authority.cert,
    serving: await authority.issue('kube-apiserver', { hosts }),
    admin: await superuser('admin'),
    // Neither a ServiceAccount nor in any group, and with no rights until a test binds some.
    developer: await authority.issue('developer'),
    // Kubernetes' own programs have a name of their own, which keeps them apart from tests in the audit log.
    components: await superuser('kubernetes'),
    frontProxy: { ca: frontProxyAuthority.cert, ...(await frontProxyAuthority.issue(FRONT_PROXY_USER)) },
    tokenSigningKey: privateKey.export({ type: 'sec1', format: 'pem' }),
  };
}
