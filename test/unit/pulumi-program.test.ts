import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { deploy } from '../../stacks/program.ts';
import { codeBlocks } from '../support/docs.ts';
import { credentialOf } from '../support/operator/resources.ts';
import { REPO } from '../support/operator/synth.ts';
import { run } from '../support/process/run.ts';
import { runProgram } from '../support/pulumi/mocks.ts';

const readYaml = (file) => parse(readFileSync(join(REPO, file), 'utf8'));
const project = readYaml('Pulumi.yaml');
const defaults = Object.fromEntries(
  Object.entries(project.config).map(([key, { default: value }]) => [`keyferry:${key}`, value]),
);
const up = (config, secretKeys) => runProgram(deploy, { config: { ...defaults, ...config }, secretKeys });

test('with no config it deploys the operator alone', async () => {
  const { resources, calls, result, ofType } = await up({});

  expect(ofType('kubernetes:apps/v1:Deployment')).toHaveLength(1);
  expect(resources.filter(({ type }) => type.startsWith('aws:'))).toEqual([]);
  expect(calls).toEqual([]);
  expect(result).toEqual({ namespace: 'keyferry-system' });
});

test("with no role, Pulumi.yaml's entry point does not load the AWS SDK", async () => {
  const script = `
    const pulumi = require('@pulumi/pulumi');
    pulumi.runtime.setMocks({ newResource: ({ name, inputs }) => ({ id: name, state: inputs }) }, 'keyferry')
      .then(() => import(${JSON.stringify(`./${project.main}`)}))
      .then(({ default: outputs }) => outputs.namespace.apply(() => console.log(Object.keys(require.cache).join())));`;

  const loaded = await run(process.execPath, ['--input-type=commonjs', '--eval', script], { cwd: REPO });

  expect(loaded).toContain('@pulumi/kubernetes/apps/v1/deployment.js');
  expect(loaded).not.toContain('@pulumi/aws');
});

test('the example stack makes a role, the operator and a credential', async () => {
  const { result, ofType } = await up(readYaml('Pulumi.example.yaml').config);

  const [association] = ofType('aws:eks/podIdentityAssociation:PodIdentityAssociation');
  expect(ofType('kubernetes:apps/v1:Deployment')[0].dependencies).toContain(association.urn);
  expect(ofType('kubernetes:keyferry.io/v1alpha1:AWSECRCredential')).toHaveLength(1);
  expect(result).toEqual({ namespace: 'keyferry-system', roleArn: association.inputs.roleArn, cachedRegistries: [] });
});

test('the stack configs of docs/pulumi.md create their resources', async () => {
  const kinds = [];
  for (const block of codeBlocks('docs/pulumi.md', 'yaml')) {
    const { resources } = await up(parse(block).config);
    kinds.push(
      resources.filter(({ type }) => type.startsWith('kubernetes:keyferry.io/')).map(({ inputs }) => inputs.kind),
    );
  }

  expect(kinds).toEqual([['RegistryCredential'], ['AWSECRCredential']]);
});

test("the role trusts the operator's namespace without being told", async () => {
  const { ofType } = await up({
    'keyferry:install': { namespace: 'ops', createNamespace: true },
    'keyferry:role': { trust: { oidc: { issuer: 'issuer.example.com', createProvider: true } } },
  });

  expect(ofType('aws:iam/role:Role')[0].inputs.assumeRolePolicy).toContain('system:serviceaccount:ops:keyferry');
});

test('secret config stays secret', async () => {
  const config = { 'keyferry:install': { env: { HTTPS_PROXY: 'http://user:hunter2@proxy' } } };
  const secretInputs = async (secretKeys) =>
    (await up(config, secretKeys)).ofType('kubernetes:apps/v1:Deployment')[0].secretInputs;

  expect(await secretInputs(['keyferry:install'])).toEqual(['spec']);
  expect(await secretInputs([])).toEqual([]);
});

test('secret config that matches a word in a CRD leaves its spec plain, or every update would show a change', async () => {
  const { ofType } = await up({ 'keyferry:install': { labels: { team: 'namespace' } } }, ['keyferry:install']);

  const crds = ofType('kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition');
  expect(JSON.stringify(crds[0].inputs.spec)).toContain('namespace');
  expect(crds.map(({ secretInputs }) => secretInputs)).toEqual(crds.map(() => ['metadata']));
});

test('the mistakes of every key are reported together, and nothing is registered', async () => {
  const failure = await up({
    // What `pulumi config set` makes of a path without --path.
    'keyferry:install.replicas': '3',
    'keyferry:install': { features: { ecr: false } },
    'keyferry:resources': [credentialOf('prod')],
    'keyferry:role': { trust: {}, permissionsBoundary: 'admin', namespace: 'ops' },
  }).catch((error) => error);

  expect(failure.message.split('\n').map((line) => line.split(': ')[0].trim())).toEqual([
    'The config of stack "test" has 5 mistakes:',
    '["install.replicas"]',
    'resources[0].kind',
    'role.trust',
    'role.permissionsBoundary',
    'role.namespace',
  ]);
  expect(failure.resources).toEqual([]);
});

test('the example program runs on the built package', async () => {
  const config = { 'aws:region': 'eu-west-1', 'keyferry:clusterName': 'prod', 'keyferry:context': 'prod' };

  const { result, ofType } = await runProgram(async () => ({ ...(await import('../../examples/pulumi/index.ts')) }), {
    config,
  });

  const [credential] = ofType('kubernetes:keyferry.io/v1alpha1:AWSECRCredential');
  const team = ofType('kubernetes:core/v1:Namespace').find(({ name }) => name === 'team-a');
  expect(credential.provider).toBe(ofType('pulumi:providers:kubernetes')[0].urn);
  expect(team.dependencies).toContain(credential.urn);
  expect(result.roleArn).toMatch(/:role\/pull$/);
  expect(result.cachedRegistries).toHaveLength(1);
  expect(ofType('kubernetes:keyferry.io/v1alpha1:ImageRewriteRule')).toMatchObject([
    {
      inputs: {
        spec: {
          matches: ['^quay\\.io/'],
          replace: result.cachedRegistries[0].registryPrefix,
          imagePullSecret: 'ecr-pull',
        },
      },
    },
  ]);
});
