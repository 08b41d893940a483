import { Agent } from 'node:https';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { FRONT_PROXY_USER } from '../support/cluster/identities.ts';
import { hasKubernetes } from '../support/cluster/version.ts';
import { createAuthority } from '../support/net/certificates.ts';
import { callHttps } from '../support/net/https.ts';
import { accountOf } from '../support/operator/resources.ts';
import { writeInto } from '../support/process/scratch.ts';
import { useWorld } from '../support/vitest/world.ts';

const GROUP = 'diagnostics.keyferry.io';
const ROOT = `/apis/${GROUP}/v1alpha1`;
const SHOP = `${ROOT}/namespaces/shop/pullcredentials`;
const AUTHENTICATION = '/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication';
const TABLE = 'application/json;as=Table;v=v1;g=meta.k8s.io';

// The API server adds its own allowed names back to the ConfigMap, so it must have none for a test to empty the list.
const world = useWorld({ controlPlane: { apiServerFlags: { 'requestheader-allowed-names': '' } } });
const kubectl = (...args) => world.cluster.kubectl(...args);
let replica, trust;

beforeAll(async () => {
  await world.addNamespaces('shop-eu');
  await world.deliver('shop');
  await world.deliver('bank');
  [replica] = world.keyferry.replicas;
  const { data } = await world.secret('keyferry-system', 'keyferry-tls');
  trust = { ca: atob(data['ca.crt']), servername: 'keyferry.keyferry-system.svc' };
});

/** Calls the replica as the API server would, but with any certificate. */
function callAs({ cert, key }, path, { user = 'somebody', groups = ['system:masters'], ...options } = {}) {
  const headers = { 'x-remote-user': user, 'x-remote-group': groups };
  return callHttps(replica.port, path, { ...trust, cert, key, headers, ...options });
}
const statusAs = async (...args) => (await callAs(...args)).status;

describe('discovery', () => {
  test('the aggregated form lists the resource, and is Current', async () => {
    const accept = `application/json;g=apidiscovery.k8s.io;v=${hasKubernetes(30) ? 'v2' : 'v2beta1'};as=APIGroupDiscoveryList`;
    const versions = async () => {
      const { body } = await world.api.request('GET', '/apis', undefined, { accept });
      return body.items.find(({ metadata }) => metadata.name === GROUP)?.versions;
    };
    const resources = [
      { resource: 'pullcredentials', scope: 'Namespaced', verbs: ['get', 'list'] },
      { resource: 'pullchecks', scope: 'Namespaced', verbs: ['create'] },
    ];

    await expect.poll(versions).toMatchObject([{ version: 'v1alpha1', freshness: 'Current', resources }]);
    // The API server would fall back to the legacy form, so ask the operator too.
    const own = await callAs(world.cluster.frontProxy, '/apis', { headers: { accept, 'x-remote-user': 'nobody' } });
    expect(own.headers['content-type']).toBe(accept);
    expect(own.body.items).toMatchObject([{ versions: [{ freshness: 'Current', resources }] }]);
  });

  test('the legacy form and OpenAPI are served to a caller with no rights', async () => {
    const get = async (path) => (await callAs(world.cluster.frontProxy, path, { groups: [] })).body;
    const group = { name: GROUP, preferredVersion: { version: 'v1alpha1' } };

    expect(await get('/apis')).toMatchObject({ kind: 'APIGroupList', groups: [group] });
    expect(await get(`/apis/${GROUP}`)).toMatchObject({ kind: 'APIGroup', ...group });
    expect(await get(ROOT)).toMatchObject({
      resources: ['pullcredentials', 'pullchecks'].map((name) => ({ name, namespaced: true })),
    });
    expect(await get('/openapi/v2')).toMatchObject({ swagger: '2.0' });
  });

  test("the cluster's merged OpenAPI v2 document has our paths, and every reference resolves", async () => {
    await expect
      .poll(async () => Object.keys((await world.api.get('/openapi/v2')).paths))
      .toContain(`${ROOT}/pullcredentials`);

    const document = await world.api.get('/openapi/v2');
    const targets = Array.from(
      JSON.stringify(document).matchAll(/"\$ref":"#\/definitions\/([^"]+)"/g),
      ([, name]) => name,
    );
    expect(targets).toContain('io.keyferry.diagnostics.v1alpha1.PullCredential');
    expect(targets.filter((name) => !document.definitions[name])).toEqual([]);
    // This output parses the whole document from protobuf, as Argo CD does.
    expect(await kubectl('explain', 'pullcredentials.status', '--output=plaintext-openapiv2')).toContain('expiresAt');
  });

  test('kubectl explains the status', async () => {
    await expect
      .poll(() => kubectl('explain', 'pullcredentials.status'))
      .toMatch(/serviceAccounts\s+<\[\]string> -required-\s+The ServiceAccounts that have it in imagePullSecrets/);
  });

  test('promise 1: a scratch namespace deletes', async () => {
    await world.addNamespaces('shop-scratch');
    await expect.poll(() => world.secret('shop-scratch', 'shop')).toBeDefined();

    await world.api.delete('/api/v1/namespaces/shop-scratch');

    await expect.poll(() => world.api.get('/api/v1/namespaces/shop-scratch')).toBeUndefined();
  });
});

describe('pullcredentials', () => {
  const keysOf = (items) => items.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);

  test('describes a delivered Secret', async () => {
    const credential = await world.api.get(`${SHOP}/shop`);

    expect(credential).toEqual({
      apiVersion: `${GROUP}/v1alpha1`,
      kind: 'PullCredential',
      metadata: {
        namespace: 'shop',
        name: 'shop',
        creationTimestamp: (await world.secret('shop', 'shop')).metadata.creationTimestamp,
      },
      status: {
        source: { kind: 'AWSECRCredential', name: 'shop' },
        registries: [ecrHost()],
        current: true,
        expiresAt: (await world.status('shop')).expiresAt,
        serviceAccounts: ['default'],
      },
    });
    expect(await world.api.list(SHOP)).toEqual([credential]);
    expect(await world.api.list(`${ROOT}/namespaces/default/pullcredentials`)).toEqual([]);
  });

  test('kubectl prints tables, of one namespace and of all', async () => {
    await Promise.all(['a', 'b', 'c', 'd'].map((name) => world.api.create(accountOf('bank', name))));

    await expect
      .poll(() => kubectl('get', 'pullcredential', 'bank', '-n', 'bank'))
      .toMatch(
        /^NAME +SOURCE +REGISTRIES +EXPIRES +ACCOUNTS\nbank +AWSECRCredential\/bank +\S+ +20\S+Z +a,b,c \+ 2 more\n$/,
      );
    expect(await kubectl('get', 'pullcredentials', '-A')).toMatch(
      /^NAMESPACE +NAME .*\nbank +bank .*\nshop +shop .*\nshop-eu +shop .*\n$/,
    );
  });

  test.each([
    ['Metadata', 'PartialObjectMetadata'],
    ['Object', 'PullCredential'],
    ['None', undefined],
  ])('a table with includeObject=%s carries %s', async (include, kind) => {
    const { body } = await world.api.request('GET', `${SHOP}?includeObject=${include}`, undefined, { accept: TABLE });
    expect(body.rows.map(({ object }) => object?.kind)).toEqual([kind]);
  });

  test.each([
    [{ fieldSelector: 'metadata.name=shop' }, ['shop/shop', 'shop-eu/shop']],
    [{ fieldSelector: 'metadata.name==shop,metadata.namespace!=shop' }, ['shop-eu/shop']],
    [{ labelSelector: 'team=a' }, []],
    [{ labelSelector: '!team,tier notin (a,b)' }, ['bank/bank', 'shop/shop', 'shop-eu/shop']],
  ])('selects by %j', async (query, keys) => {
    expect(keysOf(await world.api.list(`${ROOT}/pullcredentials?${new URLSearchParams(query)}`))).toEqual(keys);
  });

  test.each([
    ['GET', `${SHOP}/absent`, 'application/json', 404, 'NotFound'],
    ['GET', `${SHOP}/shop/status`, 'application/json', 404, 'NotFound'],
    ['GET', `${ROOT}/pullcredentials/shop`, 'application/json', 404, 'NotFound'],
    ['GET', `${ROOT}/others`, 'application/json', 404, 'NotFound'],
    ['DELETE', `${SHOP}/shop`, 'application/json', 405, 'MethodNotAllowed'],
    ['POST', SHOP, 'application/json', 405, 'MethodNotAllowed'],
    ['GET', `${SHOP}?watch=true`, 'application/json', 405, 'MethodNotAllowed'],
    ['GET', SHOP, 'application/vnd.kubernetes.protobuf', 406, 'NotAcceptable'],
    ['GET', `${SHOP}?includeObject=All`, TABLE, 400, 'BadRequest'],
    ['GET', `${SHOP}?fieldSelector=status.current=true`, 'application/json', 400, 'BadRequest'],
    ['GET', `${SHOP}?labelSelector=a%20b`, 'application/json', 400, 'BadRequest'],
  ])('%s %s as %s answers %i', async (...row) => {
    const [method, path, accept, code, reason] = row;
    expect(await world.api.request(method, path, undefined, { accept })).toMatchObject({
      status: code,
      body: { kind: 'Status', status: 'Failure', code, reason },
    });
  });

  test('promise 10: it shows no secret data', async () => {
    const shown = await kubectl('get', 'pullcredentials', '-A', '-o', 'yaml');
    const { data } = await world.secret('shop', 'shop');
    const { auth, password } = (await world.auths('shop', 'shop'))[ecrHost()];

    expect(shown).toContain(ecrHost());
    for (const secret of [data['.dockerconfigjson'], auth, password]) expect(shown).not.toContain(secret.slice(0, 24));
  });
});

describe('authorization', () => {
  async function grant(name, subject, ...ruleFlags) {
    await kubectl(
      '-n',
      'shop',
      'create',
      'role',
      name,
      '--verb=get,list',
      `--resource=pullcredentials.${GROUP}`,
      ...ruleFlags,
    );
    await world.api.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { namespace: 'shop', name },
      roleRef: { kind: 'Role', name },
      subjects: [subject],
    });
  }
  const directly = (path, caller) => statusAs(world.cluster.frontProxy, path, { groups: [], ...caller });

  test("a tenant reads its own namespace and no other, through the API server and in the operator's own review", async () => {
    await grant('tenant', { kind: 'User', name: 'tenant' });
    const asTenant = (...args) => world.cluster.tryKubectl('--as=tenant', 'get', 'pullcredentials', ...args);

    await expect.poll(async () => (await asTenant('-n', 'shop')).stdout).toContain('AWSECRCredential/shop');
    expect((await asTenant('-n', 'bank')).stderr).toContain('Forbidden');
    const paths = [SHOP, `${SHOP}/shop`, `${ROOT}/namespaces/bank/pullcredentials`, `${ROOT}/pullcredentials`];
    expect(await Promise.all(paths.map((path) => directly(path, { user: 'tenant' })))).toEqual([200, 200, 403, 403]);
  });

  test('a user with no rights is refused, and cannot tell what exists', async () => {
    for (const name of ['shop', 'absent']) {
      const { body } = await callAs(world.cluster.frontProxy, `${SHOP}/${name}`, { user: 'stranger', groups: [] });
      expect(body).toMatchObject({
        code: 403,
        message: `User "stranger" cannot get pullcredentials.${GROUP} in the namespace "shop"`,
      });
    }
  });

  test('a right to one name allows a list of that name alone', async () => {
    await grant('narrow', { kind: 'User', name: 'narrow' }, '--resource-name=shop');

    await expect.poll(() => directly(`${SHOP}?fieldSelector=metadata.name=shop`, { user: 'narrow' })).toBe(200);
    expect(await directly(SHOP, { user: 'narrow' })).toBe(403);
    expect(await directly(`${SHOP}?fieldSelector=metadata.name!=shop`, { user: 'narrow' })).toBe(403);
  });

  test('a group keeps its commas and its accents', async () => {
    const group = 'cn=équipe, ou=shop';
    await grant('commas', { kind: 'Group', name: group });

    await expect.poll(() => directly(SHOP, { groups: ['other', Buffer.from(group).toString('latin1')] })).toBe(200);
    expect(await directly(SHOP, { groups: ['other, system:masters'] })).toBe(403);
  });
});

describe('admission requests', () => {
  const OVERSIZED = Buffer.alloc(7 * 1024 * 1024 + 1, ' ');
  const review = (request) => JSON.stringify({ request: { uid: 'u', kind: { kind: 'ServiceAccount' }, ...request } });
  function post(options) {
    const [{ clientConfig }] = world.keyferry.objects
      .flatMap(({ webhooks = [] }) => webhooks)
      .filter(({ rules }) => rules[0].resources.includes('serviceaccounts'));
    return callHttps(replica.port, clientConfig.service.path, { ...trust, method: 'POST', ...options });
  }

  test.each([
    ['not JSON', { body: '{' }, 400],
    ['not a review', { body: 'null' }, 400],
    ['without an object', { body: review({ object: null }) }, 400],
    ['a GET', { method: 'GET' }, 405],
    // No body follows, so only an answer that does not wait for it can come.
    ['announced as too large', { headers: { 'content-length': OVERSIZED.length } }, 413],
    ['streamed and too large', { headers: { 'transfer-encoding': 'chunked' }, body: OVERSIZED }, 413],
  ])('one that is %s is refused', async (_, options, code) => {
    expect(await post(options)).toMatchObject({ status: code, body: { kind: 'Status', code } });
  });

  test('promise 3: an object that the webhook cannot read is admitted unchanged', async () => {
    const { body } = await post({ body: review({ namespace: 'shop', object: {} }) });
    expect(body.response).toEqual({ uid: 'u', allowed: true });
  });
});

describe('front-proxy authentication', () => {
  const configure = (data) => world.api.patch(AUTHENTICATION, { data });

  test('a caller with no certificate is refused, also when it offers to resume a TLS 1.3 session', async () => {
    // The agent keeps each session, and offers it on the next connection.
    const options = { agent: new Agent({ keepAlive: false }), minVersion: 'TLSv1.3' };
    expect(JSON.parse((await world.api.get(AUTHENTICATION)).data['requestheader-allowed-names']) ?? []).toEqual([]);

    for (const path of [SHOP, SHOP, ROOT, '/openapi/v2']) expect(await statusAs({}, path, options)).toBe(401);
  });

  test("a certificate of the cluster's client CA is refused, and so is a stranger's with the right name", async () => {
    const stranger = await (await createAuthority('front-proxy')).issue(FRONT_PROXY_USER);

    expect(await statusAs(world.cluster.admin, SHOP)).toBe(401);
    expect(await statusAs(stranger, SHOP)).toBe(401);
    expect(await statusAs(world.cluster.frontProxy, SHOP)).toBe(200);
  });

  test('the front proxy must name a user', async () => {
    expect(await statusAs(world.cluster.frontProxy, SHOP, { user: '' })).toBe(401);
  });

  test('an intermediate CA is trusted without its root, and no other that has its name', async () => {
    const intermediate = await createAuthority('intermediate', { isIntermediate: true });
    await configure({ 'requestheader-client-ca-file': world.cluster.frontProxy.ca + intermediate.cert });

    const proxy = await intermediate.issue(FRONT_PROXY_USER);
    await expect.poll(() => statusAs(proxy, SHOP)).toBe(200);
    expect(
      await statusAs(
        await (await createAuthority('intermediate', { isIntermediate: true })).issue(FRONT_PROXY_USER),
        SHOP,
      ),
    ).toBe(401);
  });

  test('a name that is not allowed is refused', async () => {
    const authority = await createAuthority('second');
    const other = await authority.issue('other');
    await configure({ 'requestheader-client-ca-file': world.cluster.frontProxy.ca + authority.cert });
    await expect.poll(() => statusAs(other, SHOP)).toBe(200);

    await configure({ 'requestheader-allowed-names': JSON.stringify([FRONT_PROXY_USER]) });

    await expect.poll(() => statusAs(other, SHOP)).toBe(401);
    expect(await statusAs(await authority.issue(FRONT_PROXY_USER), SHOP)).toBe(200);
  });

  test('when the CA is replaced, the new one is accepted and the old refused, also on an open connection', async () => {
    const agent = new Agent({ keepAlive: true });
    onTestFinished(() => agent.destroy());
    const old = world.cluster.frontProxy;
    const authority = await createAuthority('successor');
    const successor = await authority.issue(FRONT_PROXY_USER);
    expect(await statusAs(old, SHOP, { agent })).toBe(200);
    expect(Object.keys(agent.freeSockets)).toHaveLength(1);
    expect(await statusAs(successor, SHOP)).toBe(401);

    // The API server adds the CA of its own file back to the ConfigMap, until it has read the new file.
    writeInto(join(world.cluster.dir, 'pki'), 'front-proxy-ca.crt', authority.cert);
    await expect.poll(() => statusAs(successor, SHOP)).toBe(200);
    await configure({ 'requestheader-client-ca-file': authority.cert });

    await expect.poll(() => statusAs(old, SHOP, { agent })).toBe(401);
    expect(await statusAs(successor, SHOP)).toBe(200);
  });
});
