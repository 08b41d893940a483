// Each test starts where the last one ended.
import { expect, onTestFinished, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { pathOf } from '../support/cluster/api.ts';
import { podControllerOf } from '../support/operator/pods.ts';
import { registryCredentialOf } from '../support/operator/registry-resources.ts';
import { accountOf, credentialOf, keysOf, secretOf } from '../support/operator/resources.ts';
import { CLI, keyferryCommand } from '../support/package.ts';
import { dockerConfigFor, manifestsOf, PULL_TYPE, runPlan } from '../support/plan.ts';
import { startProgram } from '../support/process/program.ts';
import { attempt } from '../support/process/run.ts';
import { useWorld } from '../support/vitest/world.ts';

const world = useWorld({ install: { createNamespace: false, namespace: 'default' } });
const cleanup = (...args) => keyferryCommand(world.cluster, 'cleanup', ...args);
const ours = () =>
  world.cluster.kubectl('get', 'secrets,leases', '-A', '-l', 'app.kubernetes.io/managed-by=keyferry', '-o', 'name');

test('beside a running keyferry, it removes only what a reinstall orphaned', async () => {
  await world.deliver('orphan');
  await world.cluster.kubectl('delete', 'crd', 'awsecrcredentials.keyferry.io');
  await world.keyferry.apply();
  await world.deliver('wanted');
  await world.cluster.kubectl('label', 'deployment', 'keyferry', 'app.kubernetes.io/name=platform', '--overwrite');

  const { code, stdout } = await cleanup('--yes');

  expect(code).toBe(0);
  expect(stdout).toMatch(/Secret +orphan +orphan +delivered for AWSECRCredential\/orphan/);
  expect(stdout).not.toContain('wanted');
  expect([await world.secret('orphan', 'orphan'), await world.entries('orphan')]).toEqual([undefined, []]);
  expect(await ours()).toMatch(/keyferry-tls.*master-wanted.*secret\/wanted/s);
});

test('an adopted Secret and its entry stay, without our marks', async () => {
  await world.addNamespaceWithAccount('own');
  await world.api.create(secretOf('own', 'own', dockerConfigFor(ecrHost()), PULL_TYPE));
  const resource = await world.api.create(credentialOf('own', keysOf(world.aws.addUser()), { adopt: true }));
  await world.untilReady('own');
  const { data } = await world.secret('own', 'own');
  await world.keyferry.stopAll();
  await world.api.delete(pathOf(resource));

  expect(await cleanup('--yes')).toMatchObject({ code: 0, stdout: expect.stringMatching(/own +own +.*adopted/) });

  const left = [
    await world.secret('own', 'own'),
    await world.api.get('/api/v1/namespaces/own/serviceaccounts/default'),
  ];
  expect(left).toMatchObject([{ data }, { imagePullSecrets: [{ name: 'own' }] }]);
  expect(JSON.stringify(left.map(({ metadata }) => [metadata.labels, metadata.annotations]))).not.toContain('keyferry');
});

test('keyferry operator delivers from outside the cluster', async () => {
  await world.keyferry.stopAll();
  const config = world.keyferry.scratch.write('dev.yaml', {
    install: { namespace: 'default', createNamespace: false, env: { AWS_ENDPOINT_URL: world.aws.url } },
  });
  const args = [CLI, 'operator', '--config', config, '--kubeconfig', world.cluster.kubeconfig, '--context', 'local'];
  const operator = startProgram(process.execPath, args, {
    dir: world.keyferry.scratch.dir,
    env: { KEYFERRY_PORT: '0', KEYFERRY_HEALTH_PORT: '0' },
  });
  onTestFinished(() => operator.stop());

  await world.addNamespaces('dev');
  await world.api.create(credentialOf('dev', keysOf(world.aws.addUser())));

  await world.untilReady('dev');
  expect(await operator.stop('SIGINT')).toBe(0);
});

test('after an uninstall it lists everything, asks, and spares what is not ours', async () => {
  await world.api.create(accountOf('wanted', 'mixed'));
  const rescued = await world.api.create(
    accountOf('orphan', 'rescued', { metadata: { annotations: { 'keyferry.io/rescues': '{}', theirs: 'stays' } } }),
  );
  const { metadata } = await world.api.get('/api/v1/namespaces/wanted/serviceaccounts/default');
  await world.api.patch('/api/v1/namespaces/wanted/serviceaccounts/mixed', {
    metadata: { annotations: metadata.annotations },
    imagePullSecrets: [{ name: 'theirs' }, { name: 'wanted' }],
  });
  const { labels, annotations } = (await world.secret('wanted', 'wanted')).metadata;
  await world.api.create(secretOf('orphan', 'clone', { a: 'b' }, { metadata: { labels, annotations } }));
  await world.cluster.kubectl('delete', 'deployment', 'keyferry');
  const before = await ours();

  for (const input of ['', 'no\n']) {
    expect(await cleanup({ input })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/APIService.*Nothing was removed/s),
    });
  }
  expect(await ours()).toBe(before);

  expect(await cleanup({ input: 'y\n' })).toMatchObject({ code: 0, stderr: '' });
  expect([await ours(), await world.entries('wanted', 'mixed')]).toEqual(['secret/clone\n', ['theirs']]);
  expect((await world.api.get(pathOf(rescued))).metadata.annotations).toEqual({ theirs: 'stays' });
  expect((await cleanup()).stdout).toBe('Nothing is left over.\n');
});

test("it needs less memory than a tenant's ServiceAccounts take", async () => {
  const metadata = { annotations: { filler: 'x'.repeat(250_000) } };
  await Promise.all(
    Array.from({ length: 200 }, (_, index) => world.api.create(accountOf('wanted', `large-${index}`, { metadata }))),
  );
  const args = ['--max-old-space-size=48', CLI, 'cleanup', '--kubeconfig', world.cluster.kubeconfig];

  expect(await attempt(process.execPath, args)).toEqual({ code: 0, stdout: 'Nothing is left over.\n', stderr: '' });
});

test('with no cluster or no rights, it says so in one line', async () => {
  const tenant = await world.cluster.kubeconfigFor({ namespace: 'wanted', serviceAccount: 'default' });
  const away = await world.cluster.kubeconfigFor({
    namespace: 'wanted',
    serviceAccount: 'default',
    server: 'https://127.0.0.1:1',
  });

  for (const [flag, value, cause] of [
    ['--kubeconfig', tenant, 'forbidden'],
    ['--kubeconfig', away, 'ECONNREFUSED'],
    ['--kubeconfig', '/missing', 'ENOENT'],
    ['--context', 'typo', 'typo'],
  ]) {
    expect(await cleanup(flag, value)).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(new RegExp(`^keyferry: .*${cause}.*\n$`)),
    });
  }
});

test("with no keyferry but a tenant's Deployment of that name, plan shows what moving in would adopt", async () => {
  await world.cluster.kubectl(
    'delete',
    '--ignore-not-found',
    'deployment/keyferry',
    'crd/registrycredentials.keyferry.io',
  );
  await world.addNamespaces('move', 'move-new');
  const containers = [{ name: 'app', image: 'app', env: [{ name: 'KEYFERRY_FEATURES', value: 'harbor' }] }];
  await world.api.create(
    podControllerOf('Deployment', { namespace: 'move', name: 'keyferry', replicas: 0 }, 'app', { containers }),
  );
  for (const namespace of ['default', 'move'])
    await world.api.create(secretOf(namespace, 'move', dockerConfigFor('ghcr.io'), PULL_TYPE));
  const resource = registryCredentialOf('move', [{ secretRef: { namespace: 'default', name: 'move' } }], {
    adopt: true,
  });
  const file = world.keyferry.scratch.write('move.yaml', manifestsOf(resource));

  const { stdout } = await runPlan(world.cluster.kubeconfig, '-f', file, '--no-prune', '-o', 'json');

  const { secrets, ...rest } = JSON.parse(stdout);
  expect(rest).toMatchObject({ result: 'changed', warnings: [expect.stringContaining('keyferry is not installed')] });
  expect(secrets.filter(({ name }) => name === 'move')).toMatchObject([
    { action: 'adopt', namespace: 'move' },
    { action: 'create', namespace: 'move-new' },
  ]);
});
