import { App, Chart } from 'cdk8s';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { Keyferry } from '../../constructs/index.ts';
import { freePort } from '../support/net/ports.ts';
import { podOf, ruleOf, RULES } from '../support/operator/pods.ts';
import { flags, startProgram } from '../support/process/program.ts';
import { attempt } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { useWorld } from '../support/vitest/world.ts';
import { registryCommandsSuite } from './registry-commands.suite.ts';

const LOGIN_REASONS = [
  'IssuerRefused',
  'IssuerUnreachable',
  'InvalidAnswer',
  'SourceMissing',
  'SourceInvalid',
  'LoginRefused',
  'AudienceRefused',
  'NoIdentityToken',
  'InvalidLogin',
];
const world = useWorld({ install: { features: { imageRewrite: true } }, replicas: 2, withIssuers: true });
const scratch = scratchDirectory('prometheus');
afterAll(() => scratch.remove());

const chart = new Chart(new App(), 'chart');
new Keyferry(chart, 'keyferry', { monitoring: { serviceMonitor: true, prometheusRule: true, dashboard: true } });
const objects = chart.toJson();
const named = (kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name);
const { groups } = named('PrometheusRule', 'keyferry').spec;

test('the ServiceMonitor leads to the port that serves metrics', () => {
  const { selector, endpoints } = named('ServiceMonitor', 'keyferry').spec;
  const { metadata, spec } = named('Service', 'keyferry-metrics');
  const pod = named('Deployment', 'keyferry').spec.template;
  expect([metadata.labels, pod.metadata.labels]).toMatchObject([selector.matchLabels, spec.selector]);
  expect(spec.ports).toEqual([
    { name: endpoints[0].port, port: pod.spec.containers[0].ports.find(({ name }) => name === 'health').containerPort },
  ]);
});

test('promtool accepts the rules, and each alert fires when it should and not before', async () => {
  const rules = scratch.write('rules.yaml', { groups });
  const series = {
    'keyferry_credential_expiry_timestamp_seconds{kind="A",name="late"}': '7200+0x120',
    'keyferry_credential_renewal_timestamp_seconds{kind="A",name="late"}': '0+0x120',
    'keyferry_credential_overdue_timestamp_seconds{kind="A",name="late"}': '3600+0x120',
    'keyferry_credential_expiry_timestamp_seconds{kind="A",name="short-lived"}': '900+60x120',
    'keyferry_credential_renewal_timestamp_seconds{kind="A",name="short-lived"}': '400+60x120',
    'keyferry_credential_overdue_timestamp_seconds{kind="A",name="short-lived"}': '650+60x120',
    'keyferry_credential_expiry_timestamp_seconds{kind="A",name="suspended"}': '9000+0x120',
    'keyferry_resources{kind="A",name="late",ready="False",reason="AwsRefused"}': '1+0x120',
    'keyferry_resources{kind="A",name="other",ready="False",reason="ForeignSecret"}': '1+0x120',
    // A copy with a life of 100 minutes, whose namespace has refused every write since.
    'keyferry_credential_expiry_timestamp_seconds{kind="A",name="refused"}': '6000+0x120',
    'keyferry_credential_renewal_timestamp_seconds{kind="A",name="refused"}': '3000+0x120',
    'keyferry_credential_overdue_timestamp_seconds{kind="A",name="refused"}': '4500+0x120',
    // The same with a life of 15 minutes, mended in the 16th.
    'keyferry_credential_expiry_timestamp_seconds{kind="A",name="brief"}': '900+0x15 1860+60x104',
    'keyferry_credential_renewal_timestamp_seconds{kind="A",name="brief"}': '450+0x15 1410+60x104',
    'keyferry_credential_overdue_timestamp_seconds{kind="A",name="brief"}': '675+0x15 1635+60x104',
    // A login that lives for 12 hours and fails to renew, beside one that lives for 15 minutes and is renewed.
    'keyferry_credential_expiry_timestamp_seconds{kind="A",name="mixed"}': '900+60x120',
    'keyferry_credential_renewal_timestamp_seconds{kind="A",name="mixed"}': '0+0x120',
    'keyferry_credential_overdue_timestamp_seconds{kind="A",name="mixed"}': '650+60x120',
    'keyferry_leader{pod="a",namespace="keyferry-system"}': '1+0x39 0+0x80',
    'keyferry_leader{pod="left-behind",namespace="earlier"}': '1+0x120',
    'aggregator_unavailable_apiservice{name="v1alpha1.diagnostics.keyferry.io"}': '0+0x39 1+0x80',
  };
  const firing = (minute, ...alerts) => ({
    eval_time: `${minute}m`,
    // An AlertmanagerConfig sees only the alerts that are labelled with its own namespace.
    expr: 'count by (alertname, name) (ALERTS{alertstate="firing",namespace="keyferry-system"})',
    exp_samples: alerts
      .map((alert) => alert.split(' '))
      .map(([alert, name]) => ({ labels: `{alertname="Keyferry${alert}"${name ? `,name="${name}"` : ''}}`, value: 1 })),
  });
  const later = ['RenewalFailing late', 'ResourceNotReady other', 'NoLeader', 'APIServiceDown'];
  const promql_expr_test = [
    firing(4),
    firing(11, 'RenewalFailing late'),
    firing(13, 'RenewalFailing late', 'CredentialExpiring brief'),
    firing(29, 'RenewalFailing late'),
    firing(55, ...later),
    firing(65, ...later, 'CredentialExpiring late'),
    firing(75, ...later, 'CredentialExpiring late'),
    firing(77, ...later, 'CredentialExpiring late', 'CredentialExpiring refused'),
    firing(105, ...later, ...['late', 'refused', 'suspended'].map((name) => `CredentialExpiring ${name}`)),
    {
      eval_time: '77m',
      expr: 'count(ALERTS{name="refused",alertstate="firing",severity="critical"})',
      exp_samples: [{ labels: '{}', value: 1 }],
    },
  ];
  const input_series = Object.entries(series).map(([name, values]) => ({ series: name, values }));
  // None of these has an expiry, so none raises an alert about that.
  const failingLogins = {
    interval: '1m',
    input_series: [
      ...LOGIN_REASONS.map((reason) => ['RegistryCredential', reason, reason]),
      ['RegistryCredential', 'clash', 'ForeignSecret'],
      ['SecretSync', '', 'SourceMissing'],
    ]
      .map(
        ([kind, name, reason]) => `keyferry_resources{kind="${kind}",name="${name}",ready="False",reason="${reason}"}`,
      )
      .map((name) => ({ series: name, values: '1+0x40' })),
    promql_expr_test: [
      firing(
        35,
        'NoLeader',
        'ResourceNotReady',
        'ResourceNotReady clash',
        ...LOGIN_REASONS.map((reason) => `RenewalFailing ${reason}`),
      ),
    ],
  };
  const failingTenants = {
    interval: '1m',
    input_series: ['AwsRefused', 'TokenExpired', 'MasterWriteFailed', ...LOGIN_REASONS].map((reason) => ({
      series: `keyferry_resources{kind="ImagePullSecret",name="",ready="False",reason="${reason}"}`,
      values: '1+0x40',
    })),
    promql_expr_test: [
      {
        eval_time: '35m',
        expr: 'count by (reason) (ALERTS{kind="ImagePullSecret",severity!="info"})',
        exp_samples: [{ labels: '{reason="MasterWriteFailed"}', value: 1 }],
      },
    ],
  };
  const tests = scratch.write('tests.yaml', {
    rule_files: [rules],
    tests: [{ interval: '1m', input_series, promql_expr_test }, failingLogins, failingTenants],
  });

  for (const args of [
    ['check', 'rules', rules],
    ['test', 'rules', tests],
  ]) {
    const { code, stdout, stderr } = await attempt('promtool', args);
    expect(code, stdout + stderr).toBe(0);
  }
});

test("a real Prometheus fires the renewal alert when AWS refuses, and the dashboard's queries have data", async () => {
  const port = await freePort();
  const targets = [...world.keyferry.replicas].map(({ healthPort }) => `127.0.0.1:${healthPort}`);
  // The one change: nobody waits five minutes.
  const impatient = scratch.write('impatient.yaml', {
    groups: groups.map((group) => ({ ...group, rules: group.rules.map((rule) => ({ ...rule, for: '1s' })) })),
  });
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [impatient],
    scrape_configs: [{ job_name: 'keyferry', static_configs: [{ targets }] }],
  };
  const options = {
    'config.file': scratch.write('prometheus.yaml', config),
    'storage.tsdb.path': `${scratch.dir}/data`,
    'web.listen-address': `127.0.0.1:${port}`,
  };
  const prometheus = startProgram('prometheus', flags(options), { dir: scratch.dir });
  onTestFinished(() => prometheus.stop());
  const query = async (expr) =>
    (await (await fetch(`http://127.0.0.1:${port}/api/v1/query?query=${encodeURIComponent(expr)}`)).json()).data.result;
  const alerts = async () => (await query('ALERTS{alertstate="firing"}')).map(({ metric }) => metric);

  const { user } = await world.deliver('shop');
  await world.api.create(ruleOf('all', '.', 'mirror.example.com', { namespaceSelector: {} }));
  onTestFinished(() => world.api.delete(`${RULES}/all`));
  await world.api.create(podOf('shop', 'redis'));
  await expect.poll(async () => (await query('sum(keyferry_leader) + count(keyferry_leader)'))[0]?.value[1]).toBe('3');
  await expect.poll(alerts).toEqual([]);

  world.aws.refuse({ principal: user.arn }, 'AccessDeniedException');
  await world.forceRenewal('shop');

  await expect
    .poll(alerts)
    .toMatchObject([{ alertname: 'KeyferryRenewalFailing', name: 'shop', reason: 'AwsRefused' }]);
  for (const {
    title,
    targets: [{ expr }],
  } of JSON.parse(named('ConfigMap', 'keyferry-dashboard').data['keyferry.json']).panels) {
    await expect.poll(() => query(expr), { message: title }).not.toEqual([]);
  }
  expect(await (await world.keyferry.leader()).metrics()).not.toMatch(/namespace=|redis/);
});

describe('a RegistryCredential', () => {
  registryCommandsSuite(world);
});
