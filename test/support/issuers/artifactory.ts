import { listedRefusal, TOKEN_EXCHANGE, tokenType } from './answers.ts';
import { registryOperations } from './gate.ts';
import { createService, route } from './service.ts';

const HOST = 'acme.jfrog.io';
/** A registry of the same platform, which does not serve the platform's API. */
const DOCKER_HOST = 'acme-docker.jfrog.io';
const [PROVIDER, AUDIENCE, USERNAME] = ['k8s', 'jfrog', 'k8s-puller'];

/** Artifactory's OIDC exchange, and its registry. An identity is an OIDC provider's name. */
export function createArtifactory(context, subject) {
  // An identity mapping's default is 60 seconds, which people raise.
  const service = createService(context, { identities: [PROVIDER], subject, tokenLife: 3_600_000 });
  let tellsUsername = true;

  async function exchange(request) {
    const { json, omitsExpiry } = request;
    if (!json) throw listedRefusal(415, 'UNSUPPORTED_MEDIA_TYPE', 'Unsupported Media Type');
    if (json.grant_type !== TOKEN_EXCHANGE || json.subject_token_type !== tokenType('id_token'))
      throw listedRefusal(400, 'BAD_REQUEST', 'Invalid grant_type or subject_token_type');
    if (!service.trusts.has(json.provider_name)) throw listedRefusal(404, 'NOT_FOUND', 'OIDC provider not found');
    const expected = { audience: AUDIENCE, identity: json.provider_name };
    const { claims, flaw } = await service.identify(request, json.subject_token, expected);
    if (flaw === 'subject') throw listedRefusal(403, 'FORBIDDEN', 'No identity mapping matches the token');
    if (flaw) throw listedRefusal(401, 'UNAUTHORIZED', `Invalid token: ${flaw}`);

    const exp = Math.ceil((service.now() + service.life()) / 1000);
    const token = service.jwt({ sub: `jfac@01abc/users/${USERNAME}`, aud: '*@*', exp: omitsExpiry ? undefined : exp });
    return {
      access_token: service.admit(token, { username: USERNAME, subject: claims.sub, expiresAt: exp * 1000 }),
      token_type: 'Bearer',
      issued_token_type: tokenType('access_token'),
      expires_in: omitsExpiry ? undefined : Math.floor(service.life() / 1000),
      username: tellsUsername ? USERNAME : undefined,
    };
  }

  return service.expose(
    {
      exchange: { serves: route('POST', HOST, '/access/api/v1/oidc/token'), answer: exchange },
      ...registryOperations(service, { hosts: [HOST, DOCKER_HOST], realm: '/artifactory/api/docker/docker/v2/token' }),
    },
    {
      host: HOST,
      dockerHost: DOCKER_HOST,
      hosts: [HOST, DOCKER_HOST],
      login: { registries: [HOST], artifactory: { provider: PROVIDER, audience: AUDIENCE } },
      /** With false, only the token's `sub` names the user. */
      tellUsername: (value) => void (tellsUsername = value),
    },
  );
}
