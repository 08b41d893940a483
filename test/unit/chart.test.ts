// The Helm chart against the constructs, under both Helms. CHART_SEED and CHART_RUNS choose other and more cases.
import { App, Chart } from 'cdk8s';
import * as fc from 'fast-check';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import * as z from 'zod';
import { bundleFile } from '../../constructs/bundle-file.ts';
import { bundleOf } from '../../constructs/bundle.ts';
import { findConfigMistakes } from '../../constructs/config.ts';
import { installSettings } from '../../constructs/install-settings.ts';
import { Keyferry } from '../../constructs/keyferry.ts';
import { synthesize } from '../../constructs/manifests.ts';
import { findMistakes, formatPath } from '../../constructs/mistakes.ts';
import { commonSettings, SETTINGS_RULES } from '../../constructs/settings.ts';
import { rewrittenNamespaces } from '../../operator/api/rewrite.ts';
import { assertChartCovers } from '../../scripts/chart/coverage.ts';
import { assertHeadroom, EVERYTHING_ON } from '../../scripts/chart/headroom.ts';
import { chartFiles } from '../../scripts/chart/index.ts';
import { codeBlocks } from '../support/docs.ts';
import { HELM_VERSIONS, tryHelm, writeChart, writeParentChart } from '../support/helm/helm.ts';
import { randomSettings } from '../support/helm/random-settings.ts';
import { imagePullSecretOf } from '../support/operator/registry-resources.ts';
import { credentialOf } from '../support/operator/resources.ts';
import { scratchDirectory } from '../support/process/scratch.ts';

const SEED = Number(process.env.CHART_SEED ?? 17);
const RUNS = Number(process.env.CHART_RUNS ?? 12);
const KEEP = { 'helm.sh/resource-policy': 'keep' };

const scratch = scratchDirectory('chart');
afterAll(() => scratch.remove());

const files = chartFiles();
const chart = writeChart(join(scratch.dir, 'keyferry'), files);
const isData = (path) => /^charts\/data\/(?!Chart)/.test(path);
/** Parsing the same CRDs for every case would be most of the work. So each such file is its own name, and is parsed once. */
const lightFiles = [...files].map(([path, content]) => [path, isData(path) ? path : content]);
const data = new Map([...files].filter(([path]) => isData(path)).map(([path, text]) => [path, readYaml(text)]));

function readYaml(text, reviver = (_, value) => value) {
  return parse(text, reviver, { version: '1.1' });
}

const keyOf = ({ kind, metadata }) => `${kind} ${metadata.namespace ?? ''}/${metadata.name}`;
const byKey = (objects) => Object.fromEntries(objects.map((object) => [keyOf(object), object]));

function objectsIn(output, source = '') {
  const documents = output.split(/^---\n/m).filter((text) => text.startsWith(`# Source: ${source}`));
  return byKey(documents.map((text) => readYaml(text, (_, value) => data.get(value) ?? value)));
}

/** What the constructs give, with the one thing that the chart adds. */
function synthesized(values, namespace) {
  const scope = new Chart(new App(), 'chart');
  new Keyferry(scope, 'keyferry', { ...values, namespace, createNamespace: false });
  const objects = JSON.parse(JSON.stringify(scope.toJson()));
  for (const { kind, metadata } of objects)
    if (kind === 'CustomResourceDefinition') Object.assign(metadata.annotations, KEEP);
  return byKey(objects);
}

let charts = 0;
const newFolder = () => join(scratch.dir, `parent-${charts++}`);

const [ROOT] = rootCertificates;
const OTHER_KEY = '-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----';
const NO_DELIVERY = { ecr: false };

/** The constructs refuse each, and no JSON Schema could. */
const BREAKS_A_RULE = [
  { features: { harbor: true } },
  { features: { nodeTrust: true } },
  { features: { ...NO_DELIVERY, podSecrets: true, podRescue: true } },
  { aws: { podIdentity: true, roleArn: 'arn:aws:iam::111122223333:role/pull' } },
  { port: 9440 },
  { hostNetwork: true, networkPolicy: { apiServerNamespaces: ['kube-system'] } },
  { networkPolicy: {} },
  { networkPolicy: { apiServerCidrs: ['10.0.0.0/8', '10.0.0.0', '10.0.0.256/8', 'fd00::/129', 'fd00::/64', ':/1'] } },
  ...['/etc', 'etc/certs.d', '/etc/../certs.d', '/etc/certs.d/.', '/etc/a b'].map((certsDir) => ({ certsDir })),
  ...[
    '',
    '/etc/ssl/ca.pem',
    `${ROOT}\n${OTHER_KEY.replaceAll('PUBLIC', 'PRIVATE')}`,
    `${ROOT}\n${OTHER_KEY}`,
    `${ROOT}\n${ROOT.slice(0, 200)}`,
    `${ROOT}\n${ROOT.slice(200)}`,
    ROOT.split('\n').toSpliced(5, 1).join('\n'),
    rootCertificates.slice(0, 70).join('\n'),
  ].map((trustedCAs) => ({ trustedCAs })),
];

const randomHost = fc.oneof(
  fc
    .array(fc.constantFrom('a', 'B-', '_', '*', 'a?', '1', '0x1', ''), { minLength: 1, maxLength: 3 })
    .map((labels) => labels.join('.')),
  fc
    .array(fc.constantFrom('0', '10', '255', '*', '2?', '**', '3??', '01', '256'), { minLength: 3, maxLength: 4 })
    .map((parts) => parts.join('.')),
  fc
    .array(fc.constantFrom('0', '0', '1', 'FD00', '0a', ''), { minLength: 3, maxLength: 8 })
    .map((groups) => `[${groups.join(':')}]`),
  fc.ipV6().map((address) => new URL(`https://[${address}]`).hostname),
);
const randomHostGlobs = fc.array(
  fc
    .tuple(randomHost, fc.constantFrom('', '', '', ':*', ':443', ':65535', ':65536', ':0', ':', '/8'))
    .map((parts) => parts.join('')),
  { minLength: 200, maxLength: 200 },
);

const TENANTS = { features: { tenantCredentials: true } };
const tenantSecret = (namespace) => imagePullSecretOf(namespace, [{ secretRef: { name: 'hub' } }]);
const WRONG_RESOURCES = [
  { features: NO_DELIVERY, extraResources: [credentialOf('a')] },
  { extraResources: [credentialOf('a'), credentialOf('b'), credentialOf('a')] },
  { ...TENANTS, extraResources: ['shop', 'keyferry-system', 'kube-system'].map(tenantSecret) },
];

/** With where Helm's message places each. */
const BREAKS_THE_SCHEMA = [
  [{ replica: 3 }, /'replica' not allowed/],
  [{ namespace: 'ops' }, /'namespace' not allowed/],
  [{ features: { harbour: true } }, /'\/features'.*'harbour'/],
  [{ replicas: '3' }, /'\/replicas'/],
  [{ port: 9443.5 }, /'\/port'/],
  [{ env: { DEBUG: true } }, /'\/env\/DEBUG'/],
  [{ labels: { 'a b': 'c' } }, /'a b'/],
  [{ tolerations: [{ effect: 'Never' }] }, /'\/tolerations\/0\/effect'/],
  [{ resources: { limits: { memory: '1 GB' } } }, /'\/resources\/limits\/memory'/],
  [{ extraResources: [{ apiVersion: 'v1', kind: 'Pod' }] }, /'\/extraResources\/0\/kind'/],
  [{ extraResources: [credentialOf('a', { region: 'Mars' })] }, /'\/extraResources\/0\/spec\/awsAccess\/region'/],
  [
    { extraResources: [credentialOf('a', {}, { namespaceSelector: null })] },
    /'\/extraResources\/0\/spec\/namespaceSelector'/,
  ],
];

describe.each(HELM_VERSIONS)('Helm %i', (version) => {
  const helm = (...args) => tryHelm(version, scratch.dir, ...args);
  async function render(...args) {
    const { code, stdout, stderr } = await helm('template', 'any-name', ...args);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout;
  }

  test('renders what the constructs do, for random settings, as a dependency', async () => {
    const namespace = version === 3 ? 'kube-system' : '007';
    const cases = await fc.sample(randomSettings, { seed: SEED + version, numRuns: RUNS });

    const output = await render(...writeParentChart(newFolder(), lightFiles, cases), '--namespace', namespace);

    for (const [index, values] of cases.entries())
      expect(objectsIn(output, `parent/charts/case${index}/`), JSON.stringify(values)).toEqual(
        synthesized(values, namespace),
      );
  });

  test('lints and renders the whole chart, where a null is a setting left out and --set keeps integers', async () => {
    const nulls = { replicas: null, aws: null, image: null, limits: { workloads: null }, labels: { team: null } };
    const values = ['--values', scratch.write('all.json', { ...EVERYTHING_ON, ...nulls })];
    const set = ['--set', 'limits.syncTargets=20000000,port=10250', '--set-string', 'env.A=007'];
    const meant = { ...EVERYTHING_ON, limits: { syncTargets: 20_000_000 }, port: 10_250, env: { A: '007' } };

    expect(await helm('lint', '--strict', chart, ...values)).toMatchObject({ code: 0, stderr: '' });
    expect(objectsIn(await render(chart, '--namespace=ops', ...values, ...set))).toEqual(synthesized(meant, 'ops'));
  });

  test("renders the docs' values, and keeps resources as they are given, in the right namespace", async () => {
    const inDocs = codeBlocks('docs/helm.md', 'yaml').map((block) => parse(block));
    const annotations = { note: '{{ .Release.Name }} <no value>' };
    const rule = { ...credentialOf('true'), metadata: { name: 'true', namespace: 'ignored', annotations } };
    const binding = {
      apiVersion: 'servicebinding.io/v1',
      kind: 'ServiceBinding',
      metadata: { name: '007' },
      spec: {
        service: { apiVersion: 'v1', kind: 'Secret', name: 'db' },
        workload: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' },
      },
    };
    const given = { features: { serviceBinding: true }, extraResources: [rule, binding] };

    const output = await render(...writeParentChart(newFolder(), lightFiles, [given, ...inDocs]), '--namespace=ops');

    expect(Object.values(objectsIn(output, 'parent/charts/case0/templates/extra-resources'))).toEqual([
      { ...rule, metadata: { name: 'true', annotations: { ...annotations, ...KEEP } } },
      { ...binding, metadata: { name: '007', namespace: 'ops', annotations: KEEP } },
    ]);
  });

  test('writes inline AWS keys as the constructs do', async () => {
    const raw = { accessKeyId: 'AKIAIOSFODNN7EXAMPLE', secretAccessKey: `${'{{a}}'.repeat(8)}\n` };
    const encoded = { accessKeyId: btoa(raw.accessKeyId), secretAccessKey: btoa(raw.secretAccessKey.trim()) };
    const resourcesWith = (keys) => [
      credentialOf('a', keys),
      {
        apiVersion: 'keyferry.io/v1alpha1',
        kind: 'RegistryCredential',
        metadata: { name: 'b' },
        spec: {
          logins: [{ secretRef: { namespace: 'ops', name: 'hub' } }, { registries: ['public.ecr.aws'], aws: keys }],
          secretName: 'pull',
          namespaces: ['shop'],
        },
      },
    ];
    const cases = [raw, encoded].map((keys) => ({ extraResources: resourcesWith(keys) }));

    const output = await render(...writeParentChart(newFolder(), lightFiles, cases));

    const specsOf = (resources) => resources.map(({ spec }) => spec);
    for (const [index, { extraResources: resources }] of cases.entries()) {
      const rendered = Object.values(objectsIn(output, `parent/charts/case${index}/templates/extra-resources`));
      expect(specsOf(rendered)).toEqual(specsOf(synthesize({ install: {}, resources }).resources));
      expect(specsOf(rendered)).toEqual(specsOf(resourcesWith(encoded)));
    }
  });

  test('refuses an unknown or mistyped value by its path', async () => {
    const cases = BREAKS_THE_SCHEMA.map(([values]) => values);

    const { code, stderr } = await helm('template', ...writeParentChart(newFolder(), lightFiles, cases));

    expect(code).toBe(1);
    for (const [index, [, place]] of BREAKS_THE_SCHEMA.entries())
      expect(stderr.split(/^(?=case\d+:)/m).find((part) => part.startsWith(`case${index}:`))).toMatch(place);
  });

  test('stops with every broken rule', async () => {
    const { code, stdout, stderr } = await helm('template', chart, '--set', 'features.harbor=true,port=9440');

    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toContain('  clusterId: is required with features.harbor\n  healthPort: must differ from port\n');
  });

  test('finds mistakes where the constructs do', async () => {
    const globs = await fc.sample(randomHostGlobs, { seed: SEED + version, numRuns: Math.ceil(RUNS / 12) });
    const cases = [...BREAKS_A_RULE, ...WRONG_RESOURCES, ...globs.map((secretSyncHosts) => ({ secretSyncHosts }))];
    // Helm stops at the first case that fails. As a partial, the template only lends its list of mistakes.
    const partials = lightFiles
      .map(([path, content]) => [path.replace('templates/validation.yaml', 'templates/_validation.tpl'), content])
      .filter(([path]) => /Chart.yaml$|^values.yaml$|^templates\/_/.test(path));
    const [parent, ...values] = writeParentChart(newFolder(), partials, cases);
    const list =
      '{{ range $name, $chart := .Subcharts }}\n{{ $name }}: {{ include "keyferry.mistakes" $chart | fromYamlArray | toJson }}{{ end }}';
    writeChart(parent, [['templates/mistakes.yaml', list]]);

    const found = parse(await render(parent, ...values, '--namespace=keyferry-system'));

    for (const [index, { extraResources: resources, ...install }] of cases.entries()) {
      const paths = findConfigMistakes({ install, resources }).map(({ path: [top, ...rest] }) =>
        formatPath(top === 'install' ? rest : ['extraResources', ...rest]),
      );
      expect(paths).not.toEqual([]);
      const foundPaths = found[`case${index}`].map((line) => line.split(': ')[0]);
      expect(new Set(foundPaths), JSON.stringify(install)).toEqual(new Set(paths));
    }
  });
});

test('the webhook selects the namespaces that the operator takes to be rewritten', () => {
  const options = { rewriteNamespaces: 'OptIn', rewriteExcludeNamespaces: ['legacy'] };
  const objects = synthesized({ features: { ecr: false, imageRewrite: true }, ...options }, 'ops');

  const [{ namespaceSelector }] = objects['MutatingWebhookConfiguration /keyferry'].webhooks;

  expect(namespaceSelector.matchExpressions.slice(2)).toEqual(rewrittenNamespaces(options));
});

test('every rule has a case that breaks it', () => {
  const tried = BREAKS_A_RULE.flatMap((values) => findMistakes(installSettings, values).map(({ message }) => message));

  expect(tried).toEqual(expect.arrayContaining(SETTINGS_RULES.map(({ message }) => message)));
});

test("values.yaml holds the defaults under every setting's description, and the chart is the same each time", () => {
  const text = files.get('values.yaml');

  expect(parse(text)).toEqual({ ...commonSettings.parse({}), extraResources: [] });
  for (const name of Object.keys(commonSettings.shape)) expect(text).toMatch(new RegExp(`^# .+\\n(# )?${name}:`, 'm'));
  expect(chartFiles()).toEqual(files);
});

test.each([
  ['a refinement', z.string().refine((text) => text !== 'x')],
  ['a transform', z.string().transform(Number)],
  ['trimming', z.string().trim()],
  ['a pattern that Go cannot run', z.string().regex(/^(?!x)/)],
  ['a format', z.url()],
  ['a format whose pattern Go cannot run', z.email()],
  ['a default inside a list', z.array(z.strictObject({ size: z.int().default(1) }))],
])('a new setting with %s fails the build, by name', (_, schema) => {
  expect(() => assertChartCovers(installSettings.safeExtend({ novel: schema.optional() }))).toThrow(
    /cannot run .* novel/,
  );
});

test('a new rule that only zod knows fails the build', () => {
  expect(() => assertChartCovers(installSettings.refine(({ replicas }) => replicas < 9))).toThrow('of the settings');
});

test("the build fails before a larger bundle would overflow Helm's Secret, or an object its annotation", () => {
  const packed = readFileSync(bundleFile('operator.cjs.br'));
  const larger = Buffer.concat([packed, randomBytes(660 * 1024 - packed.length)]);

  expect(() => assertHeadroom(bundleOf(larger, 'x'.repeat(245 * 1024)))).toThrow(
    /release Secret would take 9\d\d KiB.*\n.*Deployment keyferry would take 2[45]\d KiB/,
  );
});
