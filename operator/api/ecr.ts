import * as z from 'zod';
import { awsRegion, awsRoleArn, ecrRegistry } from './aws.ts';
import { CREDENTIAL_COLUMNS, credentialStatus, deliveryTargets, SELECTION_RULES } from './credential.ts';
import type { Declaration, KindDeclaration, WebhookDeclaration } from './declaration.ts';
import { DELIVERY } from './delivery.ts';
import { type Rule, withRules } from './fields.ts';
import { type InlineKeys, KEY_SHAPES, type KeyField } from './inline-keys.ts';
import { secretReference } from './issuers.ts';
import { GROUP, VERSION } from './names.ts';

// A rule on the parent and not a pattern on the field: a pattern's error would repeat the key.
function keyShapeRule(field: KeyField, message: string): Rule<InlineKeys> {
  const pattern = `^\\s*(${KEY_SHAPES[field].raw}|${KEY_SHAPES[field].encoded})\\s*$`;
  return {
    field,
    cel: `!has(self.${field}) || self.${field}.matches(r'${pattern}')`,
    holds: (keys) => typeof keys[field] !== 'string' || new RegExp(pattern).test(keys[field]),
    message,
  };
}

export const awsAccessFields = z.strictObject({
  region: awsRegion.describe('The region of the default registry, and of the STS calls.'),
  accessKeyId: z.string().max(256).optional().describe('An access key ID, plain or base64.'),
  secretAccessKey: z.string().max(256).optional().describe('The secret access key, plain or base64.'),
  secretRef: secretReference
    .optional()
    .describe('A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN.'),
  roleArn: awsRoleArn.optional().describe("A role to assume, using the keys or the operator's identity."),
  externalId: z
    .string()
    .min(2)
    .max(1224)
    .regex(/^[-\w+=,.@:/]+$/, 'must be letters, digits and any of -_+=,.@:/')
    .optional()
    .describe("The external ID that the role's trust policy requires."),
  allowPush: z
    .boolean()
    .optional()
    .describe("Gives the token all of the identity's permissions. By default, an assumed role's token cannot push."),
});

export const AWS_ACCESS_RULES: readonly Rule<Omit<z.output<typeof awsAccessFields>, 'region'>>[] = [
  keyShapeRule('accessKeyId', 'must be 20 capitals or digits, or those in base64'),
  keyShapeRule('secretAccessKey', 'must be 40 characters, or those in base64'),
  {
    cel: 'has(self.accessKeyId) == has(self.secretAccessKey)',
    holds: (access) => (access.accessKeyId === undefined) === (access.secretAccessKey === undefined),
    message: 'give both accessKeyId and secretAccessKey, or neither',
  },
  {
    cel: '!(has(self.accessKeyId) && has(self.secretRef))',
    holds: (access) => access.accessKeyId === undefined || access.secretRef === undefined,
    message: 'give inline keys or secretRef, not both',
  },
  {
    field: 'externalId',
    cel: '!has(self.externalId) || has(self.roleArn)',
    holds: (access) => access.externalId === undefined || access.roleArn !== undefined,
    message: 'needs roleArn',
  },
];

const spec = withRules(
  z.strictObject({
    awsAccess: withRules(awsAccessFields, AWS_ACCESS_RULES).describe(
      "How to authenticate to AWS. Without keys, the operator's identity is used.",
    ),
    registries: z
      .array(ecrRegistry)
      .max(100)
      .optional()
      .describe("The ECR hosts to log in to. By default, the identity's own registry in awsAccess.region."),
    ...deliveryTargets.shape,
  }),
  SELECTION_RULES,
);

/** The spec as the API server returns it, with defaults. */
export type StoredEcrSpec = z.output<typeof spec>;
export type AwsEcrCredentialStatus = z.output<typeof credentialStatus>;

export const AWS_ECR_CREDENTIAL = {
  group: GROUP,
  version: VERSION,
  kind: 'AWSECRCredential',
  plural: 'awsecrcredentials',
  shortNames: ['ecrcred'],
  scope: 'Cluster',
  credentialFields: ['spec.awsAccess.accessKeyId', 'spec.awsAccess.secretAccessKey'],
  description: 'Keeps a pull Secret for Amazon ECR fresh in the selected namespaces, and on their ServiceAccounts.',
  spec: spec.describe('The registries, the AWS identity, and where to deliver the Secret.'),
  status: credentialStatus.describe('The observed state.'),
  columns: CREDENTIAL_COLUMNS,
} as const satisfies KindDeclaration;

export const INLINE_KEYS_WEBHOOK: WebhookDeclaration = {
  name: 'awsecrcredentials',
  on: [AWS_ECR_CREDENTIAL],
  operations: ['CREATE', 'UPDATE'],
};

export const ECR: Declaration = {
  requires: [DELIVERY],
  kinds: [AWS_ECR_CREDENTIAL],
  // To encode inline keys that got in while the webhook was down.
  clusterPermissions: [{ on: AWS_ECR_CREDENTIAL, verbs: ['patch'] }],
  webhooks: [INLINE_KEYS_WEBHOOK],
};
