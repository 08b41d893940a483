import { ECRClient, GetAuthorizationTokenCommand } from '@aws-sdk/client-ecr';
import { ECRPUBLICClient, GetAuthorizationTokenCommand as GetPublicTokenCommand } from '@aws-sdk/client-ecr-public';
import { PUBLIC_REGION } from '../api/aws.ts';
import type { CallOptions } from '../base/async.ts';
import type { BasicAuth } from '../base/basic-auth.ts';
import { callAws, PolicyTooLargeError, unreachable } from './calls.ts';
import { resolveKeys, type StsOptions } from './credentials.ts';
import { assumesRole, type AwsKeys, type EcrIdentity } from './identity.ts';
import { PULL_ONLY_POLICIES } from './session-policy.ts';

export interface EcrToken extends BasicAuth {
  readonly expiresAt: number;
  /** That of the identity's own account. ECR Public names none. */
  readonly registry: string | undefined;
  /** Whether a session policy keeps it from pushing. */
  readonly isNarrowed: boolean;
}

interface AuthorizationData {
  readonly authorizationToken?: string | undefined;
  readonly expiresAt?: Date | undefined;
  readonly proxyEndpoint?: string | undefined;
}

/** Asks AWS for a new token: for ECR in a region or, with none, for ECR Public. */
export async function getEcrToken(
  identity: EcrIdentity,
  region: string | undefined,
  sts: StsOptions,
): Promise<EcrToken> {
  const action = region === undefined ? 'get a token for ECR Public' : `get a token for ECR in ${region}`;
  const { keys, isNarrowed } = await narrowestKeys(identity, sts);
  const call = { ...sts, action, keys };
  const { authorizationToken = '', expiresAt, proxyEndpoint = '' } = (await authorize(region, call)) ?? {};
  const [, username, password] = /^([^:]+):(.+)$/s.exec(Buffer.from(authorizationToken, 'base64').toString()) ?? [];
  const registry = URL.parse(proxyEndpoint)?.host;
  if (!username || !password || !expiresAt || (region !== undefined && !registry)) {
    throw unreachable(action, 'the answer lacks the token, its expiry or its registry');
  }
  return { username, password, expiresAt: expiresAt.getTime(), registry, isNarrowed };
}

/** Keys under the strictest policy that STS has room for. With room for none, pulls must still work. */
async function narrowestKeys(identity: EcrIdentity, sts: StsOptions): Promise<{ keys: AwsKeys; isNarrowed: boolean }> {
  for (const policy of assumesRole(identity) && !identity.allowPush ? PULL_ONLY_POLICIES : []) {
    try {
      return { keys: await resolveKeys(identity, sts, policy), isNarrowed: true };
    } catch (error) {
      if (!(error instanceof PolicyTooLargeError)) throw error;
    }
  }
  return { keys: await resolveKeys(identity, sts), isNarrowed: false };
}

async function authorize(
  region: string | undefined,
  call: CallOptions & { readonly action: string; readonly keys: AwsKeys },
): Promise<AuthorizationData | undefined> {
  if (region === undefined) {
    const answer = await callAws({
      ...call,
      region: PUBLIC_REGION,
      client: ECRPUBLICClient,
      send: (client, options) => client.send(new GetPublicTokenCommand({}), options),
    });
    return answer.authorizationData;
  }
  const answer = await callAws({
    ...call,
    region,
    client: ECRClient,
    send: (client, options) => client.send(new GetAuthorizationTokenCommand({}), options),
  });
  return answer.authorizationData?.[0];
}
