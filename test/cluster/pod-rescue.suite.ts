// Part of rewriting.test.ts: features.podRescue with real controllers. There is no node, so the tests report for kubelet.
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { collectionOf, pathOf } from '../support/cluster/api.ts';
import { startMutator } from '../support/cluster/mutator.ts';
import { podControllerOf, podOf, pullSecretsOf, stuckStatusOf, withWebhooks } from '../support/operator/pods.ts';
import { registryCredentialOf } from '../support/operator/registry-resources.ts';
import { secretOf } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';

const IMAGE = 'late.example/app:1';
const OWN_LIST = { imagePullSecrets: [{ name: 'own' }] };

export function describePodRescue(world) {
  const podsIn = (namespace) => world.api.list(`/api/v1/namespaces/${namespace}/pods`);
  const pathOfPod = ({ metadata }) => pathOf({ apiVersion: 'v1', kind: 'Pod', metadata });
  const report = (pod, status = stuckStatusOf(pod)) => world.api.patch(`${pathOfPod(pod)}/status`, { status });
  const evictionsIn = (namespace, { areProbes = false } = {}) =>
    world.keyferry
      .writes()
      .filter((write) => write.namespace === namespace && write.subresource === 'eviction')
      .filter(({ path, status }) => path.includes('dryRun') === areProbes && status === 201);

  /** Returns its pods. */
  async function run(kind, { namespace, name = 'app', replicas = 1 }, spec = {}) {
    await waitFor('the account', () => world.entries(namespace));
    const controller = podControllerOf(kind, { namespace, name, replicas }, IMAGE, spec);
    const { template } = controller.spec;
    await world.api.create(kind === 'Job' ? { ...controller, apiVersion: 'batch/v1', spec: { template } } : controller);
    return waitFor(`the pods of ${name}`, async () => {
      const pods = (await podsIn(namespace)).filter(({ metadata }) => metadata.labels?.app === name);
      return pods.length === replicas && pods;
    });
  }

  describe('podRescue', () => {
    const before = {};

    // Every pod here is older than the credential.
    beforeAll(async () => {
      const strip = [{ op: 'add', path: '/spec/imagePullSecrets', value: [{ name: 'theirs' }] }];
      const [stopStripped, stopForgetful] = await Promise.all([
        startMutator(world.cluster, 'late-stripped', strip, 'pods'),
        startMutator(world.cluster, 'late-forgetful', strip, 'pods'),
        world.addNamespaces('late', 'late-set', 'late-core', 'late-daemon', 'late-chart', 'late-full'),
        world.api.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'for-the-daemon' } }),
      ]);
      const pods = {
        replica: run('ReplicaSet', { namespace: 'late', name: 'web' }),
        restarted: run('ReplicaSet', { namespace: 'late', name: 'restarted' }),
        changed: run('ReplicaSet', { namespace: 'late', name: 'changed' }),
        set: run('StatefulSet', { namespace: 'late-set' }),
        core: run('ReplicationController', { namespace: 'late-core' }),
        daemon: run('DaemonSet', { namespace: 'late-daemon' }, { tolerations: [{ operator: 'Exists' }] }),
        job: run('Job', { namespace: 'late', name: 'job' }, { restartPolicy: 'Never' }),
        chart: run('ReplicaSet', { namespace: 'late-chart' }, OWN_LIST),
        stripped: run('ReplicaSet', { namespace: 'late-stripped', replicas: 2 }),
        forgotten: run('ReplicaSet', { namespace: 'late-forgetful', name: 'forgotten' }),
        // The first three take all the room that `limits.pendingPods` gives.
        crowded: run('ReplicaSet', { namespace: 'late-full', name: 'idle', replicas: 3 }).then(async () =>
          (await Promise.all(['a', 'b'].map((name) => run('ReplicaSet', { namespace: 'late-full', name })))).flat(),
        ),
      };
      await Promise.all(Object.entries(pods).map(async ([name, made]) => (before[name] = await made)));
      before.bare = [await world.api.create(podOf('late', IMAGE))];

      await world.api.create(secretOf('late', 'login', { username: 'user', password: 'of-the-latecomers' }));
      const logins = [{ registries: ['late.example'], secretRef: { namespace: 'late', name: 'login' } }];
      await world.api.create(registryCredentialOf('late', logins));
      for (const namespace of [
        'late',
        'late-set',
        'late-core',
        'late-daemon',
        'late-chart',
        'late-stripped',
        'late-forgetful',
        'late-full',
      ])
        await waitFor('the entry', async () => (await world.entries(namespace)).includes('late'));
      return () => Promise.all([stopStripped(), stopForgetful()]);
    });

    test('evicts a stuck pod whose successor gets the Secret, says so, and leaves all others', async () => {
      const template = { spec: { containers: [{ name: 'c0', image: 'late.example/app:2' }] } };
      await world.api.patch('/apis/apps/v1/namespaces/late/replicasets/changed', { spec: { template } });
      const [restarted] = before.restarted;
      const [waiting] = stuckStatusOf(restarted).containerStatuses;
      await report(restarted, { containerStatuses: [{ ...waiting, restartCount: 1 }] });
      // A namespace's controllers are looked at in turn, so these have been judged once the next one is evicted.
      for (const [pod] of [before.changed, before.bare, before.job]) await report(pod);

      const rescued = [before.replica, before.set, before.core, before.daemon].flat();
      for (const pod of rescued) await report(pod);

      for (const { metadata } of rescued) {
        const successors = async () =>
          (await podsIn(metadata.namespace)).filter((pod) => pod.metadata.labels?.app === metadata.labels.app);
        await expect.poll(async () => (await successors()).map(pullSecretsOf)).toEqual([['late']]);
        expect(evictionsIn(metadata.namespace)).toMatchObject([{ name: metadata.name }]);
        await expect
          .poll(() => world.events(metadata.name))
          .toContainEqual(expect.objectContaining({ reason: 'Rescued', message: expect.stringContaining(IMAGE) }));
      }
      const leader = await world.keyferry.leader();
      expect(await leader.metric('keyferry_pod_rescues_total', { kind: 'StatefulSet' })).toBe(1);
    });

    test("pods past a namespace's limit wait for room, and its evictions are a second apart", async () => {
      const leader = await world.keyferry.leader();
      for (const pod of before.crowded) await report(pod);
      expect(await leader.metric('keyferry_namespaces_over_limit', { limit: 'pendingPods' })).toBeGreaterThan(0);
      expect(evictionsIn('late-full')).toEqual([]);

      await world.api.patch('/apis/apps/v1/namespaces/late-full/replicasets/idle', { spec: { replicas: 0 } });

      await expect.poll(() => evictionsIn('late-full')).toHaveLength(2);
      const [first, second] = evictionsIn('late-full');
      expect(second.time - first.time).toBeGreaterThan(990);
    });

    async function expectNoLoopWithoutRecord() {
      const [first] = before.forgotten;
      await report(first);
      const successor = await waitFor('the successor', async () =>
        (await podsIn('late-forgetful')).find(({ metadata }) => metadata.uid !== first.metadata.uid),
      );
      const metadata = { annotations: { 'keyferry.io/rescues': null } };
      await world.api.patch('/api/v1/namespaces/late-forgetful/serviceaccounts/default', { metadata });
      await report(successor);

      await expect
        .poll(() => world.events('forgotten'))
        .toContainEqual(expect.objectContaining({ reason: 'RescueFailed' }));
      expect(evictionsIn('late-forgetful')).toMatchObject([{ name: first.metadata.name }]);
    }

    test('cannot loop, with its record removed or across a restart, and evicts nothing that counts on a webhook that is down', async () => {
      const breakEntry = (entry) => ({
        ...entry,
        clientConfig: { ...entry.clientConfig, service: { ...entry.clientConfig.service, path: '/gone' } },
      });
      const [first] = before.stripped;
      const chart = podOf('late-chart', IMAGE, OWN_LIST);
      const listOfNewPod = async () =>
        pullSecretsOf((await world.api.request('POST', `${collectionOf(chart)}?dryRun=All`, chart)).body);
      onTestFinished(() => world.api.delete(pathOf(registryCredentialOf('late'))));

      await withWebhooks(
        world.api,
        (webhooks) => webhooks.map((entry) => (entry.name.startsWith('pod-secrets') ? breakEntry(entry) : entry)),
        async () => {
          await expect.poll(listOfNewPod).toEqual(['own']);
          await Promise.all([report(first), report(before.chart[0])]);
          await expect.poll(() => evictionsIn('late-chart', { areProbes: true })).not.toEqual([]);
          await expect.poll(() => evictionsIn('late-stripped')).toHaveLength(1);
          await expectNoLoopWithoutRecord();
          await world.keyferry.stopAll();
          expect(evictionsIn('late-chart')).toEqual([]);
          await expect.poll(() => podsIn('late-stripped')).toHaveLength(2);
          for (const pod of await podsIn('late-stripped')) await report(pod);
        },
      );
      await world.keyferry.start();

      await expect.poll(() => world.events('app')).toContainEqual(expect.objectContaining({ reason: 'RescueFailed' }));
      expect(evictionsIn('late-stripped')).toMatchObject([{ name: first.metadata.name }]);
      await expect.poll(async () => (await podsIn('late-chart')).map(pullSecretsOf)).toEqual([['own', 'late']]);
    });
  });
}
