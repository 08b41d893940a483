import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readFiles } from '../../cli/plan/files.ts';
import { inputOfFiles } from '../../cli/plan/input.ts';
import { applied, nameOf, readResources } from '../../cli/plan/resources.ts';
import { compareSettings } from '../../cli/plan/settings.ts';
import { operatorEnvironment } from '../../operator/api/settings.ts';
import { imagePullSecretOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { credentialOf, namespaceOf } from '../support/operator/resources.ts';
import { scratchDirectory } from '../support/process/scratch.ts';

const scratch = scratchDirectory('plan');
afterAll(() => scratch.remove());

const PULL = registryCredentialOf('pull', [{ secretRef: { namespace: 'infra', name: 'hub' } }]);
const YAML = stringify(PULL);
const read = async (paths, ...piped) =>
  inputOfFiles(await readFiles(paths, Readable.from(piped.map((one) => Buffer.from(one)))), 'shop');

test.each(
  Object.entries({
    'a BOM, CRLF and comments': `\uFEFF# ours\n---\n${YAML}# the end\n---`.replaceAll('\n', '\r\n'),
    'UTF-16': Buffer.from(`\uFEFF${YAML}`, 'utf16le'),
    'a directive': `%YAML 1.2\n---\n${YAML}`,
    'JSON with tabs': JSON.stringify(PULL, undefined, '\t'),
    'a List': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [namespaceOf('shop'), PULL] }),
    "a chart's empty documents and null labels": `---\n# Source: a.yaml\n---\n${YAML.replace('metadata:', 'metadata:\n  labels:')}`,
    'what kubectl get adds': stringify({ ...PULL, metadata: { name: 'pull', uid: 'a', generation: 2 }, status: {} }),
    "another project's repeated key, tag and kind of the same name": `kind: ConfigMap\na: !env b\na: c\n---\napiVersion: other.io/v1\nkind: SecretSync\n---\n${YAML}`,
  }),
)('reads %s, and applies the defaults', async (_, text) => {
  const { resources } = await read(['-'], text);
  expect(resources.map(({ spec }) => spec)).toEqual([
    { ...PULL.spec, serviceAccounts: ['*'], adopt: false, deletionPolicy: 'Delete', suspend: false },
  ]);
});

test('reads folders to any depth, each file once, and gives a resource the default namespace', async () => {
  for (const folder of ['repo/deep', 'repo/.git']) mkdirSync(join(scratch.dir, folder), { recursive: true });
  const file = scratch.write('repo/pull.yml', YAML);
  scratch.write('repo/deep/own.json', JSON.stringify(imagePullSecretOf(undefined, [{ secretRef: { name: 'hub' } }])));
  scratch.write('repo/kustomization.yaml', 'resources: [pull.yml]');
  for (const skipped of ['repo/README.md', 'repo/.git/a.yaml']) scratch.write(skipped, '{');
  expect((await read([`${scratch.dir}/repo/`, file])).resources.map(nameOf)).toEqual([
    'ImagePullSecret/shop/pull',
    'RegistryCredential/pull',
  ]);
});

const SECOND = 'kind: Namespace\n---\n';

test.each(
  [
    [`${SECOND}a: [b\nc: d\n`, /standard input has.*\n  line 4, column 1/],
    [`${SECOND}${YAML.replace('secretName', 'secret')}`, /spec\.secret: is not a field here.*\(line 12\)/],
    [`${SECOND}${YAML.replace('RegistryCredential', 'RegistryCredentials')}`, /kind: must be one of .*\(line 4\)/],
    [YAML.replace('v1alpha1', 'v1'), /apiVersion: must be keyferry.io\/v1alpha1 \(line 1\)/],
    [YAML.replace(/.*\n/, ''), /apiVersion: must be keyferry.io\/v1alpha1/],
    [`${YAML}  secretName: again\n`, /line 14, column 3: Map keys must be unique/],
    [`${YAML}---\n${YAML}`, /RegistryCredential\/pull is also in standard input at line 4 \(line 18\)/],
    [stringify({ kind: 'List', items: [{ ...PULL, metadata: {} }] }), /metadata\.name: is required \(line 5\)/],
    [stringify({ resources: [PULL] }), /pass it with --config \(line 1\)/],
    ['# nothing was rendered\n', /it holds no manifest/],
    [Buffer.from([0xc3, 0x28]), /it cannot be read/],
    ['['.repeat(100_000), /nested deeper than 64 levels/],
    [`${SECOND}a: ${'b'.repeat(5 * 2 ** 20)}`, /line 2: this document is larger than 4 MiB/],
    [Buffer.alloc(33 * 2 ** 20), /larger than 32 MiB/],
  ].map(([text, message]) => ({ text, message })),
)('refuses with $message', async ({ text, message }) => {
  await expect(read(['-'], text)).rejects.toThrow(message);
});

test('a path that is missing, or a folder with no manifests, is refused', async () => {
  mkdirSync(join(scratch.dir, 'empty'));
  await expect(read([join(scratch.dir, 'empty')])).rejects.toThrow('it holds no .yaml, .yml or .json file');
  await expect(read([join(scratch.dir, 'absent')])).rejects.toThrow(/absent has 1 mistake:\n.*ENOENT/);
});

test('no error repeats a key', async () => {
  const text = stringify(credentialOf('keys', { accessKeyId: 'not-a-key-id', secretAccessKey: 'a-mistyped-key' }));
  const { message } = await read(['-'], text).catch((error) => error);
  expect(message).toContain('secretAccessKey: must be 40 characters');
  expect(message).not.toContain('a-mistyped-key');
});

test("a default that the cluster's older CRD lacks is no change", async () => {
  const [declared] = (await read(['-'], YAML)).resources;
  const { deletionPolicy, ...spec } = declared.spec;
  const reader = { list: (_type, _options, add) => add({ metadata: PULL.metadata, spec }) };
  const [live] = (await readResources(reader, [declared.type], undefined)).values();

  expect(deletionPolicy).toBe('Delete');
  expect(applied(declared, live)).toBe(live);
  expect(applied({ ...declared, spec: { ...spec, deletionPolicy: 'Retain' } }, live)).not.toBe(live);
});

test('a changed setting is spelt as in keyferry.yaml', async () => {
  const containers = [{ name: 'operator', env: [{ name: 'KEYFERRY_FEATURES', value: 'ecr' }] }];
  const operator = { metadata: { namespace: 'ops' }, spec: { template: { spec: { containers } } } };
  const reader = { attempt: (request) => (request === 'list deployments' ? [operator] : 'ops') };
  const wanted = operatorEnvironment.parse({ KEYFERRY_FEATURES: 'ecr', KEYFERRY_TRUSTED_CAS: 'pem' });

  expect((await compareSettings(reader, wanted)).install.fields).toEqual(['trustedCAs']);
});
