// What changes when the settings do. Each test starts where the last one ended.
import { describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { pathOf } from '../support/cluster/api.ts';
import { callHttps } from '../support/net/https.ts';
import { accountOf, namespaceOf } from '../support/operator/resources.ts';
import { synthesize } from '../support/operator/synth.ts';
import { useWorld } from '../support/vitest/world.ts';

const API_SERVICE = '/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.diagnostics.keyferry.io';
const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/keyferry';

const world = useWorld({
  install: { features: { imageRewrite: true }, monitoring: { authenticateMetrics: true } },
  // The test support reads metrics with no token.
  env: { KEYFERRY_AUTHENTICATE_METRICS: 'false' },
});
const kubectl = (...args) => world.cluster.kubectl(...args);

/** Applies the manifests of other settings, and prunes nothing. The Service keeps leading to the replicas. */
async function apply(install, ...flags) {
  const { objects } = await synthesize(world.keyferry.scratch, { install });
  const items = objects.filter(({ kind }) => kind !== 'Service');
  await kubectl('apply', ...flags, '-f', '-', { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
  return objects;
}

test('authenticated metrics go only to a token that may get /metrics, and only over HTTPS', async () => {
  const replica = await world.keyferry.start({ env: { KEYFERRY_AUTHENTICATE_METRICS: 'true' }, routed: false });
  const ca = atob((await world.secret('keyferry-system', 'keyferry-tls')).data['ca.crt']);
  const scrape = (token) =>
    callHttps(replica.port, '/metrics', {
      ca,
      servername: 'keyferry.keyferry-system.svc',
      headers: token ? { authorization: `Bearer ${token}` } : {},
    });
  await world.api.create(accountOf('default', 'prometheus'));
  const token = (await kubectl('create', 'token', 'prometheus')).trim();

  expect(await replica.probe('/metrics')).toBe(404);
  expect((await scrape()).status).toBe(401);
  expect((await scrape('not-a-token')).status).toBe(401);
  expect((await scrape(token)).status).toBe(403);

  const role = '--clusterrole=keyferry-metrics-reader';
  await kubectl('create', 'clusterrolebinding', 'prometheus', role, '--serviceaccount=default:prometheus');
  await expect
    .poll(() => scrape(token))
    .toMatchObject({
      status: 200,
      body: expect.stringContaining(`keyferry_build_info{version="${manifest.version}"} 1`),
    });
  expect(replica.log()).not.toContain(token);
  await replica.stop();
});

test('the NetworkPolicy is stored with its sources, and opens each port to its own', async () => {
  const networkPolicy = { apiServerCidrs: ['10.0.0.0/28', 'fd00::/64'], metricsNamespaces: ['monitoring'] };
  const { objects } = await synthesize(world.keyferry.scratch, { install: { networkPolicy } });
  const { spec } = await world.api.create(objects.find(({ kind }) => kind === 'NetworkPolicy'));

  const monitoring = [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: ['monitoring'] }];
  expect(spec).toEqual({
    podSelector: objects.find(({ kind }) => kind === 'Deployment').spec.selector,
    policyTypes: ['Ingress'],
    ingress: [
      {
        ports: [{ protocol: 'TCP', port: 9443 }],
        from: networkPolicy.apiServerCidrs.map((cidr) => ({ ipBlock: { cidr } })),
      },
      { ports: [{ protocol: 'TCP', port: 9440 }], from: [{ namespaceSelector: { matchExpressions: monitoring } }] },
    ],
  });
});

describe('a feature that is turned off, and applied with no pruning', () => {
  test('loses its webhook, though the operator has set a field in it', async () => {
    const names = async () => (await world.api.get(WEBHOOKS)).webhooks.map(({ name }) => name);
    expect(await names()).toContain('pods.keyferry.io');

    const objects = await apply({}, '--server-side');

    expect(await names()).toEqual(objects.find(({ webhooks }) => webhooks).webhooks.map(({ name }) => name));
  });

  test('loses its APIService, so that namespaces finish deleting', async () => {
    await apply({ features: { diagnostics: false } }, '--server-side');

    await expect.poll(() => world.api.get(API_SERVICE)).toBeUndefined();
    expect(await world.api.get(WEBHOOKS)).toBeDefined();
    await world.keyferry.stopAll();
    await world.api.create(namespaceOf('unrelated'));
    await kubectl('delete', 'namespace', 'unrelated', '--timeout=90s');
  });

  test('loses the webhook configuration with the last webhook, when a replica next starts', async () => {
    await apply({ features: { diagnostics: false, ecr: false } }, '--server-side');

    await world.keyferry.start({ env: { KEYFERRY_FEATURES: '' }, routed: false });

    await expect.poll(() => world.api.get(WEBHOOKS)).toBeUndefined();
  });

  test('comes back when it is turned on, while replicas that have it off still run and start', async () => {
    await world.keyferry.apply();
    const registrations = () => Promise.all([API_SERVICE, WEBHOOKS].map((path) => world.api.get(path)));
    const uids = (await registrations()).map(({ metadata }) => metadata.uid);

    await world.keyferry.start({ env: { KEYFERRY_FEATURES: '' }, routed: false });
    await world.keyferry.stopAll();

    expect((await registrations()).map((object) => object?.metadata.uid)).toEqual(uids);
  });

  test("keeps another install's APIService", async () => {
    const theirs = await world.api.patch(API_SERVICE, { spec: { service: { namespace: 'elsewhere' } } });
    await apply({ features: { diagnostics: false, ecr: false } }, '--server-side');

    await world.keyferry.start({ env: { KEYFERRY_FEATURES: '' }, routed: false });
    await expect.poll(() => world.api.get(WEBHOOKS)).toBeUndefined();
    await world.keyferry.stopAll();

    expect(await world.api.get(pathOf(theirs))).toBeDefined();
  });
});
