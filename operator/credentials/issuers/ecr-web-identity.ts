import { STS_AUDIENCE } from '../../api/aws.ts';
import { ecr, type EcrConfig } from './ecr.ts';
import type { ActingAccount, Issuer } from './issuer.ts';

interface AssumedRole {
  readonly roleArn: string;
  readonly account: ActingAccount;
}

/** Amazon ECR, through a role that trusts a ServiceAccount. The operator's own identity has no part in it. */
export const ecrByWebIdentity: Issuer<EcrConfig & AssumedRole, AssumedRole> = {
  secretsOf: () => [],
  scopesOf: (config) => ecr.scopesOf(config),
  accessOf: ({ roleArn, account }) => [roleArn, account],
  identityOf: async ({ roleArn, account }, sources) => ({ roleArn, account: await sources.findAccount(account) }),
  routeOf: (config) => ecr.routeOf(config),

  async issue({ identity: { roleArn, account }, ...order }, call) {
    const { token } = await order.sources.requestToken({ account, audience: STS_AUDIENCE });
    const origin = { from: 'web identity', roleArn, token } as const;
    return ecr.issue({ ...order, identity: { origin, assume: undefined, allowPush: undefined } }, call);
  },
};
