import { describe, expect, onTestFinished, test } from 'vitest';
import {
  accountOf,
  accountPath,
  credentialOf,
  CREDENTIALS,
  keysOf,
  secretOf,
  secretPath,
} from '../support/operator/resources.ts';
import { startMutator } from '../support/cluster/mutator.ts';
import { useHarborWorld } from '../support/vitest/harbor-world.ts';
import { planCommandSuite } from './plan-command.suite.ts';
import { planPropertySuite } from './plan-property.suite.ts';

const world = useHarborWorld({ install: { features: { harbor: true, tenantCredentials: true } } });
const THEIRS = { '.dockerconfigjson': '{"auths":{}}' };
const pullSecretOf = (name, metadata = {}) =>
  secretOf(name, name, THEIRS, { type: 'kubernetes.io/dockerconfigjson', metadata });

async function adopt(name, secret) {
  await world.addNamespaceWithAccount(name);
  const created = await world.api.create(secret);
  await world.api.create(credentialOf(name, keysOf(world.aws.addUser()), { adopt: true }));
  return created;
}

test("takes a pull Secret over in place, drops its owners, and keeps other people's labels", async () => {
  const { uid } = (await world.api.get('/api/v1/namespaces/default')).metadata;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: 'default', uid }];
  const before = await adopt('moved', pullSecretOf('moved', { labels: { team: 'a' }, ownerReferences }));

  await world.untilReady('moved');

  const { metadata } = await world.secret('moved', 'moved');
  expect([metadata.uid, metadata.ownerReferences, metadata.labels.team]).toEqual([before.metadata.uid, undefined, 'a']);
  expect([world.aws.inspect(await world.password('moved', 'moved')).valid, await world.entries('moved')]).toEqual([
    true,
    ['moved'],
  ]);
});

test('an adopted Secret is released although a suspended resource wants its name', async () => {
  await adopt('wanted', pullSecretOf('wanted'));
  await world.untilReady('wanted');
  const spec = { secretName: 'wanted', namespaces: ['wanted'], suspend: true };
  await world.api.create(credentialOf('wanted-too', keysOf(world.aws.addUser()), spec));
  onTestFinished(() => world.api.delete(`${CREDENTIALS}/wanted-too`));
  await expect.poll(() => world.ready('wanted-too')).toMatchObject({ reason: 'Suspended' });

  await world.api.delete(`${CREDENTIALS}/wanted`);

  await expect.poll(async () => (await world.secret('wanted', 'wanted')).metadata.labels).toBeUndefined();
  expect(await world.entries('wanted')).toEqual(['wanted']);
});

test('promise 6: leaves a Secret of another type', async () => {
  await adopt('opaque', secretOf('opaque', 'opaque', { a: 'b' }));
  await expect.poll(() => world.ready('opaque')).toMatchObject({ reason: 'ForeignSecret' });
  expect((await world.secret('opaque', 'opaque')).data).toEqual({ a: btoa('b') });
});

test('a mutating webhook that undoes the write is reported', async () => {
  const stop = await startMutator(world.cluster, 'stripped', [
    { op: 'add', path: '/data/.dockerconfigjson', value: btoa('{}') },
  ]);
  onTestFinished(stop);
  await world.api.create(credentialOf('stripped', keysOf(world.aws.addUser())));

  await expect
    .poll(() => world.ready('stripped'))
    .toMatchObject({ reason: 'RivalWriter', message: expect.stringContaining('a mutating webhook') });
  await world.api.delete(`${CREDENTIALS}/stripped`);
});

describe.concurrent('promise 5: a writer that keeps undoing the repair', () => {
  const edit = (name) => world.api.patch(`${secretPath(name, name)}?fieldManager=old-tool`, { stringData: THEIRS });
  const writesTo = (name, resource) =>
    world.keyferry.writes().filter((write) => write.namespace === name && write.resource === resource);

  test.for([
    { name: 'adopted', spec: { adopt: true }, undo: edit, named: 'old-tool keeps rewriting it' },
    { name: 'edited', spec: {}, undo: edit, named: 'old-tool keeps rewriting it' },
    { name: 'deleted', spec: {}, undo: (name) => world.api.delete(secretPath(name, name)), named: 'keeps deleting it' },
  ])('of a copy that is $name is reported and not fought, and it heals afterwards', async (fight, { expect }) => {
    const { name, spec, undo, named } = fight;
    await world.deliver(name, spec);

    let rivalWrites = 0;
    await expect
      .poll(async () => (await undo(name), (rivalWrites += 1) > 25 && world.ready(name)))
      .toMatchObject({ status: 'False', reason: 'RivalWriter', message: expect.stringContaining(named) });

    expect(writesTo(name, 'secrets').length).toBeLessThan(8);
    await world.untilReady(name);
  });

  test('of an account that the webhook skips is named too', async ({ expect }) => {
    // The API server records no field managers on an object that was created with no fields.
    await world.api.create(accountOf('kube-system', 'fought', { metadata: { labels: { app: 'fought' } } }));
    const spec = { namespaces: ['kube-system'], serviceAccounts: ['fought'] };
    await world.api.create(credentialOf('entry', keysOf(world.aws.addUser()), spec));
    await world.untilReady('entry');
    const undo = () =>
      world.api.patch(`${accountPath('kube-system', 'fought')}?fieldManager=old-tool`, {
        imagePullSecrets: [{ name: 'theirs' }],
      });

    let rivalWrites = 0;
    await expect
      .poll(async () => (await undo(), (rivalWrites += 1) > 25 && world.ready('entry')))
      .toMatchObject({ reason: 'RivalWriter', message: expect.stringContaining('old-tool keeps removing') });

    // A repair without the webhook takes three writes.
    expect(writesTo('kube-system', 'serviceaccounts').length).toBeLessThan(3 * 8);
    await world.untilReady('entry');
  });
});

describe('the plan command', () => {
  planCommandSuite(world);
});

describe('a plan, beside the operator', () => {
  planPropertySuite(world);
});
