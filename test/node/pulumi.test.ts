// The real Pulumi runs Pulumi.yaml, through the life of one stack. Each test starts where the last one ended.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, constants } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, inject, test, vi } from 'vitest';
import { ACCOUNT } from '../support/aws/names.ts';
import { startAws } from '../support/aws/stand-in.ts';
import { pathOf } from '../support/cluster/api.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { connectToNode } from '../support/node/connect.ts';
import { OPERATOR_SUBJECT, ROLE_ARN } from '../support/node/deploy.ts';
import { NODE_IMAGE } from '../support/node/layout.ts';
import { follow, imagePullSecretOf, pullerOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { credentialOf, inspect, keysOf, namespaceOf } from '../support/operator/resources.ts';
import { REPO } from '../support/operator/synth.ts';
import { createStack, whyNoPulumi } from '../support/pulumi/cli.ts';
import { sampleDuring } from '../support/wait.ts';

const OURS = 'app.kubernetes.io/name=keyferry';
const UP = ['up', '--yes', '--skip-preview'];
const NAMESPACES = ['by-role', 'by-keys', 'by-login', 'by-tenant'];
const TENANT_ROLE = `arn:aws:iam::${ACCOUNT}:role/tenant`;
const reason = whyNoPulumi();
const node = connectToNode();
const { api, kubectl } = node;
const cluster = inspect(api);
let aws, ecr, keys, resources, stack;

// One test runs Pulumi up to five times.
vi.setConfig({ testTimeout: 600_000 });

beforeEach(({ skip }) => skip(reason !== undefined, reason));

beforeAll(async () => {
  if (reason) return;
  aws = await startAws({ cluster: node, address: node.ip });
  aws.addRole(ROLE_ARN, { trusts: [OPERATOR_SUBJECT] });
  aws.addRole(TENANT_ROLE, { trusts: [subjectOf('by-tenant', 'puller')] });
  keys = aws.addUser();
  ecr = await node.startEcr(aws);
  await node.pushImage('team/app:1');
  for (const name of NAMESPACES) await api.create(namespaceOf(name));
  await api.create(pullerOf('by-tenant'));
  resources = [
    credentialOf('by-role'),
    credentialOf('by-keys', keysOf(keys)),
    registryCredentialOf('by-login', [{ registries: [ecr.host], aws: {} }]),
    imagePullSecretOf('by-tenant', [{ registries: [ecr.host], aws: { roleArn: TENANT_ROLE } }], { name: 'by-tenant' }),
  ];
  stack = await createStack(node.kubeconfig);
});

afterAll(async () => {
  if (reason) return;
  try {
    await stack?.pulumi('destroy', '--yes', '--skip-preview');
    await kubectl('delete', 'namespace', ...NAMESPACES, '--ignore-not-found', '--timeout=90s');
  } finally {
    await Promise.all([ecr?.stop(), aws?.stop(), stack?.remove()]);
  }
});

const baseSettings = () => ({
  baseImage: NODE_IMAGE,
  aws: { roleArn: ROLE_ARN },
  env: { AWS_ENDPOINT_URL: aws.url },
});

async function ourObjects() {
  const kinds = [
    'namespaces,crds,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,configmaps',
    'deployments,pdb,services,apiservices,mutatingwebhookconfigurations',
  ];
  return JSON.parse(await kubectl('get', kinds.join(), '--all-namespaces', '--selector', OURS, '--output=json')).items;
}

async function pull(namespace) {
  const { outcome, message, pod } = await node.runPod(`${ecr.host}/team/app:1`, { namespace });
  await api.delete(pathOf(pod));
  expect(outcome, message).toBe('running');
}

async function expectPodToPull(resource) {
  const { name } = resource.metadata;
  await follow(api, resource).until({ status: 'True' });
  await expect.poll(() => cluster.entries(name)).toEqual([name]);
  await pull(name);
}

/** Runs `up` while pods keep pulling, and then expects that a refresh finds nothing left to do. */
async function upWhilePulling(namespaces) {
  await sampleDuring(stack.pulumi(...UP), () => Promise.all(namespaces.map(pull)));
  await stack.pulumi(...UP, '--refresh', '--expect-no-changes', '--diff');
}

test('wrong config is reported together, and nothing is created', async () => {
  stack.edit({
    install: { replicas: 0 },
    resources: [credentialOf('by-role', {}, { secretName: 'A' })],
  });

  const { code, stdout } = await stack.tryPulumi(...UP);

  expect(code).not.toBe(0);
  expect(stdout).toMatch(/has 2 mistakes:\s+install\.replicas: .*\s+resources\[0\]\.spec\.secretName: /);
  expect(stdout).not.toContain('program.cjs');
  expect(await ourObjects()).toEqual([]);
});

test('a preview lists the objects, and up makes pods pull', async () => {
  const install = {
    ...baseSettings(),
    replicas: 2,
    features: { tenantCredentials: true },
  };
  stack.edit({ install, resources });

  const { steps } = JSON.parse(await stack.pulumi('preview', '--json'));
  expect(await ourObjects()).toEqual([]);
  await stack.pulumi(...UP);

  const previewed = steps.map(({ newState }) => newState.inputs?.kind).filter(Boolean);
  const created = (await ourObjects()).concat(resources).map(({ kind }) => kind);
  expect(previewed.toSorted()).toEqual(created.toSorted());
  expect(await stack.pulumi('stack', 'output', 'namespace')).toBe('keyferry-system\n');
  await Promise.all(resources.map(expectPodToPull));
  await kubectl('wait', '--for=condition=Available', 'apiservice', '--selector', OURS, '--timeout=90s');
});

test('a second up changes nothing, nor does one after a renewal and a refresh', async () => {
  const versions = async () => (await ourObjects()).map(({ metadata }) => [metadata.uid, metadata.generation]);
  const before = await versions();

  await stack.pulumi(...UP, '--expect-no-changes');
  await Promise.all(resources.map((resource) => follow(api, resource).renew()));
  await stack.pulumi('refresh', '--yes', '--expect-no-changes', '--diff');
  await stack.pulumi(...UP, '--expect-no-changes', '--diff');

  expect(await versions()).toEqual(before);
});

test('the state holds no key in the clear, though the config did not mark them', async () => {
  const state = await stack.pulumi('stack', 'export');

  expect(state).toContain('secretAccessKey');
  for (const key of [keys.accessKeyId, keys.secretAccessKey]) {
    expect(state).not.toContain(key);
    expect(state).not.toContain(btoa(key));
  }
});

test('a new bundle and new settings roll out with no failed pull, and the old ConfigMaps go', async () => {
  const bundleNames = async () =>
    (await ourObjects()).filter(({ kind }) => kind === 'ConfigMap').map(({ metadata }) => metadata.name);
  const before = await bundleNames();
  const bundle = join(stack.project, 'build/bundle/operator.cjs');
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5 };
  writeFileSync(
    `${bundle}.br`,
    brotliCompressSync(`${readFileSync(bundle, 'utf8')}\n// a later version\n`, { params }),
  );
  await stack.configure({ 'install.labels.team': 'platform' });
  await stack.configure({ 'install.env.NO_PROXY': 'hidden.example,$x' }, '--secret');

  await upWhilePulling(NAMESPACES);

  const after = await bundleNames();
  expect(after).not.toEqual([]);
  expect(after.filter((name) => before.includes(name))).toEqual([]);
  expect(await stack.pulumi('stack', 'export')).not.toContain('hidden.example');
});

test('a feature that is turned off loses its objects', async () => {
  await stack.pulumi('config', 'rm', '--path', 'resources[3]');
  await stack.configure({ 'install.features.tenantCredentials': false });

  await upWhilePulling(['by-login']);

  expect(
    (await ourObjects()).map(({ metadata }) => metadata.name).filter((name) => /imagepullsecret|tenant/.test(name)),
  ).toEqual([]);
});

test('destroy finishes even with the operator down, and namespaces can still be deleted', async () => {
  await kubectl('scale', 'deployment/keyferry', '--namespace=keyferry-system', '--replicas=0');
  await kubectl('wait', '--for=condition=Available=false', 'apiservice', '--selector', OURS, '--timeout=90s');

  await stack.pulumi('destroy', '--yes', '--skip-preview');

  expect(await ourObjects()).toEqual([]);
  await kubectl('delete', 'namespace', 'by-login', '--timeout=90s');
});

test('a stack of the first release is updated with no failed pull and no object replaced, and destroyed', async () => {
  const { dir, error } = inject('firstRelease');
  if (error) throw new Error(error);
  await stack.remove();
  stack = await createStack(node.kubeconfig, dir);
  const old = resources.slice(0, 2);
  stack.edit({ install: baseSettings(), resources: old });
  await stack.pulumi(...UP);
  await Promise.all(old.map(expectPodToPull));
  const uids = async () =>
    [...(await ourObjects()), ...(await Promise.all(old.map((one) => api.get(pathOf(one)))))]
      .filter(({ kind }) => kind !== 'ConfigMap')
      .map(({ metadata }) => metadata.uid);
  const before = await uids();

  stack.checkOut(REPO);
  await upWhilePulling(['by-role', 'by-keys']);

  expect(await uids()).toEqual(expect.arrayContaining(before));
  await Promise.all(old.map((resource) => follow(api, resource).renew()));
  await Promise.all(old.map(expectPodToPull));
  await stack.pulumi('destroy', '--yes', '--skip-preview');
  expect(await ourObjects()).toEqual([]);
});
