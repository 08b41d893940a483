// Harbor, image rewriting and node trust on a real kubelet. These tests share one install, in order.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../support/net/certificates.ts';
import { BUSYBOX_IMAGE, NODE_NAME } from '../support/node/layout.ts';
import { useNodeWorld } from '../support/node/world.ts';
import {
  accessSecretOf,
  inspectHarbor,
  projectOf,
  serverOf,
  SERVERS,
  tenantOf,
} from '../support/operator/harbor-resources.ts';
import { imagesOf } from '../support/operator/pods.ts';
import { authsOf, secretPath } from '../support/operator/resources.ts';
import { writeInto } from '../support/process/scratch.ts';
import { waitFor } from '../support/wait.ts';

const world = useNodeWorld('port', {
  install: (node) => ({
    features: { harbor: true, nodeTrust: true },
    clusterId: 'test',
    certsDir: node.certsDir,
    replicas: 1,
  }),
  // The order that locks other webhooks' pods out.
  applyFirst: 'MutatingWebhookConfiguration',
});
const { node, api } = world;
const view = inspectHarbor(api);
const setCa = (caBundle) => api.patch(`${SERVERS}/main`, { spec: { caBundle } });
const caFile = () => join(node.certsDir, harbor.host, 'keyferry.crt');
const caOnNode = () => (existsSync(caFile()) ? readFileSync(caFile(), 'utf8') : undefined);
const run = (image, namespace) => node.runPod(image, { namespace });
/** The agent may restore its file halfway through, which fails the deletion or cuts it short. */
const wipe = (dir) =>
  waitFor(`the deletion of ${dir}`, () => {
    rmSync(dir, { recursive: true, force: true });
    return !existsSync(dir);
  });
let harbor, first;

async function addTenant(namespace) {
  await api.create(tenantOf(namespace, { harbor: 'main', project: '*' }));
  const login = await waitFor('the Secret', () => view.login(namespace, 'main'));
  const image = `${projectOf(harbor, namespace)}/app:1`;
  await node.pushImage(image);
  return { login, image };
}

beforeAll(async () => {
  harbor = await node.startHarbor({ port: 0, trusted: false });
  harbor.addProject('hub');
  await node.pushImage('hub/library/redis:7');
  await api.create(accessSecretOf('main', harbor.addSystemRobot()));
  await api.create(
    serverOf('main', harbor, { caBundle: undefined, inSecure: true, rules: ['docker.io,hub'], robotDurationDays: 1 }),
  );
  await api.create(tenantOf('port-b', { harbor: 'main', 'service-account': 'nobody' }));
  await waitFor('the Secret', () => view.login('port-b', 'main'));
});

afterAll(async () => {
  await api.delete('/api/v1/namespaces/default/secrets/main');
  await harbor.stop();
});

test('a pull from a self-signed Harbor fails, and works once the resource has its CA, with no restart', async () => {
  expect(await run('redis:7', 'port-b')).toMatchObject({
    outcome: 'refused',
    message: expect.stringContaining('x509'),
  });

  await setCa(harbor.ca);

  await expect.poll(caOnNode).toContain(harbor.ca);
  const { outcome, pod } = await run('redis:7', 'port-b');
  expect([outcome, imagesOf(pod)]).toEqual(['running', [`${harbor.host}/hub/library/redis:7`]]);
});

test("app:1 runs from its namespace's project, which another namespace cannot pull from", async () => {
  // For a later test. No pod uses this robot, since it could be deleted while the pod starts.
  harbor.settings.dayMs = 16_000;
  first = (await addTenant('port-brief')).login;
  harbor.settings.dayMs = 86_400_000;
  const { image } = await addTenant('port-a');

  const { outcome, pod } = await run('app:1', 'port-a');
  expect([outcome, imagesOf(pod)]).toEqual(['running', [`${harbor.host}/${image}`]]);
  const spec = { imagePullSecrets: [{ name: 'harbor-main' }] };
  expect(await node.runPod(`${harbor.host}/${image}`, { namespace: 'port-b', spec })).toMatchObject({
    outcome: 'refused',
    message: expect.stringMatching(/401|denied/),
  });
});

test('the agent follows a new CA, restores a wiped folder, and reports a foreign hosts.toml', async () => {
  const { cert } = await createAuthority('next');
  await setCa(harbor.ca + cert);
  await expect.poll(caOnNode).toContain(cert);

  await wipe(join(node.certsDir, harbor.host));
  await expect.poll(caOnNode).toContain(cert);

  const hosts = writeInto(node.certsDir, `${harbor.host}/hosts.toml`, '# theirs\n');
  await expect.poll(() => node.kubectl('describe', 'node', NODE_NAME)).toContain('ForeignHostsFile');
  expect(await node.kubectl('describe', 'hsc', 'main')).toMatch(/ForeignHostsFile.*Node node1/);
  expect(readFileSync(hosts, 'utf8')).toBe('# theirs\n');
  rmSync(hosts);
});

test('the agent can read no Secret', async () => {
  const as = '--as=system:serviceaccount:keyferry-system:keyferry-node-trust';
  expect(await node.kubectl('auth', 'can-i', '--list', as, '-n', 'keyferry-system')).not.toContain('secrets');
});

test('a pod still pulls after the first robot has expired', async () => {
  await expect.poll(() => harbor.mayPull(first, projectOf(harbor, 'port-brief'))).toBe(false);
  expect(await run('app:1', 'port-brief')).toMatchObject({ outcome: 'running' });
  expect(await view.serverStatus('main')).toMatchObject({ readyNamespaces: 3 });
});

test('with the operator scaled to zero, pods are admitted and it comes back', async () => {
  const scale = (replicas) =>
    node.kubectl('scale', 'deployment/keyferry', '-n', 'keyferry-system', `--replicas=${replicas}`);
  await scale(0);
  await expect.poll(() => world.keyferry.pods()).toEqual([]);
  expect(await run(BUSYBOX_IMAGE, 'port-a')).toMatchObject({ outcome: 'running' });
  await scale(1);
  await world.keyferry.untilServing();
});

test('deleting the server takes its CA off the node, and nothing else', async () => {
  await api.delete(`${SERVERS}/main`);
  await expect.poll(() => existsSync(join(node.certsDir, harbor.host))).toBe(false);
  expect(existsSync(join(node.certsDir, world.ecr.host, 'ca.crt'))).toBe(true);
});

test('the agent gets over the deletion of the whole certs folder', async () => {
  await api.create(serverOf('main', harbor));
  await expect.poll(caOnNode).toBeDefined();
  await wipe(node.certsDir);
  await expect.poll(caOnNode).toContain(harbor.ca);
});

test('with :443 in serverURL, an image pulls with the port and without, by the same robot', async () => {
  // Its front has the port.
  await world.ecr.stop();
  const standard = await node.startHarbor({ trusted: false });
  onTestFinished(() => standard.stop());
  standard.addProject('open', { isPublic: true });
  await api.create(accessSecretOf('standard', standard.addSystemRobot()));
  onTestFinished(() => api.delete('/api/v1/namespaces/default/secrets/standard'));
  await api.create(serverOf('standard', standard, { rules: ['*,open'] }));
  await api.create(tenantOf('port-c', { harbor: 'standard' }));
  await waitFor('the Secret', () => view.login('port-c', 'standard'));
  const path = `${projectOf(standard, 'port-c')}/app:1`;
  await node.pushImage(path);
  const hosts = [standard.host, `${standard.host}:443`];

  await api.patch(`${SERVERS}/standard`, { spec: { serverURL: hosts[1] } });

  const auths = async () => authsOf(await api.get(secretPath('port-c', 'harbor-standard')));
  await expect.poll(async () => Object.keys(await auths())).toEqual(hosts);
  for (const host of hosts) {
    await expect.poll(() => existsSync(join(node.certsDir, host, 'keyferry.crt'))).toBe(true);
    const { outcome, pod } = await run(`${host}/${path}`, 'port-c');
    expect([outcome, imagesOf(pod)]).toEqual(['running', [`${host}/${path}`]]);
  }
  expect(standard.robots()).toHaveLength(1);
});
