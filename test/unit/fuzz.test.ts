// What keyferry parses itself, on mangled input. `npm run fuzz` runs more cases from a new seed, under a memory cap.
import * as fc from 'fast-check';
import { Readable } from 'node:stream';
import { rootCertificates } from 'node:tls';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { parseEcrRegistry } from '../../operator/api/aws.ts';
import { durationMs } from '../../operator/api/duration.ts';
import { parseProxyRule } from '../../operator/api/harbor-syntax.ts';
import { httpsUrl, registryEntry, registryKeyOf } from '../../operator/api/registry-hosts.ts';
import { POD_WEBHOOK } from '../../operator/api/rewrite.ts';
import { OperatorError } from '../../operator/base/errors.ts';
import { formatTime } from '../../operator/base/text.ts';
import { expiryOf, explanationIn } from '../../operator/credentials/issuers/calls.ts';
import { pullChecks } from '../../operator/diagnostics/pull-checks.ts';
import { Metrics } from '../../operator/kube/controller/metrics.ts';
import { imageFieldsOf } from '../../operator/model/pod-images.ts';
import { unproject } from '../../operator/model/projection/unproject.ts';
import { globMatcher, matchesSelector } from '../../operator/model/selectors.ts';
import { certificatesIn } from '../../operator/node-trust/pem.ts';
import { loginsIn } from '../../operator/registry/copied-logins.ts';
import { parseReference } from '../../operator/registry/reference.ts';
import { parseArgoCluster } from '../../operator/secret-sync/argo.ts';
import { parseKubeconfig } from '../../operator/secret-sync/kubeconfig.ts';
import { mappingFor } from '../../operator/service-binding/mapping.ts';
import { serveMutation } from '../../operator/serving/admission.ts';
import { Refusal } from '../../operator/serving/http.ts';
import { parseListFilter } from '../../operator/serving/list-filter.ts';
import { ReviewReader } from '../../operator/serving/review-reader.ts';

const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 9), numRuns: Number(process.env.FUZZ_RUNS ?? 300) };
/** Tells a hang from an answer. It is no measure of speed. */
const HANG_MS = 5000;

/** A sound input with pieces cut out, put in, or repeated up to 100,000 times. */
function mangled(sound) {
  const piece = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 4 }),
    fc.constantFrom(...Array.from('[]{}()*?.-_/:@,&!|"\' \n'), 'a.', 'a-', '*a', '- ', '__proto__', 'null'),
  );
  const edit = fc.tuple(fc.nat(sound.length), fc.nat(6), piece, fc.constantFrom(1, 1, 1, 2, 60, 1900, 100_000));
  return fc
    .array(edit, { maxLength: 3 })
    .map((edits) =>
      edits.reduce(
        (text, [at, cut, added, times]) => text.slice(0, at) + added.repeat(times) + text.slice(at + cut),
        sound,
      ),
    );
}

function expectAnswerOrRefusal(error) {
  expect(error === undefined || error instanceof OperatorError || error instanceof Refusal, error?.stack).toBe(true);
}

const RECORD = {
  version: 1,
  kind: 'K',
  layout: { annotations: ['a'], volumes: ['v'], containers: [{ env: ['e'], volumeMounts: ['m'] }] },
  projections: [{ binding: 'b', since: '', install: '', directory: 'd', secret: 's', env: [] }],
};
const WIDGETS = { group: 'g', version: 'v1', plural: 'widgets' };

test.each([
  [
    'an image reference',
    `h.io:5000/a-b/c:1@sha256:${'a'.repeat(64)}`,
    parseReference,
    { host: 'h.io:5000', path: 'a-b/c', tag: '1' },
  ],
  ['a glob', 'team-*-?', (glob) => globMatcher([glob.slice(0, 253)])(`team-${'a'.repeat(246)}-1`), true],
  [
    'a label selector',
    'example.com/team',
    (key) =>
      matchesSelector({ matchLabels: { [key]: key }, matchExpressions: [{ key, operator: 'NotIn' }] }, { [key]: key }),
    true,
  ],
  [
    "a list's selector",
    'metadata.name=a,metadata.namespace!=b',
    (text) => parseListFilter(new URLSearchParams({ fieldSelector: text, labelSelector: text.slice(40) })),
    { name: 'a' },
  ],
  ['an ECR host', 'https://111122223333.dkr.ecr.eu-west-1.amazonaws.com/', parseEcrRegistry, { region: 'eu-west-1' }],
  [
    "a Harbor server's rule",
    'docker.io => hub',
    (rule) => parseProxyRule(rule.slice(0, 512)),
    { pattern: 'docker.io', project: 'hub' },
  ],
  [
    'a registry',
    'https://index.docker.io/v1/',
    (text) => registryEntry.safeParse(text).success && registryKeyOf(text),
    'docker.io',
  ],
  ['an HTTPS address', 'https://id.example.com:8443/a/token?x=1', (text) => httpsUrl.safeParse(text).success, true],
  [
    'a Docker config',
    '{"auths":{"https://*.a-b.io:5000/v1/":{"auth":"bWU6cHc="},"c.io/d":{"username":"u","password":"p"}},"credsStore":"x"}',
    (text) => loginsIn({ '.dockerconfigjson': text }, { secretRef: {}, registries: ['x.a-b.io:5000', 'c.io'] }).entries,
    [{ password: 'pw' }, { password: 'p' }],
  ],
  [
    "a JWT's expiry",
    '{"exp":1700000000,"sub":"a"}',
    (claims) => formatTime(expiryOf('ask', `e30.${Buffer.from(claims).toString('base64url')}.x`)),
    '2023-11-14T22:13:20Z',
  ],
  [
    "an issuer's refusal",
    '{"error":"invalid_grant","error_description":"no eyJhbGci.x Trace ID: 1","errors":[{"message":"m"}]}',
    (text) => explanationIn(text, { secrets: [] }),
    'invalid_grant: no [redacted]',
  ],
  ['a duration', '1h30m', (text) => durationMs(text.slice(0, 32)), 5_400_000],
  ['a CA bundle', rootCertificates[0], certificatesIn, [expect.stringContaining('BEGIN CERTIFICATE')]],
  [
    'a kubeconfig',
    'contexts: [{name: a, context: {cluster: a, user: a}}]\nclusters:\n- name: a\n  cluster: &x {server: "https://a"}\nusers: [{name: a, user: {token: t}}]',
    (value) => parseKubeconfig({ value }),
    { authorization: 'Bearer t' },
  ],
  [
    'an Argo CD entry',
    '{"bearerToken":"t","tlsClientConfig":{"serverName":"a"}}',
    (config) => parseArgoCluster({ server: 'https://a', config }),
    { authorization: 'Bearer t', tls: { servername: 'a' } },
  ],
  [
    "a mapping's fixed path",
    ".spec['a.b'].c",
    (path) => mappingFor(WIDGETS, { versions: [{ version: '*', volumes: path.slice(0, 512) }] }).volumes,
    ['spec', 'a.b', 'c'],
  ],
  [
    "a mapping's JSONPath",
    ".spec.a-b[?(@.name=='x')]",
    (path) =>
      mappingFor(WIDGETS, { versions: [{ version: '*', containers: [{ path: path.slice(0, 512) }] }] }).containers
        .length,
    1,
  ],
  [
    "a workload's record",
    JSON.stringify(RECORD),
    (text) =>
      unproject({ metadata: { annotations: { 'keyferry.io/service-bindings': text } }, v: [null], a: 1, m: 'x' }, 'K')
        .metadata.annotations?.['keyferry.io/service-bindings'] === undefined,
    true,
  ],
])(
  '%s gets an answer or a clear refusal',
  async (_, sound, parse, answer) => {
    expect({ answer: parse(sound) }).toMatchObject({ answer });
    const attempt = (text) => {
      try {
        // Only a script can be stopped in the middle of a regular expression.
        runInNewContext('parse(text)', { parse, text }, { timeout: HANG_MS });
      } catch (error) {
        return error;
      }
    };
    await fc.assert(
      fc.property(mangled(sound), (text) => expectAnswerOrRefusal(attempt(text))),
      RUNS,
    );
  },
  600_000,
);

test('an admission request is allowed or refused as malformed', async () => {
  const sound = JSON.stringify({
    request: {
      uid: 'u',
      kind: { kind: 'Pod' },
      object: { metadata: {}, spec: { containers: [{ name: 'a', image: 'a' }], volumes: [{}] } },
    },
  });
  let handler;
  const runtime = { metrics: new Metrics(), log: { about: () => ({ warn() {} }) } };
  serveMutation(
    { reviews: new ReviewReader(), route: (_, routed) => (handler = routed) },
    runtime,
    POD_WEBHOOK,
    ({ object }) => imageFieldsOf(object).map(({ path }) => ({ op: 'remove', path })),
  );
  const post = (text) =>
    handler(Object.assign(Readable.from([Buffer.from(text)]), { method: 'POST', headers: {}, socket: {} }));

  expect(atob((await post(sound)).body.response.patch)).toBe('[{"op":"remove","path":"/spec/containers/0/image"}]');
  await fc.assert(
    fc.asyncProperty(mangled(sound), (text) =>
      post(text).then(({ body }) => {
        expect(body.response.allowed).toBe(true);
      }, expectAnswerOrRefusal),
    ),
    RUNS,
  );
}, 600_000);

test('a pull check is answered or refused as invalid, and only the image that the registry has is Pullable', async () => {
  const headers = { 'content-type': 'application/vnd.oci.image.manifest.v1+json' };
  const send = async ({ path }) => ({ status: path === '/v2/a/manifests/1' ? 200 : 404, headers, text: '' });
  const checks = pullChecks({
    runtime: { callOptions: { timeoutMs: HANG_MS } },
    registries: {
      transportTo: (host) => (host === 'h.io' ? { url: new URL('https://h.io'), send } : undefined),
      realmTransportOf: () => undefined,
    },
  });
  const specs = fc.record(
    {
      image: fc.oneof(mangled('h.io/a:1'), fc.jsonValue()),
      serviceAccount: mangled('a'),
      imagePullSecrets: fc.jsonValue(),
      labels: fc.jsonValue(),
    },
    { requiredKeys: ['image'] },
  );
  const examples = ['h.io/a:1', 'h.io/a:2', 'h.io/A', 1].map((image) => [{ image }, 'user']);
  const results = new Set();
  const ask = async (spec, user) => {
    const answer = await checks.create('a', { spec }, user).catch(expectAnswerOrRefusal);
    expect(answer?.status.result === 'Pullable').toBe(answer !== undefined && spec.image === 'h.io/a:1');
    results.add(answer?.status.result ?? 'refused');
  };

  await fc.assert(fc.asyncProperty(specs, fc.uuid(), ask), { ...RUNS, examples });
  expect(results).toEqual(new Set(['Pullable', 'Unknown', 'NotPullable', 'refused']));
}, 600_000);
