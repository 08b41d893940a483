// Part of pulling.test.ts: pods that a fresh Secret alone would leave stuck.
import { afterAll, expect, test } from 'vitest';
import { CREDENTIALS, namespaceOf } from '../support/operator/resources.ts';
import { podControllerOf, pullSecretsOf } from '../support/operator/pods.ts';

const [LATE, TYPO] = ['late', 'late-typo'];

export function podsSuite(world) {
  const podsIn = (namespace) => world.api.list(`/api/v1/namespaces/${namespace}/pods`);
  const stateOf = ({ status }) => {
    const { running, waiting } = status.containerStatuses?.[0].state ?? {};
    return running ? 'running' : waiting?.reason.replace(/^(ErrImagePull|ImagePullBackOff)$/, 'stuck');
  };
  const statesIn = async (namespace) => (await podsIn(namespace)).map(stateOf);
  const select = (...namespaces) => world.api.patch(`${CREDENTIALS}/shop`, { spec: { namespaces } });

  async function deploy(namespace, image, replicas) {
    await world.api.create(namespaceOf(namespace));
    await expect.poll(() => world.entries(namespace)).toEqual([]);
    // The node's network, since setting up one for each pod is what takes the time.
    const spec = { containers: [{ name: 'app', image, imagePullPolicy: 'Always' }], hostNetwork: true };
    await world.api.create(
      podControllerOf('Deployment', { namespace, name: 'web', replicas }, image, {
        ...spec,
        terminationGracePeriodSeconds: 0,
      }),
    );
    await expect.poll(() => statesIn(namespace)).toEqual(Array(replicas).fill('stuck'));
  }

  afterAll(async () => {
    await world.node.kubectl('delete', 'namespace', LATE, TYPO, '--ignore-not-found', '--wait=false');
    await select('shop', 'shop-*');
  });

  test('a chart with a list of its own pulls', async () => {
    const spec = { imagePullSecrets: [{ name: 'of-the-chart' }] };

    const { outcome, pod } = await world.node.runPod(world.image, { namespace: 'shop', spec });

    expect([outcome, pullSecretsOf(pod)]).toEqual(['running', ['of-the-chart', 'shop']]);
  });

  test('ten replicas that are older than their credential all come up, and a mistyped tag is evicted once', async () => {
    await Promise.all([deploy(LATE, world.image, 10), deploy(TYPO, `${world.image}-typo`, 1)]);

    await select('shop', 'shop-*', LATE, TYPO);

    await expect.poll(() => statesIn(LATE)).toEqual(Array(10).fill('running'));
    // Its successor has been failing for as long as the ten took.
    await expect.poll(() => statesIn(TYPO)).toEqual(['stuck']);
    expect((await podsIn(TYPO)).map(pullSecretsOf)).toEqual([['shop']]);
    const rescuesIn = (namespace) =>
      world.api.list(`/api/v1/namespaces/${namespace}/events?fieldSelector=reason=Rescued`);
    expect([(await rescuesIn(LATE)).length, (await rescuesIn(TYPO)).length]).toEqual([10, 1]);
  });
}
