import { METRICS } from '../../operator/api/metrics.ts';

const p99 = (metric: { name: string }, by: string): string =>
  `histogram_quantile(0.99, sum by (le, ${by}) (rate(${metric.name}_bucket[5m])))`;
const SOURCE = '{{kind}} {{name}}';

const PANELS = [
  { title: 'Time to expiry', unit: 's', legend: SOURCE, expr: `min by (kind, name) (${METRICS.expiry.name}) - time()` },
  {
    title: 'Time until a renewal is overdue',
    unit: 's',
    legend: SOURCE,
    expr: `min by (kind, name) (${METRICS.overdue.name}) - time()`,
  },
  {
    title: 'Failing targets',
    unit: 'none',
    legend: SOURCE,
    expr: `max by (kind, name) (${METRICS.failingTargets.name})`,
  },
  {
    title: 'Renewals in an hour',
    unit: 'none',
    legend: SOURCE,
    expr: `sum by (kind, name) (increase(${METRICS.renewals.name}[1h]))`,
  },
  {
    title: 'Issuer errors',
    unit: 'ops',
    legend: `${SOURCE} {{reason}}`,
    expr: `sum by (kind, name, reason) (rate(${METRICS.issuerErrors.name}[5m]))`,
  },
  {
    title: 'Resources',
    unit: 'none',
    legend: '{{kind}} Ready={{ready}}',
    expr: `sum by (kind, ready) (max by (kind, name, ready, reason) (${METRICS.resources.name}))`,
  },
  { title: 'Queue depth', unit: 'none', legend: '{{kind}}', expr: `sum by (kind) (${METRICS.queueDepth.name})` },
  { title: 'Reconcile time, p99', unit: 's', legend: '{{kind}}', expr: p99(METRICS.reconcileTime, 'kind') },
  { title: 'Admission time, p99', unit: 's', legend: '{{webhook}}', expr: p99(METRICS.admissionTime, 'webhook') },
  {
    title: 'Images rewritten',
    unit: 'ops',
    legend: SOURCE,
    expr: `sum by (kind, name) (rate(${METRICS.rewrites.name}[5m]))`,
  },
  { title: 'Leader', unit: 'none', legend: '{{instance}}', expr: METRICS.leader.name },
  {
    title: "Time to the serving certificate's expiry",
    unit: 's',
    legend: 'certificate',
    expr: `min(${METRICS.certificateExpiry.name}) - time()`,
  },
];

export const DASHBOARD = {
  uid: 'keyferry',
  title: 'keyferry',
  schemaVersion: 39,
  time: { from: 'now-24h', to: 'now' },
  templating: { list: [{ name: 'datasource', type: 'datasource', query: 'prometheus' }] },
  panels: PANELS.map(({ title, unit, legend, expr }, index) => ({
    id: index + 1,
    type: 'timeseries',
    title,
    datasource: { type: 'prometheus', uid: '$datasource' },
    gridPos: { w: 12, h: 8, x: (index % 2) * 12, y: Math.floor(index / 2) * 8 },
    fieldConfig: { defaults: { unit }, overrides: [] },
    targets: [{ refId: 'A', expr, legendFormat: legend }],
  })),
};
