// The keyferry command and the pull checks behind it. test/node/checks.test.ts compares their answers with real pods.
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ecrHost } from '../support/aws/names.ts';
import { projectOf, tenantOf } from '../support/operator/harbor-resources.ts';
import { podOf } from '../support/operator/pods.ts';
import { accountOf, secretPath } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { useHarborWorld } from '../support/vitest/harbor-world.ts';
import { checkCommandSuite } from './check-command.suite.ts';
import { statusCommandSuite } from './status-command.suite.ts';

const world = useHarborWorld();
const keyferry = (...args) => keyferryCommand(world.cluster, ...args);
const checksIn = (namespace) => `/apis/diagnostics.keyferry.io/v1alpha1/namespaces/${namespace}/pullchecks`;
const check = (spec, headers) => world.api.request('POST', checksIn('tenant'), { spec }, headers);
let harbor, image, ecr;

beforeAll(async () => {
  ecr = await world.deliver('shop');
});

describe('the status command', () => {
  statusCommandSuite(world);
});

describe('pullchecks', () => {
  test('kubectl can create one with no metadata, and explains both kinds', async () => {
    harbor = await world.addServer('main');
    await world.addTenant('tenant', 'main');
    image = `${harbor.host}/${projectOf(harbor, 'tenant')}/app:1`;
    const input = JSON.stringify({
      apiVersion: 'diagnostics.keyferry.io/v1alpha1',
      kind: 'PullCheck',
      spec: { image },
    });

    const create = () =>
      world.cluster.kubectl('create', '-n', 'tenant', '-f', '-', '-o', 'json', { input }).then(JSON.parse);
    await expect
      .poll(create)
      .toMatchObject({ spec: { serviceAccount: 'default' }, status: { result: 'NotPullable', image } });
    await expect
      .poll(() => world.cluster.kubectl('explain', 'pullchecks.spec.image'))
      .toContain('as a pod would name it');
    expect(await world.cluster.kubectl('explain', 'pullcredentials.status')).toContain('expiresAt');
    const answer = JSON.stringify(await create());
    expect(harbor.secrets().filter((secret) => answer.includes(secret))).toEqual([]);
  });

  test('the role view may check and read in its own namespace, and in no other', async () => {
    await world.api.create(accountOf('tenant', 'viewer'));
    await world.cluster.kubectl(
      'create',
      'rolebinding',
      'view',
      '-n',
      'tenant',
      '--clusterrole=view',
      '--serviceaccount=tenant:viewer',
    );
    const as = { 'impersonate-user': 'system:serviceaccount:tenant:viewer' };

    await expect.poll(async () => (await check({ image }, as)).status).toBe(201);
    expect(
      (await world.api.request('GET', checksIn('tenant').replace('checks', 'credentials'), undefined, as)).status,
    ).toBe(200);
    expect((await world.api.request('POST', checksIn('shop'), { spec: { image } }, as)).status).toBe(403);
  });

  test('contacts no host that an administrator did not name, and takes a login to no other', async () => {
    const other = await world.startHarbor();
    const challenge = { 'www-authenticate': `Bearer realm="${other.url}/service/token"` };
    harbor.fail({ path: /challenging/ }, { status: 401, headers: challenge });
    harbor.fail({ path: /redirecting/ }, { status: 307, headers: { location: `${other.url}/v2/` } });

    for (const one of [`${other.host}/a/b`, `${harbor.host}/a/challenging`, `${harbor.host}/a/redirecting`]) {
      const { status } = (await check({ image: one })).body;
      expect([status.result, status.steps.at(-1)]).toMatchObject(['Unknown', { name: 'registry', unknown: true }]);
    }
    expect(other.calls()).toEqual([]);
  });

  test.each([
    [412, 'NotPullable', 'PolicyBlocked'],
    [429, 'Unknown', 'RateLimited'],
  ])("a registry's %i is %s, with the reason %s", async (code, result, reason) => {
    harbor.fail({ path: new RegExp(`answers-${code}`) }, { status: code });
    const { status } = (await check({ image: `${harbor.host}/a/answers-${code}` })).body;
    expect([status.result, status.steps.at(-1).reason]).toEqual([result, reason]);
  });

  test('asks for no manifest by GET, which counts as a pull', async () => {
    await check({ image });
    expect(new Set(harbor.calls({ path: /app\/manifests/ }).map(({ method }) => method))).toEqual(new Set(['HEAD']));
  });

  test('names the resource that has a login, and misses the namespace', async () => {
    await world.api.create(tenantOf('missed'));
    await expect.poll(() => world.entries('missed')).toBeDefined();
    const { body } = await world.api.request('POST', checksIn('missed'), { spec: { image } });

    expect(body.status.steps.find(({ name }) => name === 'match')).toMatchObject({
      reason: 'NamespaceNotSelected',
      message: expect.stringMatching(/HarborServerConfiguration main .* does not select namespace missed/),
    });
  });

  test('tells a pod that lists a name of the past to be recreated', async () => {
    const spec = { image, admitted: true, imagePullSecrets: [{ name: 'harbor-former' }] };
    const { steps } = (await check(spec)).body.status;
    expect(steps.find(({ name }) => name === 'pullSecrets').message).toContain('recreate the pod');
  });

  test('knows the logins that are kept under a former name', async () => {
    await world.deliver('renamed');
    await world.api.create(podOf('renamed', 'localhost:1/app', { imagePullSecrets: [{ name: 'renamed' }] }));
    await world.api.patch('/apis/keyferry.io/v1alpha1/awsecrcredentials/renamed', {
      spec: { secretName: 'successor' },
    });
    await expect.poll(() => world.entries('renamed')).toEqual(['successor']);

    const spec = { image: 'localhost:1/app', admitted: true, imagePullSecrets: [{ name: 'renamed' }] };
    const { steps } = (await world.api.request('POST', checksIn('renamed'), { spec })).body.status;
    const messages = Object.fromEntries(steps.map(({ name, message }) => [name, message]));
    expect(messages.secrets).toMatch(/renamed is a former name.*recreate the pod/);
    expect(messages.match).toContain(`keyferry's credentials are for ${ecrHost()}`);
    await world.api.delete('/apis/keyferry.io/v1alpha1/awsecrcredentials/renamed');
  });

  test('never offers the registry what a tenant wrote into a copy', async () => {
    await keyferry('suspend', 'hsc/main');
    await expect.poll(() => world.serverReady('main')).toMatchObject({ reason: 'Suspended' });
    const auths = { [harbor.host]: { username: 'planted', password: 'x' } };
    await world.api.patch(secretPath('tenant', 'harbor-main'), {
      stringData: { '.dockerconfigjson': JSON.stringify({ auths }) },
    });

    await expect.poll(async () => (await check({ image })).body.status.result).toBe('Unknown');
    expect(harbor.calls().filter(({ username }) => username === 'planted')).toEqual([]);
    expect(await keyferry('resume', 'HarborServerConfiguration/main')).toMatchObject({
      code: 0,
      stdout: 'HarborServerConfiguration/main resumed\n',
    });
  });

  test('is limited in size and in rate for each caller, and names a wrong field', async () => {
    const as = { 'impersonate-user': 'eager', 'impersonate-group': 'system:masters' };
    expect(await check({ image, serviceAcount: 'x' })).toMatchObject({
      status: 422,
      body: { message: expect.stringContaining('serviceAcount') },
    });
    expect((await check({ image: 'a'.repeat(100_000) })).status).toBe(413);
    expect((await check({ image, serviceAccount: 'absent' })).body.status.result).toBe('NotPullable');

    const statuses = [];
    for (let count = 0; count < 121; count += 1) statuses.push((await check({ image: 'Invalid' }, as)).status);
    expect([statuses.at(-2), statuses.at(-1), (await check({ image })).status]).toEqual([201, 429, 201]);
  });
});

describe('check, for pods and workloads', () => {
  checkCommandSuite(world);
});

describe('the command', () => {
  test('check prints the steps without colour, or data, and its exit code is the answer', async () => {
    expect(await keyferry('check', image, '-n', 'tenant')).toEqual({
      code: 1,
      stderr: '',
      stdout: expect.stringMatching(/^✓ image .*✗ registry +\S+ has no such image.*\nNotPullable: /s),
    });
    const { code, stdout } = await keyferry('check', 'localhost:1/app', '--namespace=shop', '-o', 'yaml');
    expect([code, parse(stdout).status.result, stdout.includes(ecrHost())]).toEqual([3, 'Unknown', true]);
    const never = await world.api.create(
      podOf('tenant', [], { containers: [{ name: 'a', image, imagePullPolicy: 'Never' }] }),
    );
    expect(await keyferry('check', `po/${never.metadata.name}`, '-n', 'tenant')).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('does not pull'),
    });
    expect(await keyferry('check', image, '-n', 'absent')).toMatchObject({
      code: 1,
      stderr: 'keyferry: there is no namespace absent\n',
    });
    expect(await keyferry('check', 'pod/absent')).toMatchObject({
      code: 1,
      stderr: 'keyferry: there is no pod absent in namespace default\n',
    });
  });

  test('renew waits for a new token, and reports a refusal', async () => {
    const before = await world.password('shop', 'shop');
    expect(await keyferry('renew', 'ecrcred/shop')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('is current in 1 namespace'),
    });
    expect(await world.password('shop', 'shop')).not.toBe(before);
    for (const { code, stdout } of await Promise.all(
      [0, 1].map(() => keyferry('renew', 'ecrcred/shop', '-o', 'json')),
    )) {
      expect([code, JSON.parse(stdout).ready, stdout.includes(btoa(ecr.user.secretAccessKey))]).toEqual([
        0,
        'True',
        false,
      ]);
    }

    world.aws.refuse({ principal: ecr.user.arn }, 'AccessDeniedException');
    expect(await keyferry('renew', 'awsecrcredentials/shop')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/not Ready: AwsRefused/),
    });
    expect(await keyferry('renew', 'secret/shop')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('KIND/NAME'),
    });
  });

  test('of several kubeconfigs the first stands, and status shows what a user may see', async () => {
    await world.cluster.kubectl('create', 'clusterrole', 'reader', '--verb=list', '--resource=awsecrcredentials');
    await world.cluster.kubectl(
      'create',
      'clusterrolebinding',
      'reader',
      '--clusterrole=reader',
      '--serviceaccount=tenant:viewer',
    );
    const viewer = await world.cluster.kubeconfigFor({ namespace: 'tenant', serviceAccount: 'viewer' });
    const env = { KUBECONFIG: ['/missing', viewer, world.cluster.kubeconfig].join(':') };

    await expect
      .poll(() => keyferry('status', { env }))
      .toMatchObject({
        stdout: expect.stringMatching(/^\? operator +you may not read it.*AWSECRCredential +shop/s),
        stderr: expect.stringContaining('may not list'),
      });
  });

  test('status shows readiness, expiry and failures, also with the operator down', async () => {
    const { code, stdout } = await keyferry('status', '-A');
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /✓ leader.*AWSECRCredential +shop +False +AwsRefused \(!\) +1\/1 +in 11h5\dm.*PullSecretBinding +tenant\/.*AccessDeniedException/s,
    );
    expect((await keyferry('status')).stdout).not.toContain('PullSecretBinding');

    await world.keyferry.stopAll();
    const { install, resources } = JSON.parse((await keyferry('status', '-o', 'json')).stdout);
    expect(install).toContainEqual({
      name: 'leader',
      ok: false,
      message: expect.stringContaining('the operator is down'),
    });
    expect(resources).toContainEqual(expect.objectContaining({ name: 'shop', ready: 'False' }));
    expect(await keyferry('check', image)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^keyferry: the operator does not answer.*\n$/),
    });
    expect(await keyferry('renew', 'hsc/main', '--timeout=1s')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not finished in time'),
    });
  });

  test('with no install, each says so in one line', async () => {
    await world.cluster.kubectl('delete', '--wait=false', '-f', world.keyferry.file);
    for (const args of [['status'], ['check', 'redis'], ['suspend', 'ecrcred/shop']]) {
      await expect
        .poll(() => keyferry(...args))
        .toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^keyferry: .*not installed.*\n$/) });
    }
    expect(await keyferry('check', 'cj/nightly', '-n', 'stuck')).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('could not be asked: it is not installed'),
    });
    expect(await keyferry('check', '-n', 'stuck')).toMatchObject({ code: 1, stdout: expect.stringContaining('Fix:') });
  });
});
