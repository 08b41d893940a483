/** Where a kind lives in the Kubernetes API. The core group is the empty string. */
export interface ResourceType {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  /** The fields, as dotted paths, that hold credentials or maps of them. They are cut out of the API server's errors. */
  readonly credentialFields?: readonly string[];
}

export function apiVersionOf({ group, version }: Pick<ResourceType, 'group' | 'version'>): string {
  return group === '' ? version : `${group}/${version}`;
}

/** The name of a custom kind's CRD. */
export function definitionName({ plural, group }: ResourceType): string {
  return `${plural}.${group}`;
}

function builtIn(group: string, kind: string, plural = `${kind.toLowerCase()}s`): ResourceType {
  return { group, version: 'v1', kind, plural };
}

export const API_SERVICE = builtIn('apiregistration.k8s.io', 'APIService');
export const CLUSTER_ROLE_BINDING = builtIn('rbac.authorization.k8s.io', 'ClusterRoleBinding');
export const CONFIG_MAP = builtIn('', 'ConfigMap');
export const CRON_JOB = builtIn('batch', 'CronJob');
export const CUSTOM_RESOURCE_DEFINITION = builtIn('apiextensions.k8s.io', 'CustomResourceDefinition');
export const DAEMON_SET = builtIn('apps', 'DaemonSet');
export const DEPLOYMENT = builtIn('apps', 'Deployment');
export const EVENT = builtIn('', 'Event');
export const JOB = builtIn('batch', 'Job');
export const LEASE = builtIn('coordination.k8s.io', 'Lease');
export const MUTATING_WEBHOOKS = builtIn('admissionregistration.k8s.io', 'MutatingWebhookConfiguration');
export const NAMESPACE = builtIn('', 'Namespace');
export const NODE = builtIn('', 'Node');
export const POD = builtIn('', 'Pod');
export const REPLICA_SET = builtIn('apps', 'ReplicaSet');
export const SECRET: ResourceType = { ...builtIn('', 'Secret'), credentialFields: ['data'] };
export const REPLICATION_CONTROLLER = builtIn('', 'ReplicationController');
export const SERVICE_ACCOUNT = builtIn('', 'ServiceAccount');
export const STATEFUL_SET = builtIn('apps', 'StatefulSet');
export const SUBJECT_ACCESS_REVIEW = builtIn('authorization.k8s.io', 'SubjectAccessReview');
export const TOKEN_REVIEW: ResourceType = {
  ...builtIn('authentication.k8s.io', 'TokenReview'),
  credentialFields: ['spec.token'],
};
