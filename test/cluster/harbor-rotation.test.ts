import { describe, expect, test } from 'vitest';
import { pathOf } from '../support/cluster/api.ts';
import { projectOf, SERVERS, tenantOf } from '../support/operator/harbor-resources.ts';
import { secretOf, secretPath } from '../support/operator/resources.ts';
import { useHarborWorld } from '../support/vitest/harbor-world.ts';

const world = useHarborWorld({ install: { features: { harbor: true, diagnostics: false } } });
const DAY = 86_400_000;
const usernames = (harbor) => harbor.robots().map(({ username }) => username);
const crash = () => world.keyferry.stopAll('SIGKILL');

async function masters(server) {
  const all = await world.api.list('/api/v1/namespaces/keyferry-system/secrets?labelSelector=keyferry.io/role=master');
  return all.filter(({ metadata }) => metadata.annotations['keyferry.io/source'].includes(`/${server}/`));
}
const deleteMasters = async (server) =>
  Promise.all(
    (await masters(server)).map(({ metadata }) => world.api.delete(secretPath(metadata.namespace, metadata.name))),
  );

/** A namespace whose first robot lives a few seconds, and whose later ones live long. */
async function withShortFirstRobot(name, lifeMs) {
  const harbor = await world.addServer(name, { robotDurationDays: 1 }, { dayMs: lifeMs });
  const first = await world.addTenant(name, name);
  harbor.settings.dayMs = DAY;
  const works = async () => harbor.mayPull(await world.login(name, name), projectOf(harbor, name));
  return { harbor, first, works };
}

test("promise 4: at half of the life that Harbor gave: a new robot, the Secret, and after an overlap the old robot's deletion", async () => {
  const { harbor, first, works } = await withShortFirstRobot('turning', 12_000);
  const [{ expiresAt }] = harbor.robots();

  await expect.poll(() => usernames(harbor)).not.toContain(first.username);

  const [, creation] = harbor.calls({ method: 'POST', path: /robots/ });
  const [deletion] = harbor.calls({ method: 'DELETE' });
  const delivery = world.keyferry
    .writes()
    .findLast(({ namespace, resource }) => namespace === 'turning' && resource === 'secrets');
  expect(creation.time).toBeGreaterThan(expiresAt - 8000);
  expect(delivery.time).toBeGreaterThanOrEqual(creation.time);
  expect(deletion.time).toBeGreaterThanOrEqual(Math.min(expiresAt, (delivery.time + expiresAt) / 2) - 50);
  expect([await works(), harbor.robots().length]).toEqual([true, 1]);
  expect(harbor.writes().filter(({ method }) => ['PUT', 'PATCH'].includes(method))).toEqual([]);
  await expect.poll(async () => (await world.bindings('turning'))[0].spec.robotId).toBe(String(harbor.robots()[0].id));
});

describe('a crash in a rotation leaves a working credential, and in the end no stray robot', () => {
  const crashAt = (harbor, match) =>
    new Promise((resolve) => {
      const undo = harbor.intercept(match, async () => {
        undo();
        await crash();
        resolve();
      });
    });

  /** Holds the rotation at a step, by having the API server refuse the write that comes next. */
  async function crashAtRefusal(name, namespace, isReached) {
    const metadata = { name };
    const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['secrets'] };
    // A webhook with nobody behind it.
    const webhook = {
      name: 'refuse.example.com',
      clientConfig: { url: 'https://127.0.0.1:1' },
      rules: [rule],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    };
    const refusal = {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata,
      webhooks: [webhook],
    };
    await world.api.create(refusal);
    await isReached();
    await crash();
    await world.api.delete(pathOf(refusal));
  }
  const untilRefused = (name, reason) => () => expect.poll(() => world.serverReady(name)).toMatchObject({ reason });

  const steps = {
    'robot-created': ({ harbor }) => crashAt(harbor, { method: 'POST', path: /robots/ }),
    'master-refused': ({ name }) => crashAtRefusal(name, 'keyferry-system', untilRefused(name, 'MasterWriteFailed')),
    'master-written': ({ name, harbor }) =>
      crashAtRefusal(name, name, async () => {
        await untilRefused(name, 'WriteFailed')();
        // The Secret still holds the first robot, so status has that one's expiry.
        const { expiresAt } = await world.serverStatus(name);
        expect(Date.parse(expiresAt)).toBeLessThanOrEqual(harbor.robots()[0].expiresAt + 1000);
      }),
    'secret-written': async ({ name, first }) => {
      await expect.poll(() => world.login(name, name), { interval: 10 }).not.toEqual(first);
      await crash();
    },
    'robot-deleted': ({ harbor }) => crashAt(harbor, { method: 'DELETE' }),
  };

  test.each(Object.keys(steps))('%s', async (name) => {
    const { harbor, first, works } = await withShortFirstRobot(name, 14_000);
    const [{ expiresAt }] = harbor.robots();

    await steps[name]({ name, harbor, first });
    // So that the orphan is out of its overlap soon. Any earlier, and the operator might renew it before the crash.
    const newest = harbor.robots().at(-1);
    if (['robot-created', 'master-refused'].includes(name)) newest.expiresAt = newest.createdAt + 8000;
    expect(harbor.calls({ method: 'POST', path: /robots/ })).toHaveLength(2);
    expect((await works()) || Date.now() >= expiresAt).toBe(true);
    await world.keyferry.start();

    await expect.poll(async () => [await works(), harbor.robots().length]).toEqual([true, 1]);
    await world.untilServerReady(name);
  });
});

test('a robot whose master Secret is lost is rotated, and the Secret stays meanwhile', async () => {
  const { harbor, first, works } = await withShortFirstRobot('lost', DAY);
  const recover = harbor.fail({}, { status: 503, body: 'down' });

  await deleteMasters('lost');
  await expect.poll(() => world.serverReady('lost')).toMatchObject({ status: 'False' });
  expect(await world.login('lost', 'lost')).toEqual(first);
  harbor.robots()[0].expiresAt = Date.now() + 8000;
  recover();

  await expect.poll(() => usernames(harbor)).not.toContain(first.username);
  expect([await works(), harbor.robots().length]).toEqual([true, 1]);
});

test('a robot that is disabled in Harbor is reported, and one that is deleted there is replaced', async () => {
  const { harbor, works } = await withShortFirstRobot('meddled', 20_000);
  const [robot] = harbor.robots();

  robot.disabled = true;
  await expect.poll(() => world.serverReady('meddled')).toMatchObject({ reason: 'RobotDisabled' });
  harbor.deleteRobot(robot.id);
  await expect.poll(works).toBe(true);
});

test("the robots of deleted namespaces go, also with no master Secret, and other people's stay", async () => {
  const harbor = await world.addServer('swept');
  for (const name of ['swept-live', 'swept-away', 'swept-unknown', 'swept-foreign'])
    await world.addTenant(name, 'swept');
  // The robot of a cluster whose backup this one was restored from.
  const [foreign] = harbor.robots(projectOf(harbor, 'swept-foreign'));
  foreign.description = foreign.description.replace(/cluster=\S+/, 'cluster=another');
  const stranger = harbor.addRobot(projectOf(harbor, 'swept-away'), { name: 'ci' });
  for (let index = 0; index < 120; index += 1) harbor.addProject(`aaa-${index}`);

  await world.api.delete('/api/v1/namespaces/swept-live');
  await expect.poll(() => harbor.robots(projectOf(harbor, 'swept-live'))).toEqual([]);
  await crash();
  const unknown = (await masters('swept')).find(({ metadata }) => metadata.name.includes('swept-unknown'));
  await world.api.delete(secretPath('keyferry-system', unknown.metadata.name));
  await world.cluster.kubectl('delete', 'namespace', 'swept-away', 'swept-unknown', 'swept-foreign', '--timeout=120s');
  await world.keyferry.start();

  await expect.poll(() => usernames(harbor)).toEqual([foreign.username, stranger.username]);
  await expect.poll(() => masters('swept')).toHaveLength(1);
  expect(harbor.calls({ method: 'DELETE', path: /projects/ })).toEqual([]);
});

test('promise 7: a restart writes nothing, to Harbor or to the cluster', async () => {
  const harbor = await world.startHarbor();
  harbor.addProject('hub');
  await world.nameServer('quiet', harbor, { rules: ['docker.io,hub'] });
  await world.addTenant('quiet', 'quiet');
  await world.api.create(tenantOf('quiet-wrong', { harbor: 'quiet', robot: '1' }));
  await expect
    .poll(() => world.serverStatus('quiet'))
    .toMatchObject({ readyNamespaces: 1, failures: [{ target: 'quiet-wrong' }] });
  await expect
    .poll(() => Promise.all([world.warnings('quiet-wrong'), world.bindings('quiet')]))
    .toMatchObject([[{}], [{ status: { conditions: [{ reason: 'Attached' }] } }]]);
  await world.keyferry.stopAll();
  const ours = () =>
    world.keyferry.writes().filter(({ namespace = '', name = '' }) => `${namespace}/${name}`.includes('quiet'));
  const before = [harbor.writes(), ours()];

  await world.keyferry.start();
  await world.addServer('marker');
  await world.addTenant('marker', 'marker');
  await expect.poll(() => world.serverStatus('marker')).toMatchObject({ readyNamespaces: 1 });

  expect([harbor.writes(), ours()]).toEqual(before);
});

describe('promise 9', () => {
  test('deleting a server removes its Secrets, entries, bindings and robots, and no project', async () => {
    const harbor = await world.startHarbor();
    harbor.addProject('hub');
    await world.nameServer('leaving', harbor, { rules: ['docker.io,hub'] });
    await world.addTenant('leaving', 'leaving');
    await world.untilServerReady('leaving');
    await crash();

    await world.api.delete(`${SERVERS}/leaving`);
    await world.keyferry.start();

    const left = () =>
      Promise.all([
        world.login('leaving', 'leaving'),
        world.entries('leaving'),
        world.bindings('leaving'),
        harbor.robots(),
        masters('leaving'),
      ]);
    await expect.poll(left).toEqual([undefined, [], [], [], []]);
    expect(harbor.projects()).toHaveLength(2);
  });

  test('losing the CRD deletes no robot, and a recreated server takes them over', async () => {
    const { harbor, first, works } = await withShortFirstRobot('restored', DAY);
    const { spec } = await world.api.get(`${SERVERS}/restored`);

    await world.cluster.kubectl('delete', 'crd', 'harborserverconfigurations.keyferry.io');
    await world.keyferry.apply();
    await world.api.create({
      apiVersion: 'keyferry.io/v1alpha1',
      kind: 'HarborServerConfiguration',
      metadata: { name: 'restored' },
      spec,
    });
    await world.untilServerReady('restored');

    expect([await world.login('restored', 'restored'), await works(), harbor.writes().length]).toEqual([
      first,
      true,
      2,
    ]);
    expect(await world.login('quiet', 'quiet')).toBeDefined();
    await world.api.delete(`${SERVERS}/restored`);
    await expect.poll(() => harbor.robots()).toEqual([]);
  });
});

test("promise 10: a namespace that is made again gets nothing of its last tenant's", async () => {
  const harbor = await world.addServer('reborn');
  harbor.addProject('theirs');
  const robot = harbor.addRobot('theirs');
  const brings = { harbor: 'reborn', project: 'theirs', robot: String(robot.id), 'robot-secret': 'robot' };
  await world.api.create(tenantOf('reborn-brought', brings));
  await world.api.create(secretOf('reborn-brought', 'robot', { accessSecret: robot.password }));
  await expect.poll(() => world.login('reborn-brought', 'reborn')).toBeDefined();
  const former = await world.addTenant('reborn-own', 'reborn');
  await crash();

  await world.cluster.kubectl('delete', 'namespace', 'reborn-brought', 'reborn-own');
  await world.api.create(tenantOf('reborn-brought', brings));
  await world.api.create(tenantOf('reborn-own', { harbor: 'reborn' }));
  await world.keyferry.start();

  await expect
    .poll(() => world.serverStatus('reborn'))
    .toMatchObject({ readyNamespaces: 1, failures: [{ reason: 'NoRobotSecret' }] });
  expect(await world.login('reborn-brought', 'reborn')).toBeUndefined();
  await expect.poll(() => usernames(harbor)).not.toContain(former.username);
});

test('a robot whose secret was refreshed in Harbor is replaced, and a disabled one is not', async () => {
  const { harbor, works } = await withShortFirstRobot('refreshed', 60_000);
  const [first] = harbor.robots();

  first.password = 'Refreshed-by-an-admin';
  await expect.poll(works).toBe(true);
  expect(harbor.calls({ path: /^\/v2\/$/ }).map(({ status }) => status)).toContain(401);

  harbor.robots()[1].disabled = true;
  await world.rotate('refreshed');
  await expect.poll(() => world.serverReady('refreshed')).toMatchObject({ reason: 'RobotDisabled' });
  expect(await works()).toBe(false);
});

test("one tenant's mistake keeps no shared robot alive", async () => {
  const harbor = await world.startHarbor({ dayMs: 3_600_000 });
  harbor.addProject('hub');
  await world.nameServer('shared', harbor, { rules: ['docker.io,hub'], allowedProjects: ['absent'] });
  await world.addTenant('shared', 'shared');
  await world.annotate('shared', { project: 'absent' });
  await expect.poll(() => world.serverReady('shared')).toMatchObject({ reason: 'ProjectMissing' });

  await world.rotate('shared');

  const keyrings = async () => (await masters('shared')).map(({ data }) => JSON.parse(atob(data['credentials.json'])));
  await expect
    .poll(async () => (await keyrings()).find(({ access }) => access).retired)
    .toMatchObject([{ deleteAt: expect.any(Number) }]);
});

test('a server that moves to another Harbor leaves the robots there alone', async () => {
  await withShortFirstRobot('moving', DAY);
  const next = await world.startHarbor();
  const { username, password } = next.addSystemRobot();
  // This one gets the id that ours had, and we may not read it.
  next.addSystemRobot();
  await world.api.patch(secretPath('default', 'moving'), {
    stringData: { accessKey: username, accessSecret: password },
  });
  await world.api.patch(`${SERVERS}/moving`, { spec: { serverURL: next.host, caBundle: next.ca } });
  await expect.poll(() => next.robots()).toHaveLength(1);

  await world.annotate('moving', { 'secret-issuer': null });

  await expect.poll(async () => [next.robots(), (await masters('moving')).length]).toEqual([[], 1]);
});
