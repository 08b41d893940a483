import type { RegistryLogin } from '../../api/logins.ts';
import { type BasicAuth, basicAuthorization } from '../../base/basic-auth.ts';
import { withoutLineEnd } from '../../base/text.ts';
import type { SecretName } from '../../registry/copied-logins.ts';
import { sourceInvalid } from '../../registry/copied-logins.ts';
import { askIssuer, expiryOf, oauthAnswer, TOKEN_EXCHANGE, tokenType } from './calls.ts';
import type { FederatedConfig } from './federated.ts';
import type { ActingAccount, IdentitySources, Issuer } from './issuer.ts';
import { readSource } from './sources.ts';

type ExchangeConfig = FederatedConfig<NonNullable<RegistryLogin['tokenExchange']>>;

interface ExchangeIdentity extends Pick<ExchangeConfig, 'access' | 'audience'> {
  readonly account: ActingAccount;
  readonly client: BasicAuth | undefined;
}

/** OAuth 2.0 token exchange (RFC 8693). The token that it gives is the registry's password. */
export const tokenExchange: Issuer<ExchangeConfig, ExchangeIdentity> = {
  secretsOf: ({ access: { clientSecretRef } }) => (clientSecretRef ? [clientSecretRef] : []),
  scopesOf: ({ access: { url }, registries }) => [{ name: url.split('/')[2] ?? '', registries }],
  accessOf: ({ access, account }) => [access, account],
  routeOf: () => '',

  identityOf: async ({ access, audience, account }, sources) => ({
    access,
    audience,
    account: await sources.findAccount(account),
    client: access.clientSecretRef && (await readClient(access.clientSecretRef, sources)),
  }),

  async issue({ identity: { access, audience, account, client }, scope, sources }, call) {
    const proof = await sources.requestToken({ account, audience });
    const [action, askedAt] = [`exchange a token at ${scope}`, Date.now()];
    const { access_token: password, expires_in: seconds } = await askIssuer(
      {
        action,
        url: access.url,
        authorization: client && basicAuthorization(client),
        form: {
          ...access.parameters,
          grant_type: TOKEN_EXCHANGE,
          subject_token_type: tokenType(access.subjectTokenType),
          subject_token: proof.token,
        },
        secrets: [proof.token, client?.password, client && decodeURIComponent(client.password)],
        answer: oauthAnswer,
      },
      call,
    );
    return { username: access.username, password, expiresAt: expiryOf(action, password, { askedAt, seconds }) };
  },
};

async function readClient(ref: SecretName, sources: IdentitySources): Promise<BasicAuth> {
  const { client_id: id, client_secret: secret = '' } = await readSource(ref, sources);
  if (!id) throw sourceInvalid(ref, 'it needs the keys client_id and client_secret');
  // RFC 6749 escapes both inside the Basic header.
  return { username: encodeURIComponent(withoutLineEnd(id)), password: encodeURIComponent(withoutLineEnd(secret)) };
}
