// What must hold for every kind, on an install with all features.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { pathOf } from '../support/cluster/api.ts';
import { startWatchProxy } from '../support/net/watch-proxy.ts';
import { bindingPath, deploymentPath, inspectBindings } from '../support/operator/binding-resources.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { accessSecretOf, serverOf, SERVERS } from '../support/operator/harbor-resources.ts';
import { ruleOf } from '../support/operator/pods.ts';
import { credentialOf, CREDENTIALS, readyOf, secretPath } from '../support/operator/resources.ts';
import { argoClusterOf, syncOf, syncPath } from '../support/operator/sync-resources.ts';
import { useHarborWorld } from '../support/vitest/harbor-world.ts';
import { identityCommandSuite } from './identity-command.suite.ts';
import { validationSuite } from './validation.suite.ts';
import { GOOD_RESOURCES } from './validation/resources.ts';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases';
/** What each released format stored. Add a file for a new format, and never edit an old one. */
const FIXTURES = join(import.meta.dirname, 'stored');
const world = useHarborWorld({ install: { features: ALL_FEATURES }, replicas: 0 });

afterEach(() => world.keyferry.stopAll('SIGKILL'));

/** A fixture names what differs between clusters as `${UID of <path>}`, `${HARBOR}` and `${HARBOR_CA}`. */
async function restore(file, harbor) {
  const text = readFileSync(join(FIXTURES, file), 'utf8')
    .replaceAll('${HARBOR}', harbor.host)
    .replaceAll('${HARBOR_CA}', JSON.stringify(harbor.ca));
  await world.addNamespaces('shop', 'leaf');
  await world.api.create(accessSecretOf('main', harbor.addSystemRobot()));
  await world.api.create(argoClusterOf('shop', 'self', world.cluster));

  const { objects, robots } = parse(text);
  for (const { project, ...robot } of await withUids(robots)) {
    harbor.addProject(project);
    harbor.addRobot(project);
    Object.assign(harbor.robots(project)[0], robot);
  }
  // A copy that another client created counts as adopted.
  for (const object of objects)
    await world.api.apply(await withUids(object), object.kind === 'Secret' ? { fieldManager: 'keyferry' } : {});
  return objects;
}

async function withUids(value) {
  let text = JSON.stringify(value);
  for (const [placeholder, path] of text.matchAll(/\$\{UID of ([^}]+)\}/g))
    text = text.replace(placeholder, (await world.api.get(path)).metadata.uid);
  return JSON.parse(text);
}

async function contentOf(object) {
  const {
    data: { 'credentials.json': master, ...data } = {},
    spec,
    imagePullSecrets,
  } = await world.api.get(pathOf(object));
  return { master: master && JSON.parse(atob(master)), data, spec, imagePullSecrets };
}

test.each(readdirSync(FIXTURES))(
  'the objects of %s are taken over whole, and removed with their resources',
  async (file) => {
    const harbor = await world.startHarbor();
    const objects = await restore(file, harbor);
    const resources = [`${CREDENTIALS}/ecr`, `${SERVERS}/main`, syncPath('shop'), bindingPath('shop')];
    const contents = async () =>
      Object.fromEntries(await Promise.all(objects.map(async (object) => [pathOf(object), await contentOf(object)])));
    const expected = await contents();
    // The one migration: a default Harbor server's master now records that it is.
    expected[secretPath('keyferry-system', 'master-main--0f2549ce5387')].master.wasDefault = true;

    await world.keyferry.start();

    for (const path of resources)
      await expect.poll(async () => readyOf(await world.api.get(path))).toMatchObject({ status: 'True' });
    await expect.poll(contents).toEqual(expected);
    expect([world.aws.calls(), harbor.writes()]).toEqual([[], []]);

    for (const path of resources) await world.api.delete(path);
    const left = () =>
      Promise.all([
        world.entries('shop'),
        world.auths('shop', 'ecr'),
        world.api.get(secretPath('leaf', 'db')),
        inspectBindings(world.api).projected(deploymentPath('shop')),
        harbor.robots(),
      ]);
    await expect.poll(left).toEqual([[], undefined, undefined, [], []]);
  },
);

test("a status that conflicts is written again at once, for every kind, and the other writer's change survives", async () => {
  const proxy = await startWatchProxy(world.cluster);
  onTestFinished(proxy.stop);
  const resources = [
    credentialOf('contested', { secretRef: { namespace: 'default', name: 'absent' } }),
    GOOD_RESOURCES.RegistryCredential,
    GOOD_RESOURCES.ImagePullSecret,
    serverOf('contested', await world.startHarbor()),
    ruleOf('rule', '^docker\\.io/', 'cache.example/hub'),
    syncOf('default'),
    {
      apiVersion: 'keyferry.io/v1alpha1',
      kind: 'PullSecretBinding',
      metadata: { namespace: 'default', name: 'own' },
      spec: { robotId: '1', projectId: '1', harborServerConfig: 'contested', serviceAccount: 'default' },
    },
  ];
  for (const resource of resources) await world.api.create(resource);
  onTestFinished(() => world.api.delete(pathOf(GOOD_RESOURCES.RegistryCredential)));
  onTestFinished(() => world.api.delete(pathOf(GOOD_RESOURCES.ImagePullSecret)));
  // It takes a leader to issue the certificate that makes a replica ready, and this one must not lead yet.
  const lease = { holderIdentity: 'the test', leaseDurationSeconds: 3600 };
  await world.api.request('POST', LEASES, { metadata: { name: 'keyferry' }, spec: lease });
  const writesBefore = world.keyferry.writes().length;
  const replica = await world.keyferry.start({ server: proxy.url, wait: false, routed: false });
  await expect.poll(() => replica.lines().map(({ msg }) => msg)).toContain('started');

  proxy.stall({ path: '/apis/keyferry.io/', newWatches: true });
  for (const resource of resources)
    await world.api.patch(pathOf(resource), { metadata: { labels: { by: 'another' } } });
  await world.api.patch(`${LEASES}/keyferry`, { spec: { holderIdentity: '' } });

  for (const resource of resources) {
    await expect
      .poll(async () => readyOf(await world.api.get(pathOf(resource))), { message: resource.kind })
      .toBeDefined();
    expect((await world.api.get(pathOf(resource))).metadata.labels).toEqual({ by: 'another' });
  }
  const conflicts = world.keyferry
    .writes()
    .slice(writesBefore)
    .filter(({ subresource, status }) => subresource === 'status' && status === 409);
  expect(new Set(conflicts.map(({ resource }) => resource)).size).toBe(resources.length);
});

describe('the identity command', () => {
  identityCommandSuite(world);
});

describe('validation', () => {
  validationSuite(world);
});
