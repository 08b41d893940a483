// How the real parts are joined, with no API server: the tests fill the caches and run the queues.
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { ANNOTATIONS, IDENTITY_ALLOWED, LABELS } from '../../operator/api/names.ts';
import { CUSTOM_RESOURCE_DEFINITION, definitionName } from '../../operator/api/resource-type.ts';
import { CredentialController } from '../../operator/credentials/controller.ts';
import { Issuing } from '../../operator/credentials/issuing.ts';
import { registryCredential } from '../../operator/credentials/kinds/registry-credential.ts';
import { CredentialSource } from '../../operator/credentials/source.ts';
import { CopyReconciler } from '../../operator/delivery/copy-reconciler.ts';
import { Delivery } from '../../operator/delivery/delivery.ts';
import { DeliveryState } from '../../operator/delivery/state.ts';
import { Runtime } from '../../operator/kube/controller/runtime.ts';
import { Server } from '../../operator/serving/server.ts';

const log = { about: () => log, debug() {}, info() {}, warn() {} };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

/** Its requests wait for their credentials for ever, so none is sent. */
function offlineRuntime(limits = {}) {
  const endpoint = { server: new URL('https://cluster.invalid'), access: () => new Promise(() => {}) };
  const settings = {
    KEYFERRY_NAMESPACE: 'keyferry',
    KEYFERRY_LEASE_SECONDS: 15,
    KEYFERRY_TIMEOUT_SECONDS: 10,
    KEYFERRY_WATCH_SECONDS: 60,
    KEYFERRY_LIMITS: limits,
  };
  return new Runtime({ endpoint, log, settings });
}

/** What a spied method returned for the first call whose options pass `isIt`. */
const madeBy = ({ mock }, isIt) => mock.results[mock.calls.findIndex(([options]) => isIt(options))].value;

function run(queue) {
  const term = new AbortController();
  void queue.run(term.signal);
  onTestFinished(() => term.abort());
}

test('when the clock jumps, every controller reconciles all its keys again', async () => {
  const runtime = offlineRuntime();
  const reconciled = [];
  const reconcile = async (key) => (reconciled.push(key), 'done');
  for (const name of ['a', 'b'])
    run(runtime.controller({ name, kind: 'Test', concurrency: 1, allKeys: () => [name], reconcile }));
  await vi.advanceTimersByTimeAsync(60_000);
  expect(reconciled).toEqual(['a', 'b']);

  vi.setSystemTime(Date.now() + 3_600_000);
  await vi.advanceTimersByTimeAsync(60_000);

  expect(reconciled).toEqual(['a', 'b', 'a', 'b']);
});

/** Delivery's queue of copies, with a reconciler that only records its keys. */
function offlineDelivery() {
  const runtime = offlineRuntime();
  const controllers = vi.spyOn(runtime, 'controller');
  const reconcile = vi.spyOn(CopyReconciler.prototype, 'reconcile').mockResolvedValue('done');
  const { state } = new Delivery(runtime, new Server(log));
  const copies = madeBy(controllers, ({ name }) => name === 'copies');
  return { state, copies, reconciled: () => reconcile.mock.calls.flat() };
}

test("an administrator's renewal is written before those of tenants that came first", async () => {
  const { state, copies, reconciled } = offlineDelivery();
  const owners = {
    first: { kind: 'ImagePullSecret', namespace: 'first', name: 'pull' },
    second: { kind: 'ImagePullSecret', namespace: 'second', name: 'pull' },
    shop: { kind: 'RegistryCredential', name: 'pull' },
  };
  run(copies);

  for (const [namespace, owner] of Object.entries(owners)) {
    state.claims.set(namespace, [{ name: 'pull', owner }]);
    copies.add(`${namespace}/pull`, 'bulk');
  }
  await vi.advanceTimersByTimeAsync(0);

  expect(reconciled()).toEqual(['shop/pull', 'first/pull', 'second/pull']);
});

test('a new leader writes what is outdated, missing or renewed before it reads the copies that look current', async () => {
  const { state, copies, reconciled } = offlineDelivery();
  const [owner, content] = [
    { kind: 'RegistryCredential', name: 'pull' },
    { expiresAt: Date.parse('2030-01-01T12:00:00.5Z') },
  ];
  const hours = { current: 12, outdated: 10, renewed: 12, missing: undefined };
  for (const [namespace, hour] of Object.entries(hours)) {
    state.namespaces.putListed({ metadata: { name: namespace, resourceVersion: '1' } });
    state.claims.set(namespace, [{ name: 'pull', owner, content }]);
    state.secrets.setNames(owner, ['pull']);
    const marks = {
      labels: { [LABELS.role]: 'copy' },
      annotations: { [ANNOTATIONS.expiresAt]: `2030-01-01T${hour}:00:00Z` },
    };
    if (hour) state.secrets.cache.putListed({ metadata: { namespace, name: 'pull', resourceVersion: '1', ...marks } });
  }

  run(copies);
  copies.add('renewed/pull', 'bulk');
  await vi.advanceTimersByTimeAsync(0);

  expect(reconciled()).toEqual(['outdated/pull', 'missing/pull', 'renewed/pull', 'current/pull']);
});

/** A RegistryCredential under its real controller. Each attempt at its login fails after `failsAfterMs`. */
function failingCredential(failsAfterMs) {
  const runtime = offlineRuntime();
  const delivery = new Delivery(runtime, new Server(log));
  const [informers, controllers] = [vi.spyOn(runtime.informers, 'start'), vi.spyOn(runtime, 'controller')];
  const source = new CredentialSource(runtime, registryCredential('keyferry'), delivery);
  const attempt = vi.fn<() => Promise<never>>(
    () => new Promise((_, reject) => setTimeout(reject, failsAfterMs, new Error('no'))),
  );
  const identities = { findAccount: async (account) => account, requestToken: attempt };
  const settings = { KEYFERRY_GATHER_SECONDS: 2 };
  new CredentialController({ runtime, settings, delivery, identities, issuing: new Issuing(runtime) }, source);

  madeBy(informers, ({ type }) => type === CUSTOM_RESOURCE_DEFINITION).put({
    metadata: { name: definitionName(source.kind.type), uid: 'crd', resourceVersion: '1' },
  });
  const logins = [{ registries: ['quay.invalid'], quay: { robot: 'acme+pull', audience: 'quay.invalid' } }];
  source.resources.cache.put({
    metadata: { name: 'pull', uid: 'pull', generation: 1, resourceVersion: '1' },
    spec: { logins, secretName: 'pull', namespaces: ['shop'], serviceAccounts: [] },
  });
  run(madeBy(controllers, ({ name }) => name === 'registrycredential-renewal'));
  return {
    attempts: () => attempt.mock.calls.length,
    remove: () => source.resources.cache.drop({ name: 'pull' }, '2'),
  };
}

test.each([
  ['between two attempts', 150],
  ['during an attempt', 50],
])('a failing resource that is deleted %s is not tried again', async (_, deletedAfterMs) => {
  const { attempts, remove } = failingCredential(100);
  for (let waits = 0; waits < 1000 && attempts() < 3; waits += 1) await vi.advanceTimersByTimeAsync(10);
  await vi.advanceTimersByTimeAsync(deletedAfterMs);
  expect(attempts()).toBe(3);

  remove();
  await vi.advanceTimersByTimeAsync(3_600_000);

  expect(attempts()).toBe(3);
});

test('past limits.serviceAccounts, the accounts in use are held, however late they are listed, and no more', () => {
  const { accounts } = new DeliveryState(offlineRuntime({ serviceAccounts: 3 }));
  const identity = { labels: { [LABELS.identity]: IDENTITY_ALLOWED } };
  const stamped = { annotations: { [ANNOTATIONS.attached]: '{"pull":"stamp"}' } };
  const heldAfter = (names, metadata) => {
    for (const name of names)
      accounts.putListed({ metadata: { namespace: 'full', name, uid: name, resourceVersion: '1', ...metadata } });
    return accounts.inNamespace('full').map(({ name }) => name);
  };

  expect(heldAfter(['a', 'b', 'c', 'd', 'default'])).toContain('default');
  expect(heldAfter(['e', 'f', 'g'], stamped)).toEqual(['default', 'e', 'f']);
  expect(heldAfter(['x'], identity)).toEqual(['default', 'e', 'x']);
  expect(heldAfter(['y', 'z'], identity)).toEqual(['default', 'x', 'y']);
  expect([...accounts.truncated]).toEqual(['full']);
});
