import type { Expression } from './expressions/expression.ts';
import { each, hasItems, isSet, when } from './expressions/operators.ts';
import { namespacedMetadata, OPERATOR_POD_LABELS } from './metadata.ts';
import { METRICS_PORT } from './monitoring/objects.ts';
import { settings } from './settings.ts';

/** Admits only the API server and Prometheus to the operator's pods. A policy never blocks the kubelet's probes. */
export function networkPolicy(): object {
  const { apiServerCidrs, apiServerNamespaces, metricsNamespaces } = settings.networkPolicy;
  const apiServer = [
    each<string, object>(apiServerCidrs, 'cidr', (cidr) => ({ ipBlock: { cidr } })),
    when(hasItems(apiServerNamespaces), podsIn(apiServerNamespaces)),
  ];
  const metrics = { ports: [{ protocol: 'TCP', port: METRICS_PORT }], from: [podsIn(metricsNamespaces)] };
  // A rule with no source would admit everybody. The settings must give one for the first.
  const ingress = [
    { ports: [{ protocol: 'TCP', port: settings.port }], from: apiServer },
    when<object>(hasItems(metricsNamespaces), metrics),
  ];
  return when<object>(isSet(settings.networkPolicy), {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: namespacedMetadata(),
    spec: { podSelector: { matchLabels: OPERATOR_POD_LABELS }, policyTypes: ['Ingress'], ingress },
  });
}

function podsIn(values: Expression<string[]>): object {
  return { namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] } };
}
