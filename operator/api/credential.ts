// What all kinds of credential share.
import * as z from 'zod';
import {
  hasRequirementsCel,
  refusingNull,
  labelSelector,
  nameGlob,
  namespaceName,
  objectName,
  type Rule,
  suspend,
} from './fields.ts';
import {
  commonStatus,
  failureFields,
  lastHandledReconcileAt,
  namespaceCounts,
  timestamp,
  withCommonColumns,
} from './status.ts';

const TO_SELECT_ALL = `write namespaces: ['*'] in place of the selector`;

export const deliveryTargets = z.strictObject({
  secretName: objectName.describe('The name of the pull Secret in each namespace.'),
  namespaces: z
    .array(nameGlob)
    .max(10_000)
    .optional()
    .describe('Selects namespaces by name or glob. "*" matches any characters and "?" matches one.'),
  namespaceSelector: labelSelector(TO_SELECT_ALL)
    .optional()
    .describe('Selects more namespaces by label. If unset, it matches none; {} matches all.'),
  excludeNamespaces: refusingNull(z.array(nameGlob).max(10_000))
    .optional()
    .describe('Names or globs of namespaces to exclude, even if selected.'),
  serviceAccounts: refusingNull(z.array(nameGlob).max(1000))
    .default(['*'])
    .describe('Names or globs of the ServiceAccounts to add the Secret to. [] means none.'),
  adopt: z.boolean().default(false).describe('Takes over an existing pull Secret of the same name.'),
  argoCD: z
    .strictObject({ namespace: namespaceName.describe('The namespace that Argo CD runs in.') })
    .optional()
    .describe("Also writes Argo CD's Secrets for each registry, for Helm charts and oci:// sources."),
  deletionPolicy: z
    .enum(['Delete', 'Retain'])
    .default('Delete')
    .describe('With Retain, deleting this resource leaves its Secrets and ServiceAccount entries in place, unmanaged.'),
  suspend,
});
/** Who gets a credential, and under which name. */
export type DeliveryTargets = z.output<typeof deliveryTargets>;

export const SELECTION_RULES: readonly Rule<Pick<DeliveryTargets, 'namespaces' | 'namespaceSelector'>>[] = [
  {
    cel: 'has(self.namespaces) || has(self.namespaceSelector)',
    holds: (value) => value.namespaces !== undefined || value.namespaceSelector !== undefined,
    message: 'give namespaces or namespaceSelector',
  },
  {
    field: 'namespaceSelector',
    // A merge patch drops its nulls before any rule sees them, so one that adds a blank matchLabels leaves just {}.
    cel: `has(oldSelf.namespaceSelector) || !has(self.namespaceSelector) || ${hasRequirementsCel('self.namespaceSelector')}`,
    message: `this edit adds an empty selector, which would select everything; add a label, or ${TO_SELECT_ALL}`,
  },
];

export const credentialStatus = commonStatus.extend({
  expiresAt: timestamp
    .optional()
    .describe('The earliest expiry of any token, including in Secrets that could not be updated.'),
  nextRenewalAt: timestamp
    .optional()
    .describe('When the next renewal is due. It is in the past while renewal or delivery fails.'),
  ...namespaceCounts,
  ...failureFields,
  lastHandledReconcileAt,
});
export type CredentialStatus = z.output<typeof credentialStatus>;

export const CREDENTIAL_COLUMNS = withCommonColumns([
  { name: 'Secret', type: 'string', jsonPath: '.spec.secretName' },
  { name: 'Selected', type: 'integer', jsonPath: '.status.selectedNamespaces' },
  { name: 'Delivered', type: 'integer', jsonPath: '.status.readyNamespaces' },
  // kubectl prints a date column as an age, and a time in the future as <invalid>.
  { name: 'Expires', type: 'string', jsonPath: '.status.expiresAt' },
  { name: 'Renews', type: 'string', jsonPath: '.status.nextRenewalAt', priority: 1 },
]);
