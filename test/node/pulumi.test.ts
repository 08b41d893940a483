// The real Pulumi runs Pulumi.yaml, through the life of one stack. Each test starts where the last one ended.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, constants } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { REGION } from '../support/aws/names.ts';
import { startAws } from '../support/aws/stand-in.ts';
import { connectToNode } from '../support/node/connect.ts';
import { OPERATOR_SUBJECT, ROLE_ARN } from '../support/node/deploy.ts';
import { NODE_IMAGE } from '../support/node/layout.ts';
import { inspect, namespaceOf } from '../support/operator/resources.ts';
import { createStack, whyNoPulumi } from '../support/pulumi/cli.ts';

const OURS = 'app.kubernetes.io/name=keyferry';
const UP = ['up', '--yes', '--skip-preview'];
const reason = whyNoPulumi();
const node = connectToNode();
const { api, kubectl } = node;
const cluster = inspect(api);
let aws, ecr, keys, stack;

beforeEach(({ skip }) => skip(reason !== undefined, reason));

beforeAll(async () => {
  if (reason) return;
  aws = await startAws({ cluster: node, address: node.ip });
  aws.addRole(ROLE_ARN, { trusts: [OPERATOR_SUBJECT] });
  keys = aws.addUser();
  ecr = await node.startEcr(aws);
  await node.pushImage('team/app:1');
  for (const name of ['by-role', 'by-keys']) await api.create(namespaceOf(name));
  stack = await createStack(node.kubeconfig);
});

afterAll(async () => {
  if (reason) return;
  try {
    await stack?.pulumi('destroy', '--yes', '--skip-preview');
    await kubectl('delete', 'namespace', 'by-role', 'by-keys', '--ignore-not-found', '--timeout=90s');
  } finally {
    await Promise.all([ecr?.stop(), aws?.stop(), stack?.remove()]);
  }
});

const credentialAt = (index, name) => ({
  [`resources[${index}].apiVersion`]: 'keyferry.io/v1alpha1',
  [`resources[${index}].kind`]: 'AWSECRCredential',
  [`resources[${index}].metadata.name`]: name,
  [`resources[${index}].spec.awsAccess.region`]: REGION,
  [`resources[${index}].spec.secretName`]: name,
  [`resources[${index}].spec.namespaces[0]`]: name,
});

async function ourObjects() {
  const kinds = [
    'namespaces,crds,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,configmaps',
    'deployments,pdb,services,apiservices,mutatingwebhookconfigurations',
  ];
  return JSON.parse(await kubectl('get', kinds.join(), '--all-namespaces', '--selector', OURS, '--output=json')).items;
}

async function expectPodToPull(namespace) {
  await expect.poll(() => cluster.ready(namespace)).toMatchObject({ status: 'True' });
  await expect.poll(() => cluster.entries(namespace)).toEqual([namespace]);
  expect(await node.runPod(`${ecr.host}/team/app:1`, { namespace })).toMatchObject({ outcome: 'running' });
}

test('wrong config is reported together, and nothing is created', async () => {
  await stack.configure({ 'install.replicas': 0, ...credentialAt(0, 'by-role'), 'resources[0].spec.secretName': 'A' });

  const { code, stdout } = await stack.tryPulumi(...UP);

  expect(code).not.toBe(0);
  expect(stdout).toMatch(/has 2 mistakes:\s+install\.replicas: .*\s+resources\[0\]\.spec\.secretName: /);
  expect(stdout).not.toContain('program.cjs');
  expect(await ourObjects()).toEqual([]);
});

test('a preview lists the objects, and up makes pods pull', async () => {
  await stack.configure({
    'install.replicas': 2,
    'install.baseImage': NODE_IMAGE,
    'install.aws.roleArn': ROLE_ARN,
    'install.env.AWS_ENDPOINT_URL': aws.url,
    ...credentialAt(0, 'by-role'),
    ...credentialAt(1, 'by-keys'),
    'resources[1].spec.awsAccess.accessKeyId': keys.accessKeyId,
    'resources[1].spec.awsAccess.secretAccessKey': keys.secretAccessKey,
  });

  const { steps } = JSON.parse(await stack.pulumi('preview', '--json'));
  expect(await ourObjects()).toEqual([]);
  await stack.pulumi(...UP);

  const previewed = steps.map(({ newState }) => newState.inputs?.kind).filter(Boolean);
  const created = (await ourObjects()).map(({ kind }) => kind).concat('AWSECRCredential', 'AWSECRCredential');
  expect(previewed.toSorted()).toEqual(created.toSorted());
  expect(await stack.pulumi('stack', 'output', 'namespace')).toBe('keyferry-system\n');
  await expectPodToPull('by-role');
  await expectPodToPull('by-keys');
  await kubectl('wait', '--for=condition=Available', 'apiservice', '--selector', OURS, '--timeout=90s');
});

test('a second up changes nothing, nor does one after a refresh', async () => {
  const versions = async () => (await ourObjects()).map(({ metadata }) => [metadata.uid, metadata.generation]);
  const before = await versions();

  await stack.pulumi(...UP, '--expect-no-changes');
  await stack.pulumi('refresh', '--yes', '--skip-preview');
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

test('a new bundle and new settings roll out, and the old ConfigMaps go', async () => {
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
  await stack.configure({ 'install.env.NO_PROXY': 'hidden.example' }, '--secret');

  await stack.pulumi(...UP);

  const after = await bundleNames();
  expect(after).not.toEqual([]);
  expect(after.filter((name) => before.includes(name))).toEqual([]);
  expect(await stack.pulumi('stack', 'export')).not.toContain('hidden.example');
  await stack.pulumi(...UP, '--refresh', '--expect-no-changes', '--diff');
  await expectPodToPull('by-role');
});

test('destroy finishes even with the operator down, and namespaces can still be deleted', async () => {
  await kubectl('scale', 'deployment/keyferry', '--namespace=keyferry-system', '--replicas=0');
  await kubectl('wait', '--for=condition=Available=false', 'apiservice', '--selector', OURS, '--timeout=90s');

  await stack.pulumi('destroy', '--yes', '--skip-preview');

  expect(await ourObjects()).toEqual([]);
  await kubectl('delete', 'namespace', 'by-role', '--timeout=90s');
});
