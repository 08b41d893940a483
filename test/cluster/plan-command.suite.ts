// What `keyferry plan` tells, and to whom. Each test starts where the last one ended, and none applies its plan.
import { mkdirSync, readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { ecrHost } from '../support/aws/names.ts';
import { pathOf } from '../support/cluster/api.ts';
import { codeBlocks } from '../support/docs.ts';
import { accessSecretOf, serverOf } from '../support/operator/harbor-resources.ts';
import { podOf, ruleOf } from '../support/operator/pods.ts';
import { follow, imagePullSecretOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { accountOf, credentialOf, keysOf, namespaceOf, secretOf } from '../support/operator/resources.ts';
import { CLI, keyferryCommand } from '../support/package.ts';
import { dockerConfigFor, manifestsOf, PULL_TYPE, runPlan } from '../support/plan.ts';
import { attempt } from '../support/process/run.ts';
import { waitFor } from '../support/wait.ts';

const HUB = { secretRef: { namespace: 'default', name: 'plan-hub' } };
const QUAY = { secretRef: { namespace: 'default', name: 'plan-quay' } };
const labelled = (resource) => ({ ...resource, metadata: { ...resource.metadata, labels: { test: 'plan' } } });
const team = (spec, logins = [HUB, QUAY]) => labelled(registryCredentialOf('team', logins, spec));

export function planCommandSuite(world) {
  const fileOf = (...objects) => world.keyferry.scratch.write('plan.yaml', manifestsOf(...objects));
  const planAs = (kubeconfig, objects, ...args) =>
    runPlan(kubeconfig, '-f', fileOf(...objects), '-l', 'test=plan', ...args);
  const plan = (objects, ...args) => planAs(world.cluster.kubeconfig, objects, ...args);
  const planned = async (...objects) => JSON.parse((await plan(objects, '-o', 'json')).stdout);
  const addPod = (namespace, name, image, labels) =>
    world.api.create(podOf(namespace, image, { metadata: { name, labels }, imagePullSecrets: [{ name: 'team' }] }));

  async function userWith(name, roleRef, namespace) {
    await world.api.create(accountOf('default', name));
    await world.api.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
      metadata: { name, namespace },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: roleRef },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
    });
    return world.cluster.kubeconfigFor({ namespace: 'default', serviceAccount: name });
  }

  beforeAll(async () => {
    for (const name of ['team-a', 'team-b', 'team-c']) {
      await world.api.create(namespaceOf(name, { test: 'team' }));
      await waitFor('the default ServiceAccount', () => world.entries(name));
    }
    await world.api.create(secretOf('default', 'plan-hub', dockerConfigFor('docker.io'), PULL_TYPE));
    await world.api.create(secretOf('default', 'plan-quay', dockerConfigFor('quay.io'), PULL_TYPE));
    await world.api.apply(team());
    await waitFor('the copies', async () => (await follow(world.api, team()).status()).readyNamespaces === 3);
    await addPod('team-a', 'web', 'acme/web:1');
    await addPod('team-a', 'public', 'registry.k8s.io/pause:3');
    await addPod('team-b', 'opted-out', 'quay.io/acme/db:1', { 'keyferry.io/rewrite': 'disabled' });
    await world.api.patch(`${pathOf(await addPod('team-a', 'ended', 'acme/job:1'))}/status`, {
      status: { phase: 'Succeeded' },
    });
  });

  test('the manifests of what is installed, with defaults left out, are no change', async () => {
    expect(await plan([team()], '-f', world.keyferry.file, '--exit-code')).toEqual({ code: 0, stdout: 'No changes.' });
  });

  test('a narrower selection reads like a diff, with counts first and names on request', async () => {
    const input = manifestsOf(team({ namespaces: ['team-c', 'default'] }));
    const { code, stdout } = await keyferryCommand(world.cluster, 'plan', '-f', '-', '--no-prune', '--exit-code', {
      input,
    });
    expect([code, stdout]).toEqual([
      4,
      `Plan: 1 resource to apply, 2 Secrets to delete, 1 Secret to create, 2 running pods affected.

Resources:
~ RegistryCredential/team: namespaces

Secrets:
- team in 2 namespaces, for RegistryCredential/team
    needed by 2 running pods
    listed by 1 running pod with images from other registries
+ team in default, for RegistryCredential/team

--names lists them all.
`,
    ]);
    expect(await plan([team({ namespaces: ['team-c'] })], '--names')).toEqual({
      code: 0,
      stdout: expect.stringMatching(/team-a\n +pod team-a\/web\n +pod team-a\/public \(other registries\)\n +team-b\n/),
    });
  });

  test("the docs' script for a pull request writes its comment", async () => {
    const { scratch } = world.keyferry;
    const [, script] = /````sh\n([^]*?)````/.exec(readFileSync('docs/gitops.md', 'utf8'));
    mkdirSync(`${scratch.dir}/infrastructure/prod/keyferry`, { recursive: true });
    scratch.write('infrastructure/prod/keyferry/team.yaml', manifestsOf(team({ excludeNamespaces: ['team-a'] })));
    const npx = `npx() { shift; '${process.execPath}' '${CLI}' "$@"; }`;
    const env = { KUBECONFIG: world.cluster.kubeconfig };

    expect(await attempt('sh', ['-ec', `${npx}\n${script}`], { cwd: scratch.dir, env })).toMatchObject({ code: 0 });
    expect(readFileSync(`${scratch.dir}/plan.md`, 'utf8')).toMatch(/^```diff\nPlan: .*pod team-a\/web\n.*```\n$/s);
  });

  test('a login that goes names the pods that pull with it', async () => {
    expect((await planned(team({}, [HUB]))).secrets).toMatchObject([
      { action: 'update', namespace: 'team-a', note: 'it loses quay.io', pods: [] },
      { action: 'update', namespace: 'team-b', pods: ['opted-out'] },
      { action: 'update', namespace: 'team-c', pods: [] },
    ]);
  });

  test('a former name stays where a pod lists it', async () => {
    const { secrets } = await planned(team({ secretName: 'renamed' }));
    expect(secrets.filter(({ name }) => name === 'team').map(({ action }) => action)).toEqual([
      'retire',
      'retire',
      'delete',
    ]);
  });

  test('a resource that the files lack goes only if it is pruned', async () => {
    const { code, stdout } = await plan([namespaceOf('other')], '--exit-code');
    expect(code).toBe(4);
    expect(stdout).toContain('These go only if they are pruned:\n- RegistryCredential/team\n');
    expect(stdout).toContain('If they are pruned:\n- team in 3 namespaces');
    expect((await plan([namespaceOf('other')], '--no-prune')).stdout).toBe('No changes.');
  });

  test('adoption is foreseen, and no credential is printed', async () => {
    await world.api.create(secretOf('team-a', 'old', dockerConfigFor(ecrHost()), PULL_TYPE));
    await world.api.create(secretOf('team-b', 'old', dockerConfigFor(ecrHost(), 'me:hunter2@ghcr.io'), PULL_TYPE));
    const keys = keysOf(world.aws.addUser());
    const resource = credentialOf('old', keys, { namespaces: ['team-a', 'team-b'], adopt: true });

    const report = await planned(team(), resource);
    expect(report.secrets).toMatchObject([
      { action: 'adopt', namespace: 'team-a', note: `if ${ecrHost()} is its identity's own registry` },
      { action: 'skip', namespace: 'team-b', note: expect.stringContaining('would erase its login for ghcr.io;') },
    ]);
    for (const secret of [...Object.values(keys), 'hunter2', 'an-old-password'])
      expect(JSON.stringify(report)).not.toContain(secret);

    await world.api.apply(resource);
    expect((await planned(team(), resource)).result).toBe('unchanged');
  });

  test('what selects nothing, or would fail, is said aloud', async () => {
    const missing = { secretRef: { namespace: 'default', name: 'absent' } };
    const { warnings } = await planned(
      team(),
      registryCredentialOf('typo', [HUB, missing], { namespaces: ['team-.*'] }),
      ruleOf('nowhere', '^docker', 'cache.example'),
      imagePullSecretOf('team-a', [{ registries: ['zot.example'], serviceAccountToken: { audience: 'zot' } }]),
    );
    expect(warnings).toEqual([
      'RegistryCredential/typo selects no namespace',
      expect.stringContaining('write "team-*"'),
      'RegistryCredential/typo has a login that would fail: Secret default/absent does not exist',
      'ImageRewriteRule/nowhere selects no namespace',
      expect.stringContaining('ServiceAccount puller does not exist'),
    ]);
  });

  test('a rule or a Harbor names the running images that it would redirect, and Harbor its projects', async () => {
    await world.api.create(accessSecretOf('planned', { username: 'robot', password: 'unused' }));
    const spec = { default: true, namespaceSelector: { matchLabels: { test: 'team' } }, rules: ['k8s.io,k8s'] };
    const server = serverOf('planned', { host: 'harbor.example' }, spec);
    const { images, projects } = await planned(
      team(),
      server,
      ruleOf('team-hub', '^(docker|quay)\\.io/', 'cache.example'),
    );
    expect(images).toMatchObject([
      { to: 'harbor.example/k8s/pause:3', resource: 'HarborServerConfiguration/planned', pods: ['team-a/public'] },
      { to: 'cache.example/acme/web:1', resource: 'ImageRewriteRule/team-hub', pods: ['team-a/web'] },
    ]);
    expect(projects.map(({ project }) => project.split('_')[0])).toEqual(['team-a', 'team-b', 'team-c']);
  });

  test("a config's settings count: a feature that goes off leaves its Secrets unrenewed", async () => {
    const install = {
      clusterId: 'test',
      features: { harbor: true, tenantCredentials: true, registryCredentials: false },
    };
    const config = world.keyferry.scratch.write(
      'plan-config.yaml',
      stringify({ install: { ...install, aws: { roleArn: 'arn:aws:iam::111122223333:role/pull' } } }),
    );
    const { stdout } = await runPlan(world.cluster.kubeconfig, '--config', config, '--no-prune');
    expect(stdout).toContain('~ keyferry itself: features, awsRoleArn');
    expect(stdout).toMatch(/! team in 3 namespaces.*\n.*is not renewed: its feature is off/);
  });

  test('an apply does not undo the command suspend', async () => {
    await world.api.patch(`${pathOf(team())}?fieldManager=keyferry`, { spec: { suspend: true } });
    expect((await planned(team())).result).toBe('unchanged');
    expect((await planned(team({ namespaces: ['team-a', 'team-b'] }))).secrets).toMatchObject([{ action: 'keep' }]);
    expect((await planned(team({ suspend: false }))).resources).toMatchObject([{ fields: ['suspend'] }]);
    await world.api.apply(team({ suspend: false }));
  });

  test('the rights in the docs give a whole plan, and it writes nothing', async () => {
    const [role] = codeBlocks('docs/gitops.md', 'yaml').filter((block) => block.includes('name: keyferry-plan'));
    await world.cluster.kubectl('apply', '-f', '-', { input: role });
    const kubeconfig = await userWith('planner', 'keyferry-plan');
    const files = [
      team({ secretName: 'old', adopt: true }),
      imagePullSecretOf('team-a', [{ secretRef: { name: 'old' } }]),
    ];
    // The two plans differ if the operator adopts `old` between them.
    await expect.poll(() => world.status('old')).toMatchObject({ readyNamespaces: 1 });
    const whole = await plan(files, '--names');
    await expect.poll(() => planAs(kubeconfig, files, '--names')).toEqual(whole);
    expect(world.cluster.writesBy('system:serviceaccount:default:planner')).toEqual([]);
  });

  test('with no right to Secrets, it goes by the resources, and never says unchanged', async () => {
    const { rules } = await world.api.get('/apis/rbac.authorization.k8s.io/v1/clusterroles/keyferry-plan');
    await world.api.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: 'no-secrets' },
      rules: rules.filter(({ resources }) => !resources.includes('secrets')),
    });
    const kubeconfig = await userWith('blind', 'no-secrets');
    const report = async (...files) => JSON.parse((await planAs(kubeconfig, files, '-o', 'json')).stdout);
    await expect
      .poll(() => report(team()))
      .toMatchObject({
        result: 'incomplete',
        secrets: [],
        unseen: [{ request: 'get secrets' }, { request: 'list secrets' }],
      });
    expect((await report(team({ excludeNamespaces: ['team-a'] }))).secrets).toMatchObject([
      { action: 'delete', namespace: 'team-a', pods: ['web'] },
    ]);
    const { code, stdout } = await planAs(kubeconfig, [team()]);
    expect([code, stdout]).toEqual([
      3,
      expect.stringMatching(/^This plan is incomplete.*\? You may not list secrets/s),
    ]);
  });

  test('a tenant with the role edit gets the plan of its own namespace', async () => {
    const kubeconfig = await userWith('tenant', 'edit', 'team-a');
    const logins = [{ secretRef: { name: 'old' } }];
    const files = ['own', 'team'].map((name) =>
      imagePullSecretOf('team-a', logins, { name, serviceAccountName: undefined }),
    );
    await expect
      .poll(async () => JSON.parse((await planAs(kubeconfig, [...files, team()], '-o', 'json')).stdout))
      .toMatchObject({
        result: 'incomplete',
        resources: [{ action: 'create' }, { action: 'create' }, { action: 'unknown' }],
        secrets: [
          { action: 'create', name: 'own' },
          { action: 'skip', name: 'team' },
        ],
        unseen: expect.arrayContaining([expect.objectContaining({ request: 'list pods', except: ['team-a'] })]),
      });
  });
}
