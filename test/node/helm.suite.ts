// The commands of docs/helm.md, in order, on a cluster that starts with an install by kubectl.
// KEYFERRY_HELM=3 runs them with Helm 3.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { SERVING_SECRET_NAME } from '../../operator/api/names.ts';
import { chartFiles } from '../../scripts/chart/index.ts';
import { codeBlocks } from '../support/docs.ts';
import { helmEnvironment, writeChart } from '../support/helm/helm.ts';
import { NODE_IMAGE } from '../support/node/layout.ts';
import { namespaceOf } from '../support/operator/resources.ts';
import { run } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { waitFor } from '../support/wait.ts';

const VERSION = Number(process.env.KEYFERRY_HELM ?? 4);
const API_SERVICE = '/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.diagnostics.keyferry.io';
const DEPLOYMENT = '/apis/apps/v1/namespaces/keyferry-system/deployments/keyferry';
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases/keyferry';
const commands = (heading) => codeBlocks('docs/helm.md', 'sh', `## ${heading}`);

/** `name` is the world's. This takes its install away. */
export function helmSuite(world, name) {
  describe(`Helm ${VERSION}`, () => {
    const { node, api } = world;
    const namespace = `${name}-helm`;
    const [credential] = parse(codeBlocks('docs/helm.md', 'yaml', '## Resources')[0]).extraResources;
    const extraResources = [{ ...credential, spec: { ...credential.spec, namespaces: [namespace] } }];
    const [upgrade, rollback] = commands('Upgrade and roll back');
    const [uninstall, deleteCrds] = commands('Uninstall');
    let scratch, settings;

    function follow(script, values = {}) {
      scratch.write('values.yaml', values);
      const env = helmEnvironment(VERSION, scratch.dir, node.kubeconfig);
      return run('bash', ['-euc', script], { cwd: scratch.dir, env });
    }

    const untilApiServes = () =>
      waitFor('the diagnostics API', () =>
        api.get(`/apis/diagnostics.keyferry.io/v1alpha1/namespaces/${namespace}/pullcredentials`),
      );
    const pull = () => node.runPod(world.image, { namespace });

    /** Pulls before, all through and after the change. */
    async function failedPullsDuring(change) {
      const [progress, results] = [{ isOver: false }, []];
      async function keepPulling() {
        while (!progress.isOver) results.push(await pullOnce());
      }
      await Promise.all([keepPulling(), change().finally(() => (progress.isOver = true))]);
      return [...results, await pullOnce()].filter(({ outcome }) => outcome !== 'running');
    }

    async function pullOnce() {
      const result = await pull();
      await api.delete(`/api/v1/namespaces/${namespace}/pods/${result.pod.metadata.name}`);
      return result;
    }

    beforeAll(async () => {
      scratch = scratchDirectory('helm');
      writeChart(join(scratch.dir, 'keyferry'), chartFiles());
      await run('tar', ['-czf', 'keyferry-chart-0.tgz', 'keyferry'], { cwd: scratch.dir });
      const { aws, env } = world.keyferry.config.install;
      settings = { aws, env, baseImage: NODE_IMAGE, replicas: 1 };
      await api.create(namespaceOf(namespace));
    });
    afterAll(() => scratch.remove());

    test('takes over an install by kubectl with no rollout, and can then change and remove what kubectl set', async () => {
      const { install, resources } = world.keyferry.config;
      const [handOver] = commands('Hand an install');
      const before = await api.get(DEPLOYMENT);

      await follow(VERSION === 3 ? handOver.replace('--server-side=false', '') : handOver, {
        ...install,
        extraResources: resources,
      });

      expect((await api.get(DEPLOYMENT)).spec).toEqual(before.spec);
      await follow(upgrade.replace('--wait', ''), { ...install, aws: {}, logLevel: 'warn', extraResources: resources });
      const { env } = (await api.get(DEPLOYMENT)).spec.template.spec.containers[0];
      expect(env).toContainEqual({ name: 'KEYFERRY_LOG_LEVEL', value: 'warn' });
      expect(env.map((variable) => variable.name)).not.toContain('AWS_ROLE_ARN');

      await follow(uninstall + deleteCrds);
      expect(await world.keyferry.liveKinds()).toEqual(new Set(['Namespace']));
      expect([await api.get(LEASE), await world.secret('keyferry-system', SERVING_SECRET_NAME)]).toEqual([
        undefined,
        undefined,
      ]);
    });

    test('stops before a resource that has no CRD yet, and before pods that the namespace would refuse', async () => {
      const [install] = commands('Install');

      await expect(follow(install, { ...settings, extraResources })).rejects.toThrow(
        'extraResources[0].kind: the cluster has no CRD for AWSECRCredential yet',
      );
      await expect(follow(install, { ...settings, hostNetwork: true })).rejects.toThrow(
        'the namespace enforces restricted',
      );
    });

    test('installs again, leads when --wait returns, refuses a second release, and makes a pod pull', async () => {
      expect(await follow(commands('Install')[0], settings)).toContain('Now say what to deliver');

      const { holderIdentity } = (await api.get(LEASE)).spec;
      const running = (await world.keyferry.pods()).filter(({ metadata }) => !metadata.deletionTimestamp);
      expect(running.map(({ metadata }) => metadata.name)).toEqual([holderIdentity.split('_')[0]]);
      expect((await api.get(DEPLOYMENT)).status).toMatchObject({ readyReplicas: 1 });
      await untilApiServes();
      await expect(follow('helm install second keyferry --namespace default')).rejects.toThrow('cannot be imported');
      await follow(commands('Resources')[0], { ...settings, extraResources });
      expect(await pull()).toMatchObject({ outcome: 'running' });
    });

    test('no pull fails during an upgrade that turns a feature off, a rollback and an uninstall', async () => {
      const secret = await world.secret(namespace, 'ecr');

      const failures = await failedPullsDuring(async () => {
        await follow(upgrade, { ...settings, extraResources, features: { diagnostics: false } });
        expect(await api.get(API_SERVICE)).toBeUndefined();

        await follow(rollback);
        await untilApiServes();

        await follow(uninstall);
        await expect.poll(() => world.keyferry.pods()).toEqual([]);
      });

      expect(failures).toEqual([]);
      expect(await world.keyferry.liveKinds()).toEqual(new Set(['Namespace', 'CustomResourceDefinition']));
      expect(await world.status('ecr')).toBeDefined();
      expect(await world.secret(namespace, 'ecr')).toEqual(secret);
    });
  });
}
