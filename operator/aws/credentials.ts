import { AssumeRoleCommand, AssumeRoleWithWebIdentityCommand, type Credentials, STSClient } from '@aws-sdk/client-sts';
import { fromInstanceMetadata } from '@aws-sdk/credential-providers';
import { readFile } from 'node:fs/promises';
import { OPERATOR_NAME } from '../api/names.ts';
import type { CallOptions } from '../base/async.ts';
import { messageOf, OperatorError } from '../base/errors.ts';
import { callAws, unreachable } from './calls.ts';
import type { AwsCredentialSource, AwsKeys, AwsIdentity } from './identity.ts';
import { podIdentityKeys } from './pod-identity.ts';

export interface StsOptions extends CallOptions {
  readonly region: string;
}

/**
 * Keys for one use. Nothing is cached: the SDK's providers would go on serving expired ones after a failure.
 * STS is called in the given region, since tokens from the global endpoint are refused in opt-in regions.
 * A session `policy` goes on the last role that is assumed, if there is one.
 */
export async function resolveKeys({ origin, assume }: AwsIdentity, sts: StsOptions, policy?: string): Promise<AwsKeys> {
  if (!assume) return keysOf(origin, sts, policy);
  const keys = await keysOf(origin, sts);
  const action = `assume role ${assume.roleArn}`;
  const input = {
    RoleArn: assume.roleArn,
    ExternalId: assume.externalId,
    RoleSessionName: OPERATOR_NAME,
    Policy: policy,
  };
  const { Credentials } = await callAws({
    ...sts,
    action,
    keys,
    client: STSClient,
    send: (client, options) => client.send(new AssumeRoleCommand(input), options),
  });
  return sessionKeys(Credentials, action);
}

function keysOf(origin: AwsCredentialSource, sts: StsOptions, policy?: string): Promise<AwsKeys> | AwsKeys {
  switch (origin.from) {
    case 'keys':
      return origin.keys;
    case 'web identity':
      return assumeByWebIdentity(origin, sts, policy);
    case 'pod identity':
      return podIdentityKeys(process.env, sts).catch(failTo('get credentials from EKS Pod Identity'));
    case 'instance profile':
      // The provider alone does not heed this switch; only the SDK's chain does.
      if (process.env.AWS_EC2_METADATA_DISABLED === 'true')
        failTo("use the node's role")('AWS_EC2_METADATA_DISABLED is set');
      return fromInstanceMetadata({ timeout: 2000, maxRetries: 1 })().catch(failTo("use the node's role"));
  }
}

async function assumeByWebIdentity(
  { roleArn, ...source }: Extract<AwsCredentialSource, { from: 'web identity' }>,
  sts: StsOptions,
  policy?: string,
): Promise<AwsKeys> {
  const token =
    'token' in source
      ? source.token
      : (await readFile(source.tokenFile, 'utf8').catch(failTo('read the web identity token'))).trim();
  const action = `assume role ${roleArn} by web identity`;
  const input = { RoleArn: roleArn, WebIdentityToken: token, RoleSessionName: OPERATOR_NAME, Policy: policy };
  const { Credentials } = await callAws({
    ...sts,
    action,
    keys: undefined,
    secrets: [token],
    client: STSClient,
    send: (client, options) => client.send(new AssumeRoleWithWebIdentityCommand(input), options),
  });
  return sessionKeys(Credentials, action);
}

function sessionKeys(credentials: Credentials | undefined, action: string): AwsKeys {
  const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = credentials ?? {};
  if (!accessKeyId || !secretAccessKey) throw unreachable(action, 'the answer holds no credentials');
  return { accessKeyId, secretAccessKey, sessionToken };
}

function failTo(action: string): (error: unknown) => never {
  return (error) => {
    throw new OperatorError(action, messageOf(error), { remedy: 'retry', reason: 'NoAwsIdentity' });
  };
}
