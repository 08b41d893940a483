import type { ApiObjectProps } from 'cdk8s';

const IDS: Readonly<Record<string, string>> = {
  'ServiceAccount-keyferry': 'service-account',
  'RoleBinding-keyferry-authentication-reader': 'authentication-reader-binding',
  'ClusterRole-keyferry-diagnostics': 'diagnostics-role',
  'Deployment-keyferry': 'deployment',
  'Service-keyferry': 'service',
  'PodDisruptionBudget-keyferry': 'disruption-budget',
  'ServiceAccount-keyferry-node-trust': 'node-agent-account',
  'DaemonSet-keyferry-node-trust': 'node-agent',
  'MutatingWebhookConfiguration-keyferry': 'webhooks',
  'Service-keyferry-metrics': 'metrics-service',
  'ServiceMonitor-keyferry': 'service-monitor',
  'PrometheusRule-keyferry': 'alerts',
  'ConfigMap-keyferry-dashboard': 'dashboard',
};

/** An object's id under the `Keyferry` construct. Programs patch objects by id, so no setting or version changes one. */
export function childIdOf({ kind, metadata, spec }: ApiObjectProps): string {
  if (kind === 'Namespace') return 'namespace';
  if (kind === 'CustomResourceDefinition') return `definition-${(spec as { names: { plural: string } }).names.plural}`;
  if (kind === 'APIService') return `api-${(spec as { group: string }).group}`;
  const id = `${kind}-${metadata?.name}`;
  return IDS[id] ?? id.replace(/^ConfigMap-keyferry-bundle-\w+/, 'bundle');
}
