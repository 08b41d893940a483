import * as z from 'zod';
import { awsRegion, awsRoleArn } from './aws.ts';
import { deliveryTargets } from './credential.ts';
import type { Declaration, KindDeclaration } from './declaration.ts';
import { DELIVERY } from './delivery.ts';
import { awsAccessFields } from './ecr.ts';
import { objectName, withRules } from './fields.ts';
import { artifactoryAccess, audience, quayAccess, serviceAccountTokenAccess, tokenExchangeAccess } from './issuers.ts';
import { type IssuerName, LOGIN_RULES, loginFields, loginsStatus, sourceOf } from './logins.ts';
import { GROUP, IDENTITY_ALLOWED, LABELS, VERSION } from './names.ts';
import { HOST } from './registry-hosts.ts';
import { SERVICE_ACCOUNT, TOKEN_REVIEW } from './resource-type.ts';
import { withCommonColumns } from './status.ts';

const MAX_TENANT_LOGINS = 16;
/** Each is tried on every account of the namespace, whenever one of them changes. */
const MAX_GLOBS = 8;

/** The hosts that tenants may have the operator call, beside the clouds' own. */
export const tenantRegistries = z
  .array(
    z.strictObject({
      host: z
        .string()
        .max(255)
        .regex(new RegExp(`^${HOST}$`), 'must be host[:port] in lower case, with no scheme, path or glob')
        .describe('A registry, a token endpoint or a token realm.'),
      audience: audience
        .optional()
        .describe('The audience of the ServiceAccount tokens that it gets. Without one, it serves only verify.'),
    }),
  )
  .max(256);
export type TenantRegistries = z.output<typeof tenantRegistries>;

const localSecret = z.strictObject({ name: objectName.describe('The name of a Secret in this namespace.') });
const listedAudience = {
  audience: audience.optional().describe('By default, the audience set for this host in tenantRegistries.'),
};

const awsAccess = withRules(
  z.strictObject({
    region: awsRegion.optional().describe("The region of the STS calls. By default, the registry's."),
    roleArn: awsRoleArn.optional().describe('A role to assume by web identity, as serviceAccountName.'),
    secretRef: localSecret.optional().describe(awsAccessFields.shape.secretRef.description ?? ''),
  }),
  [
    {
      cel: 'has(self.roleArn) != has(self.secretRef)',
      holds: ({ roleArn, secretRef }) => (roleArn === undefined) !== (secretRef === undefined),
      message: "give either roleArn or secretRef: an ImagePullSecret never uses the operator's identity",
    },
  ],
);

/** A tenant's form of an issuer, described as the administrator's is. */
function inPlaceOf<Schema extends z.ZodType>(issuer: IssuerName, schema: Schema): z.ZodOptional<Schema> {
  return schema.optional().describe(loginFields.shape[issuer].description ?? '');
}

const login = loginFields.extend({
  secretRef: inPlaceOf('secretRef', localSecret),
  aws: awsAccess.optional().describe('Amazon ECR, by web identity or with keys.'),
  quay: inPlaceOf('quay', quayAccess.extend(listedAudience)),
  artifactory: inPlaceOf('artifactory', artifactoryAccess.extend(listedAudience)),
  tokenExchange: inPlaceOf(
    'tokenExchange',
    tokenExchangeAccess.extend({
      ...listedAudience,
      clientSecretRef: localSecret.optional().describe(tokenExchangeAccess.shape.clientSecretRef.description ?? ''),
    }),
  ),
  serviceAccountToken: inPlaceOf('serviceAccountToken', serviceAccountTokenAccess.extend(listedAudience)),
});
export type TenantLogin = z.output<typeof login>;

const spec = withRules(
  z.strictObject({
    serviceAccountName: objectName
      .optional()
      .describe(
        `The ServiceAccount to authenticate as, labelled ${LABELS.identity}: ${IDENTITY_ALLOWED}. Not needed for logins from Secrets.`,
      ),
    logins: z
      .array(withRules(login, LOGIN_RULES))
      .min(1)
      .max(MAX_TENANT_LOGINS)
      .describe('The credentials in the Secret. Each has exactly one issuer, and is renewed independently.'),
    secretName: objectName.optional().describe("The name of the pull Secret. By default, this resource's."),
    ...deliveryTargets.pick({ serviceAccounts: true, adopt: true, suspend: true }).shape,
  }),
  [
    {
      field: 'serviceAccountName',
      cel: 'has(self.serviceAccountName) || self.logins.all(login, has(login.secretRef) || (has(login.aws) && has(login.aws.secretRef)))',
      holds: ({ serviceAccountName, logins }) =>
        serviceAccountName !== undefined ||
        !Array.isArray(logins) ||
        logins.every((one) => one?.secretRef ?? one?.aws?.secretRef),
      message:
        "is required unless every login comes from a Secret: an ImagePullSecret never uses the operator's identity",
    },
    {
      field: 'serviceAccounts',
      cel: `!has(self.serviceAccounts) || self.serviceAccounts.filter(name, name.contains('*') || name.contains('?')).size() <= ${MAX_GLOBS}`,
      holds: ({ serviceAccounts }) =>
        !Array.isArray(serviceAccounts) || serviceAccounts.filter((name) => /[*?]/.test(name)).length <= MAX_GLOBS,
      message: `must have at most ${MAX_GLOBS} globs; name the other accounts in full`,
    },
  ],
);

/** The spec as the API server returns it, with defaults. */
export type StoredTenantSpec = z.output<typeof spec>;

const status = loginsStatus.extend({ secretName: z.string().optional().describe('The name of the pull Secret.') });
export type ImagePullSecretStatus = z.output<typeof status>;

export const IMAGE_PULL_SECRET = {
  group: GROUP,
  version: VERSION,
  kind: 'ImagePullSecret',
  plural: 'imagepullsecrets',
  shortNames: ['ips'],
  scope: 'Namespaced',
  limit: 'imagePullSecrets',
  description: "Keeps a pull Secret fresh in its own namespace, with that namespace's own identity or Secrets.",
  spec: spec.describe('Which registries to log in to, and how.'),
  status: status.describe('The observed state.'),
  columns: withCommonColumns([
    { name: 'Secret', type: 'string', jsonPath: '.status.secretName' },
    { name: 'Account', type: 'string', jsonPath: '.spec.serviceAccountName' },
    { name: 'Expires', type: 'string', jsonPath: '.status.expiresAt' },
    { name: 'Renews', type: 'string', jsonPath: '.status.nextRenewalAt', priority: 1 },
  ]),
} as const satisfies KindDeclaration;

export const TENANT_CREDENTIALS: Declaration = {
  requires: [DELIVERY],
  kinds: [IMAGE_PULL_SECRET],
  clusterPermissions: [
    // RBAC cannot limit this by label, so the operator does.
    { on: SERVICE_ACCOUNT, subresource: 'token', verbs: ['create'] },
    { on: TOKEN_REVIEW, verbs: ['create'] },
  ],
};

/** Their Secrets and accounts are the cluster's own, so no resource there is served. */
export function isClosedToTenants(namespace: string, operatorNamespace: string): boolean {
  return namespace === operatorNamespace || namespace === 'kube-system';
}

/** Whether a login reads this Secret of its namespace. */
export function readsSecret({ logins }: StoredTenantSpec, name: string): boolean {
  return logins.some((one) => sourceOf(one)?.name === name);
}
