import { OperatorError } from '../base/errors.ts';

export interface AwsKeys {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
}

/** Where the first credentials come from. */
export type AwsCredentialSource =
  | { readonly from: 'keys'; readonly keys: AwsKeys }
  | { readonly from: 'web identity'; readonly roleArn: string; readonly tokenFile: string }
  | { readonly from: 'web identity'; readonly roleArn: string; readonly token: string }
  | { readonly from: 'pod identity' }
  | { readonly from: 'instance profile' };

export interface AwsIdentity {
  readonly origin: AwsCredentialSource;
  readonly assume: { readonly roleArn: string; readonly externalId: string | undefined } | undefined;
}

export interface EcrIdentity extends AwsIdentity {
  /** Never false, since master Secrets hold digests of identities that lack this field. */
  readonly allowPush: true | undefined;
}

/** Only a role that keyferry itself assumes can be given a session policy. */
export function assumesRole({ origin, assume }: AwsIdentity): boolean {
  return assume !== undefined || origin.from === 'web identity';
}

/** Reads keys under the names that AWS's tools give them, in a Secret or in the environment. */
export function keysFrom(values: NodeJS.ReadOnlyDict<string>): AwsKeys | undefined {
  // A value that was saved from a file or with `echo` ends in a newline.
  const accessKeyId = values.AWS_ACCESS_KEY_ID?.trim();
  const secretAccessKey = values.AWS_SECRET_ACCESS_KEY?.trim();
  const sessionToken = values.AWS_SESSION_TOKEN?.trim() || undefined;
  return accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
}

/**
 * The operator's own identity, in the SDK's order. Unlike the SDK's chain, it never moves on from a source that is
 * set up but broken, and never takes the node's role unasked.
 */
export function ownAwsCredentials(
  env: NodeJS.ReadOnlyDict<string>,
  mayUseInstanceProfile: boolean,
): AwsCredentialSource {
  const keys = keysFrom(env);
  if (keys) return { from: 'keys', keys };
  const { AWS_ROLE_ARN: roleArn, AWS_WEB_IDENTITY_TOKEN_FILE: tokenFile } = env;
  if (roleArn && tokenFile) return { from: 'web identity', roleArn, tokenFile };
  if (roleArn || tokenFile) throw noIdentity('only one of AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE is set');
  if (env.AWS_CONTAINER_CREDENTIALS_FULL_URI || env.KEYFERRY_AWS_POD_IDENTITY_TOKEN_FILE)
    return { from: 'pod identity' };
  if (mayUseInstanceProfile) return { from: 'instance profile' };
  throw noIdentity(
    'it has none; install it with aws.roleArn, aws.podIdentity or aws.instanceProfile, or give this resource keys. ' +
      'If a Pod Identity association is newer than its pods, recreate the pods',
  );
}

function noIdentity(cause: string): OperatorError {
  return new OperatorError("use the operator's AWS identity", cause, { remedy: 'person', reason: 'NoAwsIdentity' });
}
