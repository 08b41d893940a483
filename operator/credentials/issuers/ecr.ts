import { PUBLIC_REGION } from '../../api/aws.ts';
import { decodeKey } from '../../api/inline-keys.ts';
import type { RegistryLogin } from '../../api/logins.ts';
import type { StatusWarning } from '../../api/status.ts';
import { assumesRole, type AwsCredentialSource, type EcrIdentity, keysFrom } from '../../aws/identity.ts';
import { needsPerson } from '../../base/errors.ts';
import { ecrScopesOf, PUBLIC_SCOPE } from '../../registry/token-scopes.ts';
import type { IdentitySources, Issuer } from './issuer.ts';

const SOURCE_NAMES: Record<AwsCredentialSource['from'], string> = {
  keys: 'keys',
  'web identity': 'a web identity',
  'pod identity': 'EKS Pod Identity',
  'instance profile': "a node's role",
};

export interface EcrConfig {
  /** With no region, STS is called in each registry's. */
  readonly awsAccess: NonNullable<RegistryLogin['aws']>;
  readonly registries?: readonly string[] | undefined;
}

/** Amazon ECR and ECR Public. */
export const ecr: Issuer<EcrConfig, EcrIdentity> = {
  secretsOf: ({ awsAccess: { secretRef } }) => (secretRef ? [secretRef] : []),

  scopesOf: ({ awsAccess, registries }) => ecrScopesOf(awsAccess.region, registries),

  accessOf: ({ awsAccess: { accessKeyId, secretRef, roleArn, allowPush } }) => [
    accessKeyId && decodeKey('accessKeyId', accessKeyId),
    secretRef,
    roleArn,
    ...(allowPush ? ['allowPush'] : []),
  ],

  async identityOf({ awsAccess }, sources) {
    const { roleArn, externalId, allowPush } = awsAccess;
    return {
      origin: await credentialSourceOf(awsAccess, sources),
      assume: roleArn === undefined ? undefined : { roleArn, externalId },
      allowPush: allowPush || undefined,
    };
  },

  routeOf: ({ awsAccess }) => awsAccess.region ?? '',

  async issue({ config, identity, scope }, call) {
    // Loaded late: only a leader that has to renew needs the AWS SDK in memory.
    const { getEcrToken } = await import('../../aws/ecr-token.ts');
    const region = scope === PUBLIC_SCOPE ? undefined : scope;
    const { isNarrowed, ...login } = await getEcrToken(identity, region, {
      ...call,
      region: config.awsAccess.region ?? region ?? PUBLIC_REGION,
    });
    return isNarrowed || identity.allowPush ? login : { ...login, warning: notNarrowed(identity) };
  },
};

function notNarrowed(identity: EcrIdentity): StatusWarning {
  const cause = assumesRole(identity)
    ? "the session's tags leave STS no room for a session policy. Set disableSessionTags on a Pod Identity association, unless the role's trust policy asks for them"
    : `${SOURCE_NAMES[identity.origin.from]} cannot be given a session policy. Set roleArn`;
  return {
    reason: 'TokenNotNarrowed',
    message: `The token can push if its identity can, since ${cause}, or accept that with allowPush: true`,
  };
}

async function credentialSourceOf(
  { accessKeyId, secretAccessKey, secretRef }: EcrConfig['awsAccess'],
  { readSecret, ownAwsCredentials }: IdentitySources,
): Promise<AwsCredentialSource> {
  if (accessKeyId !== undefined && secretAccessKey !== undefined) {
    const keys = {
      accessKeyId: decodeKey('accessKeyId', accessKeyId),
      secretAccessKey: decodeKey('secretAccessKey', secretAccessKey),
    };
    return { from: 'keys', keys };
  }
  if (!secretRef) return ownAwsCredentials();

  const secret = await readSecret(secretRef);
  const keys = secret && keysFrom(secret);
  if (keys) return { from: 'keys', keys };
  const cause = secret ? 'it needs the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY' : 'it does not exist';
  throw needsPerson(`read Secret ${secretRef.namespace}/${secretRef.name}`, cause, 'NoAwsKeys');
}
