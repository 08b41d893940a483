import { describe, expect, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { credentialOf, CREDENTIALS, keysOf, namespaceOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';

const world = useWorld();
const label = (namespace, labels) => world.api.patch(`/api/v1/namespaces/${namespace}`, { metadata: { labels } });

test('delivers a working pull Secret, attaches it, and reports that', async () => {
  const { user } = await world.deliver('shop');

  const secret = await world.secret('shop', 'shop');
  const { [ecrHost()]: login, ...others } = await world.auths('shop', 'shop');
  const issued = world.aws.inspect(login.password);
  expect(secret.type).toBe('kubernetes.io/dockerconfigjson');
  expect(others).toEqual({});
  expect(issued).toMatchObject({ valid: true, principal: user.arn });
  expect(atob(login.auth)).toBe(`AWS:${login.password}`);
  expect(await world.entries('shop')).toEqual(['shop']);

  const status = await world.status('shop');
  expect(status).toMatchObject({ selectedNamespaces: 1, readyNamespaces: 1 });
  expect(Date.parse(status.expiresAt)).toBe(Math.floor(issued.expiresAt / 1000) * 1000);
  expect(await world.cluster.kubectl('get', 'ecrcred', 'shop')).toMatch(
    /NAME +READY +REASON +SECRET +SELECTED +DELIVERED +EXPIRES +AGE\nshop +True +Delivered +shop +1 +1 +20/,
  );
  await expect
    .poll(async () => (await world.events('shop')).map(({ reason }) => reason).toSorted())
    .toEqual(['Delivered', 'Renewed', 'TokenNotNarrowed']);
});

describe('selecting namespaces', () => {
  test('an exclusion wins over a glob and a selector', async () => {
    await world.addNamespaces('kube-extra');
    await world.deliver('all', { namespaces: ['*'], namespaceSelector: {}, excludeNamespaces: ['kube-*'] });

    const holders = (await world.api.list('/api/v1/secrets?fieldSelector=metadata.name=all')).map(
      ({ metadata }) => metadata.namespace,
    );
    expect(holders).toEqual(expect.arrayContaining(['all', 'default', 'keyferry-system']));
    expect(holders.filter((name) => name.startsWith('kube-'))).toEqual([]);
    // The webhook skips the operator's namespace, so this is the controller's work.
    expect(await world.entries('keyferry-system')).toEqual(['all']);

    await world.api.delete(`${CREDENTIALS}/all`);
    await expect.poll(() => world.api.list('/api/v1/secrets?fieldSelector=metadata.name=all')).toEqual([]);
    await expect.poll(() => world.entries('keyferry-system')).toEqual([]);
  });

  test('follows a label as it comes and goes, and asks AWS nothing more', async () => {
    const { mints } = await world.deliver('labelled', { namespaceSelector: { matchLabels: { ecr: 'true' } } });
    await world.addNamespaces('late');

    await label('late', { ecr: 'true' });
    await expect.poll(() => world.password('late', 'labelled')).toBe(await world.password('labelled', 'labelled'));
    await expect.poll(() => world.entries('late')).toEqual(['labelled']);
    await label('late', { ecr: null });
    await expect.poll(() => world.secret('late', 'labelled')).toBeUndefined();
    await expect.poll(() => world.entries('late')).toEqual([]);
    expect(mints()).toBe(1);
  });

  test('moves the Secret and the entry when the list or the name changes', async () => {
    await world.deliver('from');
    await world.addNamespaces('to');

    await world.api.patch(`${CREDENTIALS}/from`, { spec: { namespaces: ['to'] } });
    await expect
      .poll(() => Promise.all([world.secret('from', 'from'), world.entries('from')]))
      .toEqual([undefined, []]);
    await expect.poll(() => world.entries('to')).toEqual(['from']);

    await world.api.patch(`${CREDENTIALS}/from`, { spec: { secretName: 'renamed' } });
    await expect
      .poll(() => Promise.all([world.secret('to', 'from'), world.entries('to')]))
      .toEqual([undefined, ['renamed']]);
    await expect.poll(() => world.secret('to', 'renamed')).toBeDefined();
  });

  test('gives a contested name to the older resource, and to the newer when that goes', async () => {
    const older = await world.deliver('contest');
    const newer = world.aws.addUser({ name: 'newer' });
    await world.api.create(
      credentialOf('contest-newer', keysOf(newer), { secretName: 'contest', namespaces: ['contest'] }),
    );
    const principal = async () => world.aws.inspect(await world.password('contest', 'contest'))?.principal;

    await expect.poll(() => world.ready('contest-newer')).toMatchObject({ status: 'False', reason: 'SecretClaimed' });
    expect((await world.status('contest-newer')).failures).toEqual([
      { target: 'contest', reason: 'SecretClaimed', message: expect.stringContaining('AWSECRCredential contest') },
    ]);
    expect(await principal()).toBe(older.user.arn);

    // The clash can be reported before the newer has a token, and only one that has takes a copy over in place.
    await expect.poll(async () => (await world.status('contest-newer')).expiresAt).toBeDefined();
    const { uid } = (await world.secret('contest', 'contest')).metadata;
    await world.api.delete(`${CREDENTIALS}/contest`);
    await world.untilReady('contest-newer');
    expect(await principal()).toBe(newer.arn);
    expect((await world.secret('contest', 'contest')).metadata.uid).toBe(uid);
    expect(await world.entries('contest')).toEqual(['contest']);
  });
});

describe('promise 5: damage heals by watch', () => {
  const forged = btoa('{"auths":{"evil.example":{"auth":"eDp5"}}}');
  const damages = {
    deleted: (path) => world.api.delete(path),
    edited: (path) => world.api.patch(path, { data: { '.dockerconfigjson': forged, extra: btoa('x') } }),
    frozen: (path) => world.api.patch(path, { immutable: true, data: { '.dockerconfigjson': forged } }),
    unlabelled: (path) =>
      world.api.patch(path, { metadata: { labels: null, annotations: null }, data: { '.dockerconfigjson': forged } }),
    restamped: (path) => world.api.patch(path, { metadata: { annotations: { 'keyferry.io/source': 'junk' } } }),
  };

  test.each(Object.keys(damages))('a copy that is %s is put back, with no call to AWS', async (name) => {
    const { mints } = await world.deliver(name);
    const { type, data, metadata } = await world.secret(name, name);

    await damages[name](secretPath(name, name));

    const { labels, annotations } = metadata;
    await expect
      .poll(() => world.secret(name, name))
      .toEqual(expect.objectContaining({ type, data, metadata: expect.objectContaining({ labels, annotations }) }));
    expect(mints()).toBe(1);
  });

  test('an edited copy never becomes the source of another', async () => {
    await world.deliver('truth');
    const password = await world.password('truth', 'truth');

    await world.api.patch(secretPath('truth', 'truth'), { data: { '.dockerconfigjson': forged } });
    await world.addNamespaces('truth-next');

    await expect.poll(() => world.password('truth-next', 'truth')).toBe(password);
  });

  test.each([
    ['deleted', (path) => world.api.delete(path)],
    ['damaged', (path) => world.api.patch(path, { data: { 'credentials.json': btoa('{') } })],
    ['unlabelled', (path) => world.api.patch(path, { metadata: { labels: null } })],
  ])('a master Secret that is %s is put back, and the copies stay', async (how, damage) => {
    const name = `master-${how}`;
    await world.deliver(name);
    const master = async () =>
      (await world.api.list('/api/v1/namespaces/keyferry-system/secrets?labelSelector=keyferry.io/role=master')).find(
        ({ metadata }) => metadata.annotations['keyferry.io/source'].includes(`/${name}/`),
      );
    const [before, copy] = [await master(), await world.secret(name, name)];

    await damage(secretPath('keyferry-system', before.metadata.name));

    await expect.poll(async () => (await master())?.data).toEqual(before.data);
    expect(await world.secret(name, name)).toEqual(copy);
  });
});

describe('promise 6: what is not ours is not touched', () => {
  test("a stranger's Secret is reported and left, and ours is written when it goes", async () => {
    await world.addNamespaceWithAccount('held');
    const stranger = await world.api.create(secretOf('held', 'held', { theirs: 'yes' }));
    await world.api.create(credentialOf('held', keysOf(world.aws.addUser())));

    await expect.poll(() => world.ready('held')).toMatchObject({ status: 'False', reason: 'ForeignSecret' });
    expect(await world.status('held')).toMatchObject({
      readyNamespaces: 0,
      failures: [{ target: 'held', reason: 'ForeignSecret' }],
    });
    expect(await world.secret('held', 'held')).toEqual(stranger);
    expect(await world.entries('held')).toEqual([]);

    await world.api.delete(secretPath('held', 'held'));
    await world.untilReady('held');
    expect(await world.password('held', 'held')).toBeDefined();
    expect(await world.entries('held')).toEqual(['held']);
  });

  test("other people's labels and annotations survive a renewal and a replacement", async () => {
    await world.deliver('marked');
    const theirs = { labels: { team: 'a' }, annotations: { note: 'keep' } };
    await world.api.patch(secretPath('marked', 'marked'), { metadata: theirs });

    for (const change of [{}, { immutable: true }]) {
      await world.api.patch(secretPath('marked', 'marked'), change);
      const before = await world.password('marked', 'marked');
      await world.forceRenewal('marked');
      await expect.poll(async () => (await world.password('marked', 'marked')) ?? before).not.toBe(before);
      expect((await world.secret('marked', 'marked')).metadata).toMatchObject(theirs);
    }
  });

  test('a clone that somebody made of a copy is not swept', async () => {
    await world.deliver('original');
    await world.api.create(namespaceOf('elsewhere'));
    const { type, data, metadata } = await world.secret('original', 'original');
    const marks = { labels: metadata.labels, annotations: metadata.annotations };
    await world.api.create(secretOf('elsewhere', 'original', undefined, { type, data, metadata: marks }));
    await world.api.create(secretOf('original', 'backup', undefined, { type, data, metadata: marks }));

    await world.api.delete(`${CREDENTIALS}/original`);

    await expect
      .poll(() => Promise.all([world.secret('original', 'original'), world.entries('original')]))
      .toEqual([undefined, []]);
    expect(await world.secret('elsewhere', 'original')).toBeDefined();
    expect(await world.secret('original', 'backup')).toBeDefined();
  });

  test('no namespace is written, and nothing gets an owner or a finalizer', async () => {
    expect(world.keyferry.writes().filter(({ resource }) => resource === 'namespaces')).toEqual([]);

    const paths = [
      '/api/v1/secrets',
      '/api/v1/serviceaccounts',
      '/api/v1/namespaces',
      CREDENTIALS,
      '/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases',
    ];
    const objects = (await Promise.all(paths.map((path) => world.api.list(path)))).flat();
    expect(objects.length).toBeGreaterThan(10);
    expect(objects.filter(({ metadata }) => metadata.ownerReferences || metadata.finalizers)).toEqual([]);
  });
});

test('a copy that can be neither mended nor removed turns Ready False, and heals when it is let go', async () => {
  await world.deliver('stuck');
  await world.api.patch(secretPath('stuck', 'stuck'), {
    immutable: true,
    metadata: { finalizers: ['example.com/hold'] },
  });

  await world.forceRenewal('stuck');

  await expect
    .poll(() => world.ready('stuck'))
    .toMatchObject({ reason: 'WriteFailed', message: expect.stringContaining('being deleted') });
  await world.api.patch(secretPath('stuck', 'stuck'), { metadata: { finalizers: null } });
  await world.untilReady('stuck');
});

test("promise 9: a deleted resource's token goes, though a rival with no token wants the name", async () => {
  await world.deliver('heir');
  const unknown = { accessKeyId: 'A'.repeat(20), secretAccessKey: 'a'.repeat(40) };
  await world.api.create(credentialOf('heir-apparent', unknown, { secretName: 'heir', namespaces: ['heir'] }));

  await world.api.delete(`${CREDENTIALS}/heir`);

  await expect.poll(() => world.secret('heir', 'heir')).toBeUndefined();
});
