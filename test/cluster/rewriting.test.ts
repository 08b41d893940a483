import { request } from 'node:https';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { hasKubernetes } from '../support/cluster/version.ts';
import { callHttps } from '../support/net/https.ts';
import { projectOf, SERVERS, tenantOf } from '../support/operator/harbor-resources.ts';
import { containersOf, imagesOf, podOf, pullSecretsOf, ruleOf, RULES } from '../support/operator/pods.ts';
import { accountOf, readyOf } from '../support/operator/resources.ts';
import { describePodRescue } from './pod-rescue.suite.ts';
import { describePodSecrets } from './pod-secrets.suite.ts';
import { describeAdmissionPolicy } from './rewriting-policy.suite.ts';
import { describeRules } from './rewriting-rules.suite.ts';
import { describeUpstreamChecks } from './rewriting-upstream.suite.ts';
import { startRegistry } from '../support/registry/registry.ts';
import { useHarborWorld } from '../support/vitest/harbor-world.ts';
import { waitFor } from '../support/wait.ts';

const features = { harbor: true, tenantCredentials: true, podSecrets: true, podRescue: true };
const world = useHarborWorld({
  install: { features, rewriteExcludeNamespaces: ['registry'], limits: { pendingPods: 3 } },
  controlPlane: { apiServerFlags: hasKubernetes(31) ? { 'feature-gates': 'ImageVolume=true' } : {} },
});
const DIGEST = `sha256:${'ab'.repeat(32)}`;
let registry, harbor, H;

// This account lists no Secret, so any on a pod is the webhook's.
const admit = (namespace, images, fields = {}) =>
  world.api.create(podOf(namespace, images, { serviceAccountName: 'bare', ...fields }));
const admitted = async (namespace, image, fields) => imagesOf(await admit(namespace, image, fields))[0];
const metric = async (...sample) => (await world.keyferry.leader()).metric(...sample);

async function addNamespace(name, annotations = {}, labels = {}) {
  await world.api.create(tenantOf(name, annotations, { test: name, ...labels }));
  await world.api.create(accountOf(name, 'bare', { metadata: { labels: { 'keyferry.io/attach': 'disabled' } } }));
}

async function addRule(...rule) {
  const { metadata } = await world.api.create(ruleOf(...rule));
  await waitFor('the rule', async () => readyOf(await world.api.get(`${RULES}/${metadata.name}`))?.status === 'True');
}

beforeAll(async () => {
  registry = await startRegistry();
  harbor = await world.startHarbor({ registry });
  H = harbor.host;
  for (const name of ['hub', 'mypro']) harbor.addProject(name);
  harbor.addProject('open', { isPublic: true });
  await world.nameServer('main', harbor, {
    rules: ['^docker\\.io$,hub', 'quay.io => open'],
    allowedProjects: ['mypro'],
  });
  await addNamespace('shop', { harbor: 'main' });
  await waitFor('the Secret', () => world.login('shop', 'main'));
});
afterAll(() => registry.stop());

describe("a server's rules", () => {
  test.each([
    ['redis:7.2.4-alpine', 'hub/library/redis:7.2.4-alpine'],
    ['acme/team/api:1', 'hub/acme/team/api:1'],
    [`redis:7@${DIGEST}`, `hub/library/redis:7@${DIGEST}`],
    ['index.docker.io/redis', 'hub/library/redis'],
    ['registry-1.docker.io/acme/db:1', 'hub/acme/db:1'],
    ['Registry.Hub.Docker.com/redis', 'hub/library/redis'],
    ['quay.io:443/a/b', 'open/a/b'],
    ['Quay.io/a/b', 'open/a/b'],
  ])('%s goes to %s', async (image, path) => {
    expect(await admitted('shop', image)).toBe(`${H}/${path}`);
  });

  test('cover init containers, record the originals, and add our Secret once after theirs', async () => {
    const pod = await admit('shop', ['a:1', 'b:1', 'ghcr.io/c:1'], {
      initContainers: containersOf(['i:1', 'j:1'], 'init'),
      imagePullSecrets: [{ name: 'theirs' }],
    });

    expect(imagesOf(pod)).toEqual([...['i', 'j', 'a', 'b'].map((name) => `${H}/hub/library/${name}:1`), 'ghcr.io/c:1']);
    expect(pullSecretsOf(pod)).toEqual(['theirs', 'harbor-main']);
    expect(JSON.parse(pod.metadata.annotations['keyferry.io/original-images'])).toEqual({
      init0: 'i:1',
      init1: 'j:1',
      c0: 'a:1',
      c1: 'b:1',
    });
  });

  test.runIf(hasKubernetes(31))('cover image volumes', async () => {
    const pod = await admit('shop', 'ghcr.io/c:1', { volumes: [{ name: 'model', image: { reference: 'm:1' } }] });
    expect([pod.spec.volumes[0].image.reference, pullSecretsOf(pod)]).toEqual([
      `${H}/hub/library/m:1`,
      ['harbor-main'],
    ]);
    expect(pod.metadata.annotations['keyferry.io/original-images']).toBe('{"volume/model":"m:1"}');
  });

  test.each([
    ['our label', { metadata: { labels: { 'keyferry.io/rewrite': 'disabled' } } }],
    [
      "harbor-container-webhook's",
      { metadata: { labels: { 'goharbor.io/harbor-container-webhook-disable': 'true' } } },
    ],
    ["harbor-automation-4k8s's", { metadata: { labels: { 'harbor-day2-webhook-configuration': 'disabled' } } }],
    [
      'a mirror pod',
      {
        metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } },
        nodeName: 'n',
        serviceAccountName: undefined,
      },
    ],
    ['a pull policy of Never', { containers: [{ name: 'a', image: 'redis', imagePullPolicy: 'Never' }] }],
  ])('leave a pod alone for %s', async (_, fields) => {
    const pod = await admit('shop', 'redis', fields);
    expect([imagesOf(pod), pullSecretsOf(pod)]).toEqual([['redis'], []]);
  });

  test('leave an invalid image for kubelet, and a running pod as it is', async () => {
    expect(await admitted('shop', 'Redis:7')).toBe('Redis:7');
    const { metadata } = await admit('shop', 'redis', { metadata: { labels: { 'keyferry.io/rewrite': 'disabled' } } });
    const updated = await world.api.patch(`/api/v1/namespaces/shop/pods/${metadata.name}`, {
      metadata: { labels: null },
    });
    expect(imagesOf(updated)).toEqual(['redis']);
  });

  test('rewrite a new ephemeral container only if it needs no Secret, or the pod lists it', async () => {
    const debug = async ({ metadata }, images) => {
      const path = `/api/v1/namespaces/shop/pods/${metadata.name}/ephemeralcontainers`;
      const { spec } = await world.api.get(path);
      const ephemeralContainers = [...(spec.ephemeralContainers ?? []), ...containersOf(images, `d${images.length}`)];
      return (await world.api.patch(path, { spec: { ephemeralContainers } })).spec.ephemeralContainers.map(
        ({ image }) => image,
      );
    };
    const [without, withSecret] = [await admit('shop', 'ghcr.io/a'), await admit('shop', 'redis')];

    expect(await debug(without, ['busybox'])).toEqual(['busybox']);
    expect(await debug(without, ['quay.io/a/b', 'alpine'])).toEqual(['busybox', `${H}/open/a/b`, 'alpine']);
    expect(await debug(withSecret, ['busybox'])).toEqual([`${H}/hub/library/busybox`]);
  });
});

describe('a pod that exists', () => {
  const apply = async (name, image, flags, fields = {}) => {
    const pod = podOf('shop', image, { ...fields, metadata: { name, generateName: undefined, ...fields.metadata } });
    const input = JSON.stringify(pod);
    return JSON.parse(await world.cluster.kubectl('apply', ...flags, '-o', 'json', '-f', '-', { input }));
  };

  test.each([
    ['client', []],
    ['server', ['--server-side']],
  ])(
    'keeps its rewritten image when it is applied again on the %s side, and a new one is rewritten',
    async (side, flags) => {
      const fields = hasKubernetes(31) ? { volumes: [{ name: 'model', image: { reference: 'm:1' } }] } : {};
      const first = await apply(side, 'redis:7', flags, fields);
      expect(imagesOf(first)).toEqual([`${H}/hub/library/redis:7`]);
      expect((await apply(side, 'redis:7', flags, fields)).spec).toEqual(first.spec);

      const edited = await apply(side, 'redis:8', flags, fields);
      expect(imagesOf(edited)).toEqual([`${H}/hub/library/redis:8`]);
      expect(JSON.parse(edited.metadata.annotations['keyferry.io/original-images']).c0).toBe('redis:8');
    },
  );

  test('gets its own image back once it opts out', async () => {
    await apply('leaving', 'redis:7', []);
    const metadata = { labels: { 'keyferry.io/rewrite': 'disabled' } };
    expect(imagesOf(await apply('leaving', 'redis:7', [], { metadata }))).toEqual(['redis:7']);
  });
});

test('promise 3: under enforce-mountable-secrets, a pod gains only a Secret that its account lists', async () => {
  await addNamespace('strict', { harbor: 'main', project: 'mypro' });
  const metadata = {
    labels: { 'keyferry.io/attach': 'disabled' },
    annotations: { 'kubernetes.io/enforce-mountable-secrets': 'True' },
  };
  const listing = (...names) => ({ metadata, imagePullSecrets: names.map((name) => ({ name })) });
  await world.api.create(accountOf('strict', 'without', listing('theirs')));
  await world.api.create(accountOf('strict', 'with', listing('theirs', 'harbor-main')));
  const images = ['docker.io/redis', 'quay.io/a/b', 'team/app:1'];
  const admitAs = async (serviceAccountName) => {
    const pod = await admit('strict', images, { serviceAccountName, imagePullSecrets: [{ name: 'theirs' }] });
    return [...imagesOf(pod), ...pullSecretsOf(pod)];
  };

  const rest = [`${H}/open/a/b`, `${H}/mypro/team/app:1`, 'theirs'];
  expect(await admitAs('without')).toEqual(['docker.io/redis', ...rest]);
  expect(await admitAs('with')).toEqual([`${H}/hub/library/redis`, ...rest, 'harbor-main']);
});

test("Harbor's own pods are not sent to Harbor, unless a rule names its images", async () => {
  await addNamespace('own', { harbor: 'main', project: 'mypro' });
  await addRule('own-all', '^ghcr', `${H}/hub`);
  const own = [
    'goharbor/harbor-core:v2',
    'docker.io/bitnami/harbor-portal:2',
    'docker.io/istio/proxyv2',
    'ghcr.io/a/b',
  ];

  expect(imagesOf(await admit('own', own))).toEqual(own);
  expect(await admitted('shop', 'docker.io/goharbor/redis-photon')).toBe('docker.io/goharbor/redis-photon');

  await addRule('own-named', '^docker.io/goharbor/', `${H}/hub`);
  expect(await admitted('own', own[0])).toBe(`${H}/hub/goharbor/harbor-core:v2`);
});

describeRules(world, { addNamespace, addRule, admit });

test("precedence: the namespace's project, then rules by priority and name, then the server's", async () => {
  await addNamespace('order', { harbor: 'main', project: 'mypro' });
  await addRule('order-b', 'library/(low|tie|high)', 'b.example.com');
  await addRule('order-a', 'library/(tie|high)', 'a.example.com/x/');
  await addRule('order-z', '(?i)LIBRARY/HIGH', 'z.example.com', {
    priority: 1,
    excludes: [':latest$'],
    imagePullSecret: 'z',
  });

  const pod = await admit('order', [
    'app:1',
    'high:1',
    ...['high:1', 'high', 'tie', 'low', 'other'].map((name) => `docker.io/${name}`),
  ]);

  expect(imagesOf(pod)).toEqual([
    `${H}/mypro/app:1`,
    `${H}/mypro/high:1`,
    'z.example.com/library/high:1',
    'a.example.com/x/library/high',
    'a.example.com/x/library/tie',
    'b.example.com/library/low',
    `${H}/hub/library/other`,
  ]);
  expect(pullSecretsOf(pod)).toEqual(['harbor-main', 'z']);
  expect(await metric('keyferry_image_rewrites_total', { name: 'order-a' })).toBe(2);
  expect(await admitted('shop', 'docker.io/tie')).toBe(`${H}/hub/library/tie`);
});

test('projectRewrite chooses the namespaces, and a project that is not granted gets no image', async () => {
  await addNamespace('ungranted', { harbor: 'main', project: 'hub' });
  expect(await admitted('ungranted', 'app:1')).toBe('app:1');

  const choose = (projectRewrite) => world.api.patch(`${SERVERS}/main`, { spec: { projectRewrite } });
  await choose('All');
  await expect.poll(() => admitted('shop', 'app:1')).toBe(`${H}/${projectOf(harbor, 'shop')}/app:1`);
  await choose('Never');
  await expect.poll(() => admitted('order', 'app:1')).toBe(`${H}/hub/library/app:1`);
  await choose('Annotated');
});

test("a catch-all rule leaves its own output, opted-out namespaces and those named, and brings ECR's Secret", async () => {
  await addNamespace('all-opted-out', {}, { test: 'all', 'keyferry.io/rewrite': 'disabled' });
  await addNamespace('registry', {}, { test: 'all' });
  await addNamespace('all-in', {}, { test: 'all' });
  await world.deliver('all');
  await addRule('all', '.', `${ecrHost()}/cache`);

  const pod = await admit('all-in', 'quay.io/a:1');
  const again = await admit('all-in', imagesOf(pod));

  expect([imagesOf(pod), pullSecretsOf(pod)]).toEqual([[`${ecrHost()}/cache/a:1`], ['all']]);
  expect([imagesOf(again), again.metadata.annotations]).toEqual([imagesOf(pod), undefined]);
  expect([await admitted('all-opted-out', 'a:1'), await admitted('registry', 'a:1')]).toEqual(['a:1', 'a:1']);
  await world.api.patch(`${RULES}/all`, { spec: { suspend: true } });
  await expect.poll(() => admitted('all-in', 'a:1')).toBe('a:1');
});

describeUpstreamChecks(world, {
  addNamespace,
  addRule,
  admit,
  admitted,
  metric,
  servers: () => ({ registry, harbor }),
});

test.each([
  [{ matches: ['(?=a)'] }, 'invalid or unsupported Perl syntax'],
  [{ excludes: ['a('] }, 'missing closing )'],
  [{ matches: [] }, 'spec.matches'],
  [{ replace: 'https://h.example.com' }, 'spec.replace'],
  [{ replace: 'mirror/hub' }, 'spec.replace'],
  [{ platforms: ['amd64'] }, 'spec.platforms[0]'],
])('the CRD refuses %j', async (spec, cause) => {
  await expect(world.api.create(ruleOf('refused', '.', 'h.example.com', spec))).rejects.toThrow(cause);
});

test('a request that is oversized or malformed is refused', async () => {
  const { port } = await world.keyferry.leader();
  const post = async (body, headers) =>
    (await callHttps(port, '/mutate/pods', { method: 'POST', body, headers, rejectUnauthorized: false })).status;
  expect([await post('{'), await post('{"request":1}'), await post('', { 'content-length': 8_000_000 })]).toEqual([
    400, 400, 413,
  ]);
});

test('a namespace with too many large reviews in flight has its large pods admitted unchanged, and no others', async () => {
  await addNamespace('neighbour', { harbor: 'main' });
  await waitFor('the Secret', () => world.login('neighbour', 'main'));
  const large = { containers: [{ name: 'a', image: 'redis', args: ['x'.repeat(100_000)] }] };
  const rewritten = `${H}/hub/library/redis`;
  const { port, probe } = await world.keyferry.leader();
  const headers = { 'content-length': 7 * 1024 * 1024 };
  const options = { host: '127.0.0.1', port, path: '/mutate/pods', method: 'POST', headers, rejectUnauthorized: false };
  const unfinished = request(options).on('error', () => {});
  const head = '{"request":{"uid":"1","namespace":"shop","operation":"CREATE",'.padEnd(100_000);
  await new Promise((resolve) => unfinished.write(head, resolve));
  // The operator must read it first: behind a large pod, it would itself be the review that is over the limit.
  await probe('/readyz');

  await expect.poll(() => admitted('shop', 'redis', large)).toBe('redis');
  expect(await admitted('shop', 'redis')).toBe(rewritten);
  expect(await admitted('neighbour', 'redis', large)).toBe(rewritten);
  expect((await world.keyferry.leader()).lines()).toContainEqual(
    expect.objectContaining({ namespace: 'shop', error: expect.stringContaining('too many large objects') }),
  );

  unfinished.destroy();
  await expect.poll(() => admitted('shop', 'redis', large)).toBe(rewritten);
});

describePodSecrets(world);
describePodRescue(world);
describeAdmissionPolicy(world);
