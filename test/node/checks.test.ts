// Each situation is put to a pull check and to a real pod.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { BUSYBOX_IMAGE } from '../support/node/layout.ts';
import { useNodeWorld } from '../support/node/world.ts';
import {
  accessSecretOf,
  inspectHarbor,
  projectOf,
  serverOf,
  SERVERS,
  tenantOf,
} from '../support/operator/harbor-resources.ts';
import { accountOf, secretOf } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { waitFor } from '../support/wait.ts';
import { fixesSuite } from './fixes.suite.ts';

const world = useNodeWorld('check', { install: { features: { harbor: true }, clusterId: 'test', replicas: 1 } });
const { node, api } = world;
const view = inspectHarbor(api);
const harbors = [];
const at = {};

async function addServer(name, namespaces, options = {}) {
  const harbor = await node.startHarbor({ port: 0, ...options });
  harbors.push(harbor);
  for (const project of ['hub', 'open']) harbor.addProject(project, { isPublic: project === 'open' });
  await api.create(accessSecretOf(name, harbor.addSystemRobot()));
  await api.create(serverOf(name, harbor, { rules: ['docker.io,hub'], robotDurationDays: 1 }));
  for (const namespace of namespaces) {
    await api.create(tenantOf(namespace, { harbor: name }));
    await waitFor('the Secret', () => view.login(namespace, name));
    await node.pushImage(`${projectOf(harbor, namespace)}/app:1`);
    at[namespace] = `${harbor.host}/${projectOf(harbor, namespace)}/app`;
  }
  return harbor;
}

beforeAll(async () => {
  const lapsing = await addServer('lapsing', ['check-expired'], { dayMs: 6000 });
  await api.patch(`${SERVERS}/lapsing`, { spec: { suspend: true } });
  const harbor = await addServer('checked', ['check-a', 'check-b']);
  for (const image of ['hub/library/redis:7', 'open/tool:1']) await node.pushImage(image);
  Object.assign(at, { host: harbor.host, wrongPort: at['check-a'].replace(/:\d+/, ':1') });

  await api.create(accountOf('check-a', 'bare'));
  const pullSecret = (name, auths) =>
    secretOf(
      'check-a',
      name,
      { '.dockerconfigjson': JSON.stringify({ auths }) },
      { type: 'kubernetes.io/dockerconfigjson' },
    );
  await api.create(pullSecret('theirs', { [harbor.host]: harbor.addRobot(projectOf(harbor, 'check-b')) }));
  await waitFor('the robots to expire', () => lapsing.robots().every(({ expiresAt }) => expiresAt < Date.now()));
  // A fix resumes it, and its next robot has to outlast a pod's start.
  lapsing.settings.dayMs = 86_400_000;
});

afterAll(async () => {
  for (const name of ['lapsing', 'checked']) await api.delete(`/api/v1/namespaces/default/secrets/${name}`);
  await Promise.all(harbors.map((harbor) => harbor.stop()));
});

const own = (...names) => ({ imagePullSecrets: names.map((name) => ({ name })) });
const BARE = { serviceAccount: 'bare' };

// Five run at a time, and a caller may have eight checks under way.
test.concurrent.each(
  [
    ['a good image', () => `${at['check-a']}:1`, {}, 'Pullable', 'running', []],
    ['a rewritten image', () => 'redis:7', BARE, 'Pullable', 'running', []],
    [
      'a public image with no login',
      () => `${at.host}/open/tool:1`,
      BARE,
      'Pullable',
      'running',
      ['pullSecrets', 'match'],
    ],
    [
      'an own list that has ours',
      () => `${at['check-a']}:1`,
      own('absent', 'harbor-checked'),
      'Pullable',
      'running',
      ['secrets'],
    ],
    ['a missing tag', () => `${at['check-a']}:2`, {}, 'NotPullable', 'refused', ['registry']],
    ['a rewritten image that is missing', () => 'nothing:1', {}, 'NotPullable', 'refused', ['registry']],
    ["another team's project", () => `${at['check-b']}:1`, {}, 'NotPullable', 'refused', ['registry']],
    [
      'an expired login',
      () => `${at['check-expired']}:1`,
      { namespace: 'check-expired' },
      'NotPullable',
      'refused',
      ['expiry', 'registry'],
    ],
    [
      "an own list that hides the account's",
      () => `${at['check-a']}:1`,
      own('absent'),
      'NotPullable',
      'refused',
      ['pullSecrets', 'secrets', 'match', 'registry'],
    ],
    [
      'an account with no entry',
      () => `${at['check-a']}:1`,
      BARE,
      'NotPullable',
      'refused',
      ['pullSecrets', 'match', 'registry'],
    ],
    ['an invalid image', () => 'Redis:7', {}, 'NotPullable', 'refused', ['image']],
    ['a wrong port', () => `${at.wrongPort}:1`, {}, 'Unknown', 'refused', ['match', 'registry?']],
    ['a registry that nobody named', () => BUSYBOX_IMAGE, {}, 'Unknown', 'running', ['match', 'registry?']],
    [
      "a Secret that is not keyferry's",
      () => `${at['check-b']}:1`,
      own('theirs', 'harbor-checked'),
      'Unknown',
      'running',
      ['registry?'],
    ],
  ].map(([name, image, pod, result, outcome, notOk]) => ({ name, image, pod, result, outcome, notOk })),
)('$name: $result, and the pod is $outcome', async ({ image, pod, result, outcome, notOk }) => {
  const { namespace = 'check-a', serviceAccount, imagePullSecrets } = pod;
  const spec = { image: image(), serviceAccount, imagePullSecrets };
  const { body } = await api.request(
    'POST',
    `/apis/diagnostics.keyferry.io/v1alpha1/namespaces/${namespace}/pullchecks`,
    { spec },
  );
  const real = await node.runPod(image(), {
    namespace,
    spec: { serviceAccountName: serviceAccount, imagePullSecrets },
  });

  const steps = body.status.steps.filter(({ ok }) => !ok).map(({ name, unknown }) => (unknown ? `${name}?` : name));
  expect({ result: body.status.result, outcome: real.outcome, steps }).toEqual({ result, outcome, steps: notOk });
  expect(body.status.steps.filter(({ ok, reason }) => ok === (reason !== undefined))).toEqual([]);
  expect(body.status.image).toBe(real.pod.spec.containers[0].image);
});

test('keyferry check pod/NAME sees a pod that is older than its entry, and says to recreate it', async () => {
  await api.create(accountOf('check-a', 'late'));
  const { pod } = await node.runPod(`${at['check-a']}:1`, {
    namespace: 'check-a',
    spec: { serviceAccountName: 'late' },
  });
  await view.annotate('check-a', { 'service-account': 'default,late' });
  await expect.poll(() => world.entries('check-a', 'late')).toContain('harbor-checked');

  const { code, stdout } = await keyferryCommand(node, 'check', `pod/${pod.metadata.name}`, '-n', 'check-a');

  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/✗ pullSecrets .*recreate it\n.*NotPullable.*PodOlderThanEntry/s),
  ]);
  expect(await keyferryCommand(node, 'status')).toMatchObject({
    stdout: expect.stringMatching(/✓ operator +1 of 1.*lapsing +Unknown +Suspended +\S+ +expired/s),
  });
});

fixesSuite(world, () => `${at['check-expired']}:1`);

test("pods keep pulling while keyferry adopts another tool's Secret, and after that tool has gone", async () => {
  const namespace = 'moving-in';
  await api.create(tenantOf(namespace));
  const tool = await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: 'old-tool' } });
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'old-tool', uid: tool.metadata.uid }];
  const { type, data } = await world.secret('check', 'check');
  const { metadata } = await api.create(
    secretOf(namespace, 'check', undefined, { type, data, metadata: { ownerReferences } }),
  );
  const outcomes = [];
  const pull = async () => outcomes.push((await node.runPod(world.image, { namespace, spec: own('check') })).outcome);

  await pull();
  await Promise.all([
    pull(),
    api.patch('/apis/keyferry.io/v1alpha1/awsecrcredentials/check', {
      spec: { adopt: true, namespaces: ['check', namespace] },
    }),
  ]);
  await expect.poll(() => world.status('check')).toMatchObject({ readyNamespaces: 2 });
  await Promise.all([pull(), node.kubectl('delete', 'configmap', 'old-tool', '-n', namespace, '--cascade=foreground')]);
  await pull();

  expect(outcomes).toEqual(['running', 'running', 'running', 'running']);
  expect((await world.secret(namespace, 'check')).metadata.uid).toBe(metadata.uid);
  await node.kubectl('delete', 'namespace', namespace, '--wait=false');
});
