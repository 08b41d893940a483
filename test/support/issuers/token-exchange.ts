import { oauthRefusal, TOKEN_EXCHANGE, tokenType } from './answers.ts';
import { registryOperations } from './gate.ts';
import { createService, route } from './service.ts';

const [HOST, TOKEN_HOST] = ['oci.example.com', 'id.example.com'];
const USERNAME = 'oidc';

/** RFC 6749 has a client form-encode its id and secret before it joins them for Basic. */
const formDecode = (text = '') => new URLSearchParams(`value=${text.replaceAll('&', '%26')}`).get('value');

/** A token service by RFC 8693, and a registry that takes its tokens. A call records its `form`, less the token. */
export function createTokenExchange(context, subject) {
  const service = createService(context, { identities: [TOKEN_HOST], subject, tokenLife: 3_600_000 });
  let client;

  async function exchange(request) {
    const { basic, call, omitsExpiry } = request;
    const { subject_token: token, ...form } = request.form;
    call.form = form;
    if (client && (formDecode(basic?.username) !== client.id || formDecode(basic?.password) !== client.secret))
      throw oauthRefusal('invalid_client', 'Invalid client credentials.', 401);
    if (form.grant_type !== TOKEN_EXCHANGE) throw oauthRefusal('unsupported_grant_type', 'Unsupported grant type.');
    if (!['jwt', 'id_token', 'access_token'].map(tokenType).includes(form.subject_token_type))
      throw oauthRefusal('invalid_request', 'Invalid subject_token_type.');
    const { claims, flaw } = await service.identify(request, token, { audience: TOKEN_HOST, identity: TOKEN_HOST });
    if (flaw) throw oauthRefusal('invalid_request', `The subject token is not accepted: ${flaw}.`);

    const login = { username: USERNAME, subject: claims.sub, expiresAt: service.now() + service.life() };
    return {
      access_token: service.admit(service.secret(), login),
      issued_token_type: tokenType('access_token'),
      token_type: 'Bearer',
      expires_in: omitsExpiry ? undefined : Math.floor(service.life() / 1000),
    };
  }

  return service.expose(
    {
      exchange: { serves: route('POST', TOKEN_HOST, '/token'), answer: exchange },
      ...registryOperations(service, { hosts: [HOST], realm: '/auth' }),
    },
    {
      host: HOST,
      hosts: [HOST, TOKEN_HOST],
      login: {
        registries: [HOST],
        tokenExchange: { url: `https://${TOKEN_HOST}/token`, audience: TOKEN_HOST, username: USERNAME },
      },
      /** From now on a client must authenticate by Basic with the `{ id, secret }` that this returns. */
      requireClient: () => (client = { id: 'keyferry', secret: service.secret(`${service.secret()}+/ :%`) }),
      allowAnyClient: () => void (client = undefined),
    },
  );
}
