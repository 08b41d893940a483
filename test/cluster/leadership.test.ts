import { afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { operatorEnvironment } from '../../operator/api/settings.ts';
import { CONFIG_MAP } from '../../operator/api/resource-type.ts';
import { createLog } from '../../operator/base/log.ts';
import { loadEndpoint } from '../../operator/kube/client/endpoint.ts';
import { Runtime } from '../../operator/kube/controller/runtime.ts';
import { startStallingProxy } from '../support/net/stalling-proxy.ts';
import { NEVER, startWatchProxy } from '../support/net/watch-proxy.ts';
import { secretPath } from '../support/operator/resources.ts';
import { freezeWhenIdle } from '../support/process/freeze.ts';
import { useWorld } from '../support/vitest/world.ts';

const LEASE = '/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases/keyferry';
// For a leader whose Lease a test waits out. The handover after SIGKILL keeps the real value.
const SHORT_LEASE = { KEYFERRY_LEASE_SECONDS: '6' };

const world = useWorld();
let mints;

beforeAll(async () => {
  ({ mints } = await world.deliver('shop'));
  await world.keyferry.stopAll('SIGKILL');
});
afterEach(() => world.keyferry.stopAll('SIGKILL'));

const holder = async () => (await world.api.get(LEASE)).spec.holderIdentity;
const identityOf = (replica) => replica.lines().find(({ msg }) => msg === 'became the leader').identity;
const deleteCopy = () => world.api.delete(secretPath('shop', 'shop'));
const untilRepaired = () => expect.poll(() => world.secret('shop', 'shop')).toBeDefined();

async function startLeader(options) {
  const replica = await world.keyferry.start(options);
  await expect.poll(replica.isLeader).toBe(true);
  return replica;
}

async function startProxy(start) {
  const proxy = await start(world.cluster);
  onTestFinished(proxy.stop);
  return proxy;
}

test('on SIGTERM a replica turns unready, releases the Lease and exits with 0', async () => {
  const leader = await startLeader();

  const exited = leader.stop('SIGTERM');

  // It must still answer: a refused connection is not a 503.
  await expect.poll(() => leader.probe('/readyz'), { interval: 10, timeout: 10_000 }).toBe(503);
  expect(await exited).toBe(0);
  expect(await holder()).toBe('');
});

test.each(['SIGTERM', 'SIGKILL'])(
  'promise 7: after %s the other replica leads, and mints and rewrites nothing',
  async (signal) => {
    const leader = await startLeader();
    const follower = await world.keyferry.start();
    const writes = world.keyferry.writes().length;
    expect(follower.isLeader()).toBe(false);

    await leader.stop(signal);

    await expect.poll(follower.isLeader).toBe(true);
    expect(await holder()).toBe(identityOf(follower));
    // The repair shows that its controllers run. They may report it, and write nothing else.
    await deleteCopy();
    await untilRepaired();
    await expect
      .poll(() =>
        world.keyferry
          .writes()
          .slice(writes)
          .filter(({ subresource, resource }) => !subresource && resource !== 'events'),
      )
      .toMatchObject([{ verb: 'create', resource: 'secrets', namespace: 'shop' }]);
    expect(mints()).toBe(1);
  },
);

test('a follower that stops leaves the Lease alone', async () => {
  const leader = await startLeader();
  const follower = await world.keyferry.start();

  expect(await follower.stop('SIGTERM')).toBe(0);

  expect(await holder()).toBe(identityOf(leader));
  expect(leader.log()).not.toContain('lost the Lease');
});

test('a frozen leader that lost its Lease writes nothing when it wakes', async () => {
  const proxy = await startProxy(startWatchProxy);
  const frozen = await startLeader({ server: proxy.url, routed: false, env: SHORT_LEASE });
  const successor = await world.keyferry.start();

  await freezeWhenIdle(frozen.pid);
  // The news of this waits in its socket, with work that it would have to do as the leader.
  await deleteCopy();
  await expect.poll(successor.isLeader).toBe(true);
  await untilRepaired();
  await deleteCopy();
  await untilRepaired();
  const before = proxy.requests.length;
  process.kill(frozen.pid, 'SIGCONT');

  await expect.poll(frozen.isLeader).toBe(false);
  const since = () => proxy.requests.slice(before);
  await expect.poll(() => since().filter(({ path }) => path === LEASE).length).toBeGreaterThan(1);
  expect(since().filter(({ method, path }) => method !== 'GET' && path !== LEASE)).toEqual([]);
  expect(await holder()).toBe(identityOf(successor));
});

test('a leader that is cut off steps down, keeps serving, and can lead again', async () => {
  const proxy = await startProxy(startStallingProxy);
  const leader = await startLeader({ server: proxy.url, env: SHORT_LEASE });

  proxy.stall({ newConnections: true });
  await deleteCopy();

  await expect.poll(leader.isLeader).toBe(false);
  expect(await leader.probe('/readyz')).toBe(200);
  proxy.resume();
  await expect.poll(leader.isLeader).toBe(true);
  await untilRepaired();
});

test('a renewal that is stored and never answered does not end the term', async () => {
  const proxy = await startProxy(startWatchProxy);
  const leader = await startLeader({ server: proxy.url });
  let renewals = 0;

  proxy.intercept(({ method, path }) => ({ holdsAnswer: method === 'PUT' && path === LEASE && (renewals += 1) === 1 }));

  // The one that was lost, the one that conflicts with it, the one after reading again, and an ordinary one.
  await expect.poll(() => renewals).toBeGreaterThanOrEqual(4);
  expect(leader.log()).not.toContain('lost the Lease');
  expect(await holder()).toBe(identityOf(leader));
});

test('a lost term aborts the requests under way', async () => {
  const proxy = await startProxy(startWatchProxy);
  const leader = await startLeader({ server: proxy.url, env: { KEYFERRY_TIMEOUT_SECONDS: '600' } });
  const repair = () => proxy.requests.find(({ method, path }) => method === 'POST' && path.endsWith('/shop/secrets'));
  proxy.intercept((request) => ({ delaysUntil: request === repair() && NEVER }));
  await deleteCopy();
  await expect.poll(repair).toBeDefined();

  await world.api.patch(LEASE, { spec: { holderIdentity: 'another', leaseDurationSeconds: 1 } });

  await expect.poll(() => repair().closedAt).toBeDefined();
  expect(leader.log()).toContain('lost the Lease');
  await untilRepaired();
});

test('a write that resumes after a freeze is refused, even before any timer has ended the term', async () => {
  const endpoint = loadEndpoint({ kubeconfig: world.cluster.kubeconfig });
  const settings = operatorEnvironment.parse({ KEYFERRY_NAMESPACE: 'default' });
  const runtime = new Runtime({ endpoint, log: createLog('error'), settings });
  const write = (name) => runtime.writer.create(CONFIG_MAP, { metadata: { namespace: 'default', name } });
  const stop = new AbortController();
  const running = runtime.run(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });
  await expect.poll(() => write('in-time')).toBeDefined();

  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 10_000);
  const late = write('late').finally(() => clock.mockRestore());

  await expect(late).rejects.toThrow('this replica does not hold the Lease');
  expect(await world.api.get('/api/v1/namespaces/default/configmaps/late')).toBeUndefined();
});

test("a frozen leader's write that lands late does not undo its successor's", async () => {
  const proxy = await startProxy(startWatchProxy);
  const frozen = await startLeader({ server: proxy.url, routed: false, env: { KEYFERRY_TIMEOUT_SECONDS: '600' } });
  const copy = secretPath('shop', 'shop');
  const password = () => world.password('shop', 'shop');
  const late = () => proxy.requests.find(({ method, path }) => method === 'PATCH' && path === copy);
  const { promise: delay, resolve: land } = Promise.withResolvers();
  proxy.intercept((request) => ({ delaysUntil: request === late() && delay }));
  const first = await password();
  await world.forceRenewal('shop');
  await expect.poll(late).toBeDefined();
  await freezeWhenIdle(frozen.pid);

  await world.api.patch(LEASE, { spec: { holderIdentity: '' } });
  await startLeader({ routed: false });
  await expect.poll(password).not.toBe(first);
  const second = await password();
  await world.forceRenewal('shop');
  await expect.poll(password).not.toBe(second);
  const newest = await world.secret('shop', 'shop');
  const patches = () => world.keyferry.writes().filter(({ verb, path }) => verb === 'patch' && path === copy);
  const landedAt = Date.now();
  land();

  await expect.poll(() => patches().filter(({ time }) => time >= landedAt)).toMatchObject([{ status: 409 }]);
  expect(await world.secret('shop', 'shop')).toEqual(newest);
});
