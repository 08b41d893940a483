import { describe, expect, onTestFinished, test } from 'vitest';
import { NEVER, startWatchProxy } from '../support/net/watch-proxy.ts';
import { credentialOf, CREDENTIALS, keysOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';

const world = useWorld();
const copiesOf = (name) => world.api.list(`/api/v1/secrets?fieldSelector=metadata.name=${name}`);
const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

describe('promise 7: quiet', () => {
  /** A new resource is served after all older work, so once it is Ready a new leader has been over everything. */
  async function writesOfFirstPass(marker, change) {
    await expect.poll(async () => (await world.events('quiet')).length).toBe(3);
    const before = world.keyferry.writes().length;
    await change();
    await world.deliver(marker);
    const isMarkers = ({ namespace, name = '', resource }) =>
      namespace === marker || name.includes(marker) || resource === 'events';
    return world.keyferry
      .writes()
      .slice(before)
      .filter((write) => !isMarkers(write));
  }

  test('a restart and a change of leader mint nothing and write nothing', async () => {
    await world.addNamespaces(...numbered('quiet', 10), 'blocked');
    await world.api.create(secretOf('blocked', 'blocked', { theirs: 'yes' }));
    await world.api.create(credentialOf('blocked', keysOf(world.aws.addUser())));
    const { mints } = await world.deliver('quiet', { argoCD: { namespace: 'quiet' } });
    await expect.poll(async () => (await world.status('blocked')).expiresAt).toBeDefined();

    const restart = async () => {
      await world.keyferry.stopAll();
      await world.keyferry.start();
    };
    const handOver = async () => {
      const leader = await world.keyferry.leader();
      await world.keyferry.start();
      await leader.stop('SIGTERM');
    };
    expect(await writesOfFirstPass('after-restart', restart)).toEqual([]);
    expect(await writesOfFirstPass('after-handover', handOver)).toEqual([]);
    expect(mints()).toBe(1);
    expect(await world.events('quiet')).toHaveLength(3);
  });

  test('a touch and a restart just as renewal is due cost one mint, and the next deadline is from its token', async () => {
    const { user, mints } = await world.deliver('due', {}, { tokenLife: 12_000 });
    await world.keyferry.stopAll('SIGKILL');
    const minted = mints();
    world.aws.setTokenLife(3_600_000, user.arn);
    await world.api.patch(`${CREDENTIALS}/due`, {
      metadata: { labels: { touched: 'yes' } },
      spec: { excludeNamespaces: ['x'] },
    });
    const lastMint = world.aws.calls({ principal: user.arn }).at(-1).time;
    await expect.poll(() => Date.now()).toBeGreaterThan(lastMint + 6000);

    await world.keyferry.start();

    await world.untilReady('due');
    const { expiresAt, nextRenewalAt } = await world.status('due');
    expect(mints()).toBe(minted + 1);
    expect((Date.parse(expiresAt) - Date.parse(nextRenewalAt)) / 60_000).toBeCloseTo(31.5, -0.7);
  });
});

test('what changed while no operator ran is caught up on', async () => {
  await world.addNamespaces('away-gone', 'joins', 'leaves');
  const label = (name, value) =>
    world.api.patch(`/api/v1/namespaces/${name}`, { metadata: { labels: { away: value } } });
  await label('leaves', 'yes');
  const { mints } = await world.deliver('away', { namespaceSelector: { matchLabels: { away: 'yes' } } });
  await world.keyferry.stopAll('SIGKILL');

  await Promise.all([label('joins', 'yes'), label('leaves', null), world.api.delete(secretPath('away', 'away'))]);
  await world.api.delete('/api/v1/namespaces/away-gone');
  await world.keyferry.start();

  await expect
    .poll(async () => (await copiesOf('away')).map(({ metadata }) => metadata.namespace))
    .toEqual(['away', 'joins']);
  await expect.poll(() => Promise.all([world.entries('joins'), world.entries('leaves')])).toEqual([['away'], []]);
  expect(mints()).toBe(1);
});

test('hundreds of namespaces cost one call per renewal, and a newcomer costs none and goes first', async () => {
  await world.addNamespaces(...numbered('bulk', 500));
  const { mints } = await world.deliver('bulk', { serviceAccounts: [] });
  const before = await world.password('bulk', 'bulk');
  const writesBefore = world.keyferry.writes().length;

  await world.forceRenewal('bulk', 'now');
  await expect.poll(() => world.password('bulk-0', 'bulk'), { interval: 5 }).not.toBe(before);
  await world.addNamespaces('bulk-newcomer');

  await expect.poll(() => world.status('bulk')).toMatchObject({ lastHandledReconcileAt: 'now', readyNamespaces: 502 });
  const writes = world.keyferry
    .writes()
    .slice(writesBefore)
    .filter(({ resource, namespace }) => resource === 'secrets' && namespace.startsWith('bulk'));
  expect(writes).toHaveLength(502);
  const bornAt = world.cluster.writesBy('admin').findLast(({ resource }) => resource === 'namespaces').time;
  const servedAt = writes.find(({ namespace }) => namespace === 'bulk-newcomer').time;
  expect(writes.filter(({ time }) => bornAt < time && time < servedAt).length).toBeLessThan(300);
  expect(mints()).toBe(2);
});

test('promise 9: a removal that a crash cut short is finished by the next operator', async () => {
  const proxy = await startWatchProxy(world.cluster);
  onTestFinished(proxy.stop);
  await world.keyferry.stopAll('SIGKILL');
  await world.keyferry.start({ server: proxy.url });
  const delivered = (await copiesOf('bulk')).length;
  let deletions = 0;
  proxy.intercept(({ method, path }) => ({
    delaysUntil: method === 'DELETE' && path.includes('/secrets/bulk') && (deletions += 1) > 10 && NEVER,
  }));

  await world.api.delete(`${CREDENTIALS}/bulk`);
  await expect.poll(async () => (await copiesOf('bulk')).length).toBe(delivered - 10);
  await world.keyferry.stopAll('SIGKILL');

  await world.keyferry.start();

  await expect.poll(async () => (await copiesOf('bulk')).length).toBe(0);
  const masters = () =>
    world.api.list('/api/v1/namespaces/keyferry-system/secrets?labelSelector=keyferry.io/role=master');
  await expect.poll(async () => (await masters()).filter(({ metadata }) => metadata.name.includes('bulk'))).toEqual([]);
});
