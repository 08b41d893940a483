import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startStallingProxy } from '../support/net/stalling-proxy.ts';
import { startWatchProxy } from '../support/net/watch-proxy.ts';
import { accountOf, COPIES, credentialOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';

const SECRETS = '/api/v1/secrets?';
const SHORT_WATCHES = { KEYFERRY_WATCH_SECONDS: '2' };
// No watch ends by itself during a test.
const LONG_WATCHES = { KEYFERRY_WATCH_SECONDS: '3600' };

const world = useWorld();

beforeAll(async () => {
  await world.deliver('shop');
  await world.keyferry.stopAll('SIGKILL');
});

/** Runs the only replica, as the leader, behind a proxy that lasts for one test. */
async function startBehind(startProxy, env) {
  const proxy = await startProxy(world.cluster);
  onTestFinished(async () => {
    await world.keyferry.stopAll('SIGKILL');
    await proxy.stop();
  });
  const copies = await world.api.list(COPIES);
  const replica = await world.keyferry.start({ server: proxy.url, env });
  // A new leader replaces its watches of master Secrets, and then reads each copy. That would find damage with no watch.
  await expect
    .poll(() => replica.metric('keyferry_reconcile_duration_seconds_count', { controller: 'copies' }))
    .toBeGreaterThanOrEqual(copies.length);
  return { proxy, replica };
}

const listsOf = (proxy, path) => proxy.requests.filter((request) => request.path.startsWith(`${path}limit=`)).length;
const untilWatching = (proxy, path) => expect.poll(() => proxy.openWatches().join()).toContain(path);
/** The open watches, less what differs each time that one is resumed. */
const watchedThrough = (proxy) =>
  proxy
    .openWatches()
    .map((path) => path.replaceAll(/&(timeoutSeconds|resourceVersion)=\d+/g, ''))
    .toSorted();
const deleteCopy = () => world.api.delete(secretPath('shop', 'shop'));
const untilDelivered = (namespace) => expect.poll(() => world.secret(namespace, 'shop')).toBeDefined();
const interruptionsOf = (replica) =>
  replica.lines().flatMap(({ msg, error }) => (msg === 'watch interrupted' ? [error] : []));

test('a watch that stalls is noticed and resumed', async () => {
  const { proxy, replica } = await startBehind(startWatchProxy, SHORT_WATCHES);
  await untilWatching(proxy, SECRETS);

  proxy.stall();
  await deleteCopy();

  await untilDelivered('shop');
  expect(interruptionsOf(replica)).toContainEqual(expect.stringMatching(/^failed to watch secrets: no answer within/));
});

test('while every watch stalls, lists still converge and liveness fails; it recovers with the watches', async () => {
  const { proxy, replica } = await startBehind(startWatchProxy, SHORT_WATCHES);
  expect(await replica.probe('/healthz')).toBe(200);

  proxy.stall({ newWatches: true });
  await deleteCopy();
  await world.addNamespaces('shop-stalled');

  await untilDelivered('shop');
  await untilDelivered('shop-stalled');
  await expect.poll(() => replica.probe('/healthz')).toBe(503);
  proxy.resume();
  await expect.poll(() => replica.probe('/healthz')).toBe(200);
});

test('after a 410, a new list finds what came and what went', async () => {
  const { proxy } = await startBehind(startWatchProxy, LONG_WATCHES);
  await untilWatching(proxy, SECRETS);
  await untilWatching(proxy, '/api/v1/namespaces?watch');

  proxy.stall();
  await deleteCopy();
  await world.addNamespaces('shop-missed');
  proxy.expire();

  await untilDelivered('shop');
  await untilDelivered('shop-missed');
  expect(listsOf(proxy, SECRETS)).toBe(2);
});

test('a watch request that is refused with 410 leads to a new list', async () => {
  const { proxy } = await startBehind(startWatchProxy, SHORT_WATCHES);
  const before = listsOf(proxy, SECRETS);

  proxy.refuse({ path: SECRETS });

  await expect.poll(() => listsOf(proxy, SECRETS)).toBeGreaterThan(before);
  await deleteCopy();
  await untilDelivered('shop');
});

test('a connection that is cut resumes its watches with no new list', async () => {
  const { proxy } = await startBehind(startWatchProxy, LONG_WATCHES);
  await untilWatching(proxy, SECRETS);

  proxy.disconnect();
  await deleteCopy();

  await untilDelivered('shop');
  expect(listsOf(proxy, SECRETS)).toBe(1);
});

test('connections that go silent are replaced, and the Lease is kept', async () => {
  const { proxy, replica } = await startBehind(startStallingProxy, LONG_WATCHES);

  proxy.stall();
  await deleteCopy();

  await untilDelivered('shop');
  expect(interruptionsOf(replica)).toContainEqual(expect.stringContaining('the connection went silent'));
  expect(replica.log()).not.toContain('lost the Lease');
});

test('the watches are as many with 55 more key Secrets and Secret names, and all are followed', async () => {
  const { proxy, replica } = await startBehind(startWatchProxy, LONG_WATCHES);
  const watches = await replica.metric('keyferry_watches');
  let before;
  await expect.poll(() => (before = watchedThrough(proxy))).toHaveLength(watches);
  const { accessKeyId, secretAccessKey } = world.aws.addUser();
  const keys = { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey };
  const names = Array.from({ length: 55 }, (_, index) => `many-${index}`);
  await world.addNamespaces('many');
  for (const name of names) {
    const secretRef = { namespace: 'default', name };
    await world.api.create(credentialOf(name, { secretRef }, { namespaces: ['many'], serviceAccounts: [] }));
  }
  await expect.poll(() => world.ready(names.at(-1))).toMatchObject({ reason: 'NoAwsKeys' });

  await Promise.all(names.map((name) => world.api.create(secretOf('default', name, keys))));

  await expect.poll(() => world.api.list('/api/v1/namespaces/many/secrets')).toHaveLength(names.length);
  // The API server may just have ended one that fell behind. None ends by itself, so an extra one would stay.
  await expect.poll(() => watchedThrough(proxy)).toEqual(before);
  expect(await replica.metric('keyferry_watches')).toBe(watches);
});

test('a list of more than one page is read to its end', async () => {
  // These fill the first page, and `shop` sorts after them.
  await world.addNamespaces('crowd');
  await Promise.all(
    Array.from({ length: 500 }, (_, index) => world.api.create(accountOf('crowd', `account-${index}`))),
  );
  await world.api.create(accountOf('shop', 'last'));
  expect(await world.entries('shop', 'last')).toEqual([]);

  const { proxy } = await startBehind(startWatchProxy, LONG_WATCHES);

  await expect.poll(() => world.entries('shop', 'last')).toEqual(['shop']);
  expect(proxy.requests.map(({ path }) => path)).toContainEqual(expect.stringMatching(/serviceaccounts\?.*continue=/));
});

test('an API server that throttles is left alone for as long as it says', async () => {
  await world.addNamespaces(...Array.from({ length: 50 }, (_, index) => `shop-${index}`));
  const { proxy } = await startBehind(startWatchProxy, LONG_WATCHES);
  await expect.poll(() => world.entries('shop-49')).toEqual(['shop']);
  const isCopyWrite = ({ method, path }) => method === 'PATCH' && /\/namespaces\/shop[^/]*\/secrets\//.test(path);
  const refused = [];
  proxy.intercept((request) => {
    const isThrottled = isCopyWrite(request) && request.time < (refused[0]?.time ?? Infinity) + 2000;
    if (isThrottled) refused.push(request);
    return isThrottled ? { retryAfter: 2 } : undefined;
  });

  await world.forceRenewal('shop', 'throttled');

  await expect.poll(async () => (await world.status('shop')).lastHandledReconcileAt).toBe('throttled');
  await world.untilReady('shop');
  // Those that were in flight, and none of them again.
  expect(refused.length).toBeGreaterThan(0);
  expect(refused.length).toBeLessThanOrEqual(40);
  expect(new Set(refused.map(({ path }) => path)).size).toBe(refused.length);
});
