// keyferry's main job, from the synthesized manifests to a real kubelet's pull.
// An install is slow, so these tests share one, in order, and the last two take it away.
import { stringify } from 'yaml';
import { describe, expect, test } from 'vitest';
import { pathOf } from '../support/cluster/api.ts';
import { OPERATOR_SUBJECT, ROLE_ARN, runCdk8sSynth } from '../support/node/deploy.ts';
import { useNodeWorld } from '../support/node/world.ts';
import { accountOf, CREDENTIALS, namespaceOf } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';
import { gettingStartedSuite } from './getting-started.suite.ts';
import { podsSuite } from './pods.suite.ts';
import { registriesSuite } from './registries.suite.ts';
import { tenantsSuite } from './tenants.suite.ts';

const TOKEN_LIFE = 24_000;
const world = useNodeWorld('shop', {
  install: { features: { tenantCredentials: true, podSecrets: true, podRescue: true } },
  tokenLife: TOKEN_LIFE,
  withIssuers: true,
  synth: runCdk8sSynth,
});
const pull = () => world.node.runPod(world.image, { namespace: 'shop' });

async function outliveDeliveredToken() {
  const password = await world.password('shop', 'shop');
  await expect.poll(() => world.aws.inspect(password)).toMatchObject({ valid: false });
}

test('a pod pulls a private image, through a role assumed with a projected token', async () => {
  expect(await pull()).toMatchObject({ outcome: 'running' });

  expect(world.ecr.requests).toContainEqual(expect.objectContaining({ outcome: 'ok', principal: ROLE_ARN }));
  expect(world.aws.calls({ action: 'sts:AssumeRoleWithWebIdentity' })[0]).toMatchObject({
    principal: OPERATOR_SUBJECT,
    outcome: 'ok',
  });
});

test('the operator runs under the restricted Pod Security level', async () => {
  const { namespace } = world.keyferry;
  const pods = await world.keyferry.pods();
  expect(pods.map(({ status }) => status.containerStatuses)).toMatchObject([
    [{ ready: true, restartCount: 0 }],
    [{ ready: true, restartCount: 0 }],
  ]);

  // The level is really enforced there: an ordinary pod does not get in.
  await expect(world.node.runPod(world.image, { namespace })).rejects.toThrow('violates PodSecurity "restricted');
});

test('with namespace, ServiceAccount and Deployment in one apply, the first pod has the Secret and runs', async () => {
  const namespace = 'shop-new';
  const labels = { app: 'web' };
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name: 'web' },
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: 'web',
          containers: [{ name: 'app', image: world.image, imagePullPolicy: 'Always' }],
          terminationGracePeriodSeconds: 0,
        },
      },
    },
  };
  const input = [namespaceOf(namespace), accountOf(namespace, 'web'), deployment].map((object) => stringify(object));

  await world.node.kubectl('apply', '-f', '-', { input: input.join('---\n') });

  const first = await waitFor('a pod', async () => (await world.api.list(`/api/v1/namespaces/${namespace}/pods`))[0]);
  expect(first.spec.imagePullSecrets).toEqual([{ name: 'shop' }]);
  expect(await world.node.waitForPull(pathOf({ ...first, apiVersion: 'v1', kind: 'Pod' }))).toMatchObject({
    outcome: 'running',
  });
});

describe('docs/getting-started.md', () => {
  gettingStartedSuite(world);
});

describe('RegistryCredential', () => {
  registriesSuite(world, TOKEN_LIFE);
});

describe('ImagePullSecret', () => {
  tenantsSuite(world);
});

describe('podSecrets and podRescue', () => {
  podsSuite(world);
});

test('promise 4: a new pod pulls after the token has expired', async () => {
  await outliveDeliveredToken();
  expect(await pull()).toMatchObject({ outcome: 'running' });
});

test('a pod that lists a former secretName pulls after the token of that time has expired', async () => {
  const rename = (secretName) => world.api.patch(`${CREDENTIALS}/shop`, { spec: { secretName } });
  // The pods of the tests above are still running with the old name.
  await rename('renamed');
  await expect.poll(() => world.entries('shop')).toEqual(['renamed']);

  await outliveDeliveredToken();

  // With any other account, podSecrets would add the new name.
  await world.api.create(accountOf('shop', 'out', { metadata: { labels: { 'keyferry.io/attach': 'disabled' } } }));
  const spec = { serviceAccountName: 'out', imagePullSecrets: [{ name: 'shop' }] };
  expect(await world.node.runPod(world.image, { namespace: 'shop', spec })).toMatchObject({ outcome: 'running' });
  await rename('shop');
  await expect.poll(() => world.entries('shop')).toEqual(['shop']);
});

test('promise 1: kubectl delete on the output folder finishes, and other namespaces delete afterwards', async () => {
  await world.node.kubectl('delete', '--ignore-not-found', '-f', world.keyferry.output, '--timeout=90s');

  expect(await world.keyferry.liveKinds()).toEqual(new Set());
  await world.expectNamespacesToDelete();
});

test('with keyferry gone and its last token expired, the same pull is refused', async () => {
  await world.keyferry.uninstall();
  await outliveDeliveredToken();
  expect(await pull()).toMatchObject({ outcome: 'refused', message: expect.stringContaining('403 Forbidden') });
  expect(world.ecr.requests.at(-1)).toMatchObject({ outcome: 'expired', principal: ROLE_ARN });
});
