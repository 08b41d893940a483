// Part of secret-sync.test.ts, whose three control planes it shares.
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../support/net/listen.ts';
import { readyOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { argoClusterOf, syncOf, syncPath } from '../support/operator/sync-resources.ts';

const DELETE = { deletionPolicy: 'Delete' };
const SYNCED = { status: 'True' };
const REQUESTED_AT = 'keyferry.io/reconcile-requested-at';
const pastLimit = (setting, reason = 'LimitExceeded') => ({
  status: 'False',
  reason,
  message: expect.stringContaining(`raise the setting limits.${setting}`),
});
const leftOut = (setting) => pastLimit(setting, 'ClusterLimitExceeded');
const syncsIn = (namespace) => `/apis/keyferry.io/v1alpha1/namespaces/${namespace}/secretsyncs`;
const names = (count) => Array.from({ length: count }, (_, index) => `n-${index}`);

export function limitsSuite(world) {
  async function restart(limits, env = {}) {
    await world.keyferry.stopAll();
    return world.keyferry.start({ env: { KEYFERRY_LIMITS: JSON.stringify(limits), ...env } });
  }
  const expectReady = (namespace, name, ready) =>
    expect.poll(() => world.syncReady(namespace, name)).toMatchObject(ready);
  const deletesIn = (leaf, at) =>
    leaf.writesBy('admin').filter(({ namespace, verb }) => namespace === at && verb === 'delete');
  async function addSync(namespace, name, spec = {}, key = 'one') {
    await world.api.create(secretOf(namespace, name, { key }));
    await world.api.create(syncOf(namespace, { secretRef: { name }, ...spec }, name));
  }
  /** A delivery and a removal elsewhere, by whose end any removal that was due before them would have happened. */
  async function settle(marker) {
    await world.startSync(marker, DELETE, { one: world.leaves[0] });
    await world.expectCopy(world.leaves[0], marker, 'one');
    await world.api.delete(syncPath(marker));
    await world.expectCopy(world.leaves[0], marker, undefined);
  }

  test('large sources add no watch and fit a small heap, live and at start', async () => {
    const [one] = world.leaves;
    const smallHeap = { NODE_OPTIONS: '--max-semi-space-size=4 --max-old-space-size=80' };
    const first = await restart({}, smallHeap);
    await world.startSync('large', {}, { one });
    await expectReady('large', 'sync', SYNCED);
    const watches = await first.metric('keyferry_watches');
    const synced = async () =>
      (await world.api.list(syncsIn('large'))).filter((sync) => readyOf(sync)?.status === 'True').length;

    for (const name of names(40)) await addSync('large', name, {}, 'x'.repeat(1_000_000));
    await expect.poll(synced, { interval: 1000 }).toBe(41);
    expect(await first.metric('keyferry_watches')).toBe(watches);

    const second = await restart({}, smallHeap);
    await addSync('large', 'last', {}, 'x'.repeat(1_000_000));
    await expect.poll(synced, { interval: 1000 }).toBe(42);
    expect(await second.metric('keyferry_watches')).toBe(watches);
    await world.api.delete(syncsIn('large'));
    // Or the API server would decode them for every later restart.
    await world.api.delete('/api/v1/namespaces/large/secrets');
  });

  test("one tenant's hanging clusters hold up no other tenant, and a failed one counts as a failed reconcile", async () => {
    const [one] = world.leaves;
    const replica = await restart({}, { KEYFERRY_TIMEOUT_SECONDS: '600' });
    let calls = 0;
    const hanging = await listen(createServer((socket) => (calls++, socket.on('error', () => {}))));
    onTestFinished(() => hanging.stop());
    const hung = { ...one, url: `https://127.0.0.1:${hanging.port}` };
    await world.startSync('hung', {}, Object.fromEntries(names(30).map((name) => [name, hung])));
    for (const name of names(20)) await addSync('hung', `source-${name}`);
    await expect.poll(() => calls).toBe(128);

    await settle('bystander');
    expect(calls).toBe(128);

    const labels = { controller: 'secretsync-clusters', result: 'error' };
    await hanging.stop();
    await expect.poll(() => replica.metric('keyferry_reconcile_duration_seconds_count', labels)).toBeGreaterThan(600);
    await world.api.delete(syncsIn('hung'));
  });

  test('past limits.secretSyncs the newest says so, served ones go on under a lower limit, and room is used', async () => {
    const [one] = world.leaves;
    await restart({ secretSyncs: 2 });
    await world.addNamespaces('many');
    await world.api.create(argoClusterOf('many', 'one', one));
    for (const name of ['a', 'b', 'c', 'd']) await addSync('many', name, DELETE);
    for (const name of ['a', 'b']) await expectReady('many', name, SYNCED);
    for (const name of ['c', 'd']) await expectReady('many', name, pastLimit('secretSyncs'));
    expect(await one.api.get(secretPath('many', 'c'))).toBeUndefined();

    const replica = await restart({ secretSyncs: 1 });
    for (const name of ['a', 'b']) {
      await world.api.patch(secretPath('many', name), { stringData: { key: 'two' } });
      await expect.poll(async () => (await one.api.get(secretPath('many', name))).data.key).toBe(btoa('two'));
    }
    expect(await replica.metric('keyferry_namespaces_over_limit', { limit: 'secretSyncs' })).toBeGreaterThan(0);

    for (const name of ['a', 'b']) await world.api.delete(syncPath('many', name));
    await expectReady('many', 'c', SYNCED);
    await expect.poll(() => deletesIn(one, 'many').length).toBe(2);
    expect(await world.syncReady('many', 'd')).toMatchObject(pastLimit('secretSyncs'));
  });

  test('past limits.specBytes it says so; an edit past it removes nothing, and gives the copy to no other', async () => {
    const [one] = world.leaves;
    await restart({});
    await world.startSync('edited', DELETE, { one });
    await expectReady('edited', 'sync', SYNCED);
    await restart({ specBytes: 100 });
    await world.setSource('edited', 'two');
    await world.expectCopy(one, 'edited', 'two');

    await restart({ specBytes: 220 });
    await world.api.patch(syncPath('edited'), { spec: { secretRef: { name: 'x'.repeat(200) } } });
    await expectReady('edited', 'sync', pastLimit('specBytes'));
    await world.api.create(syncOf('edited', {}, 'rival'));
    await expectReady('edited', 'rival', { reason: 'SecretClaimed' });
    await restart({ specBytes: 220 });
    await settle('after-edit');
    expect(deletesIn(one, 'edited')).toEqual([]);

    await world.api.delete(syncPath('edited', 'rival'));
    await world.api.patch(syncPath('edited'), { spec: { secretRef: { name: 'source' } } });
    await expectReady('edited', 'sync', SYNCED);
    // An annotation leaves the generation as it is.
    await world.api.patch(syncPath('edited'), { metadata: { annotations: { [REQUESTED_AT]: 'x'.repeat(200_000) } } });
    await expectReady('edited', 'sync', pastLimit('specBytes'));
    await world.api.delete(syncPath('edited'));
    await world.expectCopy(one, 'edited', undefined);
  });

  test('a cluster that a limit leaves out is named in status, and keeps its copy until it really goes', async () => {
    const [one, two] = world.leaves;
    const label = (name, labels) => world.api.patch(secretPath('crowd', name), { metadata: { labels } });
    await restart({});
    await world.startSync('crowd', { ...DELETE, interval: '1s' }, { one, two });
    await expectReady('crowd', 'sync', SYNCED);

    await restart({ clusters: 1, clusterLabelBytes: 200 });
    await expectReady('crowd', 'sync', leftOut('clusters'));
    await label('one', { ['a'.repeat(60)]: 'b'.repeat(60) });
    await expect.poll(() => world.syncStatus('crowd')).toMatchObject({ selectedClusters: 0 });
    await settle('after-crowd');
    expect([...deletesIn(one, 'crowd'), ...deletesIn(two, 'crowd')]).toEqual([]);

    await label('two', { 'argocd.argoproj.io/secret-type': null });
    await world.expectCopy(two, 'crowd', undefined);
    await expectReady('crowd', 'sync', leftOut('clusterLabelBytes'));
    await label('one', { ['a'.repeat(60)]: null });
    await expectReady('crowd', 'sync', SYNCED);
  });

  test('past limits.syncTargets new copies wait for room, and served ones go on', async () => {
    const [one, two] = world.leaves;
    await restart({ syncTargets: 3 });
    await world.startSync('product', {}, { one, two });
    await expectReady('product', 'sync', SYNCED);
    await addSync('product', 'next', DELETE);
    await expect
      .poll(() => world.syncStatus('product', 'next'))
      .toMatchObject({ selectedClusters: 2, readyClusters: 1, conditions: [leftOut('syncTargets')] });

    await restart({ syncTargets: 2 });
    await world.setSource('product', 'two');
    for (const leaf of world.leaves) await world.expectCopy(leaf, 'product', 'two');
    await world.api.delete(syncPath('product'));
    await expect
      .poll(() => world.syncStatus('product', 'next'))
      .toMatchObject({ readyClusters: 2, conditions: [SYNCED] });
  });
}
