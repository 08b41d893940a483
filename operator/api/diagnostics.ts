import * as z from 'zod';
import type { Declaration, Permission } from './declaration.ts';
import { labels, objectName } from './fields.ts';
import { GROUP, VERSION } from './names.ts';
import { type ResourceType, SUBJECT_ACCESS_REVIEW } from './resource-type.ts';
import { timestamp } from './status.ts';

export const DIAGNOSTICS_API = { group: `diagnostics.${GROUP}`, version: VERSION } as const;

export const PULL_CREDENTIAL: ResourceType = { ...DIAGNOSTICS_API, kind: 'PullCredential', plural: 'pullcredentials' };

export const pullCredentialStatus = z
  .object({
    source: z
      .object({
        kind: z.string().describe("The resource's kind."),
        name: z.string().describe("The resource's name."),
      })
      .describe('The resource that the Secret is delivered for.'),
    registries: z.array(z.string()).describe('The registries that it logs in to.'),
    current: z.boolean().describe('Whether the Secret holds the newest credential, unchanged.'),
    expiresAt: timestamp
      .optional()
      .describe('When the first of its credentials expires. Unset if none does, or if it is not current.'),
    serviceAccounts: z.array(z.string()).describe('The ServiceAccounts that have it in imagePullSecrets.'),
  })
  .describe('What keyferry knows of the Secret. It never holds secret data.');
export type PullCredentialStatus = z.output<typeof pullCredentialStatus>;

export const PULL_CHECK: ResourceType = { ...DIAGNOSTICS_API, kind: 'PullCheck', plural: 'pullchecks' };

export const pullCheckSpec = z
  .strictObject({
    image: z.string().min(1).max(2048).describe('The image, as a pod would name it.'),
    serviceAccount: objectName.default('default').describe("The pod's ServiceAccount."),
    imagePullSecrets: z
      .array(z.strictObject({ name: objectName.describe("The Secret's name.") }))
      .max(32)
      .optional()
      .describe("The pod's own pull Secrets. If set, its ServiceAccount's are not used."),
    imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional().describe('With Never, nothing is pulled.'),
    labels: labels.optional().describe("The pod's labels, which may opt it out of rewriting."),
    admitted: z.boolean().optional().describe('True for an existing pod, which webhooks no longer change.'),
  })
  .describe('The pod to simulate.');
export type PullCheckSpec = z.output<typeof pullCheckSpec>;

const STEP_REASONS = [
  'InvalidImageName',
  'NeverPull',
  'RewriteRefused',
  'RewriteFailed',
  'AccountMissing',
  'AccountOptedOut',
  'AccountNotSelected',
  'OwnPullSecrets',
  'PodOlderThanEntry',
  'SecretMissing',
  'SecretNotRead',
  'CredentialNotReady',
  'NamespaceNotSelected',
  'NoLogin',
  'LoginExpired',
  'LoginRefused',
  'ImageNotFound',
  'RegistryNotNamed',
  'RegistryUnreachable',
  'PolicyBlocked',
  'RateLimited',
] as const;
export type StepReason = (typeof STEP_REASONS)[number];

const step = z.object({
  name: z.string().describe('One of image, rewrite, serviceAccount, pullSecrets, secrets, match, expiry and registry.'),
  ok: z.boolean().describe('Whether the step passed. A public image can pull even if one fails.'),
  unknown: z.boolean().optional().describe('True if the step could not be evaluated.'),
  reason: z.enum(STEP_REASONS).optional().describe('Why the step did not pass.'),
  message: z.string().describe('What was found, and how to fix a failure.'),
});
export type Step = z.output<typeof step>;

export const pullCheckStatus = z
  .object({
    result: z.enum(['Pullable', 'NotPullable', 'Unknown']).describe('Whether the pod would pull.'),
    image: z.string().describe('The image after any rewrite.'),
    steps: z.array(step).describe('The steps of the pull, as far as they could be evaluated.'),
  })
  .describe('The answer. It never holds secret data.');
export type PullCheckStatus = z.output<typeof pullCheckStatus>;

/** What Kubernetes' roles `view`, `edit` and `admin` gain. */
export const DIAGNOSTICS_FOR_USERS: readonly Permission[] = [
  { on: PULL_CREDENTIAL, verbs: ['get', 'list'] },
  { on: PULL_CHECK, verbs: ['create'] },
];

export const DIAGNOSTICS: Declaration = {
  aggregatedApi: DIAGNOSTICS_API,
  clusterPermissions: [{ on: SUBJECT_ACCESS_REVIEW, verbs: ['create'] }],
};
