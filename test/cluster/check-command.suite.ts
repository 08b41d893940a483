// Part of commands.test.ts. No kubelet runs, so the pods get the status that one gives in test/node/fixes.suite.ts.
import { beforeAll, expect, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { pathOf } from '../support/cluster/api.ts';
import { podOf } from '../support/operator/pods.ts';
import { accountOf, secretOf } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { run } from '../support/process/run.ts';
import { waitFor } from '../support/wait.ts';

const NAMESPACE = 'stuck';
const IMAGE = `${ecrHost()}/team/app:1`;
const REFUSAL = 'failed to resolve reference: unexpected status from HEAD request: 401 Unauthorized';

export function checkCommandSuite(world) {
  const check = (...args) => keyferryCommand(world.cluster, 'check', '-n', NAMESPACE, ...args);
  const asViewer = () => ({ env: { KUBECONFIG: world.cluster.developerKubeconfig } });
  const reasonsIn = ({ stdout }) =>
    Object.fromEntries(JSON.parse(stdout).causes.flatMap(({ reason, pods }) => pods.map(({ name }) => [name, reason])));
  const create = (apiVersion, kind, metadata, spec) =>
    world.api.create({ apiVersion, kind, metadata: { namespace: NAMESPACE, ...metadata }, spec });
  const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [{ apiVersion, kind, name, uid }];

  async function addPod(name, image, message, { metadata, ...spec } = {}) {
    const pod = await world.api.create(podOf(NAMESPACE, image, { metadata: { name, ...metadata }, ...spec }));
    const state = { waiting: { reason: 'ImagePullBackOff', message } };
    const containerStatuses = [{ name: 'c0', image, imageID: '', ready: false, restartCount: 0, state }];
    return world.api.patch(`${pathOf(pod)}/status`, { status: { containerStatuses } });
  }

  beforeAll(async () => {
    await world.deliver(NAMESPACE);
    const template = (image) => ({ spec: { restartPolicy: 'Never', containers: [{ name: 'c0', image }] } });
    const schedule = { schedule: '@yearly', suspend: true };
    await create(
      'batch/v1',
      'CronJob',
      { name: 'nightly' },
      { ...schedule, jobTemplate: { spec: { template: template('Bad') } } },
    );
    const cronJob = await create(
      'batch/v1',
      'CronJob',
      { name: 'hourly' },
      { ...schedule, jobTemplate: { spec: { template: template(IMAGE) } } },
    );
    const job = await create(
      'batch/v1',
      'Job',
      { name: 'hourly-1', ownerReferences: ownedBy(cronJob) },
      { suspend: true, template: template(IMAGE) },
    );

    await world.api.create(
      secretOf(
        NAMESPACE,
        'theirs',
        { '.dockerconfigjson': '{"auths":{"ghcr.io":{"username":"u","password":"hunter2"}}}' },
        { type: 'kubernetes.io/dockerconfigjson' },
      ),
    );
    const theirs = { imagePullSecrets: [{ name: 'theirs' }] };
    await addPod('chart', IMAGE, `\u001B[2J\u0007${REFUSAL}`, {
      ...theirs,
      metadata: { ownerReferences: ownedBy(job) },
    });
    await addPod('revoked', 'ghcr.io/acme/app:1', REFUSAL, theirs);
    const { metadata } = await addPod('old-kubelet', IMAGE, `Back-off pulling image "${IMAGE}"`);
    await world.api.create({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace: NAMESPACE, name: 'failed' },
      involvedObject: { kind: 'Pod', namespace: NAMESPACE, name: metadata.name, uid: metadata.uid },
      reason: 'Failed',
      message: `Failed to pull image "${IMAGE}": ${IMAGE}: not found`,
      lastTimestamp: metadata.creationTimestamp,
    });
    await world.cluster.kubectl(
      'create',
      'rolebinding',
      'view',
      '-n',
      NAMESPACE,
      '--clusterrole=view',
      '--user=developer',
    );
    await waitFor(
      'the role',
      async () => (await world.cluster.tryKubectl('get', 'pods', '-n', NAMESPACE, asViewer())).code === 0,
    );
  });

  test("a namespace's failures come by cause, as plain text, with an older kubelet's error from its Event", async () => {
    const { code, stdout } = await check(`--kubeconfig=${world.cluster.kubeconfig}`);

    expect(code).toBe(1);
    expect(stdout).toMatch(
      /^✗ 3 of 3 pods in namespace stuck cannot pull\.\n\nImageNotFound: .*kubelet: Failed to pull/s,
    );
    expect(stdout).toMatch(
      /\nOwnPullSecrets: .*\n +stuck\/chart .*\n +kubelet: +failed.*\n +Fix: .*features\.podSecrets/,
    );
    expect(stdout).toContain(`-n stuck --kubeconfig=${world.cluster.kubeconfig} `);
    expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}|hunter2/u);
  });

  test('the role view learns what it can, and what it could not see', async () => {
    const [own, all] = await Promise.all([check('-o', 'json', asViewer()), check('-A', asViewer())]);

    expect(reasonsIn(own)).toEqual({ chart: 'OwnPullSecrets', revoked: 'Unexplained', 'old-kubelet': 'ImageNotFound' });
    expect([own.code, JSON.parse(own.stdout).unseen]).toEqual([
      1,
      expect.arrayContaining(['AWSECRCredential', 'Secret']),
    ]);
    expect(all).toMatchObject({ code: 3, stdout: expect.stringContaining('may not list the pods in the cluster') });
  });

  test('a workload is judged by its own pods, or else by its template', async () => {
    const [hourly, nightly] = await Promise.all([check('cronjobs.batch/hourly', '-o', 'json'), check('cj/nightly')]);

    expect([hourly.code, reasonsIn(hourly)]).toEqual([1, { chart: 'OwnPullSecrets' }]);
    expect(nightly).toMatchObject({ code: 1, stdout: expect.stringMatching(/its template.*NotPullable: Bad/s) });
  });

  test("the fixes of two causes each add to an account's list, which was empty", async () => {
    await world.api.create(
      accountOf(NAMESPACE, 'bare', { metadata: { labels: { 'keyferry.io/attach': 'disabled' } } }),
    );
    for (const name of ['one', 'two'])
      await addPod(name, `${name}.example/app`, REFUSAL, { serviceAccountName: 'bare' });

    const { causes } = JSON.parse((await check('-o', 'json')).stdout);
    const commands = causes.flatMap(({ pods }) => pods.flatMap((pod) => pod.commands));
    const script = commands.filter((command) => command.includes('serviceaccount/bare')).join('\n');
    const env = { KUBECONFIG: world.cluster.kubeconfig, KUBECACHEDIR: world.keyferry.scratch.dir };
    await run('sh', ['-ec', script], { env });

    expect(await world.entries(NAMESPACE, 'bare')).toEqual(['pull-one-example', 'pull-two-example']);
  });

  test('a namespace with no failing pod is healthy, and a mistyped one is not', async () => {
    expect(await Promise.all([check('-n', 'shop'), check('-n', 'absent')])).toMatchObject([
      { code: 0, stdout: expect.stringContaining('No pod in namespace shop is failing to pull') },
      { code: 1, stderr: 'keyferry: there is no namespace absent\n' },
    ]);
  });
}
