// What a control plane with no nodes can do without. The node tier and some benchmarks run the whole of Kubernetes.

const API_GROUPS = [
  'admissionregistration.k8s.io',
  'apiextensions.k8s.io',
  'apiregistration.k8s.io',
  'apps',
  'authentication.k8s.io',
  'authorization.k8s.io',
  'batch',
  'coordination.k8s.io',
  'discovery.k8s.io',
  'events.k8s.io',
  'flowcontrol.apiserver.k8s.io',
  'networking.k8s.io',
  'policy',
  'rbac.authorization.k8s.io',
  'scheduling.k8s.io',
];

/** These wait for groups that are left out. */
const UNUSED_ADMISSION_PLUGINS = ['DefaultStorageClass', 'PersistentVolumeClaimResize', 'RuntimeClass'];

const CONTROLLERS = [
  'clusterrole-aggregation',
  'cronjob',
  'daemonset',
  'deployment',
  'disruption',
  'garbagecollector',
  'job',
  'namespace',
  'replicaset',
  'replicationcontroller',
  'resourcequota',
  'root-ca-cert-publisher',
  'serviceaccount',
  'serviceaccount-token',
  'statefulset',
];

export const LEAN = {
  apiServerFlags: {
    'runtime-config': ['api/all=false', 'v1=true', ...API_GROUPS.map((group) => `${group}/v1=true`)].join(),
    'disable-admission-plugins': UNUSED_ADMISSION_PLUGINS.join(),
  },
  controllerManagerFlags: { controllers: CONTROLLERS.join() },
};
