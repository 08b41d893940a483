import { Ajv } from 'ajv';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { GOOD_LOGINS } from '../cluster/validation/logins.ts';
import { GOOD_RESOURCES, withField } from '../cluster/validation/resources.ts';
import { codeBlocks } from '../support/docs.ts';
import { readObjects, REPO, synthesize } from '../support/operator/synth.ts';
import { projectWithPackage } from '../support/package.ts';
import { attempt } from '../support/process/run.ts';

const [README_CONFIG] = codeBlocks('README.md', 'yaml');
const TSC = join(REPO, 'node_modules/@typescript/native/bin/tsc');
const tool = (name, ...args) => attempt(join(REPO, 'node_modules/.bin', name), args);
const PRINT = `
  const chart = new Chart(new App(), 'chart');
  new Keyferry(chart, 'operator', ${JSON.stringify(parse(README_CONFIG).install)});
  console.log(JSON.stringify(chart.toJson()));`;
let project, expected;

beforeAll(async () => {
  project = await projectWithPackage();
  expected = await synthesize(project, parse(README_CONFIG));
});
afterAll(() => project.remove());

test('publint finds nothing', async () => {
  expect(await tool('publint', 'run', project.tarball, '--strict')).toMatchObject({ code: 0 });
});

test.each([
  ['main.mjs', `import { App, Chart } from 'cdk8s'; import { Keyferry } from 'keyferry';`],
  ['main.cjs', `const { App, Chart } = require('cdk8s'); const { Keyferry } = require('keyferry');`],
])("%s gives cdk8s synth's manifests, with no Pulumi installed", async (file, imports) => {
  const { stdout, stderr } = await project.node(project.write(file, imports + PRINT));
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toEqual(expected.objects);
});

describe('keyferry synth', () => {
  const read = (...path) => readFileSync(join(project.dir, ...path), 'utf8');

  test("gives cdk8s synth's bytes, and replaces only its two files", async () => {
    project.write('keyferry.yaml', README_CONFIG);
    project.write('out/kustomization.yaml', 'mine');

    expect(await project.keyferry('synth', '--output', 'out/')).toMatchObject({ code: 0, stderr: '' });
    for (const file of readdirSync(expected.output)) expect(read('out', file)).toBe(read('manifests', file));

    await project.keyferry('synth', '--output', 'out', '--config', project.write('bare.yaml', '{}'));
    expect(readdirSync(join(project.dir, 'out'))).toEqual(['keyferry.k8s.yaml', 'kustomization.yaml']);
  });

  test('lists every mistake, and leaves the last manifests', async () => {
    project.write('kept/keyferry.k8s.yaml', 'before');
    const config = project.write('wrong.yaml', 'install: { replicas: 0, features: { harbor: true } }');

    const result = await project.keyferry('synth', '--config', config, '--output', 'kept');

    expect(result).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/2 mistakes:\n  install.replicas: .*\n  install.clusterId: .*\n$/),
    });
    expect(read('kept/keyferry.k8s.yaml')).toBe('before');
  });
});

test('the command has help, a version, and a code for wrong use', async () => {
  const { version } = JSON.parse(readFileSync(join(REPO, 'package.json'), 'utf8'));
  expect(await project.keyferry('--version')).toMatchObject({ code: 0, stdout: `${version}\n` });
  expect(await project.keyferry('--help')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/synth.*cleanup.*operator/s),
  });
  expect(await project.keyferry('synth', '--ouput', 'x')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--output?'),
  });
});

test("the JSON Schema accepts the README's config and ours, and finds a mistyped field", async () => {
  const { stdout } = await project.node('-p', `JSON.stringify(require('keyferry/schema.json'))`);
  const isValid = new Ajv({ strict: false }).compile(JSON.parse(stdout));
  const configs = [
    README_CONFIG,
    readFileSync(join(REPO, 'keyferry.yaml'), 'utf8'),
    README_CONFIG.replace('secretName', 'secret'),
  ];
  expect(configs.map((text) => isValid(parse(text)))).toEqual([true, true, false]);

  const withLogins = (logins) => ({ resources: [withField(GOOD_RESOURCES.RegistryCredential, 'logins', logins)] });
  const logins = [GOOD_LOGINS, [{ registries: ['quay.io'], quay: { robot: 'acme+pull', audiences: ['quay.io'] } }]];
  expect(logins.map((one) => isValid(withLogins(one)))).toEqual([true, false]);
});

describe('with Pulumi beside it', () => {
  let full;
  beforeAll(async () => {
    full = await projectWithPackage(['@pulumi/pulumi', '@pulumi/kubernetes', '@pulumi/aws', '@types/node']);
    cpSync(join(REPO, 'examples'), join(full.dir, 'examples'), { recursive: true });
    full.write('package.json', { type: 'module' });
  });
  afterAll(() => full.remove());

  test('the examples compile, and wrong props do not, from ES modules and CommonJS', async () => {
    const wrong = `import { Keyferry, RegistryCredential } from 'keyferry'; import { EcrPullRole } from 'keyferry/pulumi';
      // @ts-expect-error
      new Keyferry(null!, 'a', { replicas: 'two' });
      // @ts-expect-error
      new EcrPullRole('a', {});
      // @ts-expect-error
      new RegistryCredential(null!, 'a', { spec: { secretName: 'a', logins: [{ quay: { robot: 'a+b' } }] } });`;
    for (const file of ['wrong.mts', 'wrong.cts']) full.write(`examples/${file}`, wrong);
    expect(await attempt(TSC, ['--project', join(full.dir, 'examples')])).toMatchObject({ code: 0, stdout: '' });
  });

  test('the cdk8s example writes the operator before its resources', async () => {
    expect(await full.node('examples/cdk8s/main.ts')).toMatchObject({ code: 0 });
    const kinds = readdirSync(join(full.dir, 'dist')).map((file) =>
      readObjects(join(full.dir, 'dist', file)).map(({ kind }) => kind),
    );
    expect(kinds).toEqual([
      expect.arrayContaining(['Deployment']),
      ['AWSECRCredential', 'AWSECRCredential', 'RegistryCredential'],
    ]);
  });

  test('both entries throw one class of error', async () => {
    const script = `import('keyferry/pulumi').then((pulumi) => console.log(pulumi.InvalidInputError === require('keyferry').InvalidInputError))`;
    expect(await full.node(full.write('same.cjs', script))).toMatchObject({ stdout: 'true\n' });
  });
});
