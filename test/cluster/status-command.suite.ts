// Part of commands.test.ts. It starts and ends with one Ready credential, `shop`.
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { pathOf } from '../support/cluster/api.ts';
import { credentialOf, CREDENTIALS, keysOf, secretOf } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { waitFor } from '../support/wait.ts';

const DEPLOYMENT = '/apis/apps/v1/namespaces/keyferry-system/deployments/keyferry';
const PODS = '/api/v1/namespaces/keyferry-system/pods';
const NOT_NARROWED = expect.stringMatching(/^ {2}! The token can push/);

export function statusCommandSuite(world) {
  const status = (...args) => keyferryCommand(world.cluster, 'status', ...args);
  const operator = () => structuredClone(world.keyferry.objects.find(({ kind }) => kind === 'Deployment'));
  async function add(...objects) {
    await Promise.all(objects.map((object) => world.api.create(object)));
    onTestFinished(() => Promise.all(objects.map((object) => world.api.delete(pathOf(object)))));
  }

  /** No kubelet runs here to say so. A rollout goes on only once they have been ready for a while. */
  async function markPodsReady() {
    for (const { metadata } of await world.api.list(PODS))
      await world.api.patch(`${PODS}/${metadata.name}/status`, {
        status: { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }] },
      });
  }

  test('is healthy only while every credential is looked after', async () => {
    await markPodsReady();
    await expect.poll(status).toMatchObject({ code: 0, stdout: expect.stringContaining(` ${manifest.version}\n`) });

    await world.api.patch(`${CREDENTIALS}/shop`, { spec: { suspend: true } });
    await expect.poll(() => world.ready('shop')).toMatchObject({ reason: 'Suspended' });
    expect.soft(await status()).toMatchObject({ code: 1, stdout: expect.stringContaining('Nothing is renewed') });
    await world.api.patch(`${CREDENTIALS}/shop`, { spec: { suspend: false } });
    await world.untilReady('shop');

    const { template } = operator().spec;
    template.spec.containers[0].env.find(({ name }) => name === 'KEYFERRY_FEATURES').value = 'harbor,diagnostics';
    await world.api.patch(DEPLOYMENT, { spec: { template } });
    onTestFinished(() => world.api.apply(operator(), { fieldManager: 'kubectl' }));
    expect(await status()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/shop +Unknown +Unattended.*install\.features\.ecr is off/s),
    });
  });

  test("names the versions in a rollout, and the command's when it is another", async () => {
    const { spec } = operator();
    const setVersion = (version) =>
      world.api.patch(DEPLOYMENT, {
        spec: { template: { metadata: { labels: { 'app.kubernetes.io/version': version } } } },
      });
    const report = async () => {
      const { version, install } = JSON.parse((await status('-o', 'json')).stdout);
      return { ...version, ...install.find(({ name }) => name === 'version') };
    };
    async function finishRollout() {
      await waitFor('the rollout', async () => {
        await markPodsReady();
        const { metadata, status: seen } = await world.api.get(DEPLOYMENT);
        const counts = [seen.replicas, seen.updatedReplicas, seen.readyReplicas];
        return seen.observedGeneration === metadata.generation && counts.every((count) => count === spec.replicas);
      });
    }
    onTestFinished(() => setVersion(manifest.version));

    await setVersion(null);
    await finishRollout();
    expect(await report()).toMatchObject({
      ok: true,
      message: `older than 0.2.0; this command is ${manifest.version}`,
    });

    await setVersion('9.0.0');
    expect(await report()).toMatchObject({
      ok: true,
      message: `rolling out 9.0.0; 2 ready replicas are still older than 0.2.0; this command is ${manifest.version}`,
      command: manifest.version,
      operator: '9.0.0',
      readyReplicas: { 'older than 0.2.0': 2 },
    });
  });

  test('names an operator that a change of namespace left behind, and neither it nor a namesake counts', async () => {
    await world.addNamespaces('earlier', 'else');
    const [old, namesake] = ['earlier', 'else'].map((namespace) => ({
      ...operator(),
      metadata: { namespace, name: 'keyferry' },
    }));
    Object.assign(namesake.spec.template.spec.containers[0], { env: [], args: ['echo', 'KEYFERRY_FEATURES'] });
    await add(old, namesake, {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: old.metadata,
      spec: { holderIdentity: 'outdated_1', renewTime: '2999-01-01T00:00:00.000000Z' },
    });

    const { install } = JSON.parse((await status('-o', 'json')).stdout);

    expect(install.filter(({ name }) => /operator|leader/.test(name))).toMatchObject([
      { name: 'operator', message: expect.stringContaining('in keyferry-system') },
      {
        name: 'old operator',
        ok: false,
        message: expect.stringContaining('kubectl -n earlier delete deployment keyferry'),
      },
      { name: 'leader', ok: true, message: expect.not.stringContaining('outdated') },
    ]);
  });

  test('prints one cause in 40 namespaces once, with a count', async () => {
    const namespaces = ['many', ...Array.from({ length: 39 }, (_, index) => `many-${index}`)];
    await world.addNamespaces(...namespaces);
    await add(...namespaces.map((namespace) => secretOf(namespace, 'many', { theirs: 'yes' })));
    await add(
      credentialOf('many', keysOf(world.aws.addUser())),
      ...namespaces.map((namespace) => ({
        apiVersion: 'keyferry.io/v1alpha1',
        kind: 'PullSecretBinding',
        metadata: { namespace, name: 'own' },
        spec: { robotId: '1', projectId: '1', harborServerConfig: 'absent', serviceAccount: 'default' },
      })),
    );

    const causes = async () =>
      (await status('-A')).stdout
        .split('\n\n')
        .slice(2)
        .map((text) => text.trimEnd().split('\n'));

    await expect.poll(causes, { timeout: 30_000 }).toEqual([
      [
        'AWSECRCredential many, in 40 targets:',
        expect.stringMatching(/^ {2}many and 19 more \(ForeignSecret\): /),
        '  and 20 more, which its status does not list',
        NOT_NARROWED,
      ],
      ['AWSECRCredential shop:', NOT_NARROWED],
      [
        expect.stringMatching(/^PullSecretBinding many\S*\/own, and 39 more with the same cause:$/),
        expect.stringMatching(/^ {2}\S/),
      ],
    ]);
  });
}
