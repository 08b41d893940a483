import * as z from 'zod';
import type { Declaration, KindDeclaration } from './declaration.ts';
import { durationMs } from './duration.ts';
import {
  hasRequirements,
  hasRequirementsCel,
  namespaceName,
  objectName,
  selectorFields,
  suspend,
  withRules,
} from './fields.ts';
import { GROUP, VERSION } from './names.ts';
import { CUSTOM_RESOURCE_DEFINITION, definitionName, type ResourceType, SECRET } from './resource-type.ts';
import { commonStatus, failureFields, lastHandledReconcileAt, withCommonColumns } from './status.ts';

const clusterSelector = withRules(selectorFields, [
  { cel: hasRequirementsCel('self'), holds: hasRequirements, message: 'must not be empty' },
  { cel: 'self == oldSelf', message: 'is immutable; create another SecretSync' },
]);

const spec = withRules(
  z.strictObject({
    clusterSelector: clusterSelector.describe(
      'Selects clusters in this namespace by label. It must not be empty, and cannot be changed.',
    ),
    secretRef: z
      .strictObject({ name: objectName.describe('The name of the Secret and of its copies.') })
      .describe('The Secret to copy, in this namespace.'),
    targetNamespace: namespaceName
      .optional()
      .describe(
        "Where the copy goes in each cluster. By default, the source's namespace. It is created if it is missing.",
      ),
    interval: z
      .string()
      .max(32)
      .regex(/^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$/, 'must be a duration, such as 30s or 1h30m')
      .default('5m')
      .describe('How often each copy is checked for drift. At least 1s.'),
    deletionPolicy: z
      .enum(['Retain', 'Delete'])
      .default('Retain')
      .describe(
        'What happens to a copy when this resource is deleted, its cluster stops matching, or the target changes.',
      ),
    suspend,
  }),
  [
    {
      field: 'interval',
      cel: "duration(self.interval) >= duration('1s')",
      holds: ({ interval }) => typeof interval !== 'string' || durationMs(interval) >= 1000,
      message: 'must be at least 1s',
    },
  ],
);

const status = commonStatus.extend({
  target: z.string().optional().describe('The namespace and name of the copies.'),
  versions: z
    .record(z.string(), z.string())
    .optional()
    .describe("By cluster name: the source's resourceVersion that was last synced there."),
  selectedClusters: z.int().optional().describe('How many clusters match, excluding skipped ones.'),
  readyClusters: z.int().optional().describe('How many clusters have the current Secret.'),
  skippedClusters: z.int().optional().describe('How many matching clusters are being deleted or not yet initialised.'),
  ...failureFields,
  lastHandledReconcileAt,
});

export type StoredSyncSpec = z.output<typeof spec>;
export type SecretSyncStatus = z.output<typeof status>;

export const SECRET_SYNC = {
  group: GROUP,
  version: VERSION,
  kind: 'SecretSync',
  plural: 'secretsyncs',
  shortNames: [],
  scope: 'Namespaced',
  limit: 'secretSyncs',
  description: 'Copies a Secret into other clusters, and keeps the copies current.',
  spec: spec.describe('Which Secret, to which clusters.'),
  status: status.describe('The observed state.'),
  columns: withCommonColumns([
    { name: 'Secret', type: 'string', jsonPath: '.spec.secretRef.name' },
    { name: 'Selected', type: 'integer', jsonPath: '.status.selectedClusters' },
    { name: 'Synced', type: 'integer', jsonPath: '.status.readyClusters' },
  ]),
} as const satisfies KindDeclaration;

export const GITOPS_CLUSTER: ResourceType = {
  group: 'gitops.weave.works',
  version: 'v1alpha1',
  kind: 'GitopsCluster',
  plural: 'gitopsclusters',
};
export const CAPI_CLUSTER: ResourceType = {
  group: 'cluster.x-k8s.io',
  version: 'v1beta2',
  kind: 'Cluster',
  plural: 'clusters',
};
const CLUSTER_KINDS = [GITOPS_CLUSTER, CAPI_CLUSTER];

export const SECRET_SYNCING: Declaration = {
  kinds: [SECRET_SYNC],
  clusterPermissions: [
    { on: SECRET, verbs: ['get', 'list', 'watch'] },
    ...CLUSTER_KINDS.map((on) => ({ on, verbs: ['list', 'watch'] }) as const),
    { on: CUSTOM_RESOURCE_DEFINITION, verbs: ['get', 'list', 'watch'], names: CLUSTER_KINDS.map(definitionName) },
  ],
  // For the ledgers.
  ownNamespacePermissions: [{ on: SECRET, verbs: ['patch', 'delete'] }],
};
