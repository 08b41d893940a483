import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { accessSecretOf, projectOf, serverOf, SERVERS, tenantOf } from '../support/operator/harbor-resources.ts';
import { credentialOf, keysOf, secretPath } from '../support/operator/resources.ts';
import { useHarborWorld } from '../support/vitest/harbor-world.ts';

const world = useHarborWorld();
const expectFailure = (name, reason, text = '') =>
  expect
    .poll(() => world.serverReady(name))
    .toMatchObject({ status: 'False', reason, message: expect.stringContaining(text) });
const conditionOf = async (name, type) =>
  (await world.serverStatus(name)).conditions.find((condition) => condition.type === type);

// First, since all servers' queues add up in one metric.
test("a deleted server's queue goes with its last robot", async () => {
  const leader = await world.keyferry.leader();
  const hasQueue = async () => /queue_depth{[^}]*harbor-robots/.test(await leader.metrics());
  const harbor = await world.addServer('brief');
  await world.addTenant('brief', 'brief');
  expect(await hasQueue()).toBe(true);

  await world.api.delete(`${SERVERS}/brief`);

  await expect.poll(hasQueue).toBe(false);
  expect(harbor.robots()).toEqual([]);
  await world.annotate('brief', { 'secret-issuer': null });
});

test('status says whether the login really works, and follows the access Secret', async () => {
  const harbor = await world.startHarbor();
  harbor.settings.unhealthy = ['portal'];
  await world.api.create(serverOf('login', harbor, { serverURL: `${harbor.url}/`, version: '2.1.0' }));
  await expectFailure('login', 'NoAccessSecret', 'Secret default/login: it does not exist');

  await world.api.create(accessSecretOf('login', { ...harbor.admin, password: 'wrong' }));
  await expectFailure('login', 'LoginRefused');
  expect(await conditionOf('login', 'Authenticated')).toMatchObject({ status: 'False' });

  await world.api.patch(secretPath('default', 'login'), {
    // As Notepad saves it.
    stringData: { accessSecret: `\uFEFF${harbor.admin.password}\r\n` },
  });
  await world.untilServerReady('login');
  expect(await conditionOf('login', 'Authenticated')).toMatchObject({ status: 'True' });
  expect(await conditionOf('login', 'Healthy')).toMatchObject({
    status: 'False',
    message: expect.stringContaining('portal'),
  });
  expect(await world.cluster.kubectl('get', 'hsc', 'login', '-o', 'wide')).toMatch(/unhealthy +v2\.15\.2/);
});

test('an unknown certificate is refused until it is trusted or inSecure is set', async () => {
  await world.nameServer('tls', await world.startHarbor(), { caBundle: undefined });
  await expectFailure('tls', 'HarborUnreachable', 'certificate');
  await world.api.patch(`${SERVERS}/tls`, { spec: { inSecure: true } });
  await expect.poll(() => world.serverReady('tls')).toMatchObject({ status: 'True' });
});

test.each([
  [{ serverURL: 'harbor.example.com/api' }, 'spec.serverURL'],
  [{ caBundle: 'LS0tLS1CRUdJTg==' }, 'must be PEM'],
  [{ robotDurationDays: 0 }, 'spec.robotDurationDays'],
  [{ rules: ['docker.io'] }, 'spec.rules[0]'],
  [{ rules: ['docker.(io,hub'] }, 'missing closing )'],
])('the CRD refuses %j', async (spec, text) => {
  await expect(world.api.create(serverOf('refused', { host: '127.0.0.1:1' }, spec))).rejects.toThrow(text);
});

describe('a Harbor in trouble', () => {
  const page = '<html>Bad gateway, and a secret-looking page</html>';
  test.each([
    ['down', 'HarborUnreachable', (harbor) => harbor.fail({}, { status: 502, body: page })],
    ['behind-a-portal', 'HarborUnreachable', (harbor) => harbor.fail({}, { status: 200, body: page })],
    [
      'rate-limiting',
      'RateLimited',
      (harbor) => harbor.fail({}, { status: 429, body: page, headers: { 'retry-after': '2' } }),
    ],
    [
      'read-only',
      'HarborReadOnly',
      ({ settings }) => {
        settings.readOnly = true;
        return () => (settings.readOnly = false);
      },
    ],
  ])('%s: old Secrets stay, calls back off, and it heals', async (name, reason, breakIt) => {
    const harbor = await world.addServer(name);
    const tenants = Array.from({ length: 20 }, (_, index) => `${name}-${index}`);
    const logins = await Promise.all(tenants.map((tenant) => world.addTenant(tenant, name)));
    const current = () => Promise.all(tenants.map((tenant) => world.login(tenant, name)));
    const recover = breakIt(harbor);
    const [brokenAt, before] = [Date.now(), harbor.calls().length];

    await world.rotate(name);
    await expectFailure(name, reason);
    await expect.poll(() => harbor.calls().at(-1).time - brokenAt).toBeGreaterThan(1500);
    expect(await current()).toEqual(logins);
    expect(JSON.stringify(await world.serverStatus(name))).not.toContain('secret-looking');
    // Of twenty namespaces, only the eight that were under way and one for each retry got as far as the fault.
    const faults = harbor
      .calls()
      .slice(before)
      .filter(({ status, method }) => status >= 400 || (name === 'behind-a-portal' && method === 'GET'));
    expect(faults.length).toBeLessThan(20);

    recover();
    await expect
      .poll(async () => (await current()).filter((login, at) => login.password === logins[at].password))
      .toEqual([]);
    await world.untilServerReady(name);
  });

  test('promise 8: one that hangs delays neither another server nor ECR', async () => {
    const harbor = await world.addServer('hanging');
    harbor.hang({});
    await Promise.all(
      Array.from({ length: 80 }, (_, index) => world.api.create(tenantOf(`hanging-${index}`, { harbor: 'hanging' }))),
    );

    await world.addServer('other');
    await world.addTenant('other', 'other');
    await world.deliver('ecr');

    await expectFailure('hanging', 'HarborUnreachable', 'no answer within 10 s');
    const messages = (await world.keyferry.leader()).lines().map(({ name, msg }) => `${name} ${msg}`);
    expect(messages.find((line) => ['other created a robot', 'hanging cannot use Harbor'].includes(line))).toBe(
      'other created a robot',
    );
    await world.api.patch(`${SERVERS}/hanging`, { spec: { suspend: true } });
  });

  test("a proxy's 504 for one project is that namespace's failure alone", async () => {
    const harbor = await world.addServer('gateway', { allowedProjects: ['slow'] });
    harbor.addProject('slow');
    const recover = harbor.fail({ path: /projects\/slow/ }, { status: 504, body: page });

    await world.api.create(tenantOf('gateway-slow', { harbor: 'gateway', project: 'slow' }));
    await expectFailure('gateway', 'HarborUnreachable', 'gateway-slow: failed to read project slow: HTTP 504');
    await world.addTenant('gateway-healthy', 'gateway');

    const lines = (await world.keyferry.leader()).lines();
    expect(lines.filter(({ name, msg }) => name === 'gateway' && msg === 'cannot use Harbor')).toEqual([]);
    recover();
    await world.untilServerReady('gateway');
  });

  test.each([
    [412, 'PolicyBlocked'],
    [429, 'RateLimited'],
  ])('HTTP %i for one project is %s, and no outage', async (status, reason) => {
    const name = `answers-${status}`;
    const harbor = await world.addServer(name, { allowedProjects: ['held'] });
    harbor.addProject('held');
    harbor.fail({ path: /projects\/held/ }, { status });

    await world.api.create(tenantOf(`${name}-held`, { harbor: name, project: 'held' }));

    await expectFailure(name, reason, `${name}-held: failed to read project held: HTTP ${status}`);
    await world.addTenant(name, name);
    expect(await conditionOf(name, 'Authenticated')).toMatchObject({ status: 'True' });
  });

  test('while one namespace is pending, status follows the others', async () => {
    const harbor = await world.addServer('pending', { allowedProjects: ['slow'] });
    harbor.addProject('slow');
    const { promise: released, resolve: release } = Promise.withResolvers();
    // Three slow calls outlast the test, and each leaves room for a stall before its timeout of 10 s.
    harbor.intercept({ path: /robots|projects\/slow/ }, () => Promise.race([released, setTimeout(6000)]));
    await world.api.create(tenantOf('pending-slow', { harbor: 'pending', project: 'slow' }));
    const status = () => world.serverStatus('pending');
    const progressing = { selectedNamespaces: 1, readyNamespaces: 0, failingTargets: 0 };
    await expect.poll(status).toMatchObject(progressing);

    await world.api.create(tenantOf('pending-wrong', { harbor: 'pending', robot: '7' }));
    await expect.poll(status).toMatchObject({ readyNamespaces: 0, failures: [{ target: 'pending-wrong' }] });
    await world.annotate('pending-wrong', { harbor: null, robot: null });
    await expect.poll(status).toMatchObject(progressing);

    release();
    await world.untilServerReady('pending');
  });

  test('a proxy cache that fails on a first install, or after a lost master, costs no other login', async () => {
    const harbor = await world.startHarbor();
    for (const project of ['broken', 'hub']) harbor.addProject(project);
    const body = { errors: [{ code: 'UNKNOWN', message: 'internal server error' }] };
    const breakIt = () => harbor.fail({ path: /projects\/broken/ }, { status: 500, body });
    const auths = async () => (await world.auths('partial', 'harbor-partial')) ?? {};
    const keys = async () => Object.keys(await auths()).toSorted();
    const [broken, hub] = [`${harbor.host}/broken/`, `${harbor.host}/hub/`];
    const recover = breakIt();

    await world.nameServer('partial', harbor, { rules: ['quay.io,broken', 'docker.io,hub'] });
    await world.api.create(tenantOf('partial', { harbor: 'partial' }));
    await expect.poll(keys).toEqual([harbor.host, hub]);
    await expectFailure('partial', 'HarborRefused', 'spec.rules: failed to read project broken');
    recover();
    await expect.poll(keys).toEqual([harbor.host, broken, hub]);

    const before = await auths();
    breakIt();
    const masters = await world.api.list('/api/v1/namespaces/keyferry-system/secrets');
    const { metadata } = masters.find((master) => master.metadata.name.startsWith('master-partial--'));
    await world.api.delete(secretPath(metadata.namespace, metadata.name));
    await expect.poll(async () => (await auths())[hub]).not.toEqual(before[hub]);
    expect(await auths()).toEqual({ ...before, [hub]: expect.anything() });
  });

  test('one that lets no robot create robots: the old Secret stays, and status hints at 2.14.1', async () => {
    const harbor = await world.addServer('denied');
    const login = await world.addTenant('denied', 'denied');
    harbor.settings.denyRobotCreation = true;
    const refusals = () => harbor.writes().filter(({ status }) => status === 403);

    await world.rotate('denied');

    await expectFailure('denied', 'HarborRefused', '2.14.1');
    await expect.poll(() => refusals().length).toBe(2);
    expect(refusals()[1].time - refusals()[0].time).toBeGreaterThan(3000);
    expect(await world.login('denied', 'denied')).toEqual(login);
  });

  test('a project that exists and may not be read is a rights error, and is not created again', async () => {
    const harbor = await world.addServer('forbidden');
    await world.addTenant('forbidden', 'forbidden');
    harbor.fail(
      { method: 'GET', path: /projects\/./ },
      { status: 403, body: { errors: [{ code: 'FORBIDDEN', message: 'forbidden' }] } },
    );

    await world.rotate('forbidden');

    await expectFailure(
      'forbidden',
      'HarborRefused',
      `failed to read project ${projectOf(harbor, 'forbidden')}: HTTP 403 FORBIDDEN`,
    );
    expect(harbor.calls({ method: 'POST', path: /projects/ })).toHaveLength(1);
  });
});

describe('the default server', () => {
  const harbors = {};
  const secretsOf = async (namespace) =>
    (await world.api.list(`/api/v1/namespaces/${namespace}/secrets?labelSelector=keyferry.io/role=copy`)).map(
      ({ metadata }) => metadata.name,
    );

  test('serves existing and new namespaces that name none, but not kube-* or ours', async () => {
    await world.api.create({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'existing', annotations: { team: 'a' } },
    });
    harbors.first = await world.addServer('first', { default: true });
    await world.addNamespaces('new');

    await expect
      .poll(() => Promise.all(['existing', 'new'].map(secretsOf)))
      .toEqual([['harbor-first'], ['harbor-first']]);
    expect(await Promise.all(['kube-system', 'kube-public', 'keyferry-system', 'other'].map(secretsOf))).toEqual([
      [],
      [],
      [],
      ['harbor-other'],
    ]);
  });

  test('reports a namespace that names an unknown server', async () => {
    await world.api.create(tenantOf('lost', { 'secret-issuer': 'nowhere' }));

    await expectFailure('first', 'UnknownServer', '"nowhere"');
    await expect.poll(() => world.warnings('lost')).toMatchObject([{ reason: 'UnknownServer' }]);
    expect(projectOf(harbors.first, 'lost')).toBeUndefined();
    await world.annotate('lost', { 'secret-issuer': null });
  });

  test('is the only one: a second is refused, and can take over once the first steps down', async () => {
    harbors.second = await world.addServer('second');
    const makeDefault = (name, value) => world.api.patch(`${SERVERS}/${name}`, { spec: { default: value } });
    await expect(makeDefault('second', true)).rejects.toThrow('HarborServerConfiguration first is the default already');
    await expect(world.api.create(serverOf('third', harbors.second, { default: true }))).rejects.toThrow(
      'default already',
    );

    await makeDefault('first', false);
    await makeDefault('second', true);

    await expect
      .poll(() => Promise.all([secretsOf('existing'), world.entries('existing')]))
      .toEqual([['harbor-second'], ['harbor-second']]);
    await expect.poll(() => harbors.first.robots()).toEqual([]);
  });

  test('stands if a newer one got in while the webhook was down', async () => {
    await world.keyferry.stopAll('SIGKILL');
    await world.nameServer('third', harbors.first, { default: true });
    await world.keyferry.start();

    await expectFailure('third', 'SecondDefault', 'second is the default already');
    expect(await secretsOf('existing')).toEqual(['harbor-second']);
  });
});

test('a contested name goes to the older resource, whatever its kind', async () => {
  await world.addServer('elder');
  const login = await world.addTenant('contested', 'elder');
  const { creationTimestamp } = (await world.api.get(`${SERVERS}/elder`)).metadata;
  // Creation times have whole seconds.
  await expect.poll(Date.now).toBeGreaterThan(Date.parse(creationTimestamp) + 1000);

  await world.api.create(credentialOf('contested', keysOf(world.aws.addUser()), { secretName: 'harbor-elder' }));

  await expect
    .poll(() => world.ready('contested'))
    .toMatchObject({ reason: 'SecretClaimed', message: expect.stringContaining('HarborServerConfiguration elder') });
  expect(await world.login('contested', 'elder')).toEqual(login);
});
