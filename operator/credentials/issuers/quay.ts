import * as z from 'zod';
import type { RegistryLogin } from '../../api/logins.ts';
import { basicAuthorization } from '../../base/basic-auth.ts';
import { askIssuer, expiryOf, issuedToken } from './calls.ts';
import { federatedIssuer } from './federated.ts';

const robotToken = z.object({ token: issuedToken });

/** A federated robot account, on quay.io or a Quay of one's own. */
export const quay = federatedIssuer<NonNullable<RegistryLogin['quay']>>({
  scopeOf: (host) => host,
  sharedHosts: /^quay\.io$/,

  async exchange({ access: { robot }, scope: host, proof }, call) {
    const action = `get a token for ${robot} from ${host}`;
    const { token } = await askIssuer(
      {
        action,
        url: `https://${host}/oauth2/federation/robot/token`,
        authorization: basicAuthorization({ username: robot, password: proof.token }),
        secrets: [proof.token],
        answer: robotToken,
      },
      call,
    );
    return { username: robot, password: token, expiresAt: expiryOf(action, token) };
  },
});
