import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startWatchProxy } from '../support/net/watch-proxy.ts';
import { credentialOf, CREDENTIALS, keysOf, namespaceOf } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';

const CRD = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/awsecrcredentials.keyferry.io';
const world = useWorld({ install: { features: { diagnostics: false }, logLevel: 'debug' }, replicas: 0 });
const delivered = async (name) => [await world.password(name, name), await world.entries(name)];
const deletions = () =>
  world.keyferry.writes().filter(({ verb, resource }) => verb === 'delete' && resource === 'secrets');
let proxy;

beforeAll(async () => {
  proxy = await startWatchProxy(world.cluster);
  await world.keyferry.start({ server: proxy.url });
});
afterAll(() => proxy.stop());

describe('promise 9: removal is deliberate', () => {
  test('a stale cache removes nothing', async () => {
    await world.deliver('stale', {
      namespaces: [],
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'stale' } },
    });
    const before = await delivered('stale');
    proxy.stall({ path: '/api/v1/namespaces?', newWatches: true });

    // To the operator, the namespace no longer matches. In truth it does.
    await world.api.patch('/api/v1/namespaces/stale', { metadata: { labels: { next: 'yes' } } });
    await world.api.patch(`${CREDENTIALS}/stale`, {
      spec: { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': null, next: 'yes' } } },
    });
    await expect.poll(world.keyferry.log).toContain('failed to clean up namespace stale: a cache is behind');
    proxy.resume();

    await expect.poll(() => world.status('stale')).toMatchObject({ observedGeneration: 2, readyNamespaces: 1 });
    expect(await delivered('stale')).toEqual(before);
    expect(deletions()).toEqual([]);
  });

  test('losing the CRD removes nothing, and a recreated resource takes its old copies over', async () => {
    const { user, mints } = await world.deliver('survivor');
    await world.deliver('orphan');
    const before = [await delivered('survivor'), await delivered('orphan')];
    const { uid } = (await world.secret('survivor', 'survivor')).metadata;

    await world.cluster.kubectl('delete', 'crd', 'awsecrcredentials.keyferry.io');
    await world.keyferry.stopAll();
    const replica = await world.keyferry.start({ server: proxy.url, wait: false });
    await expect.poll(() => replica.probe('/readyz')).toBe(200);
    await world.keyferry.apply();
    await world.api.create(credentialOf('survivor', keysOf(user)));
    await world.untilReady('survivor');

    expect([await delivered('survivor'), await delivered('orphan')]).toEqual(before);
    expect([deletions(), mints()]).toEqual([[], 1]);
    expect((await world.secret('survivor', 'survivor')).metadata).toMatchObject({
      uid,
      annotations: { 'keyferry.io/source': `AWSECRCredential/survivor/${(await world.api.get(CRD)).metadata.uid}` },
    });

    await world.api.delete(`${CREDENTIALS}/survivor`);
    await expect.poll(() => delivered('survivor')).toEqual([undefined, []]);
    // The master goes separately, and the next test counts deletions.
    await expect
      .poll(() => deletions().map(({ name }) => name))
      .toEqual(expect.arrayContaining(['survivor', expect.stringMatching(/^master-survivor-/)]));
    expect(await delivered('orphan')).toEqual(before[1]);
  });

  test("nothing is removed while the operator's namespace is being deleted", async () => {
    await world.deliver('uninstalled');
    const [before, deletedBefore] = [await delivered('uninstalled'), deletions().length];
    // A pod that cannot go holds back the deletion of everything else there, the operator's rights included.
    const spec = {
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: 'a',
          image: 'a',
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        },
      ],
    };
    const metadata = { namespace: 'keyferry-system', name: 'slow', finalizers: ['example.com/hold'] };
    await world.api.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec });
    await world.api.delete('/api/v1/namespaces/keyferry-system');
    const checks = () =>
      proxy.requests.filter((request) => JSON.stringify(request).includes('customresourcedefinitions/')).length;
    const checksBefore = checks();

    await world.api.delete(`${CREDENTIALS}/uninstalled`);
    await expect.poll(checks).toBeGreaterThanOrEqual(checksBefore + 2);
    await world.keyferry.stopAll();

    expect(await delivered('uninstalled')).toEqual(before);
    expect(deletions()).toHaveLength(deletedBefore);
  });
});

test('with diagnostics off and no operator, a namespace that has a copy deletes', async () => {
  await world.api.create(namespaceOf('unrelated'));
  await world.cluster.kubectl('delete', 'namespace', 'uninstalled', 'unrelated', '--timeout=90s');
  expect(await world.secret('uninstalled', 'uninstalled')).toBeUndefined();
});
