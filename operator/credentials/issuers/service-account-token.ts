import type { RegistryLogin } from '../../api/logins.ts';
import { federatedIssuer } from './federated.ts';

/** For a registry that trusts the cluster itself: the token is the password. */
export const serviceAccountToken = federatedIssuer<NonNullable<RegistryLogin['serviceAccountToken']>>({
  scopeOf: (_, { audience }) => `the audience ${audience}`,
  secondsOf: ({ expirationSeconds }) => expirationSeconds,
  exchange: ({ access: { username }, proof: { token, expiresAt } }) =>
    Promise.resolve({ username, password: token, expiresAt }),
});
