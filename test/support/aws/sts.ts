import { createHmac, randomBytes } from 'node:crypto';
import { decodeJwt } from 'jose';
import { verifyToken } from '../issuers/identity.ts';
import { accountOf } from './names.ts';
import { checkPolicySize } from './policy.ts';
import { agentProtocol, AwsError, queryProtocol } from './protocols.ts';

const AUDIENCE = 'sts.amazonaws.com';
const OWN_KEY = randomBytes(32);
const FLAWS = {
  malformed: 'The ID Token provided is not a valid JWT.',
  signature: "Couldn't verify the token's signature",
  issuer: 'No OpenIDConnect provider found in your account',
  audience: 'Incorrect token audience',
};

/** The operations of STS, by their Action. `verify` checks a cluster's tokens. */
export function stsOperations(iam, verify) {
  function assume({ RoleArn, RoleSessionName = '', Policy }) {
    if (!/^[\w+=,.@-]{2,64}$/.test(RoleSessionName)) {
      throw new AwsError('ValidationError', `Value '${RoleSessionName}' at 'roleSessionName' is not allowed`, 400);
    }
    checkPolicySize(Policy, iam.roles.get(RoleArn).policyRoom);
    const { accessKeyId, secretAccessKey, sessionToken, expiresAt } = iam.startSession(RoleArn, undefined, {
      policy: Policy,
    });
    return {
      Credentials: {
        AccessKeyId: accessKeyId,
        SecretAccessKey: secretAccessKey,
        SessionToken: sessionToken,
        Expiration: new Date(expiresAt).toISOString(),
      },
      AssumedRoleUser: {
        Arn: `${RoleArn.replace(':iam:', ':sts:').replace(':role/', ':assumed-role/')}/${RoleSessionName}`,
        AssumedRoleId: `AROAEXAMPLE:${RoleSessionName}`,
      },
    };
  }

  return {
    AssumeRole: {
      action: 'sts:AssumeRole',
      protocol: queryProtocol,
      answer({ principal, params }) {
        const role = iam.roles.get(params.RoleArn);
        // AWS does not say which of these was wrong.
        if (!role?.trusts.includes(principal) || (role.externalId && role.externalId !== params.ExternalId)) {
          const message = `User: ${principal} is not authorized to perform: sts:AssumeRole on resource: ${params.RoleArn}`;
          throw new AwsError('AccessDenied', message);
        }
        return assume(params);
      },
    },

    AssumeRoleWithWebIdentity: {
      action: 'sts:AssumeRoleWithWebIdentity',
      protocol: queryProtocol,
      unsignedCaller: ({ params }) => claimedSubject(params.WebIdentityToken?.trim()),
      async answer({ principal, params }) {
        await checkToken(params.WebIdentityToken?.trim(), verify);
        if (!iam.roles.get(params.RoleArn)?.trusts.includes(principal)) {
          throw new AwsError('AccessDenied', 'Not authorized to perform sts:AssumeRoleWithWebIdentity');
        }
        return assume(params);
      },
    },
  };
}

/** What the Pod Identity agent serves to a pod. */
export function podIdentityOperation(iam) {
  return {
    action: 'eks-auth:AssumeRoleForPodIdentity',
    protocol: agentProtocol,
    unsignedCaller: ({ headers }) => iam.podIdentities.get(headers.authorization),
    answer({ principal }) {
      if (!principal) throw new AwsError('InvalidTokenException', 'The token included in the request is invalid.');
      const { accessKeyId, secretAccessKey, sessionToken, expiresAt } = iam.startSession(principal);
      return {
        AccessKeyId: accessKeyId,
        SecretAccessKey: secretAccessKey,
        Token: sessionToken,
        AccountId: accountOf(principal),
        Expiration: new Date(expiresAt).toISOString(),
      };
    },
  };
}

/** Stands in for a projected ServiceAccount token where there is no kubelet to project one. */
export function webIdentityToken(subject) {
  const claims = { sub: subject, aud: [AUDIENCE], exp: Math.floor(Date.now() / 1000) + 86_400 };
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const signed = `${encode({ alg: 'HS256' })}.${encode(claims)}`;
  return `${signed}.${createHmac('sha256', OWN_KEY).update(signed).digest('base64url')}`;
}

/** For the record of calls, which names a caller before its token is checked. */
function claimedSubject(token) {
  try {
    return decodeJwt(token).sub;
  } catch {
    return undefined;
  }
}

/** A token must be signed by the cluster, or come from `webIdentityToken`. */
async function checkToken(token, verify) {
  const own = await verifyToken(token, OWN_KEY, { audience: AUDIENCE });
  const { flaw } = own.flaw === 'signature' && verify ? await verify(token, { audience: AUDIENCE }) : own;
  if (flaw === 'expired') throw new AwsError('ExpiredTokenException', 'Token expired', 400);
  if (flaw) throw new AwsError('InvalidIdentityToken', FLAWS[flaw], 400);
}
