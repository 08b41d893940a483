import { createVerifier } from '../issuers/identity.ts';
import { listen } from '../net/listen.ts';
import { createTokens } from './ecr.ts';
import { createEndpoint, matches, POD_IDENTITY_PATH } from './endpoint.ts';
import { createIam } from './iam.ts';
import { ACCOUNT } from './names.ts';
import { AwsError } from './protocols.ts';
import { webIdentityToken } from './sts.ts';

const TWELVE_HOURS = 43_200_000;

/**
 * Stands in for ECR, ECR Public, STS and the Pod Identity agent, on one `url` for AWS_ENDPOINT_URL.
 * Times are in milliseconds. A `match` picks calls by any of `principal`, `region`, `action` and `roleArn`.
 * STS accepts the ServiceAccount tokens of `cluster`.
 */
export async function startAws({ address = '127.0.0.1', tokenLife = TWELVE_HOURS, cluster } = {}) {
  const secrets = new Set();
  const calls = [];
  const faults = new Set();
  const lives = new Map();
  const iam = createIam(secrets);
  const tokens = createTokens(secrets, (principal) => lives.get(principal) ?? tokenLife);
  const verify = cluster && createVerifier(cluster);

  const { port, stop } = await listen(createEndpoint({ iam, tokens, calls, faults, verify }), { address });
  const url = `http://${address}:${port}`;

  function addFault(fault) {
    faults.add(fault);
    return () => void faults.delete(fault);
  }

  return {
    url,
    stop,

    /** Returns `{ arn, accessKeyId, secretAccessKey }`. The same name again gives that user a second key. */
    addUser({ name = `user-${iam.keys.size + 1}`, account = ACCOUNT, tokenLife: life } = {}) {
      const user = iam.addUser(name, account);
      if (life) lives.set(user.arn, life);
      return user;
    },

    /**
     * `trusts` lists who may assume it: ARNs, and subjects such as `system:serviceaccount:<namespace>:<name>`.
     * `policyRoom` is how long a session policy may be, as when session tags take the rest.
     */
    addRole(arn, { trusts = [], externalId, policyRoom, tokenLife: life } = {}) {
      iam.roles.set(arn, { trusts, externalId, policyRoom });
      if (life) lives.set(arn, life);
      return arn;
    },

    /** Temporary keys, as `{ accessKeyId, secretAccessKey, sessionToken }` and more. */
    startSession: iam.startSession,
    deleteKey: (accessKeyId) => void iam.keys.delete(accessKeyId),

    /** What goes into the file that AWS_WEB_IDENTITY_TOKEN_FILE names. */
    webIdentityToken(subject) {
      const token = webIdentityToken(subject);
      secrets.add(token);
      return token;
    },

    /** AWS_CONTAINER_CREDENTIALS_FULL_URI and its authorization token. It is taken only on loopback. */
    addPodIdentity: (roleArn) => ({ url: url + POD_IDENTITY_PATH, token: iam.addPodIdentity(roleArn) }),

    /** Sets the life of future registry tokens: one principal's, or the default. */
    setTokenLife(life, principal) {
      if (principal) lives.set(principal, life);
      else tokenLife = life;
    },

    /** Refuses matching calls with an error code. Returns a function that ends this fault. */
    refuse(match, code, { message, status } = {}) {
      const denial = ({ principal, action }) => `User: ${principal} is not authorized to perform: ${action}`;
      const messageFor = (call) => message ?? (code.startsWith('AccessDenied') ? denial(call) : code);
      return addFault({ match, errorFor: (call) => new AwsError(code, messageFor(call), status) });
    },

    /** Accepts matching calls and never answers them. Returns a function that ends this fault for later calls. */
    hang: (match = {}) => addFault({ match, hangs: true }),
    recover: () => faults.clear(),

    /** The calls so far. `outcome` is `ok`, `hung` or the error code. Unsigned calls have no `region`. */
    calls: (match = {}) => calls.filter((call) => matches(call, match)),
    /** `{ valid, principal, region, expiresAt, mayPush }` for a registry password, or undefined if it was never issued. */
    inspect: (password) => tokens.inspect(password),
    /** Every secret value issued so far, to look for where none should be. */
    secrets: () => [...secrets],
  };
}
