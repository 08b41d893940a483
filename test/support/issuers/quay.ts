import { Refusal } from './answers.ts';
import { registryOperations } from './gate.ts';
import { createService, route } from './service.ts';

const HOST = 'quay.io';
const ROBOT = 'acme+pull';

/** Quay's robot federation, and its registry. An identity is a robot's full name. */
export function createQuay(context, subject) {
  const service = createService(context, { identities: [ROBOT], subject, tokenLife: 3_600_000 });

  async function exchange(request) {
    const { username: robot, password } = request.basic ?? {};
    if (!robot?.includes('+'))
      throw new Refusal('unauthorized', 401, { error: robot ? 'Invalid robot' : 'No auth header' });
    if (!service.trusts.has(robot))
      throw new Refusal('robot', 400, { message: 'Could not find robot with specified username' });
    const { claims, flaw } = await service.identify(request, password, { audience: HOST, identity: robot });
    if (flaw)
      throw new Refusal(flaw, 400, {
        message: flaw === 'subject' ? 'Token does not match robot' : `Invalid token: ${flaw}`,
      });

    const exp = Math.ceil((service.now() + service.life()) / 1000);
    const token = service.jwt({ iss: HOST, aud: HOST, sub: robot, exp: request.omitsExpiry ? undefined : exp });
    return { token: service.admit(token, { username: robot, subject: claims.sub, expiresAt: exp * 1000 }) };
  }

  return service.expose(
    {
      exchange: { serves: route('GET', HOST, '/oauth2/federation/robot/token'), answer: exchange },
      ...registryOperations(service, { hosts: [HOST], realm: '/v2/auth' }),
    },
    { host: HOST, hosts: [HOST], login: { registries: [HOST], quay: { robot: ROBOT, audience: HOST } } },
  );
}
