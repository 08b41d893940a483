import { OPERATOR_NAME, serviceHost, SERVING_SECRET_NAME } from '../../operator/api/names.ts';
import { OWN_NAMESPACE } from '../expressions/expression.ts';
import { ifElse, merge, when } from '../expressions/operators.ts';
import { componentLabels, type ManifestMetadata, namespacedMetadata, OPERATOR_POD_LABELS } from '../metadata.ts';
import { settings } from '../settings.ts';
import { alertsFor } from './alerts.ts';
import { DASHBOARD } from './dashboard.ts';

const API_VERSION = 'monitoring.coreos.com/v1';
const METRICS_LABELS = componentLabels('metrics');
const { serviceMonitor, prometheusRule, dashboard, authenticateMetrics, labels } = settings.monitoring;

export const METRICS_PORT = ifElse<number>(authenticateMetrics, settings.port, settings.healthPort);

const AUTHENTICATED_ENDPOINT = {
  port: 'metrics',
  scheme: 'https',
  // Prometheus's own token. The field's successor would need a token that never expires, in a Secret.
  bearerTokenFile: '/var/run/secrets/kubernetes.io/serviceaccount/token',
  tlsConfig: { serverName: serviceHost(OWN_NAMESPACE), ca: { secret: { name: SERVING_SECRET_NAME, key: 'ca.crt' } } },
};

export function monitoring(): object[] {
  const endpoint = ifElse<object>(authenticateMetrics, AUTHENTICATED_ENDPOINT, { port: 'metrics' });
  return [
    when<object>(serviceMonitor, {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: metadataOf(`${OPERATOR_NAME}-metrics`, METRICS_LABELS),
      spec: { clusterIP: 'None', selector: OPERATOR_POD_LABELS, ports: [{ name: 'metrics', port: METRICS_PORT }] },
    }),
    when<object>(serviceMonitor, {
      apiVersion: API_VERSION,
      kind: 'ServiceMonitor',
      metadata: metadataOf(OPERATOR_NAME),
      spec: { selector: { matchLabels: METRICS_LABELS }, endpoints: [endpoint] },
    }),
    when<object>(prometheusRule, {
      apiVersion: API_VERSION,
      kind: 'PrometheusRule',
      metadata: metadataOf(OPERATOR_NAME),
      spec: { groups: [{ name: OPERATOR_NAME, rules: alertsFor(OWN_NAMESPACE) }] },
    }),
    when<object>(dashboard, {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: metadataOf(`${OPERATOR_NAME}-dashboard`, { grafana_dashboard: '1' }),
      data: { 'keyferry.json': JSON.stringify(DASHBOARD) },
    }),
  ];
}

function metadataOf(name: string, own?: Record<string, string>): ManifestMetadata {
  const metadata = namespacedMetadata(name, own);
  return { ...metadata, labels: merge(labels, metadata.labels) };
}
