// What a namespace is kept from, and what it keeps: a stranger's project, a typo, a move to another server.
import { describe, expect, onTestFinished, test } from 'vitest';
import { ownProjectName } from '../../operator/model/harbor/naming.ts';
import { accessSecretOf, serverOf, SERVERS, tenantOf } from '../support/operator/harbor-resources.ts';
import { imagesOf, podOf } from '../support/operator/pods.ts';
import { accountOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { useHarborWorld } from '../support/vitest/harbor-world.ts';

const world = useHarborWorld();
const projectFor = (namespace) => ownProjectName('test', namespace);
const setSpec = (name, spec) => world.api.patch(`${SERVERS}/${name}`, { spec });
const failuresOf = async (name) => (await world.serverStatus(name)).failures;
const UNLESS_BANNED = { matchExpressions: [{ key: 'banned', operator: 'DoesNotExist' }] };
const ban = (namespace) =>
  world.api.patch(`/api/v1/namespaces/${namespace}`, { metadata: { labels: { banned: 'yes' } } });

async function addPod(namespace, image = 'app:1') {
  await expect.poll(() => world.entries(namespace)).toHaveLength(1);
  return world.api.create(podOf(namespace, image));
}

/** Has the server replace its robots, and returns the namespace's new login. */
async function rotated(namespace, server) {
  const before = await world.login(namespace, server);
  await world.rotate(server);
  await expect.poll(async () => (await world.login(namespace, server))?.username).not.toBe(before.username);
  return world.login(namespace, server);
}

describe('a project that somebody else made first', () => {
  test('is reported, and gets neither a robot nor a pod, until its owner is trusted', async () => {
    const harbor = await world.addServer('taken');
    const project = projectFor('taken');
    harbor.addProject(project, { owner: 'mallory', isPublic: true });

    await world.api.create(tenantOf('taken', { harbor: 'taken', project: '*' }));

    await expect
      .poll(() => failuresOf('taken'))
      .toMatchObject([{ reason: 'UntrustedProject', message: expect.stringMatching(/"mallory".*trustedOwners/) }]);
    await expect.poll(() => world.warnings('taken')).toMatchObject([{ reason: 'UntrustedProject' }]);
    expect([harbor.writes(), await world.login('taken', 'taken')]).toEqual([[], undefined]);
    await expect(addPod('taken')).rejects.toThrow(`${project}, which an untrusted user created`);

    await setSpec('taken', { trustedOwners: ['mallory'] });
    await world.untilServerReady('taken');
    expect(harbor.mayPull(await world.login('taken', 'taken'), project)).toBe(true);
    expect(imagesOf(await addPod('taken'))).toEqual([`${harbor.host}/${project}/app:1`]);
  });

  test('gets no pod before Harbor has said whose it is', async () => {
    const harbor = await world.startHarbor();
    harbor.addProject(projectFor('unchecked'), { owner: 'mallory', isPublic: true });
    await world.api.create(accessSecretOf('unchecked', { username: 'nobody', password: 'Refused-Passw0rd' }));
    await world.api.create(serverOf('unchecked', harbor));
    await expect.poll(() => world.serverReady('unchecked')).toMatchObject({ status: 'False' });

    await world.api.create(tenantOf('unchecked', { harbor: 'unchecked', project: '*' }));

    await expect(addPod('unchecked')).rejects.toThrow('whose owner keyferry has not checked yet');
    expect(imagesOf(await addPod('unchecked', 'quay.io/acme/app:1'))).toEqual(['quay.io/acme/app:1']);
  });

  test("is used if it is the access user's or the first administrator's, or a proxy cache", async () => {
    const harbor = await world.startHarbor();
    await world.api.create(accessSecretOf('owners', harbor.addAdministrator('ops')));
    harbor.addProject(projectFor('owners-ops'), { owner: 'ops' });
    harbor.addProject(projectFor('owners-admin'));
    harbor.addProject('hub', { owner: 'alice', isProxyCache: true, isPublic: true });
    harbor.addProject('quay', { owner: 'mallory', isPublic: true });
    await world.api.create(serverOf('owners', harbor, { rules: ['docker.io,hub', 'quay.io,quay'] }));

    for (const namespace of ['owners-ops', 'owners-admin']) await world.addTenant(namespace, 'owners');

    await expect.poll(() => failuresOf('owners')).toMatchObject([{ target: 'spec.rules', reason: 'UntrustedProject' }]);
    expect(imagesOf(await addPod('owners-ops', ['redis:7', 'quay.io/acme/app:1']))).toEqual([
      `${harbor.host}/hub/library/redis:7`,
      'quay.io/acme/app:1',
    ]);
  });

  test('stays if it is in use, also without its master Secret, but not once it is made again', async () => {
    const harbor = await world.addServer('used');
    const project = projectFor('used');
    await world.addTenant('used', 'used');
    harbor.setOwner(project, 'alice');

    const second = await rotated('used', 'used');
    const masters = await world.api.list('/api/v1/namespaces/keyferry-system/secrets');
    const { metadata } = masters.find((master) => master.metadata.name.startsWith('master-used-used-'));
    await world.api.delete(secretPath(metadata.namespace, metadata.name));
    await expect.poll(() => world.login('used', 'used')).not.toEqual(second);
    expect(harbor.mayPull(await world.login('used', 'used'), project)).toBe(true);

    // A project's owner can give a robot any name and description.
    const { username, description } = harbor.robots().at(-1);
    harbor.deleteProject(project);
    harbor.addProject(project, { owner: 'mallory' });
    harbor.addRobot(project, { name: username.split('+')[1], description });
    await world.rotate('used');
    await expect.poll(() => failuresOf('used')).toMatchObject([{ reason: 'UntrustedProject' }]);
    expect(harbor.robots()).toHaveLength(1);
  });
});

describe("a typo in a served namespace's annotations", () => {
  function mistype(namespace, annotations) {
    // An unknown server is reported by the default one, which a later test expects to be Ready.
    onTestFinished(() => world.api.delete(`/api/v1/namespaces/${namespace}`));
    return world.annotate(namespace, annotations);
  }

  test.each([
    ['server', { 'secret-issuer': 'typo-sever' }, 'UnknownServer'],
    ['project', { project: 'comon-base' }, 'ProjectNotGranted'],
    ['granted', { project: 'common-bsae' }, 'ProjectMissing'],
    ['robot', { robot: '999', 'robot-secret': 'robot' }, 'RobotRejected'],
    ['accounts', { 'service-account': 'builder default' }, 'InvalidAnnotation'],
  ])('%s: is reported, and the Secret stays and is renewed until the grant goes', async (kind, typo, reason) => {
    const name = `typo-${kind}`;
    const harbor = await world.addServer(name, { allowedProjects: ['common-*'] });
    harbor.addProject('common-base');
    await world.addTenant(name, name, { project: 'common-base', 'service-account': 'builder' });
    await world.api.create(accountOf(name, 'builder'));
    await world.api.create(secretOf(name, 'robot', { accessSecret: 'Unused-Passw0rd' }));
    const uid = async () => (await world.api.get(secretPath(name, `harbor-${name}`)))?.metadata.uid;
    const before = await uid();

    await mistype(name, typo);

    await expect.poll(() => failuresOf(name)).toMatchObject([{ target: name, reason }]);
    await expect.poll(() => world.warnings(name)).toMatchObject([{ reason }]);
    expect(harbor.mayPull(await rotated(name, name), 'common-base')).toBe(true);
    expect([await uid(), await world.entries(name, 'builder')]).toEqual([before, [`harbor-${name}`]]);

    await setSpec(name, { allowedProjects: [] });
    await expect.poll(async () => [await uid(), harbor.robots()]).toEqual([undefined, []]);
  });

  test('costs neither a robot that it brought, nor the logins of proxy caches', async () => {
    const harbor = await world.startHarbor();
    for (const project of ['hub', 'theirs']) harbor.addProject(project);
    const spec = { createProjects: false, rules: ['docker.io,hub'], namespaceSelector: UNLESS_BANNED };
    await world.nameServer('kept', harbor, spec);
    const robot = harbor.addRobot('theirs');
    const brings = { project: 'theirs', robot: String(robot.id), 'robot-secret': 'robot' };
    await world.api.create(tenantOf('kept-brought', { harbor: 'kept', ...brings }));
    await world.api.create(secretOf('kept-brought', 'robot', { accessSecret: robot.password }));
    await world.api.create(tenantOf('kept-cached', { harbor: 'kept' }));
    await expect.poll(() => world.serverStatus('kept')).toMatchObject({ readyNamespaces: 2, failingTargets: 0 });
    const namespaces = ['kept-brought', 'kept-cached'];
    const usernames = () =>
      Promise.all(
        namespaces.map(async (name) =>
          Object.values((await world.auths(name, 'harbor-kept')) ?? {}).map(({ username }) => username),
        ),
      );

    for (const name of namespaces) await mistype(name, { harbor: 'kpet' });
    await expect.poll(() => world.serverStatus('kept')).toMatchObject({ failingTargets: 2 });
    await world.rotate('kept');

    await expect.poll(() => harbor.robots('hub')).toHaveLength(2);
    const shared = harbor.robots('hub')[1].username;
    await expect.poll(usernames).toEqual([[robot.username, shared], [shared]]);
    for (const name of namespaces) await ban(name);
    await expect.poll(usernames).toEqual([[], []]);
  });
});

describe('a move to another Harbor', () => {
  const deletePod = ({ metadata }) =>
    world.api.delete(`/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`);

  test('by annotation: the old Secret is renewed for a running pod, until the grant goes', async () => {
    const old = await world.addServer('from', { namespaceSelector: UNLESS_BANNED });
    await world.addServer('to');
    await world.addTenant('mover', 'from');
    await addPod('mover');

    await world.annotate('mover', { 'secret-issuer': 'to' });

    await expect.poll(() => world.entries('mover')).toEqual(['harbor-to']);
    expect(old.mayPull(await rotated('mover', 'from'), projectFor('mover'))).toBe(true);
    await ban('mover');
    await expect.poll(async () => [await world.login('mover', 'from'), old.robots()]).toEqual([undefined, []]);
  });

  test('of the default: the old Secret is renewed, also while there is no default, until no pod lists it', async () => {
    const namespaceSelector = { matchLabels: { test: 'default' } };
    const old = await world.addServer('old', { default: true, namespaceSelector });
    await world.api.create(tenantOf('running', {}, namespaceSelector.matchLabels));
    await expect.poll(() => world.login('running', 'old')).toBeDefined();
    const pod = await addPod('running');

    await setSpec('old', { default: false });
    await expect.poll(() => world.entries('running')).toEqual([]);
    await world.addServer('new', { default: true, namespaceSelector });

    await expect.poll(() => world.entries('running')).toEqual(['harbor-new']);
    expect(old.mayPull(await rotated('running', 'old'), projectFor('running'))).toBe(true);
    await deletePod(pod);
    await expect.poll(async () => [await world.login('running', 'old'), old.robots()]).toEqual([undefined, []]);
  });
});

test('a server that selects no namespace says so', async () => {
  await world.addServer('idle');
  expect(await world.serverReady('idle')).toMatchObject({ status: 'True', reason: 'SelectsNothing' });
});

test('deleting a suspended server leaves its Secrets and robots, also after a restart', async () => {
  const harbor = await world.addServer('paused');
  const login = await world.addTenant('paused', 'paused');
  await world.addServer('marker');
  await world.addTenant('marker', 'marker');
  await expect.poll(() => world.entries('paused')).toEqual(['harbor-paused']);
  await setSpec('paused', { suspend: true });
  await expect.poll(() => world.serverReady('paused')).toMatchObject({ reason: 'Suspended' });

  await world.api.delete(`${SERVERS}/paused`);
  await rotated('marker', 'marker');
  await world.keyferry.stopAll();
  await world.keyferry.start();
  await world.api.delete(`${SERVERS}/marker`);
  await expect.poll(() => world.login('marker', 'marker')).toBeUndefined();

  expect([await world.login('paused', 'paused'), await world.entries('paused')]).toEqual([login, ['harbor-paused']]);
  expect(harbor.mayPull(login, projectFor('paused'))).toBe(true);
});
