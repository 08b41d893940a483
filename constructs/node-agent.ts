import * as kplus from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { OPERATOR_NAME } from '../operator/api/names.ts';
import { CERTS_MOUNT, NODE_AGENT_NAME, nodeAgentPermissions } from '../operator/api/node-trust.ts';
import type { Bundle } from './bundle.ts';
import { MEMORY_VARIABLES } from './environment.ts';
import type { InstallSettings } from './install-settings.ts';
import { clusterMetadata, namespacedMetadata, withVersion } from './metadata.ts';
import { grant } from './rbac.ts';

const POD_LABELS = { 'app.kubernetes.io/name': OPERATOR_NAME, 'app.kubernetes.io/component': 'node-trust' };
/** Fargate and virtual nodes have no folder to write to, and the agent's pod would stay Pending there. */
const REAL_NODES = [
  { key: 'eks.amazonaws.com/compute-type', operator: 'NotIn', values: ['fargate'] },
  { key: 'type', operator: 'NotIn', values: ['virtual-kubelet'] },
];
const { Quantity, IntOrString } = kplus.k8s;

/** The DaemonSet that writes Harbor's CA to nodes. */
export function addNodeAgent(scope: Construct, settings: InstallSettings, bundle: Bundle | undefined): void {
  const metadata = namespacedMetadata(settings, NODE_AGENT_NAME);
  const account = new kplus.ServiceAccount(scope, 'node-agent-account', { metadata });
  const { cluster, inDefault } = nodeAgentPermissions(settings.namespace);
  grant(account, clusterMetadata(settings, NODE_AGENT_NAME), cluster);
  grant(account, { ...metadata, namespace: 'default' }, inDefault);

  const certs = { name: 'certs', hostPath: { path: settings.certsDir, type: 'DirectoryOrCreate' } };
  new kplus.k8s.KubeDaemonSet(scope, 'node-agent', {
    metadata: withVersion(metadata),
    spec: {
      selector: { matchLabels: POD_LABELS },
      // The files stay while a pod is replaced, so there is no need to go one node at a time.
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: IntOrString.fromString('25%') } },
      template: {
        metadata: withVersion({ labels: { ...settings.labels, ...POD_LABELS } }),
        spec: {
          serviceAccountName: account.name,
          automountServiceAccountToken: true,
          // Our Service would set KEYFERRY_PORT to a URL.
          enableServiceLinks: false,
          nodeSelector: { 'kubernetes.io/os': 'linux', ...settings.nodeTrustSelector },
          affinity: {
            nodeAffinity: {
              requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: REAL_NODES }] },
            },
          },
          // Every node pulls, whatever its taints.
          tolerations: [{ operator: 'Exists' }],
          priorityClassName: settings.priorityClassName,
          imagePullSecrets:
            settings.imagePullSecrets.length > 0 ? settings.imagePullSecrets.map((name) => ({ name })) : undefined,
          volumes: [...(bundle ? [bundle.volume] : []), certs],
          containers: [containerFor(settings, bundle)],
        },
      },
    },
  });
}

function containerFor(settings: InstallSettings, bundle: Bundle | undefined): kplus.k8s.Container {
  return {
    name: 'agent',
    image: settings.image ?? settings.baseImage,
    imagePullPolicy: settings.imagePullPolicy,
    args: bundle?.args,
    env: [
      ...Object.entries(MEMORY_VARIABLES).map(([name, value]) => ({ name, value })),
      { name: 'KEYFERRY_NAMESPACE', value: settings.namespace },
      { name: 'KEYFERRY_LOG_LEVEL', value: settings.logLevel },
      { name: 'KEYFERRY_NODE_NAME', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'spec.nodeName' } } },
    ],
    volumeMounts: [...(bundle ? [bundle.mount] : []), { name: 'certs', mountPath: CERTS_MOUNT }],
    resources: {
      requests: { cpu: Quantity.fromString('5m'), memory: Quantity.fromString('48Mi') },
      limits: { memory: Quantity.fromString('192Mi') },
    },
    // The folder is root's. With no capability, root can write what it owns and nothing else.
    securityContext: {
      runAsUser: 0,
      capabilities: { drop: ['ALL'] },
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      seccompProfile: { type: 'RuntimeDefault' },
    },
  };
}
