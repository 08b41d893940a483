// From the first release to the working tree, with every kind in use. Each test starts where the last one ended.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { pathOf } from '../support/cluster/api.ts';
import { addKind } from '../support/cluster/definitions.ts';
import { codeBlocks } from '../support/docs.ts';
import { synthesizeForNode } from '../support/node/deploy.ts';
import { useNodeWorld } from '../support/node/world.ts';
import { bindingPath, deploymentPath, projectedIn, serviceSecretOf } from '../support/operator/binding-resources.ts';
import { inspectHarbor, projectOf } from '../support/operator/harbor-resources.ts';
import { accountPath, readyOf, secretPath } from '../support/operator/resources.ts';
import { run } from '../support/process/run.ts';
import { FIRST_RELEASE_FEATURES, synthOfRelease } from '../support/release.ts';
import { waitFor } from '../support/wait.ts';
import {
  clusterObjectsOf,
  hasReadyCondition,
  OPERATOR_NAMESPACE,
  takeInventory,
  tenantObjectsOf,
} from './upgrade/objects.ts';

// Two tenants with the same objects. The repairs in one show that the new operator has had its chance to harm the other.
const [KEPT, DAMAGED] = ['upgrade-kept', 'upgrade-damaged'];
const LEASE = `/apis/coordination.k8s.io/v1/namespaces/${OPERATOR_NAMESPACE}/leases/keyferry`;
const WIDGETS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com';

async function synthesizeFirstRelease(scratch, config) {
  const { dir, error } = inject('firstRelease');
  if (error) throw new Error(error);
  return synthOfRelease(dir)(scratch, config);
}

const world = useNodeWorld('upgrade', {
  install: ({ certsDir }) => ({
    namespace: OPERATOR_NAMESPACE,
    features: FIRST_RELEASE_FEATURES,
    clusterId: 'test',
    certsDir,
    workloadKinds: ['widgets.example.com'],
  }),
  synth: synthesizeFirstRelease,
});
const { node, api } = world;
const view = inspectHarbor(api);
let objects, before;

const caFile = () => join(node.certsDir, world.harbor.host, 'keyferry.crt');
// containerd POSTs to Harbor too, for its tokens.
const issuerCalls = () => [
  ...world.aws.calls(),
  ...world.harbor.writes().filter(({ path }) => path !== '/service/token'),
];
const appPods = async () =>
  (await api.list(`/api/v1/namespaces/${KEPT}/pods?labelSelector=app=app`)).map(({ metadata }) => metadata.uid);
const projections = (namespace) =>
  Promise.all(
    [deploymentPath(namespace), `/apis/example.com/v1/namespaces/${namespace}/widgets/app`].map(async (path) =>
      projectedIn(await api.get(path)),
    ),
  );
const argoSecrets = () => api.list('/api/v1/namespaces/upgrade/secrets?labelSelector=argocd.argoproj.io/secret-type');

async function untilAllReady() {
  for (const path of objects.filter(hasReadyCondition).map(pathOf))
    await waitFor(`${path} to be Ready`, async () => {
      const resource = await api.get(path);
      const { status, observedGeneration, message } = readyOf(resource);
      if (status !== 'True' || observedGeneration !== resource.metadata.generation) throw new Error(message);
      return true;
    });
}

/** Pulls in each way that depends on keyferry, and returns what failed. All but the first need the pod webhook. */
async function failedPulls() {
  const images = [
    world.image,
    'moved.example.com/team/app:1',
    'everywhere.example.com/team/app:1',
    'docker.io/library/redis:7',
    'app:1',
  ];
  const results = await Promise.all(images.map((image) => node.runPod(image, { namespace: KEPT })));
  for (const { pod } of results) await api.delete(pathOf(pod));
  return results.filter(({ outcome }) => outcome !== 'running').map(({ message }) => message);
}

beforeAll(async () => {
  // Only the node agent makes this one trusted.
  world.harbor = await node.startHarbor({ port: 0, trusted: false });
  world.harbor.addProject('hub');
  await addKind(api, 'example.com', 'Widget');
  objects = [...clusterObjectsOf(world), ...[KEPT, DAMAGED].flatMap((tenant) => tenantObjectsOf(world, tenant))];
  for (const object of objects) await api.create(object);
  objects.push(...world.keyferry.config.resources);

  for (const tenant of [KEPT, DAMAGED]) {
    await waitFor('the robot', () => view.login(tenant, 'upgrade'));
    await waitFor('the generated PullSecretBinding', async () => (await view.bindings(tenant)).length === 2);
  }
  await untilAllReady();
  await waitFor("Harbor's CA on the node", () => existsSync(caFile()));
  for (const image of ['hub/library/redis:7', `${projectOf(world.harbor, KEPT)}/app:1`]) await node.pushImage(image);
  for (const tenant of [KEPT, DAMAGED])
    await node.kubectl('rollout', 'status', 'deployment/app', '--namespace', tenant, '--timeout=90s');
  await waitFor('the unbound pod to go', async () => (await appPods()).length === 1);

  before = {
    inventory: await takeInventory(api, objects),
    calls: issuerCalls(),
    pods: await appPods(),
    argo: await argoSecrets(),
  };
});

afterAll(async () => {
  for (const path of [WIDGETS, secretPath('default', 'upgrade')]) await api.delete(path);
  await world.harbor?.stop();
});

test("no pull fails while the docs' commands replace every replica and the node agent", async () => {
  expect(await failedPulls(), 'before the upgrade').toEqual([]);
  const oldPods = (await world.keyferry.pods()).map(({ metadata }) => metadata.name);
  const { install, resources } = world.keyferry.config;
  const synthesizeWith = (more) =>
    synthesizeForNode(node, { aws: world.aws, install: { ...install, ...more }, resources });
  // The first release held that namespace without asking. It must not drop out of the manifests by itself.
  await expect(synthesizeWith({})).rejects.toThrow(/createNamespace/);
  world.keyferry = await synthesizeWith({ createNamespace: true });
  expect(world.keyferry.objects[0]).toMatchObject({ kind: 'Namespace', metadata: { name: OPERATOR_NAMESPACE } });
  const commands = codeBlocks('docs/upgrading.md', 'sh', '## Upgrade with kubectl')[0].replace(
    'keyferry-system',
    OPERATOR_NAMESPACE,
  );
  async function upgrade() {
    await run('bash', ['-euc', commands], {
      cwd: dirname(world.keyferry.output),
      env: { KUBECONFIG: node.kubeconfig },
    });
    await node.kubectl('rollout', 'status', 'daemonset', '--namespace', OPERATOR_NAMESPACE, '--timeout=90s');
    await waitFor('a new leader, and the old replicas to end', async () => {
      const { holderIdentity } = (await api.get(LEASE)).spec;
      const pods = (await world.keyferry.pods()).map(({ metadata }) => metadata.name);
      return !pods.some((pod) => oldPods.includes(pod)) && pods.some((pod) => holderIdentity.startsWith(pod));
    });
  }

  const progress = { isOver: false };
  const failures = [];
  async function keepPulling() {
    while (!progress.isOver) failures.push(...(await failedPulls()));
  }
  await Promise.all([upgrade().finally(() => (progress.isOver = true)), keepPulling()]);

  expect([...failures, ...(await failedPulls())]).toEqual([]);
  expect(await takeInventory(api, objects)).toMatchObject(before.inventory);
});

test('damage is repaired from what the old operator stored, and its projections follow their bindings', async () => {
  const copies = [
    secretPath(DAMAGED, 'upgrade'),
    secretPath(DAMAGED, 'harbor-upgrade'),
    secretPath(`${DAMAGED}-leaf`, 'db'),
  ];
  await api.create(serviceSecretOf(DAMAGED, 'next'));

  for (const path of copies) await api.delete(path);
  for (const account of ['default', 'builder'])
    await api.patch(accountPath(DAMAGED, account), { imagePullSecrets: [] });
  for (const name of ['db', 'widget'])
    await api.patch(bindingPath(DAMAGED, name), { spec: { service: { name: 'next' } } });

  for (const path of copies)
    await expect.poll(async () => (await api.get(path))?.data, { message: path }).toEqual(before.inventory[path].data);
  for (const account of ['default', 'builder'])
    await expect
      .poll(async () => (await world.entries(DAMAGED, account)).toSorted())
      .toEqual(['harbor-upgrade', 'upgrade']);
  await expect.poll(() => projections(DAMAGED)).toEqual([['next'], ['next']]);
  await untilAllReady();
});

test('nothing was minted, and nothing else was lost, rewritten or rolled out', async () => {
  const undamaged = Object.entries(before.inventory).filter(([path]) => !path.includes(`/${DAMAGED}`));

  // A later release may add objects, and defaults to a spec.
  expect(await takeInventory(api, objects)).toMatchObject(Object.fromEntries(undamaged));
  expect(issuerCalls()).toEqual(before.calls);
  expect(await appPods()).toEqual(before.pods);
});

test("Argo CD's Secret keeps its token and gets a slash, and those for oci:// and the bare host join it", async () => {
  const [{ metadata, data }] = before.argo;
  const { enableOCI: _, ...rootData } = data;
  await expect
    .poll(argoSecrets)
    .toMatchObject([
      { metadata: { uid: metadata.uid }, data: { ...data, url: btoa(`${atob(data.url)}/`) } },
      { data: { type: btoa('oci'), url: btoa(`oci://${atob(data.url)}/`), password: data.password } },
      { metadata: { labels: { 'argocd.argoproj.io/secret-type': 'repository' } }, data: rootData },
    ]);
});

test('a stored empty selector, which is now refused, lets its resource be edited and get its status', async () => {
  const rule = objects.find(({ metadata }) => metadata.name === 'upgrade-all');
  await expect(api.create({ ...rule, metadata: { name: 'another' } })).rejects.toThrow('an empty matchLabels');

  const { metadata, spec } = await api.patch(pathOf(rule), { spec: { priority: 1 } });

  expect(spec.namespaceSelector).toEqual({ matchLabels: {} });
  await expect
    .poll(async () => readyOf(await api.get(pathOf(rule))))
    .toMatchObject({ status: 'True', observedGeneration: metadata.generation });
});

test('a renewal replaces every old credential, and pods pull with the new ones', async () => {
  const credentials = async () => [
    await world.password(KEPT, 'upgrade'),
    (await argoSecrets())[0].data.password,
    ...Object.values(await world.auths(KEPT, 'harbor-upgrade')).map(({ password }) => password),
    (await api.get(secretPath(`${KEPT}-leaf`, 'db'))).data.password,
  ];
  const old = await credentials();

  await Promise.all([world.forceRenewal('upgrade'), world.forceRenewal('charts'), view.rotate('upgrade')]);
  await api.patch(secretPath(KEPT, 'db'), { stringData: { password: 'renewed' } });

  await expect.poll(async () => (await credentials()).filter((one) => old.includes(one))).toEqual([]);
  expect(await failedPulls()).toEqual([]);
});

test('deleting the resources removes what the old operator delivered, and leaves what it adopted', async () => {
  for (const object of objects.filter(hasReadyCondition)) await api.delete(pathOf(object));

  const leftOver = async () => ({
    secrets: (await api.list('/api/v1/secrets?labelSelector=keyferry.io/role'))
      .filter(({ metadata }) => /upgrade|charts/.test(metadata.name) && /^(upgrade|keyferry)/.test(metadata.namespace))
      .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
    argoSecrets: await argoSecrets(),
    entries: [...(await world.entries(KEPT)), ...(await world.entries(KEPT, 'builder'))],
    bindings: await view.bindings(KEPT),
    robots: world.harbor.robots(),
    projections: (await projections(KEPT)).flat(),
    inLeaf: await api.list(`/api/v1/namespaces/${KEPT}-leaf/secrets`),
    caFiles: [caFile()].filter(existsSync),
  });
  await expect.poll(async () => Object.entries(await leftOver()).filter(([, items]) => items.length > 0)).toEqual([]);
  const adopted = secretPath('upgrade', 'adopted');
  await expect.poll(async () => (await api.get(adopted)).metadata.labels).toBeUndefined();
  expect((await api.get(adopted)).data).toEqual(before.inventory[adopted].data);
});
