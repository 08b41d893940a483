import * as z from 'zod';
import type { Declaration, KindDeclaration, WebhookDeclaration } from './declaration.ts';
import { labelSelector, objectName, refusingNull, withRules } from './fields.ts';
import {
  CRON_JOB,
  DAEMON_SET,
  DEPLOYMENT,
  JOB,
  REPLICA_SET,
  REPLICATION_CONTROLLER,
  type ResourceType,
  SECRET,
  STATEFUL_SET,
} from './resource-type.ts';
import { commonStatus, withCommonColumns } from './status.ts';

const API = { group: 'servicebinding.io', version: 'v1', otherVersions: ['v1beta1'] } as const;

/** The specification's pattern alone would admit `.` and `..`. */
export const directoryName = z
  .string()
  .max(253)
  .regex(
    /^(\.*[-a-z0-9][-a-z0-9.]*|\.{3,})$/,
    'must be lower-case letters, digits, "-" and ".", and neither "." nor ".."',
  );

const apiVersion = z
  .string()
  .max(320)
  .regex(
    /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[a-z][a-z0-9]*$/,
    'must be a version, or a group and a version, such as apps/v1',
  )
  .describe('Its API version.');
const kind = z.string().min(1).max(63).describe('Its kind.');

export const envMapping = z.strictObject({
  name: z
    .string()
    .max(253)
    .regex(/^[ -<>-~]+$/, 'must be the name of a variable')
    .describe("The variable's name."),
  key: z
    .string()
    .max(253)
    .regex(/^[-._a-zA-Z0-9]+$/, 'must be the key of a Secret')
    .describe("The Secret's key that gives its value."),
});

const workload = withRules(
  z.strictObject({
    apiVersion,
    kind,
    name: objectName.optional().describe('Its name.'),
    selector: labelSelector('create the binding with a plain {}')
      .optional()
      .describe('Selects workloads by label, instead of by name.'),
    containers: refusingNull(z.array(z.string().max(253)).max(100))
      .optional()
      .describe('The containers to bind. By default, all. Unknown names are ignored.'),
  }),
  [
    {
      cel: 'has(self.name) != has(self.selector)',
      holds: ({ name, selector }) => (name === undefined) !== (selector === undefined),
      message: 'give name or selector, and not both',
    },
  ],
);

const bindingSpec = z.strictObject({
  name: directoryName.optional().describe("The directory under $SERVICE_BINDING_ROOT. By default, the binding's name."),
  type: z.string().max(1024).optional().describe('Overrides the Secret\'s key "type".'),
  provider: z.string().max(1024).optional().describe('Overrides the Secret\'s key "provider".'),
  service: z
    .strictObject({ apiVersion, kind, name: objectName.describe('Its name.') })
    .describe('A Secret, or a provisioned service that names one in .status.binding.name, in this namespace.'),
  workload: workload.describe('The workload to bind, in this namespace.'),
  env: z.array(envMapping).max(200).optional().describe('Keys of the Secret to also set as environment variables.'),
});

const bindingStatus = commonStatus.extend({
  binding: z
    .object({ name: z.string().describe("The Secret's name.") })
    .optional()
    .describe('The Secret that is projected.'),
});

export type StoredServiceBindingSpec = z.input<typeof bindingSpec>;
export type ServiceBindingStatus = z.output<typeof bindingStatus>;

export const SERVICE_BINDING = {
  ...API,
  kind: 'ServiceBinding',
  plural: 'servicebindings',
  shortNames: [],
  scope: 'Namespaced',
  limit: 'serviceBindings',
  description: "Projects a service's credentials into workloads, as files and variables.",
  spec: bindingSpec.describe('Which service, into which workloads.'),
  status: bindingStatus.describe('The observed state.'),
  columns: withCommonColumns([{ name: 'Secret', type: 'string', jsonPath: '.status.binding.name', priority: 1 }]),
} as const satisfies KindDeclaration;

const path = z.string().max(512);
const containerMapping = z.strictObject({
  path: path.describe('A JSONPath that finds the containers.'),
  name: path.optional().describe("A fixed path to a container's name. If unset, every container is bound."),
  env: path.optional().describe('A fixed path to its variables. By default, .env.'),
  volumeMounts: path.optional().describe('A fixed path to its mounts. By default, .volumeMounts.'),
});
const versionMapping = z.strictObject({
  version: z.string().max(63).describe('A version of the kind, or "*" for all that are not listed.'),
  annotations: path
    .optional()
    .describe("A fixed path to the pod's annotations. By default, .spec.template.metadata.annotations."),
  containers: z
    .array(containerMapping)
    .max(20)
    .optional()
    .describe('Where the containers are. By default, the containers and init containers of .spec.template.spec.'),
  volumes: path.optional().describe("A fixed path to the pod's volumes. By default, .spec.template.spec.volumes."),
});
const mappingSpec = z.strictObject({
  versions: z.array(versionMapping).max(50).describe('A mapping for each version.'),
});

export type StoredMappingSpec = z.input<typeof mappingSpec>;
export type VersionMapping = z.output<typeof versionMapping>;

export const WORKLOAD_MAPPING = {
  ...API,
  kind: 'ClusterWorkloadResourceMapping',
  plural: 'clusterworkloadresourcemappings',
  shortNames: [],
  scope: 'Cluster',
  description: 'Says where a kind of workload keeps its pod. It is named <plural>.<group>, after that kind.',
  spec: mappingSpec.describe('Where the parts of the pod are.'),
  columns: [{ name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }],
} as const satisfies KindDeclaration;

export const BUILT_IN_WORKLOADS: readonly ResourceType[] = [
  DEPLOYMENT,
  DAEMON_SET,
  REPLICA_SET,
  STATEFUL_SET,
  JOB,
  CRON_JOB,
  REPLICATION_CONTROLLER,
];

export const WORKLOAD_VERBS = ['get', 'list', 'watch', 'patch'] as const;

export const WORKLOAD_WEBHOOK: WebhookDeclaration = {
  name: 'workloads',
  on: BUILT_IN_WORKLOADS,
  operations: ['CREATE', 'UPDATE'],
  seesWorkloadKinds: true,
};

export const SERVICE_BINDINGS: Declaration = {
  kinds: [SERVICE_BINDING, WORKLOAD_MAPPING],
  clusterPermissions: [
    { on: SECRET, verbs: ['get', 'list', 'watch'] },
    // A Job cannot be changed, and is bound by the webhook alone.
    ...BUILT_IN_WORKLOADS.map((on) => ({
      on,
      verbs: on.kind === 'Job' ? (['get', 'list', 'watch'] as const) : WORKLOAD_VERBS,
    })),
  ],
  // For the record of custom kinds that were bound.
  ownNamespacePermissions: [{ on: SECRET, verbs: ['get', 'patch'] }],
  webhooks: [WORKLOAD_WEBHOOK],
};
