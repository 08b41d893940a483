import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ACCOUNT } from '../support/aws/names.ts';
import { addKind } from '../support/cluster/definitions.ts';
import { listen } from '../support/net/listen.ts';
import { accountOf, authsOf, namespaceOf, secretOf, secretPath } from '../support/operator/resources.ts';
import {
  argoClusterOf,
  capiClusterOf,
  gitopsClusterOf,
  kubeconfigOf,
  syncOf,
  syncPath,
} from '../support/operator/sync-resources.ts';
import { startFront } from '../support/registry/front.ts';
import { useSyncWorld } from '../support/vitest/sync-world.ts';
import { deletionSuite } from './secret-sync-deletion.suite.ts';
import { hostsSuite } from './secret-sync-hosts.suite.ts';
import { limitsSuite } from './secret-sync-limits.suite.ts';
import { retentionSuite } from './secret-sync-retention.suite.ts';

const KEYS = { AWS_ACCESS_KEY_ID: 'AKIAOPERATOR00000000', AWS_SECRET_ACCESS_KEY: 'x'.repeat(40) };
const world = useSyncWorld({ install: { eksNamespaces: ['eks'] }, env: { ...KEYS, AWS_DEFAULT_REGION: 'eu-north-1' } });
const addKubeconfig = (namespace, name, text, key = 'value') =>
  world.api.apply(secretOf(namespace, name, { [key]: text }));
const versions = async (namespace) => Object.keys((await world.syncStatus(namespace)).versions ?? {});

describe('deletionPolicy: Delete', () => {
  deletionSuite(world);
});

describe('sources of clusters', () => {
  test('Argo CD: the copy has the type, data and labels, but nothing by which a tool would claim it', async () => {
    const [one, two] = world.leaves;
    await world.addNamespaces('argo');
    const labels = {
      team: 'a',
      'app.kubernetes.io/instance': 'x',
      'kustomize.toolkit.fluxcd.io/name': 'x',
      'keyferry.io/anything': 'x',
      'strimzi.io/cluster': 'x',
      'reconcile.external-secrets.io/managed': 'true',
    };
    const fields = { type: 'kubernetes.io/dockerconfigjson', metadata: { labels, annotations: { private: 'note' } } };
    const source = await world.api.create(secretOf('argo', 'source', { '.dockerconfigjson': '{}' }, fields));
    for (const [name, leaf] of Object.entries({ one, two })) await world.api.create(argoClusterOf('argo', name, leaf));
    await world.api.create(syncOf('argo', { targetNamespace: 'apps' }));

    const { resourceVersion } = source.metadata;
    await expect
      .poll(() => world.syncStatus('argo'))
      .toMatchObject({ versions: { one: resourceVersion, two: resourceVersion }, readyClusters: 2 });
    const copy = await two.api.get(secretPath('apps', 'source'));
    expect([copy.type, copy.data, copy.metadata.labels]).toEqual([source.type, source.data, { team: 'a' }]);
    expect(copy.metadata.annotations).not.toHaveProperty('private');

    await world.api.patch(secretPath('argo', 'two'), { metadata: { labels: { env: 'test' } } });
    await expect.poll(() => versions('argo')).toEqual(['one']);
    expect(await two.api.get(secretPath('apps', 'source')), 'Retain is the default').toBeDefined();
  });

  test('Cluster API, installed later, as v1beta1 and then v1beta2; one that is not initialised is skipped', async () => {
    const [one, two] = world.leaves;
    await world.startSync('capi');
    await addKubeconfig('capi', 'old-kubeconfig', kubeconfigOf(one));
    await addKubeconfig('capi', 'new-kubeconfig', kubeconfigOf(two));
    await addKind(world.api, 'cluster.x-k8s.io', 'Cluster', { versions: ['v1beta1'] });
    await world.api.create(
      capiClusterOf('capi', 'old', 'v1beta1', { conditions: [{ type: 'ControlPlaneInitialized', status: 'True' }] }),
    );
    await world.expectCopy(one, 'capi', 'one');

    await addKind(world.api, 'cluster.x-k8s.io', 'Cluster', { versions: ['v1beta1', 'v1beta2'] });
    await world.api.create(capiClusterOf('capi', 'new', 'v1beta2', {}));
    await expect.poll(() => world.syncStatus('capi')).toMatchObject({ skippedClusters: 1, readyClusters: 1 });
    const line = {
      msg: 'skipped a cluster',
      kind: 'SecretSync',
      namespace: 'capi',
      name: 'sync',
      cluster: 'new',
      reason: expect.stringContaining('not initialised'),
    };
    expect((await world.keyferry.leader()).lines()).toContainEqual(expect.objectContaining(line));

    await world.api.apply(
      capiClusterOf('capi', 'new', 'v1beta2', { initialization: { controlPlaneInitialized: true } }),
    );
    await world.expectCopy(two, 'capi', 'one');
  });

  test('GitopsCluster, by both its refs; one that is being deleted is skipped, and one made again is filled', async () => {
    const [one, two] = world.leaves;
    await addKind(world.api, 'gitops.weave.works', 'GitopsCluster', { versions: ['v1alpha1'] });
    await world.startSync('weave');
    await addKubeconfig('weave', 'direct-access', kubeconfigOf(one), 'value.yaml');
    await addKubeconfig('weave', 'behind-kubeconfig', kubeconfigOf(two));
    await world.api.create({
      ...capiClusterOf('weave', 'behind', 'v1beta2', { controlPlaneReady: true }),
      metadata: { namespace: 'weave', name: 'behind' },
    });
    await world.api.create(gitopsClusterOf('weave', 'direct'));
    await world.api.create(gitopsClusterOf('weave', 'by-capi', { capiClusterRef: { name: 'behind' } }));
    await expect.poll(() => versions('weave')).toEqual(['by-capi', 'direct']);

    const path = '/apis/gitops.weave.works/v1alpha1/namespaces/weave/gitopsclusters/direct';
    await world.api.patch(path, { metadata: { finalizers: ['example.com/hold'] } });
    await world.api.delete(path);
    await expect.poll(() => versions('weave')).toEqual(['by-capi']);
    await world.setSource('weave', 'two');
    await world.expectCopy(two, 'weave', 'two');
    expect(await world.valueIn(one, 'weave')).toBe('one');

    await world.api.patch(path, { metadata: { finalizers: null } });
    await world.api.create(gitopsClusterOf('weave', 'direct'));
    await world.expectCopy(one, 'weave', 'two');
  });
});

// After those, which install the clusters' CRDs.
describe('what stays, and what is said', () => {
  retentionSuite(world);
});

test("an AWSECRCredential's renewal arrives in both leaves", async () => {
  const [one, two] = world.leaves;
  await world.deliver('fleet');
  for (const [name, leaf] of Object.entries({ one, two })) await world.api.create(argoClusterOf('fleet', name, leaf));
  await world.api.create(syncOf('fleet', { secretRef: { name: 'fleet' } }));
  const inLeaves = () =>
    Promise.all(world.leaves.map(async ({ api }) => authsOf(await api.get(secretPath('fleet', 'fleet')))));
  const first = await world.auths('fleet', 'fleet');
  await expect.poll(inLeaves).toEqual([first, first]);

  await world.forceRenewal('fleet');

  await expect.poll(() => world.auths('fleet', 'fleet')).not.toEqual(first);
  const second = await world.auths('fleet', 'fleet');
  await expect.poll(inLeaves).toEqual([second, second]);
  expect((await one.api.get(secretPath('fleet', 'fleet'))).metadata.labels).toBeUndefined();
});

test("drift is repaired within the interval, and other people's labels survive", async () => {
  const [leaf] = world.leaves;
  const path = secretPath('drift', 'source');
  await world.startSync('drift', { interval: '1s' }, { leaf });
  await world.api.patch(path, { metadata: { labels: { gone: 'soon' } } });
  await expect.poll(async () => (await leaf.api.get(path))?.metadata.labels).toEqual({ gone: 'soon' });

  await leaf.api.delete(path);
  await world.expectCopy(leaf, 'drift', 'one');
  await leaf.api.patch(path, {
    stringData: { key: 'edited', extra: 'x' },
    immutable: true,
    metadata: { labels: { theirs: 'yes' } },
  });
  await world.expectCopy(leaf, 'drift', 'one');
  await world.api.delete(path);
  await expect.poll(() => world.syncStatus('drift')).toMatchObject({ failures: [{ reason: 'SourceMissing' }] });
  expect([(await world.syncReady('drift')).status, await world.valueIn(leaf, 'drift')]).toEqual(['False', 'one']);

  await world.api.create(secretOf('drift', 'source', { key: 'retyped' }, { type: 'example.com/other' }));
  await expect.poll(() => leaf.api.get(path)).toMatchObject({ type: 'example.com/other' });
  const { data, metadata } = await leaf.api.get(path);
  expect([Object.keys(data), metadata.labels]).toEqual([['key'], { theirs: 'yes' }]);
});

test("promise 6: a stranger's Secret is reported and left, and so is another SecretSync's", async () => {
  const [leaf] = world.leaves;
  await leaf.api.create(namespaceOf('taken'));
  await leaf.api.create(secretOf('taken', 'source', { key: 'theirs' }));
  await world.startSync('taken', {}, { leaf });
  await world.expectSyncFailure('taken', 'leaf', 'ForeignSecret');
  expect(await world.valueIn(leaf, 'taken')).toBe('theirs');

  await leaf.api.delete(secretPath('taken', 'source'));
  await world.expectCopy(leaf, 'taken', 'one');
  await world.startSync('rival', { targetNamespace: 'taken' }, { leaf });
  await world.expectSyncFailure('rival', 'leaf', 'SecretClaimed', 'taken/sync');
});

test('a login that may not create namespaces works where one exists, and a swapped token is used at once', async () => {
  const [leaf] = world.leaves;
  await leaf.api.create(namespaceOf('least'));
  await leaf.kubectl('create', 'role', 'sync', '-n', 'least', '--verb=get,create,update,delete', '--resource=secrets');
  async function useAccount(name, isBound = true) {
    await leaf.api.create(accountOf('least', name));
    if (isBound)
      await leaf.kubectl('create', 'rolebinding', name, '-n', 'least', '--role=sync', `--serviceaccount=least:${name}`);
    const token = (await leaf.kubectl('create', 'token', name, '-n', 'least')).trim();
    world.issuers.push({ secrets: () => [token.split('.')[2]] });
    await world.api.apply(argoClusterOf('least', 'leaf', leaf, { bearerToken: token }));
  }
  await world.startSync('least');

  await useAccount('powerless', false);
  await world.expectSyncFailure('least', 'leaf', 'Forbidden', 'HTTP 403');
  await useAccount('first');
  await world.expectCopy(leaf, 'least', 'one');
  await useAccount('second');
  await leaf.kubectl('delete', 'rolebinding', 'first', '-n', 'least');
  await world.setSource('least', 'two');
  await world.expectCopy(leaf, 'least', 'two');
});

test('promise 8: each bad cluster is a failure with its cause, and holds up no other', async () => {
  const [leaf, other] = world.leaves;
  const hanging = await listen(createServer());
  const answers = { page: '<html>internal page</html>', huge: 'x'.repeat(3_000_000), parts: '{},'.repeat(100_000) };
  const answer = ({ url }, response) =>
    (url.startsWith('/upgrade') ? response.writeHead(101, { upgrade: 'x', connection: 'upgrade' }) : response).end(
      answers[url.split('/')[1]],
    );
  const odd = await startFront(answer, { hosts: [] });
  onTestFinished(() => Promise.all([hanging.stop(), odd.stop()]));
  const behind = (path) => ({
    cluster: { server: `https://127.0.0.1:${odd.port}/${path}/`, 'certificate-authority-data': btoa(odd.ca) },
  });
  const cases = [
    ['exec', kubeconfigOf(leaf, { user: { exec: { command: 'true' } } }), 'KubeconfigRefused', 'sets exec'],
    [
      'damaged',
      kubeconfigOf(leaf, { user: { 'client-certificate-data': btoa(leaf.admin.cert.slice(0, 99)) } }),
      'InvalidKubeconfig',
      'damaged',
    ],
    ['upgrading', kubeconfigOf(leaf, behind('upgrade')), 'ClusterUnreachable', 'closed before an answer'],
    ['many-parts', kubeconfigOf(leaf, behind('parts')), 'ClusterUnreachable', 'larger than'],
    ['garbled', 'a: [', 'InvalidKubeconfig', 'line 1'],
    ['huge', kubeconfigOf(leaf, behind('huge')), 'ClusterUnreachable', 'larger than'],
    ['missing', undefined, 'KubeconfigMissing', 'missing-access'],
    ['page', kubeconfigOf(leaf, behind('page')), 'ClusterUnreachable', 'not from a Kubernetes API server'],
    ['revoked', kubeconfigOf(leaf, { user: { token: 'revoked-token' } }), 'Unauthorized', 'HTTP 401'],
    [
      'wrong-ca',
      kubeconfigOf(leaf, { cluster: { 'certificate-authority-data': btoa(other.ca) } }),
      'ClusterUnreachable',
      'certificate',
    ],
    // Last, so that the set-up uses none of the 10 s in which the sound clusters must be synced.
    [
      'a-hanging',
      kubeconfigOf(leaf, { cluster: { server: `https://127.0.0.1:${hanging.port}` } }),
      'ClusterUnreachable',
      'no answer within 10 s',
    ],
  ];
  await world.startSync('faults');
  await world.api.create(gitopsClusterOf('faults', 'long', { secretRef: { name: 'a'.repeat(100_000) } }));
  await world.api.create(
    argoClusterOf('faults', 'in-cluster', { url: 'https://kubernetes.default.svc', ca: leaf.ca }, {}),
  );
  for (const [name, kubeconfig] of cases) {
    if (kubeconfig) await addKubeconfig('faults', `${name}-access`, kubeconfig);
    await world.api.create(gitopsClusterOf('faults', name));
  }
  for (const [name, one] of Object.entries({ leaf, other })) await world.api.create(argoClusterOf('faults', name, one));

  await expect.poll(() => versions('faults')).toEqual(['leaf', 'other']);
  expect((await world.syncStatus('faults')).failures?.map(({ target }) => target) ?? []).not.toContain('a-hanging');
  for (const [name, , reason, text] of cases) await world.expectSyncFailure('faults', name, reason, text);
  await world.expectSyncFailure('faults', 'long', 'KubeconfigMissing', 'not a valid name');
  await world.expectSyncFailure('faults', 'in-cluster', 'KubeconfigRefused', 'never uses its own');
  expect(JSON.stringify(await world.syncStatus('faults'))).not.toContain('internal page');
  await world.api.delete(syncPath('faults'));
});

test('an EKS entry gets a token signed in process, only in a namespace that an administrator listed', async () => {
  const tokens = [];
  const eks = await startFront(
    (request, response) => (tokens.push(request.headers.authorization), response.writeHead(503).end()),
    { hosts: [] },
  );
  onTestFinished(() => eks.stop());
  const entry = (namespace, awsAuthConfig) =>
    argoClusterOf(namespace, 'eks', { url: `https://127.0.0.1:${eks.port}`, ca: eks.ca }, { awsAuthConfig });
  for (const namespace of ['eks', 'not-eks']) await world.startSync(namespace);

  await world.api.create(entry('not-eks', { clusterName: 'prod' }));
  await world.expectSyncFailure('not-eks', 'eks', 'KubeconfigRefused', 'eksNamespaces');
  expect(tokens).toEqual([]);

  await world.api.create(entry('eks', { clusterName: 'prod' }));
  await expect.poll(() => tokens[0]).toMatch(/^Bearer k8s-aws-v1\.[-\w]+$/);
  const url = new URL(Buffer.from(tokens[0].split('.')[1], 'base64url').toString());
  expect(url.host).toBe('sts.eu-north-1.amazonaws.com');
  expect(Object.fromEntries(url.searchParams)).toMatchObject({
    Action: 'GetCallerIdentity',
    'X-Amz-SignedHeaders': 'host;x-k8s-aws-id',
    'X-Amz-Credential': expect.stringMatching(/^AKIAOPERATOR.*\/eu-north-1\/sts\//),
    'X-Amz-Signature': expect.stringMatching(/^[a-f0-9]{64}$/),
  });

  await world.api.apply(entry('eks', { ClusterName: 'prod', roleArn: `arn:aws:iam::${ACCOUNT}:role/leaf` }));
  await world.expectSyncFailure('eks', 'eks', 'AwsRefused', 'assume role');
  await world.api.delete(syncPath('eks'));
});

test('promise 10: a service-account token is refused as a source', async () => {
  await world.startSync('token', { secretRef: { name: 'token' } }, { leaf: world.leaves[0] });
  const fields = {
    type: 'kubernetes.io/service-account-token',
    metadata: { annotations: { 'kubernetes.io/service-account.name': 'default' } },
  };
  await expect.poll(() => world.entries('token')).toBeDefined();
  await world.api.create(secretOf('token', 'token', {}, fields));
  await world.expectSyncFailure('token', 'leaf', 'SourceRefused');
  expect(await world.leaves[0].api.get(secretPath('token', 'token'))).toBeUndefined();
});

test('the API server refuses an empty, missing or changed selector, and a short interval', async () => {
  const create = (spec) => world.api.create(syncOf('default', spec));
  await expect(create({ clusterSelector: { matchLabels: {} } })).rejects.toThrow('must not be empty');
  await expect(create({ clusterSelector: undefined })).rejects.toThrow('Required');
  await expect(create({ interval: '10ms' })).rejects.toThrow('at least 1s');
  await create({});
  await expect(
    world.api.patch(syncPath('default'), { spec: { clusterSelector: { matchLabels: { a: 'b' } } } }),
  ).rejects.toThrow('immutable');
});

// Last, since they restart the operator with other settings.
describe('secretSyncHosts', () => {
  hostsSuite(world);
});

describe('cost and limits', () => {
  limitsSuite(world);
});
