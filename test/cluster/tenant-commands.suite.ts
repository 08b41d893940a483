// An ImagePullSecret, as a user with only the role edit sees it. It needs a world with issuers and FOR_TENANTS.
// Each test starts where the last one ended.
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { codeBlocks } from '../support/docs.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { follow, imagePullSecretOf, pullerOf } from '../support/operator/registry-resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { run } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { waitFor } from '../support/wait.ts';

const PAGE = 'docs/imagepullsecret.md';
const SUBJECT = subjectOf('shop', 'puller');
const DELIVERED = { status: 'True', reason: 'Delivered' };

export function tenantCommandsSuite(world) {
  const asTenant = () => ({ env: { KUBECONFIG: world.cluster.developerKubeconfig } });
  const tenant = (command, ...args) => keyferryCommand(world.cluster, command, '-n', 'shop', ...args, asTenant());
  const kubectl = (...args) => world.cluster.tryKubectl('-n', 'shop', ...args, asTenant());
  const followed = (name, namespace = 'shop') => follow(world.api, imagePullSecretOf(namespace, [], { name }));
  const check = async (image) => {
    const { code, stdout } = await tenant('check', image, '-o', 'json');
    return { code, ...Object.fromEntries(JSON.parse(stdout).status.steps.map(({ name, message }) => [name, message])) };
  };

  beforeAll(async () => {
    await world.addNamespaces('shop', 'neighbour');
    await world.cluster.kubectl(
      '-n',
      'shop',
      'create',
      'rolebinding',
      'team',
      '--clusterrole=edit',
      '--user=developer',
    );
    const roleArn = world.aws.addRole(`arn:aws:iam::${ACCOUNT}:role/neighbour`, {
      trusts: [subjectOf('neighbour', 'puller')],
    });
    await world.api.create(pullerOf('neighbour'));
    await world.api.create(imagePullSecretOf('neighbour', [{ registries: [ecrHost()], aws: { roleArn } }]));
    await waitFor('the role', async () => (await kubectl('get', 'ips')).code === 0);
  });

  test("the page's steps give a tenant its Secrets", async () => {
    const { ghcr } = world.standIns;
    const { dir, remove } = scratchDirectory('tenant');
    onTestFinished(remove);
    world.aws.addRole(`arn:aws:iam::${ACCOUNT}:role/shop-pull`, { trusts: [SUBJECT] });
    const env = { ...asTenant().env, KUBECACHEDIR: dir, GITHUB_USER: ghcr.user.username, TOKEN: ghcr.user.password };

    for (const heading of ['## Amazon ECR, with your own role', '## ghcr.io, with your own token']) {
      await run('bash', ['-euc', codeBlocks(PAGE, 'sh', heading)[0]], { env });
      await run('kubectl', ['apply', '-f', '-'], { env, input: codeBlocks(PAGE, 'yaml', heading)[0] });
    }

    await Promise.all([followed('ecr').until(DELIVERED), followed('ghcr').until(DELIVERED)]);
    expect((await world.entries('shop')).toSorted()).toEqual(['ecr', 'ghcr']);
    expect(await followed('ghcr').password('ghcr.io')).toBe(ghcr.user.password);
  });

  test('kubectl and status show its own namespace, and nothing of another', async () => {
    await followed('pull', 'neighbour').until(DELIVERED);
    const [listed, credentials, events, status, ...refused] = await Promise.all([
      kubectl('get', 'ips'),
      kubectl('get', 'pullcredentials'),
      kubectl('get', 'events'),
      tenant('status'),
      tenant('status', '-A'),
      tenant('identity', 'ips/pull', '-n', 'neighbour'),
      tenant('check', 'redis', '-n', 'neighbour'),
      kubectl('get', 'pullcredentials', '-A'),
    ]);

    expect(listed.stdout).toMatch(/\necr +True .*ecr +puller +20/);
    expect(credentials.stdout).toMatch(/\nghcr +ImagePullSecret\/ghcr +ghcr\.io/);
    expect(events.stdout).toMatch(/Renewed +imagepullsecret\/ecr/);
    expect(status).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^\? operator.*✓ diagnostics +the operator answers.*shop\/ecr +True.* in 11h/s),
    });
    expect(JSON.stringify([listed, credentials, events, status])).not.toContain('neighbour');
    expect(refused).toMatchObject(Array(4).fill({ code: 1, stdout: '' }));
  });

  test("identity gives its subjects, the keys, and the audience that only the administrator's setting has", async () => {
    const { quay } = world.standIns;
    const logins = [
      { ...quay.login, quay: { robot: quay.login.quay.robot } },
      { secretRef: { name: 'ghcr-token' } },
      { registries: [ecrHost()], aws: { roleArn: `arn:aws:iam::${ACCOUNT}:role/shop-pull` } },
    ];
    const spec = { name: 'early', serviceAccountName: 'default' };
    const early = follow(world.api, await world.api.create(imagePullSecretOf('shop', logins, spec)));
    onTestFinished(() => world.api.delete(early.path));
    await early.until({ reason: 'IdentityNotAllowed' });

    const [own, named, keys, outside] = await Promise.all([
      tenant('identity', '-o', 'json'),
      tenant('identity', 'ips/early'),
      world.cluster.kubectl('get', '--raw', '/openid/v1/jwks'),
      kubectl('get', '--raw', '/openid/v1/jwks'),
    ]);

    expect(outside.stderr).toContain('Forbidden');
    expect(own.stderr).toContain(`Reading them as ${subjectOf('shop', 'default')}`);
    expect(JSON.parse(own.stdout)).toMatchObject({
      issuer: 'https://kubernetes.default.svc',
      jwks: JSON.parse(keys),
      subjects: [{ subject: SUBJECT, issuers: expect.arrayContaining(['aws', 'quay']) }],
    });
    expect(
      named.stdout
        .trimEnd()
        .split('\n')
        .slice(-3)
        .map((line) => line.split(/ +/).slice(1)),
    ).toEqual([
      ['quay', subjectOf('shop', 'default'), 'quay.io'],
      ['secretRef', '<none>', '<none>'],
      ['aws', subjectOf('shop', 'default'), 'sts.amazonaws.com'],
    ]);
    expect(named.stderr).toContain('kubectl -n shop label serviceaccount default keyferry.io/identity=allowed');
  });

  test('renew, suspend and resume work', async () => {
    const before = await followed('ecr').password(ecrHost());
    expect(await tenant('renew', 'ips/ecr')).toMatchObject({ code: 0, stdout: expect.stringContaining('lasts until') });
    expect(await followed('ecr').password(ecrHost())).not.toBe(before);

    await tenant('suspend', 'ips/ecr');
    await followed('ecr').until({ reason: 'Suspended' });
    await tenant('resume', 'ips/ecr');
    await followed('ecr').until(DELIVERED);
  });

  test('check explains its Secret, and calls no host that only a tenant has named', async () => {
    const { ghcr, proxy } = world.standIns;
    const calls = () => [ghcr.calls().length, proxy.tunnels.length];
    const before = calls();

    expect(await check(ghcr.image)).toMatchObject({
      code: 3,
      match: "kubelet uses keyferry's credentials for ghcr.io",
      registry: expect.stringContaining("no administrator's resource names ghcr.io"),
    });
    expect(calls()).toEqual(before);

    await kubectl('label', 'serviceaccount', 'puller', 'keyferry.io/identity-');
    await followed('ecr').until({ reason: 'IdentityNotAllowed' });
    expect(await check(ghcr.image)).toMatchObject({
      secrets: expect.stringContaining('ImagePullSecret ecr has no valid credentials for ecr'),
    });
  });

  test("with no operator, status calls nothing healthy, and cleanup takes only a deleted resource's", async () => {
    await world.keyferry.stopAll();
    onTestFinished(async () => {
      await world.keyferry.apply();
      await world.keyferry.start();
    });
    await kubectl('delete', 'ips', 'ecr');

    expect(await tenant('status')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/✗ diagnostics.*shop\/ghcr +Unknown +Unattended/s),
    });

    // As with the feature diagnostics off.
    const apiService = '/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.diagnostics.keyferry.io';
    await world.api.delete(apiService);
    await expect
      .poll(() => tenant('status'))
      .toMatchObject({ code: 3, stderr: expect.stringContaining('may not see whether the operator runs') });

    await kubectl('delete', 'ips', 'ghcr');
    const masters = async () =>
      (await world.api.list('/api/v1/namespaces/keyferry-system/secrets')).flatMap(
        ({ metadata }) => metadata.annotations?.['keyferry.io/source-namespace'] ?? [],
      );
    expect(await masters()).toEqual(expect.arrayContaining(['shop', 'neighbour']));
    expect(await keyferryCommand(world.cluster, 'cleanup', '--yes')).toMatchObject({ code: 0 });
    expect([await masters(), await followed('ghcr').auths(), await world.entries('shop')]).toEqual([
      ['neighbour'],
      undefined,
      [],
    ]);
    expect([await world.secret('shop', 'ghcr-token'), await world.secret('neighbour', 'pull')]).not.toContain(
      undefined,
    );
    await world.api.delete(followed('pull', 'neighbour').path);
  });
}
