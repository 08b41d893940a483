// What delivery must not lose, leak or hide when no option is set.
import { describe, expect, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { podOf } from '../support/operator/pods.ts';
import { credentialOf, CREDENTIALS, keysOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';

const world = useWorld();
const edit = (name, spec) => world.api.patch(`${CREDENTIALS}/${name}`, { spec });
const remove = (name) => world.api.delete(`${CREDENTIALS}/${name}`);
const warningsOf = async (name) => (await world.events(name)).filter(({ type }) => type === 'Warning');
const masters = async () =>
  (await world.api.list('/api/v1/namespaces/keyferry-system/secrets')).map(({ metadata }) => metadata.name);
const marksOn = ({ metadata: { labels, annotations } }) =>
  Object.entries({ ...labels, ...annotations }).filter((entry) => entry.join().includes('keyferry'));

async function adopt(name, auths, fields = {}) {
  await world.addNamespaceWithAccount(name);
  const data = { '.dockerconfigjson': JSON.stringify({ auths }) };
  const theirs = await world.api.create(
    secretOf(name, name, data, { type: 'kubernetes.io/dockerconfigjson', ...fields }),
  );
  await world.api.create(credentialOf(name, keysOf(world.aws.addUser()), { adopt: true }));
  return theirs;
}

test("adopt leaves a Secret that holds another registry's login, and names that host", async () => {
  const login = { auth: btoa('user:password') };
  const theirs = await adopt('mixed', { [`https://${ecrHost()}`]: login, 'https://me:hunter2@ghcr.io/v1/': login });

  await expect
    .poll(() => world.ready('mixed'))
    .toMatchObject({ reason: 'ForeignSecret', message: expect.stringContaining('would erase its login for ghcr.io;') });
  expect([await world.secret('mixed', 'mixed'), await world.entries('mixed')]).toEqual([theirs, []]);

  const stringData = { '.dockerconfigjson': JSON.stringify({ auths: { [`https://${ecrHost()}`]: login } }) };
  await world.api.patch(secretPath('mixed', 'mixed'), { stringData });
  await world.untilReady('mixed');
});

describe('promise 9: deleting a resource', () => {
  async function expectReleased(name) {
    const password = await world.password(name, name);
    await remove(name);

    await expect.poll(async () => marksOn(await world.secret(name, name))).toEqual([]);
    expect([await world.password(name, name), await world.entries(name)]).toEqual([password, [name]]);
    expect(marksOn(await world.api.get(`/api/v1/namespaces/${name}/serviceaccounts/default`))).toEqual([]);
  }

  test.each([
    ['theirs', {}],
    ['immutable', { immutable: true }],
  ])('leaves an adopted Secret (%s) without our marks, and removes the copies that it made', async (name, fields) => {
    await world.addNamespaces(`${name}-ours`);
    await adopt(name, {}, fields);
    await world.untilReady(name);

    await expectReleased(name);

    await expect
      .poll(async () => [await world.secret(`${name}-ours`, name), await world.entries(`${name}-ours`)])
      .toEqual([undefined, []]);
  });

  test('under Retain leaves every copy without our marks, and a new resource has to adopt them', async () => {
    await world.deliver('retained');
    await edit('retained', { deletionPolicy: 'Retain' });

    await expectReleased('retained');

    await world.api.create(credentialOf('retained', keysOf(world.aws.addUser())));
    await expect.poll(() => world.ready('retained')).toMatchObject({ reason: 'ForeignSecret' });
    await edit('retained', { adopt: true });
    await world.untilReady('retained');
  });

  test('that is suspended lets another resource take its Secrets over', async () => {
    await world.deliver('replaced');
    await edit('replaced', { suspend: true });
    await remove('replaced');
    const before = await world.password('replaced', 'replaced');

    const spec = { secretName: 'replaced', namespaces: ['replaced'] };
    await world.api.create(credentialOf('replacement', keysOf(world.aws.addUser()), spec));

    await world.untilReady('replacement');
    expect(await world.password('replaced', 'replaced')).not.toBe(before);
  });

  test('that is suspended removes nothing, also if no operator saw it go', async () => {
    for (const name of ['frozen', 'unseen', 'ordinary']) await world.deliver(name);
    const copies = () =>
      Promise.all(
        ['frozen', 'unseen'].map(async (name) => [await world.secret(name, name), await world.entries(name)]),
      );
    const before = await copies();
    for (const name of ['unseen', 'frozen']) await edit(name, { suspend: true });
    await remove('frozen');
    await expect
      .poll(async () => (await masters()).filter((name) => /awsecrcredential-(frozen|unseen)/.test(name)))
      .toHaveLength(2);

    await world.keyferry.stopAll('SIGKILL');
    for (const name of ['unseen', 'ordinary']) await remove(name);
    await world.keyferry.start();

    await expect
      .poll(async () => [await world.secret('ordinary', 'ordinary'), await world.entries('ordinary')])
      .toEqual([undefined, []]);
    await world.deliver('later');
    expect(await copies()).toEqual(before);
  });
});

test('a former secretName stays fresh, on no account, until no pod lists it', async () => {
  await world.addNamespaces('renamed-idle');
  await world.deliver('renamed');
  const pod = await world.api.create(podOf('renamed', 'app'));
  expect(pod.spec.imagePullSecrets).toEqual([{ name: 'renamed' }]);

  await edit('renamed', { secretName: 'new-name' });

  await expect.poll(() => world.entries('renamed')).toEqual(['new-name']);
  await expect.poll(() => world.secret('renamed-idle', 'renamed')).toBeUndefined();
  const before = await world.password('renamed', 'renamed');
  await world.forceRenewal('renamed');
  await expect.poll(() => world.password('renamed', 'new-name')).not.toBe(before);
  await expect.poll(() => world.password('renamed', 'renamed')).toBe(await world.password('renamed', 'new-name'));

  await world.api.delete(`/api/v1/namespaces/renamed/pods/${pod.metadata.name}`);
  await expect.poll(() => world.secret('renamed', 'renamed')).toBeUndefined();
});

test('a former name stays on accounts until the new one can be written', async () => {
  await world.addNamespaces('blocked-free');
  await world.deliver('blocked');
  await world.api.create(secretOf('blocked', 'taken', { a: 'b' }));

  await edit('blocked', { secretName: 'taken' });

  await expect.poll(() => world.secret('blocked-free', 'blocked')).toBeUndefined();
  expect([await world.entries('blocked-free'), await world.entries('blocked')]).toEqual([['taken'], ['blocked']]);
  await world.api.delete(secretPath('blocked', 'taken'));
  await expect.poll(() => world.entries('blocked')).toEqual(['taken']);
  await expect.poll(() => world.secret('blocked', 'blocked')).toBeUndefined();
});

test('an adopted Secret under a former name is left to its user', async () => {
  await adopt('regcred', {});
  await world.untilReady('regcred');

  await edit('regcred', { secretName: 'regcred-new' });

  await expect.poll(async () => marksOn(await world.secret('regcred', 'regcred'))).toEqual([]);
  expect(await world.entries('regcred')).toEqual(['regcred-new']);
});

test('a former name that cannot be renewed shows in status', async () => {
  const { user } = await world.deliver('lagging', {}, { tokenLife: 3_600_000 });
  const { expiresAt } = await world.status('lagging');
  await world.api.create(podOf('lagging', 'app'));
  await edit('lagging', { secretName: 'lagging-new' });
  await world.untilReady('lagging');
  const hold = (finalizers) =>
    world.api.patch(secretPath('lagging', 'lagging'), { metadata: { finalizers }, immutable: true });
  await hold(['example.com/hold']);
  world.aws.setTokenLife(36_000_000, user.arn);

  await world.forceRenewal('lagging');

  await expect.poll(() => world.ready('lagging')).toMatchObject({ reason: 'WriteFailed' });
  expect((await world.status('lagging')).expiresAt).toBe(expiresAt);
  await hold(null);
  await world.untilReady('lagging');
});

test('a former name goes at once where the namespace is no longer selected', async () => {
  await world.deliver('withdrawn');
  await world.api.create(podOf('withdrawn', 'app'));

  await edit('withdrawn', { secretName: 'other', namespaces: ['elsewhere'] });

  await expect.poll(() => world.secret('withdrawn', 'withdrawn')).toBeUndefined();
});

test("Argo CD's Secrets match the registry's repositories, and no other host", async () => {
  await world.deliver('charts', { argoCD: { namespace: 'charts' } });
  const secrets = await world.api.list(
    '/api/v1/namespaces/charts/secrets?labelSelector=argocd.argoproj.io/secret-type',
  );
  const ofType = (type) =>
    secrets
      .filter(({ metadata }) => metadata.labels['argocd.argoproj.io/secret-type'] === type)
      .map(({ data }) => ({ url: atob(data.url), enableOCI: atob(data.enableOCI ?? '') === 'true' }));
  // As Argo CD does it: a repository by equality, and repo-creds by prefix.
  const isSentToSource = (repoURL) =>
    ofType('repository').some(({ url }) => repoURL === url) ||
    ofType('repo-creds').some(({ url }) => repoURL.startsWith(url));
  // For a chart's dependency, its getHelmRepos then takes any OCI repository where one URL starts with the other.
  const isSentToDependency = (repoURL) =>
    isSentToSource(repoURL) ||
    ofType('repository').some(
      ({ url, enableOCI }) => enableOCI && (repoURL.startsWith(url) || url.startsWith(repoURL)),
    );

  const ours = [ecrHost(), `${ecrHost()}/charts`, `oci://${ecrHost()}/app`];
  const urls = [
    ...ours,
    `${ecrHost()}.evil.example/charts`,
    `oci://${ecrHost()}.evil.example/app`,
    ecrHost().slice(0, -1),
  ];
  expect([urls.filter(isSentToSource), urls.filter(isSentToDependency)]).toEqual([ours, ours]);
});

describe('promise 12: status', () => {
  test('and the metrics follow the oldest copy, also after a restart', async () => {
    const { user } = await world.deliver('stuck', {}, { tokenLife: 3_600_000 });
    const { expiresAt } = await world.status('stuck');
    const hold = (finalizers) =>
      world.api.patch(secretPath('stuck', 'stuck'), { metadata: { finalizers }, immutable: true });
    await hold(['example.com/hold']);
    world.aws.setTokenLife(36_000_000, user.arn);

    await world.forceRenewal('stuck');
    await expect.poll(() => world.ready('stuck')).toMatchObject({ reason: 'WriteFailed' });
    await world.keyferry.stopAll('SIGKILL');
    const replica = await world.keyferry.start();
    await edit('stuck', { serviceAccounts: ['default'] });

    await expect.poll(() => world.ready('stuck')).toMatchObject({ reason: 'WriteFailed' });
    const status = await world.status('stuck');
    expect(status.expiresAt).toBe(expiresAt);
    expect(Date.parse(status.nextRenewalAt)).toBeLessThan(Date.parse(expiresAt) - 20 * 60_000);
    await expect
      .poll(() => replica.metric('keyferry_credential_expiry_timestamp_seconds', { name: 'stuck' }))
      .toBe(Date.parse(expiresAt) / 1000);
    await hold(null);
    await world.untilReady('stuck');
    expect((await world.status('stuck')).expiresAt).not.toBe(expiresAt);
  });

  test('says what a slip in the namespaces has done', async () => {
    await world.addNamespaces('slip-a', 'slip-b');
    await world.deliver('slip');

    await edit('slip', { namespaces: ['slip.*'] });

    await expect.poll(() => world.ready('slip')).toMatchObject({ status: 'True', reason: 'SelectsNothing' });
    expect((await world.status('slip')).warnings).toContainEqual({
      reason: 'UnmatchedEntry',
      message: expect.stringContaining('write "slip*"'),
    });
    await expect
      .poll(async () => (await warningsOf('slip')).map(({ reason }) => reason))
      .toEqual(expect.arrayContaining(['Deselected', 'SelectsNothing', 'UnmatchedEntry']));
    expect(await warningsOf('slip')).toContainEqual(
      expect.objectContaining({ message: '3 namespaces are no longer selected: slip, slip-a, slip-b' }),
    );
  });

  test('names an exclusion and an account that match nothing, until they do', async () => {
    await world.deliver('typo', { excludeNamespaces: ['typo-prdo'], serviceAccounts: ['default', 'biulder'] });
    const warnings = async () =>
      (await world.status('typo')).warnings
        .filter(({ reason }) => reason === 'UnmatchedEntry')
        .map(({ message }) => message);
    expect(await warnings()).toEqual([
      'excludeNamespaces: "typo-prdo" matches no namespace',
      'serviceAccounts: "biulder" matches no ServiceAccount in the selected namespaces',
    ]);

    await world.addNamespaces('typo-prdo');

    await expect.poll(warnings).toEqual([expect.stringContaining('biulder')]);
  });
});
