import { hostOf } from '../../api/registry-hosts.ts';
import type { CallOptions } from '../../base/async.ts';
import type { TokenScope } from '../../registry/token-scopes.ts';
import type { AccountToken, ActingAccount, IssuedLogin, Issuer } from './issuer.ts';

/** An issuer's own settings, and what its login adds to them. */
export interface FederatedConfig<Access> {
  readonly access: Access;
  readonly registries: readonly string[];
  readonly account: ActingAccount;
  readonly audience: string;
}

export interface Exchange<Access> {
  readonly access: Access;
  readonly scope: string;
  /** A new token of the acting account, for the login's audience alone. */
  readonly proof: AccountToken;
}

export interface Federation<Access> {
  /** The name of the scope whose token is good for this host. */
  scopeOf(host: string, config: FederatedConfig<Access>): string;
  /** Hosts that serve everybody's public images too. */
  readonly sharedHosts?: RegExp;
  secondsOf?(access: Access): number;
  exchange(exchange: Exchange<Access>, call: CallOptions): Promise<IssuedLogin>;
}

/** An issuer that trusts the cluster, and gives a login for a ServiceAccount's token. */
export function federatedIssuer<Access>(
  federation: Federation<Access>,
): Issuer<FederatedConfig<Access>, ActingIdentity> {
  return {
    secretsOf: () => [],
    scopesOf: (config) =>
      Array.from(
        Map.groupBy(config.registries, (registry) => federation.scopeOf(hostOf(registry), config)),
        ([name, registries]): TokenScope => ({
          name,
          registries,
          isShared: registries.some((registry) => federation.sharedHosts?.test(registry)),
        }),
      ),
    accessOf: ({ access, account }) => [access, account],
    identityOf: async ({ access, account, audience }, sources) => ({
      account: await sources.findAccount(account),
      terms: [access, audience],
    }),
    routeOf: () => '',
    async issue({ config: { access, audience }, identity: { account }, scope, sources }, call) {
      const proof = await sources.requestToken({ account, audience, seconds: federation.secondsOf?.(access) });
      return federation.exchange({ access, scope, proof }, call);
    },
  };
}

export interface ActingIdentity {
  readonly account: ActingAccount;
  readonly terms: unknown;
}
