import * as z from 'zod';
import { googleAudienceOf, type RegistryLogin } from '../../api/logins.ts';
import type { CallOptions } from '../../base/async.ts';
import { askIssuer, expiryOf, issuedToken, oauthAnswer, TOKEN_EXCHANGE, tokenType } from './calls.ts';
import { federatedIssuer } from './federated.ts';
import type { IssuedLogin } from './issuer.ts';

const USERNAME = 'oauth2accesstoken';
const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';

const impersonated = z.object({ accessToken: issuedToken, expireTime: z.coerce.date().optional() });

/** Google Artifact Registry. One token is good for all of its hosts. */
export const google = federatedIssuer<NonNullable<RegistryLogin['google']>>({
  scopeOf: () => 'Google Artifact Registry',
  sharedHosts: /^[^/]+$/,

  async exchange({ access, proof }, call) {
    const [action, askedAt] = ["get a token from Google's STS", Date.now()];
    const audience = googleAudienceOf(access);
    const form = {
      grant_type: TOKEN_EXCHANGE,
      audience: access.gkeCluster
        ? `identitynamespace:${audience}:https://container.googleapis.com/v1/${access.gkeCluster}`
        : audience,
      scope: SCOPE,
      requested_token_type: tokenType('access_token'),
      subject_token_type: tokenType('jwt'),
      subject_token: proof.token,
    };
    const { access_token: token, expires_in: seconds } = await askIssuer(
      { action, url: 'https://sts.googleapis.com/v1/token', form, secrets: [proof.token], answer: oauthAnswer },
      call,
    );
    if (access.serviceAccount) return impersonate(access.serviceAccount, token, call);
    return { username: USERNAME, password: token, expiresAt: expiryOf(action, token, { askedAt, seconds }) };
  },
});

async function impersonate(email: string, federatedToken: string, call: CallOptions): Promise<IssuedLogin> {
  const [action, askedAt] = [`impersonate ${email}`, Date.now()];
  const { accessToken, expireTime } = await askIssuer(
    {
      action,
      url: `https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/${email}:generateAccessToken`,
      authorization: `Bearer ${federatedToken}`,
      json: { scope: [`${SCOPE}.read-only`] },
      secrets: [federatedToken],
      answer: impersonated,
    },
    call,
  );
  const seconds = expireTime && (expireTime.getTime() - askedAt) / 1000;
  return { username: USERNAME, password: accessToken, expiresAt: expiryOf(action, accessToken, { askedAt, seconds }) };
}
