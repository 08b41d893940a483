import { registryOperations } from './gate.ts';
import { createService } from './service.ts';

const HOST = 'zot.example.com';
const AUDIENCE = 'zot';

/** A registry that takes a ServiceAccount's token as the password of any user, as zot does. It issues nothing. */
export function createZot(context, subject) {
  const service = createService(context, { identities: [HOST], subject });

  async function find(request) {
    const { username, password } = request.basic;
    const { claims, flaw } = await service.identify(request, password, { audience: AUDIENCE, identity: HOST });
    if (flaw === 'expired') return { valid: false };
    return username && claims ? { valid: true, subject: claims.sub, expiresAt: claims.exp * 1000 } : undefined;
  }

  return service.expose(registryOperations(service, { hosts: [HOST], realm: '/zot/auth/token', find }), {
    host: HOST,
    hosts: [HOST],
    login: { registries: [HOST], serviceAccountToken: { audience: AUDIENCE } },
  });
}
