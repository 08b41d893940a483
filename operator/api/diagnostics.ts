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
      .describe('When the first of its credentials expires. Absent if none does, or if it is not current.'),
    serviceAccounts: z.array(z.string()).describe('The ServiceAccounts that list it.'),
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
      .describe("The pod's own list, which hides its ServiceAccount's."),
    imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional().describe('With Never, nothing is pulled.'),
    labels: labels.optional().describe("The pod's labels, which may opt it out of rewriting."),
    admitted: z.boolean().optional().describe('The pod exists already, so its image and its list are final.'),
  })
  .describe('The pod to imagine.');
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
  ok: z.boolean().describe('Whether it passed. A pull can work in spite of one that did not, as for a public image.'),
  unknown: z.boolean().optional().describe('True if it did not pass because it could not be judged.'),
  reason: z.enum(STEP_REASONS).optional().describe('Why it did not pass, as one word for programs.'),
  message: z.string().describe('What was found and, unless it passed, what to do.'),
});
export type Step = z.output<typeof step>;

export const pullCheckStatus = z
  .object({
    result: z.enum(['Pullable', 'NotPullable', 'Unknown']).describe('Whether the pod would pull.'),
    image: z.string().describe('The image after any rewrite.'),
    steps: z.array(step).describe('The way of a real pod, as far as it could be followed.'),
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
