import * as pulumi from '@pulumi/pulumi';
import { App, Chart } from 'cdk8s';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { AwsEcrCredential, RegistryCredential } from '../../constructs/index.ts';
import { whyNoNamespaceMatches } from '../../operator/api/fields.ts';
import { KeyferryDeployment } from '../../stacks/index.ts';
import { credentialOf } from '../support/operator/resources.ts';
import { readObjects, REPO } from '../support/operator/synth.ts';
import { CLI } from '../support/package.ts';
import { attempt } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { runProgram } from '../support/pulumi/mocks.ts';

afterEach(() => vi.restoreAllMocks());

const resource = credentialOf('prod', {}, { namespaces: ['web', 'shop-.*'], excludeNamespaces: ['test-'] });
const WARNINGS = [
  expect.stringMatching(/AWSECRCredential prod: spec\.namespaces\[1\]: "shop-\.\*" can match no .* write "shop-\*"$/),
  expect.stringMatching(/AWSECRCredential prod: spec\.excludeNamespaces\[0\]: "test-" can match no .* write "\*"/),
];

test('only an entry that no name can match is warned of', () => {
  const possible = ['*', '?', 'a', 'a-?', '*-a', `${'a'.repeat(63)}*`];
  const impossible = ['.*', 'a.b', '-a', '*-', 'a'.repeat(64), '?'.repeat(64)];
  expect([...possible, ...impossible].filter(whyNoNamespaceMatches)).toEqual(impossible);
});

test.each([
  ['cdk8s synth', [join(REPO, 'build/app.cjs')]],
  ['keyferry synth', [CLI, 'synth']],
])('%s warns on standard error, and writes the resource as it is', async (_, args) => {
  const { dir, write, remove } = scratchDirectory('warnings');
  onTestFinished(remove);
  write('keyferry.yaml', { resources: [resource] });

  const { code, stderr } = await attempt(process.execPath, args, { cwd: dir });

  expect([code, stderr.trimEnd().split('\n')]).toEqual([0, WARNINGS]);
  expect(readObjects(join(dir, 'dist/keyferry.resources.k8s.yaml'))).toEqual([resource]);
});

test('the construct warns', () => {
  const warn = vi.spyOn(console, 'warn').mockReturnValue();
  new AwsEcrCredential(new Chart(new App(), 'chart'), 'id', { metadata: resource.metadata, spec: resource.spec });
  expect(warn.mock.calls.flat()).toEqual(WARNINGS);
});

test('a RegistryCredential is warned of logins that cannot work as written, and of no others', () => {
  const warn = vi.spyOn(console, 'warn').mockReturnValue();
  const secretRef = { namespace: 'infra', name: 'hub' };
  const exchange = { url: 'https://id.test/token', audience: 'id', username: 'oidc' };
  const logins = [
    { secretRef, verify: 'anywhere.test/app' },
    { secretRef, registries: ['ghcr.io', 'docker.io'], verify: 'acme/app:1.0' },
    { secretRef, registries: ['ghcr.io/acme', 'localhost:5000'], verify: 'localhost:5000/app' },
    { secretRef, registries: ['quay.io', 'https://index.docker.io/v1/'], verify: 'ghcr.io/acme/app' },
    { registries: ['zot.test'], serviceAccountToken: { audience: 'https://kubernetes.default.svc' } },
    { registries: ['oci.test'], tokenExchange: { ...exchange, parameters: { client_secret: 'hunter2' } } },
  ];

  const spec = { logins, secretName: 'pull', namespaces: ['shop-.*'] };
  new RegistryCredential(new Chart(new App(), 'chart'), 'id', { metadata: { name: 'pull' }, spec });

  expect(warn.mock.calls.flat()).toEqual(
    [
      'namespaces[0]: "shop-.*" can match no',
      'logins[3].registries[1]: docker.io is in logins[1] too',
      'logins[3].verify: the image is on ghcr.io',
      'logins[4].serviceAccountToken.audience: most API servers accept it',
      'logins[5].tokenExchange.parameters.client_secret: whoever',
    ].map((text) => expect.stringContaining(`RegistryCredential pull: spec.${text}`)),
  );
  expect(warn.mock.calls.join()).not.toContain('hunter2');
});

test('Pulumi warns in its own log', async () => {
  const [warn, printed] = [vi.spyOn(pulumi.log, 'warn').mockResolvedValue(), vi.spyOn(console, 'warn')];
  await runProgram(() => new KeyferryDeployment('keyferry', { resources: [resource] }).namespace);
  expect([warn.mock.calls.map(([message]) => message), printed.mock.calls]).toEqual([WARNINGS, []]);
});
