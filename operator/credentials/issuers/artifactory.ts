import * as z from 'zod';
import type { RegistryLogin } from '../../api/logins.ts';
import { hostOf } from '../../api/registry-hosts.ts';
import {
  askIssuer,
  claimsOf,
  expiryOf,
  ifUsable,
  invalidAnswer,
  oauthAnswer,
  TOKEN_EXCHANGE,
  tokenType,
} from './calls.ts';
import { federatedIssuer } from './federated.ts';

const accessToken = oauthAnswer.extend({ username: ifUsable(z.string()) });

/** JFrog Artifactory. One token from the platform is good for all of its registries. */
export const artifactory = federatedIssuer<NonNullable<RegistryLogin['artifactory']>>({
  scopeOf: (_, { access: { url }, registries: [first = ''] }) =>
    url?.slice('https://'.length).replace(/(\/artifactory)?\/?$/, '') ?? hostOf(first),

  async exchange({ access: { provider, projectKey }, scope: platform, proof }, call) {
    const [action, askedAt] = [`get a token from ${platform}`, Date.now()];
    const json = {
      grant_type: TOKEN_EXCHANGE,
      subject_token_type: tokenType('id_token'),
      subject_token: proof.token,
      provider_name: provider,
      project_key: projectKey,
    };
    const answer = await askIssuer(
      {
        action,
        url: `https://${platform}/access/api/v1/oidc/token`,
        json,
        secrets: [proof.token],
        answer: accessToken,
      },
      call,
    );
    const { access_token: password, expires_in: seconds } = answer;
    const username = answer.username || artifactoryUserIn(password);
    if (!username) throw invalidAnswer(action, 'it names no user');
    if (!/^[^:]{1,255}$/.test(username))
      throw invalidAnswer(
        action,
        'a registry login cannot have that user name; give the identity mapping one with no ":"',
      );
    return { username, password, expiresAt: expiryOf(action, password, { askedAt, seconds }) };
  },
});

/** Older platforms name the user only in the token's subject: alone, or after the service that issued it. */
export function artifactoryUserIn(token: string): string | undefined {
  return claimsOf(token).sub?.replace(/^(jfrt@|.*\/users\/)(.*\/)?/, '');
}
