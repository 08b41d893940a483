// What one tenant's objects may cost. `npm run bench` has the same at full size, with times.
import { beforeAll, describe, expect, test } from 'vitest';
import { annotatedAccountOf, bulkySecretOf, LONG_LIST, longListAccountOf } from '../support/operator/bulky-objects.ts';
import { bindingsIn, pullSecretBindingOf, WITH_HARBOR } from '../support/operator/harbor-resources.ts';
import { accountOf, accountPath, CREDENTIALS, credentialOf, keysOf, readyOf } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';

const world = useWorld({ install: WITH_HARBOR, replicas: 0 });

/** Less than each test's objects take, on top of what the operator needs anyway. */
const SMALL_HEAP = { NODE_OPTIONS: '--max-semi-space-size=4 --max-old-space-size=56' };
const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
const createAll = (names, objectOf) => Promise.all(names.map((name) => world.api.create(objectOf(name))));
const reconciles = async (replica, controller) =>
  (await replica.metric('keyferry_reconcile_duration_seconds_count', { controller })) ?? 0;
const pastLimit = (setting) => ({ reason: 'LimitExceeded', message: expect.stringContaining(`limits.${setting}`) });

async function restart(env = {}) {
  await world.keyferry.stopAll();
  return world.keyferry.start({ env });
}

/** Renews a credential on this replica, which must live to report it and to empty its queues. */
async function renew(replica, name) {
  const request = new Date().toISOString();
  await world.forceRenewal(name, request);
  await replica.waitFor('the renewal', async () => (await world.status(name)).lastHandledReconcileAt === request);
  await replica.waitFor('empty queues', async () => !(await replica.metric('keyferry_queue_depth')));
  expect(await replica.probe('/readyz')).toBe(200);
}

test("reconciles grow linearly with a namespace's PullSecretBindings and accounts, and the Lease is kept", async () => {
  const replica = await restart();
  const names = numbered('account', 200);
  await world.addNamespaces('crowd');
  await createAll(names, (name) => accountOf('crowd', name));

  await createAll(names, (name) => pullSecretBindingOf('crowd', name, name));
  const attached = async () =>
    (await world.api.list(bindingsIn('crowd'))).filter((binding) => readyOf(binding)?.status === 'True').length;
  await expect.poll(attached, { interval: 500 }).toBe(names.length);

  // An account is visited when it is created, when it is bound, and for our own write.
  for (const controller of ['account-entries', 'pullsecretbinding-status']) {
    const visitsEach = (await reconciles(replica, controller)) / names.length;
    expect(visitsEach, controller).toBeGreaterThanOrEqual(1);
    expect(visitsEach, controller).toBeLessThan(5);
  }
  expect(await world.entries('crowd', 'account-7')).toEqual(['account-7']);
  expect(replica.lines().filter(({ msg }) => /became the leader|lost the Lease/.test(msg))).toHaveLength(1);

  const before = await reconciles(replica, 'account-entries');
  await world.api.create(pullSecretBindingOf('crowd', 'one-more', 'account-7'));
  await expect.poll(attached, { interval: 500 }).toBe(names.length + 1);
  expect((await reconciles(replica, 'account-entries')) - before).toBeLessThan(5);
});

test('renewing one of many resources visits only its own copies, and no account', async () => {
  const replica = await restart();
  const names = numbered('many', 30);
  const keys = keysOf(world.aws.addUser());
  await world.addNamespaces(...names);
  for (const name of names) await expect.poll(() => world.entries(name)).toBeDefined();
  await createAll(names, (name) => credentialOf(name, keys, { namespaces: [name] }));
  for (const name of names) await world.untilReady(name);
  await renew(replica, 'many-0');
  const visits = () => Promise.all(['copies', 'account-entries'].map((name) => reconciles(replica, name)));
  const [[copiesBefore, accountsBefore], password] = [await visits(), await world.password('many-1', 'many-1')];

  await renew(replica, 'many-1');

  const [copies, accounts] = await visits();
  expect(await world.password('many-1', 'many-1')).not.toBe(password);
  // Once to write it, and at most once more when the watch shows that write.
  expect(copies - copiesBefore).toBeOneOf([1, 2]);
  expect(accounts).toBe(accountsBefore);
});

describe('past a limit, a resource names it, and recovers:', () => {
  test('limits.serviceAccounts', async () => {
    await restart({ KEYFERRY_LIMITS: JSON.stringify({ serviceAccounts: 3 }) });
    await world.deliver('full');
    for (const name of numbered('extra', 4)) await world.api.create(accountOf('full', name));

    await expect
      .poll(async () => (await world.status('full')).failures)
      .toEqual([{ target: 'full', ...pastLimit('serviceAccounts') }]);
    // The webhook serves an account that the cache has no room for.
    expect(await world.entries('full', 'extra-3')).toEqual(['full']);

    for (const name of numbered('extra', 2)) await world.api.delete(accountPath('full', name));
    await world.untilReady('full');
    await world.api.patch(`${CREDENTIALS}/full`, { spec: { serviceAccounts: [] } });
    await expect.poll(() => world.entries('full', 'extra-3')).toEqual([]);
  });

  test('limits.pullSecretBindings', async () => {
    await restart({ KEYFERRY_LIMITS: JSON.stringify({ pullSecretBindings: 2 }) });
    await world.addNamespaces('bound');
    const ready = async (name) => readyOf(await world.api.get(`${bindingsIn('bound')}/${name}`));
    for (const name of ['first', 'second']) {
      await world.api.create(pullSecretBindingOf('bound', name, 'default'));
      await expect.poll(() => ready(name)).toMatchObject({ status: 'True' });
    }

    await world.api.create(pullSecretBindingOf('bound', 'third', 'default'));
    await expect.poll(() => ready('third')).toMatchObject({ status: 'False', ...pastLimit('pullSecretBindings') });
    expect(await world.entries('bound')).toEqual(['first', 'second']);

    await world.api.delete(`${bindingsIn('bound')}/first`);
    await expect.poll(() => ready('third')).toMatchObject({ status: 'True' });
    await expect.poll(() => world.entries('bound')).toEqual(['second', 'third']);
  });
});

// Last, so that no other test's replica need read these objects. Each sort alone would overfill the heap.
describe('a small heap is enough', () => {
  const accountWrites = () => world.keyferry.writes().filter(({ resource }) => resource === 'serviceaccounts');
  const choose = (...serviceAccounts) => world.api.patch(`${CREDENTIALS}/lists`, { spec: { serviceAccounts } });
  const afterOwn = async () => (await world.entries('lists', 'bulk-90')).slice(LONG_LIST.entries);
  let first;
  beforeAll(async () => {
    first = await restart(SMALL_HEAP);
  });

  test('beside accounts with big annotations', async () => {
    await world.deliver('notes');
    for (const [index, name] of numbered('bulk', 160).entries())
      await world.api.create(annotatedAccountOf('notes', name, { isOurs: index % 2 === 0 }));
    await renew(first, 'notes');
    await expect.poll(() => world.ready('notes')).toMatchObject({ status: 'True' });
  });

  test('beside big Secrets under our label or our name', async () => {
    await world.deliver('poser');
    const others = numbered('elsewhere', 20);
    await world.addNamespaces(...others);
    for (const name of others) {
      await world.api.create(bulkySecretOf(name, 'poser'));
      await world.api.create(bulkySecretOf('poser', name, { isLabelled: true }));
    }
    for (const name of numbered('notes', 120))
      await world.api.create(bulkySecretOf('poser', name, { bulk: 'annotations', isLabelled: true }));
    await renew(first, 'poser');
    await expect.poll(() => world.ready('poser')).toMatchObject({ status: 'True' });
  });

  test('beside accounts with long lists, which get our entry', async () => {
    await world.deliver('lists', { serviceAccounts: ['default'] });
    for (const name of numbered('bulk', 100)) await world.api.create(longListAccountOf('lists', name));

    await choose('bulk-9*');
    await first.waitFor('the entries', async () => (await world.ready('lists'))?.status === 'True');
    expect(await afterOwn()).toEqual(['lists']);
    await expect.poll(() => world.entries('lists')).toEqual([]);
  });

  test('to start beside all of those, and the long lists keep our entry, and then lose it', async () => {
    await world.keyferry.stopAll();
    const before = accountWrites().length;
    const second = await restart(SMALL_HEAP);
    await second.waitFor('every account', async () => (await reconciles(second, 'account-entries')) > 260);
    for (const name of ['notes', 'poser', 'lists']) {
      await renew(second, name);
      await expect.poll(() => world.ready(name)).toMatchObject({ status: 'True' });
    }
    expect(accountWrites().slice(before)).toEqual([]);
    expect(await afterOwn()).toEqual(['lists']);

    await choose();
    await expect.poll(afterOwn).toEqual([]);
    const ownEntries = longListAccountOf('lists', 'bulk-90').imagePullSecrets.map(({ name }) => name);
    expect(await world.entries('lists', 'bulk-90')).toEqual(ownEntries);
  });
});
