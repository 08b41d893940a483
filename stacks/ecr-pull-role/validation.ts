import * as z from 'zod';
import { fieldOf } from '../../constructs/config.ts';
import { findMistakes, type Mistake, type Path } from '../../constructs/mistakes.ts';
import { alongsideOtherMistakes, namespaceName, objectName } from '../../operator/api/fields.ts';
import { isClosedToTenants } from '../../operator/api/image-pull-secret.ts';
import { DEFAULT_NAMESPACE } from '../../operator/api/names.ts';
import { nodesOf } from '../tree.ts';
import type { AwsAccount } from './account.ts';
import type { EcrPullRoleArgs } from './args.ts';
import { needsLogin } from './cache.ts';
import * as formats from './formats.ts';
import { input, plain } from './input-schemas.ts';

const oidc = z
  .strictObject({
    issuer: input(formats.issuer),
    providerArn: input(formats.oidcProviderArn).optional(),
    createProvider: plain(z.boolean()).optional(),
  })
  .refine(
    ({ providerArn, createProvider }) => (providerArn === undefined) === Boolean(createProvider),
    alongsideOtherMistakes([], 'give either providerArn or createProvider: true'),
  )
  .refine(providerFitsIssuer, alongsideOtherMistakes(['providerArn'], 'is the provider of another issuer'));

function providerFitsIssuer(trust: { issuer?: unknown; providerArn?: unknown }): boolean {
  const issuer = formats.issuer.safeParse(trust.issuer).data;
  const arn = formats.oidcProviderArn.safeParse(trust.providerArn).data;
  if (issuer === undefined || arn === undefined) return true;
  return formats.bareIssuer(formats.issuerOf(arn)) === formats.bareIssuer(issuer);
}

const trust = z
  .strictObject({
    oidc: plain(oidc).optional(),
    podIdentity: plain(z.strictObject({ clusterName: input(formats.clusterName) })).optional(),
  })
  .refine(
    (kinds) => kinds.oidc !== undefined || kinds.podIdentity !== undefined,
    alongsideOtherMistakes([], 'give oidc or podIdentity'),
  )
  .refine(
    (kinds) => kinds.oidc === undefined || kinds.podIdentity === undefined,
    alongsideOtherMistakes([], 'give oidc or podIdentity, not both'),
  );

const cacheRule = z
  .strictObject({
    prefix: plain(formats.cachePrefix),
    upstream: input(formats.registryHost),
    credentialArn: input(formats.cacheSecretArn).optional(),
    customRoleArn: input(formats.exactRoleArn).optional(),
  })
  .refine(
    ({ upstream, credentialArn }) =>
      credentialArn !== undefined || !(typeof upstream === 'string' && needsLogin(upstream)),
    alongsideOtherMistakes(['credentialArn'], 'is required, since ECR caches this upstream only with a login'),
  );

const cacheRules = z.array(plain(cacheRule)).superRefine((rules, context) => {
  const prefixes = rules.map((rule) => (rule as { prefix?: unknown } | undefined)?.prefix);
  for (const [index, prefix] of prefixes.entries()) {
    if (typeof prefix === 'string' && prefixes.indexOf(prefix) < index)
      context.addIssue({ code: 'custom', path: [index, 'prefix'], message: 'is the prefix of an earlier rule' });
  }
});

const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;

const roleArgs = z
  .strictObject({
    trust: plain(trust),
    namespace: plain(namespaceName).optional(),
    serviceAccount: plain(objectName).optional(),
    repositories: input(z.array(input(formats.repository))).optional(),
    ecrPublic: input(z.boolean()).optional(),
    assumeRoles: input(z.array(input(formats.exactRoleArn))).optional(),
    pullThroughCache: plain(cacheRules).optional(),
    roleName: input(formats.roleName).optional(),
    permissionsBoundary: input(formats.policyArn).optional(),
    tags: input(z.record(formats.tagKey, input(formats.tagValue))).optional(),
  })
  .refine(
    ({ repositories, ecrPublic, assumeRoles = [], pullThroughCache = [] }) =>
      Boolean(ecrPublic) || ![repositories, assumeRoles, pullThroughCache].every(isEmptyList),
    alongsideOtherMistakes(
      ['repositories'],
      "is empty, so the role could pull nothing; leave it out for all the account's",
    ),
  )
  .refine(
    ({ serviceAccount, namespace = DEFAULT_NAMESPACE }) =>
      serviceAccount === undefined || typeof namespace !== 'string' || !isClosedToTenants(namespace, DEFAULT_NAMESPACE),
    alongsideOtherMistakes(['namespace'], "must be the tenant's own namespace when serviceAccount is given"),
  )
  .refine(
    (args) => args.serviceAccount === undefined || fieldOf(args.trust, 'podIdentity') === undefined,
    alongsideOtherMistakes(
      ['serviceAccount'],
      'needs trust.oidc, since an ImagePullSecret assumes its role by web identity',
    ),
  );

/** What is wrong with a role's arguments, as far as their values are known. `path` is their path in the config. */
export function findRoleMistakes(args: unknown, path: Path = []): Mistake[] {
  return findMistakes(plain(roleArgs), args, path);
}

/** The fields whose ARN AWS accepts only from the role's own account, and from its region if the ARN has one. */
const SAME_ACCOUNT_FIELDS = new Set<unknown>(['providerArn', 'permissionsBoundary', 'credentialArn', 'customRoleArn']);

/** The ARNs, and `ecrPublic`, that do not fit the AWS provider's partition, account or region. */
export function findAccountMismatches(args: EcrPullRoleArgs, account: AwsAccount): Mistake[] {
  const { tags: _freeText, ...fields } = args;
  const mistakes = nodesOf(fields).flatMap(({ node, path }) => {
    const mismatch = typeof node === 'string' && arnMismatch(node, SAME_ACCOUNT_FIELDS.has(path.at(-1)), account);
    return mismatch ? [{ path, message: `must be in the AWS provider's ${mismatch}` }] : [];
  });
  if (args.ecrPublic === true && account.partition !== 'aws') {
    const message = `needs the partition aws, and the AWS provider's is ${account.partition}`;
    mistakes.push({ path: ['ecrPublic'], message });
  }
  return mistakes;
}

function arnMismatch(text: string, needsSameAccount: boolean, account: AwsAccount): string | undefined {
  if (!/^arn:aws[-a-z]*:/.test(text)) return undefined;
  const [, partition, , region, owner] = text.split(':');
  if (partition !== account.partition) return `partition, ${account.partition}`;
  // AWS's managed policies have "aws" for an account.
  if (needsSameAccount && owner !== account.id && owner !== 'aws') return `account, ${account.id}`;
  return needsSameAccount && region && region !== account.region ? `region, ${account.region}` : undefined;
}
