// test/node/fixes.suite.ts has one real pod for each cause. These are the variants, and the other runtime's words.
import { describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { explain } from '../../cli/check/fixes.ts';
import { diagnose } from '../../cli/check/diagnosis.ts';
import { failedPullsOf } from '../../cli/check/failing-pods.ts';
import { faultOf, withoutCredentials } from '../../cli/check/kubelet-errors.ts';
import { credentialProvider, harborProvider } from '../../cli/check/providers.ts';
import { formatReport, groupByCause } from '../../cli/check/report.ts';
import { summarizeSecret } from '../../cli/check/secrets.ts';
import { parseObjectName } from '../../cli/check/workloads.ts';
import { plain, print } from '../../cli/output.ts';
import { run } from '../support/process/run.ts';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const PAST = '2029-12-31T00:00:00Z';
const IMAGE = 'reg.example/team/app:1';
const CONTAINERD = `failed to pull and unpack image "${IMAGE}": failed to resolve reference "${IMAGE}": `;
const CRIO = `initializing source docker://${IMAGE}: `;
const MANIFEST = `${CRIO}reading manifest 1 in reg.example/team/app: `;

describe("kubelet's error", () => {
  test.each([
    ['Refused', `${CONTAINERD}pull access denied, repository does not exist or may require authorization`],
    ['Refused', `${CONTAINERD}unexpected status from HEAD request to https://reg.example/v2/a: 403 Forbidden`],
    ['Refused', `${CRIO}unable to retrieve auth token: invalid username/password: unauthorized`],
    ['Refused', `${MANIFEST}denied`],
    ['ImageNotFound', `${CONTAINERD}reg.example/denied/x509:unauthorized: not found`],
    ['ImageNotFound', `${MANIFEST}manifest unknown`],
    ['WrongPlatform', `${CONTAINERD}no match for platform in manifest: not found`],
    ['WrongPlatform', 'choosing image instance: no image found in image index for architecture "arm64"'],
    ['RateLimited', `${CONTAINERD}failed to authorize: failed to fetch oauth token: 429 Too Many Requests`],
    ['RateLimited', `${MANIFEST}toomanyrequests: You have reached your pull rate limit`],
    ['RateLimited', 'pull QPS exceeded'],
    ['UntrustedCertificate', `${CRIO}pinging container registry reg.example: Get "https://a/": x509: unknown`],
    ['RegistryUnreachable', `${CONTAINERD}failed to authorize: Get "https://a/token": dial tcp: i/o timeout`],
    ['RegistryUnreachable', `${MANIFEST}received unexpected HTTP status: 503 Service Unavailable`],
    ['PolicyBlocked', 'Source image rejected: A signature was required, but no signature exists'],
    ['InvalidImageName', 'short name mode is enforcing, but image name redis:7 returns ambiguous list'],
    [undefined, 'failed to extract layer: no space left on device'],
  ])('is %s: %s', (fault, message) => {
    expect(faultOf({ reason: 'ErrImagePull', message })).toBe(fault);
  });

  test.each([
    ['Get "https://s3.example/blob?X-Amz-Signature=abc": EOF', 'Get "https://s3.example/blob?…": EOF'],
    ['bad name "bob:p@ss/word@reg.example/app"', 'bad name "…@reg.example/app"'],
    ['https://bob:secret@reg.example/app', 'https://…@reg.example/app'],
    ['reg.example:5000/app:1@sha256:abc', 'reg.example:5000/app:1@sha256:abc'],
  ])('loses its credentials: %s', (message, printed) => {
    expect(withoutCredentials(message)).toBe(printed);
  });
});

const ours = (fields = {}) => ({
  name: 'pull',
  is: 'usable',
  registries: ['reg.example'],
  source: { kind: 'RegistryCredential', name: 'pull' },
  ...fields,
});
const theirs = (fields = {}) => ours({ name: 'old', source: undefined, ...fields });
function withKey(key) {
  const config = JSON.stringify({ auths: { [key]: { username: 'u', password: 'p' } } });
  const secret = { type: 'kubernetes.io/dockerconfigjson', data: { '.dockerconfigjson': btoa(config) } };
  return { list: ['old'], secrets: [summarizeSecret({ ...secret, metadata: { name: 'old' } })] };
}
const READY = { kind: 'RegistryCredential', name: 'pull', ready: 'True', failures: [], failingTargets: 0 };
const login = (registry, fields = {}) => ({ registries: [registry], ready: true, ...fields });
const providerOf = (row = {}, spec = {}) =>
  credentialProvider(
    { ...READY, logins: [login('reg.example')], ...row },
    { spec: { namespaces: ['shop'], serviceAccounts: ['*'], ...spec } },
  );
const controlledBy = (kind, name = 'web') => ({
  ownerReferences: [{ apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1', kind, name, uid: 'u', controller: true }],
});
const OWN_LIST = { managedFields: [{ fieldsV1: { 'f:spec': { 'f:imagePullSecrets': {} } } }] };

function factsOf({
  image = IMAGE,
  message = '401 Unauthorized',
  list = [],
  onAccount = [],
  secrets = [],
  unseen = [],
  metadata = {},
  failedAt,
  ...rest
}) {
  const [pull] = failedPullsOf({
    metadata: { namespace: 'shop', name: 'web-0', managedFields: [], ...metadata },
    spec: { containers: [{ name: 'app', image }], imagePullSecrets: list.map((name) => ({ name })) },
    status: {
      phase: 'Pending',
      containerStatuses: [{ name: 'app', state: { waiting: { reason: 'ImagePullBackOff', message } } }],
    },
  });
  return {
    pull: { ...pull, failedAt },
    namespace: { name: 'shop', labels: {}, annotations: {} },
    account: { pullSecrets: onAccount },
    secrets: new Map(secrets.map((secret) => [secret.name, secret])),
    providers: [],
    unseen: new Set(unseen),
    operator: {},
    now: NOW,
    ...rest,
  };
}
const explained = (situation) => explain(diagnose(factsOf(situation)), factsOf(situation));
const TWO_LOGINS = {
  list: ['pull'],
  secrets: [ours({ registries: ['reg.example', 'other.example'], expiresAt: PAST })],
};
const NOT_READY = { ready: 'False', reason: 'WriteFailed', failingTargets: 1 };
const OLDER = { onAccount: ['pull'], secrets: [ours()] };
const BACK_OFF = `Back-off pulling image "${IMAGE}"`;

test.each(
  [
    ['a login for another path', { list: ['old'], secrets: [theirs({ registries: ['reg.example/b'] })] }, 'NoLogin'],
    ['a login for another port', { list: ['old'], secrets: [theirs({ registries: ['reg.example:1'] })] }, 'NoLogin'],
    ['a key that is a part of the path', withKey('reg.example/te'), 'LoginRefused'],
    ['the same with a slash', withKey('reg.example/te/'), 'NoLogin'],
    ['a whole path with a slash', withKey('https://reg.example/v2/team/'), 'LoginRefused'],
    ['a login for a glob', { list: ['old'], secrets: [theirs({ registries: ['*.example'] })] }, 'LoginRefused'],
    ["a mistyped image of Docker's own", { image: 'ngnix' }, 'ImageNotFound'],
    [
      'a missing tag, with a missing Secret',
      { message: 'x: not found', list: ['old'], secrets: [theirs({ is: 'missing' })] },
      'ImageNotFound',
    ],
    [
      'an inherited list that lacks ours',
      { ...OLDER, list: ['old'], secrets: [ours(), theirs()] },
      'PodOlderThanEntry',
    ],
    [
      'the same list, written in the pod',
      { list: ['old'], onAccount: ['old', 'pull'], secrets: [ours(), theirs()], metadata: OWN_LIST },
      'OwnPullSecrets',
    ],
    [
      "the expiry of another registry's login",
      {
        ...TWO_LOGINS,
        providers: [
          providerOf({ ready: 'False', logins: [login('other.example', { ready: false }), login('reg.example')] }),
        ],
      },
      'LoginRefused',
    ],
    [
      'the expiry of its own',
      { ...TWO_LOGINS, providers: [providerOf({ logins: [login('reg.example', { expiresAt: PAST })] })] },
      'LoginExpired',
    ],
    [
      'a resource that fails elsewhere',
      { list: ['pull'], secrets: [ours()], providers: [providerOf({ ...NOT_READY, failures: [{ target: 'other' }] })] },
      'LoginRefused',
    ],
    [
      'a resource that fails here',
      { list: ['pull'], secrets: [ours()], providers: [providerOf({ ...NOT_READY, failures: [{ target: 'shop' }] })] },
      'CredentialNotReady',
    ],
    [
      'a Secret that was withdrawn',
      {
        list: ['pull'],
        secrets: [theirs({ name: 'pull', is: 'missing' })],
        providers: [providerOf({}, { excludeNamespaces: ['sh*'] })],
      },
      'NamespaceNotSelected',
    ],
    [
      "another registry's Secret that is not delivered yet",
      {
        image: 'other.example/app',
        list: ['pull'],
        secrets: [theirs({ name: 'pull', is: 'missing' })],
        providers: [providerOf(NOT_READY)],
      },
      'NoLogin',
    ],
    ['a Secret that may not be read', { list: ['old'], unseen: ['Secret'] }, 'Unexplained'],
    [
      'an account that may not be read',
      { secrets: [ours()], account: undefined, unseen: ['ServiceAccount'] },
      'Unexplained',
    ],
    ['a lost error, and nothing amiss', { message: BACK_OFF }, 'Unexplained'],
    ['a lost error, and a pod older than its entry', { message: BACK_OFF, ...OLDER }, 'PodOlderThanEntry'],
    ['an unknown error, and the same', { message: 'no space left on device', ...OLDER }, 'Unexplained'],
  ].map(([name, situation, reason]) => ({ name, situation, reason })),
)('$name is $reason', ({ situation, reason }) => {
  expect(diagnose(factsOf(situation)).reason).toBe(reason);
});

describe('the fix', () => {
  test('names a feature only where it is off, and would have helped', () => {
    const [replica, chart] = [
      { ...OLDER, metadata: controlledBy('ReplicaSet') },
      { ...OLDER, list: ['x'], metadata: OWN_LIST },
    ];
    const helped = [replica, chart].map((situation) => explained(situation).feature);
    const unhelped = [
      OLDER,
      { ...OLDER, metadata: controlledBy('Job') },
      { ...replica, operator: { features: ['podRescue'] } },
      { ...chart, operator: { namespace: 'shop' } },
      { ...chart, onAccount: [] },
      { ...chart, onAccount: ['old'], secrets: [theirs()] },
    ].flatMap((situation) => explained(situation).feature ?? []);
    expect([helped, unhelped]).toEqual([['podRescue', 'podSecrets'], []]);
    expect(explained({ ...replica, operator: { namespace: 'shop' } }).feature).toBe('podRescue');
  });

  test("edits a StatefulSet's template, and deletes the pod that would hold up its rollout", () => {
    expect(explained({ message: 'x: not found', metadata: controlledBy('StatefulSet') }).commands).toEqual([
      'kubectl set image statefulset/web -n shop app="${IMAGE:?}"',
      'kubectl delete pod/web-0 -n shop',
    ]);
  });

  test('does not delete a pod that nothing would replace, or overwrite the logins of other registries', () => {
    const ownerReferences = [{ kind: 'ConfigMap', name: 'web' }];
    const shared = theirs({ registries: ['reg.example', 'other.example'] });
    expect(explained({ ...OLDER, metadata: { ownerReferences } }).commands).toEqual([
      expect.stringContaining('replace'),
    ]);
    expect(explained({ list: ['old'], secrets: [shared] }).commands[0]).toBe('kubectl edit secret/old -n shop');
  });

  test('for a static pod is on its node', () => {
    expect(explained({ metadata: controlledBy('Node') }).commands).toEqual([expect.stringMatching(/^# A static pod/)]);
  });

  test('is to wait, for a Secret that has changed since kubelet tried', () => {
    const situation = { list: ['old'], secrets: [theirs({ changedAt: NOW - 5000 })] };
    expect(explained({ ...situation, failedAt: NOW - 9000 }).fix).toContain('has changed since');
    expect(explained({ ...situation, failedAt: NOW - 1000 }).fix).toContain('replace the credentials');
  });

  test('selects a namespace as its resource does: by label, or for Harbor by annotation', () => {
    const server = { metadata: { name: 'main' }, spec: { serverURL: 'reg.example', createProjects: true } };
    const providers = [
      providerOf({}, { namespaces: undefined, namespaceSelector: { matchLabels: { pulls: 'yes' } } }),
      harborProvider({ ...READY, name: 'main' }, server, { servers: [server] }),
    ];
    expect(providers.map((provider) => explained({ providers: [provider] }).commands[0])).toEqual([
      'kubectl label namespace/shop pulls=yes',
      'kubectl annotate namespace/shop goharbor.io/secret-issuer=main',
    ]);
  });

  test("keeps a tenant's text as one word of the shell", async () => {
    const name = `a'b $(echo c); "d"`;
    const situation = {
      list: ['x'],
      onAccount: [name],
      secrets: [theirs({ name })],
      metadata: { ...OWN_LIST, ...controlledBy('DaemonSet') },
    };
    const patch = await run('sh', ['-c', `kubectl() { printf %s "$4"; }; ${explained(situation).commands[0]}`]);
    expect(JSON.parse(patch).spec.template.spec.imagePullSecrets).toEqual([{ name }]);
  });

  test.each(['Job', 'Node', 'Workflow', 'Kind$(echo a)'])(
    'for a pod of a %s has no comment that zsh would run',
    (kind) => {
      const situations = [OLDER, { ...OLDER, list: ['x'] }, { message: 'x: not found' }];
      const lines = situations.flatMap((one) => explained({ ...one, metadata: controlledBy(kind) }).commands);
      expect(lines.filter((line) => /^#.*['$`;|&<>]/.test(line))).toEqual([]);
    },
  );

  test('does not repeat a login that was pasted in place of a name', () => {
    const name = '{"auths":{"reg.example":{"password":"hunter2"}}}';
    const explanation = explained({ list: [name], secrets: [theirs({ name, is: 'missing' })] });
    expect(explanation.message).toContain('is not a valid Secret name');
    expect(JSON.stringify(explanation)).not.toContain('hunter2');
  });
});

test("no format passes a tenant's control characters on", () => {
  const data = { image: 'a\u001B[2J\u009B2J\u007Fb' };
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  for (const output of ['json', 'yaml']) print({ output }, data, () => '');
  const printed = log.mock.calls.flat();
  log.mockRestore();

  expect(printed.join().replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  expect(printed.map((text) => parse(text))).toEqual([data, data]);
  expect(plain('a\u202Eb\u2028c')).toBe('a b c');
});

test('a cause that many namespaces share is printed once, with a few of its pods', () => {
  const all = Array.from({ length: 100 }, (_, at) => factsOf({ ...OLDER, metadata: { namespace: `team-${at}` } }));
  const causes = groupByCause([factsOf({}), ...all], []);
  const text = formatReport({ pods: { total: 200, failing: 101, pending: 0 }, causes, unseen: [] }, 'in the cluster');

  expect(causes.map(({ reason, pods }) => [reason, pods.length])).toEqual([
    ['PodOlderThanEntry', 100],
    ['NoLogin', 1],
  ]);
  expect(text).toContain('and 95 more');
  expect(text).not.toContain('team-5');
});

test.each([
  ['deploy/web', 'Deployment'],
  ['Deployments.v1.apps/web', 'Deployment'],
  ['sts/web', 'StatefulSet'],
  ['daemonset.apps/web', 'DaemonSet'],
  ['jobs/web', 'Job'],
  ['po/web', 'Pod'],
  ['pod/web:1', undefined],
  ['deploy.example.com/web', undefined],
  ['job/team/web', undefined],
])('%s names a %s', (text, kind) => {
  expect(parseObjectName(text)?.type.kind).toBe(kind);
});
