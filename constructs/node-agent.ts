import type { V1Container, V1DaemonSet } from '@kubernetes/client-node';
import { CERTS_MOUNT, NODE_AGENT_NAME, nodeAgentPermissions } from '../operator/api/node-trust.ts';
import type { Bundle } from './bundle.ts';
import { MEMORY_VARIABLES } from './environment.ts';
import { type Lazy, OWN_NAMESPACE } from './expressions/expression.ts';
import { merge, when } from './expressions/operators.ts';
import { clusterMetadata, componentLabels, labelsWith, namespacedMetadata, VERSION_LABELS } from './metadata.ts';
import { grant, ruleFor, serviceAccount } from './rbac.ts';
import { isOn, settings } from './settings.ts';
import { IMAGE, IMAGE_PULL_SECRETS, LINUX_NODES } from './workload.ts';

const POD_LABELS = componentLabels('node-trust');
/** Fargate and virtual nodes have no folder to write to, and the agent's pod would stay Pending there. */
const REAL_NODES = [
  { key: 'eks.amazonaws.com/compute-type', operator: 'NotIn', values: ['fargate'] },
  { key: 'type', operator: 'NotIn', values: ['virtual-kubelet'] },
];

/** The DaemonSet that writes Harbor's CA to nodes. */
export function nodeAgent(bundle: Bundle): object[] {
  const { cluster, inDefault } = nodeAgentPermissions(OWN_NAMESPACE);
  const metadata = clusterMetadata(NODE_AGENT_NAME);
  return [
    serviceAccount(NODE_AGENT_NAME),
    ...grant(NODE_AGENT_NAME, metadata, cluster.map(ruleFor)),
    ...grant(NODE_AGENT_NAME, { ...metadata, namespace: 'default' }, inDefault.map(ruleFor)),
    daemonSet(bundle),
  ].map((object) => when(isOn('nodeTrust'), object));
}

function daemonSet(bundle: Bundle): Lazy<V1DaemonSet> {
  const certs = { name: 'certs', hostPath: { path: settings.certsDir, type: 'DirectoryOrCreate' } };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: namespacedMetadata(NODE_AGENT_NAME, VERSION_LABELS),
    spec: {
      selector: { matchLabels: POD_LABELS },
      // The files stay while a pod is replaced, so there is no need to go one node at a time.
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '25%' } },
      template: {
        metadata: { labels: labelsWith({ ...POD_LABELS, ...VERSION_LABELS }) },
        spec: {
          serviceAccountName: NODE_AGENT_NAME,
          automountServiceAccountToken: true,
          // Our Service would set KEYFERRY_PORT to a URL.
          enableServiceLinks: false,
          nodeSelector: merge(LINUX_NODES, settings.nodeTrustSelector),
          affinity: {
            nodeAffinity: {
              requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: REAL_NODES }] },
            },
          },
          // Every node pulls, whatever its taints.
          tolerations: [{ operator: 'Exists' }],
          priorityClassName: settings.priorityClassName,
          imagePullSecrets: IMAGE_PULL_SECRETS,
          volumes: [bundle.volume, certs],
          containers: [containerFor(bundle)],
        },
      },
    },
  };
}

function containerFor(bundle: Bundle): Lazy<V1Container> {
  return {
    name: 'agent',
    image: IMAGE,
    imagePullPolicy: settings.imagePullPolicy,
    args: bundle.args,
    env: [
      ...Object.entries(MEMORY_VARIABLES).map(([name, value]) => ({ name, value })),
      { name: 'KEYFERRY_NAMESPACE', value: OWN_NAMESPACE },
      { name: 'KEYFERRY_LOG_LEVEL', value: settings.logLevel },
      { name: 'KEYFERRY_NODE_NAME', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'spec.nodeName' } } },
    ],
    volumeMounts: [bundle.mount, { name: 'certs', mountPath: CERTS_MOUNT }],
    resources: {
      requests: { cpu: '5m', memory: '48Mi' },
      limits: { memory: '192Mi' },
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
