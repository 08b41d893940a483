import { describe, expect, test } from 'vitest';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { credentialOf, CREDENTIALS, keysOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';

// So that a resource's regions wait for each other however busy the machine is.
const world = useWorld({ env: { KEYFERRY_GATHER_SECONDS: '30' } });
const roleNamed = (name) => `arn:aws:iam::${ACCOUNT}:role/${name}`;
const principalOf = async (name) => world.aws.inspect(await world.password(name, name))?.principal;
const mayPush = async (name) => world.aws.inspect(await world.password(name, name))?.mayPush;
const warningsOf = async (name) => (await world.status(name)).warnings ?? [];
const variablesOf = (keys) => ({
  AWS_ACCESS_KEY_ID: keys.accessKeyId,
  AWS_SECRET_ACCESS_KEY: keys.secretAccessKey,
  AWS_SESSION_TOKEN: keys.sessionToken,
});

async function create(name, awsAccess, spec = {}) {
  await world.addNamespaces(name);
  return world.api.create(credentialOf(name, awsAccess, spec));
}

const expectFailure = (name, reason, text) =>
  expect
    .poll(() => world.ready(name))
    .toMatchObject({ status: 'False', reason, message: expect.stringContaining(text) });

describe('inline keys', () => {
  test('are stored as base64, each judged alone and none encoded twice', async () => {
    const user = world.aws.addUser();
    const encoded = { accessKeyId: btoa(user.accessKeyId), secretAccessKey: btoa(user.secretAccessKey) };

    const created = await create('inline', {
      accessKeyId: encoded.accessKeyId,
      secretAccessKey: `${user.secretAccessKey}\n`,
    });
    expect(created.spec.awsAccess).toMatchObject(encoded);
    const patched = await world.api.patch(`${CREDENTIALS}/inline`, {
      spec: { awsAccess: { accessKeyId: user.accessKeyId } },
    });
    expect(patched.spec.awsAccess).toMatchObject(encoded);
    expect(patched.metadata.generation).toBe(1);
    await expect.poll(() => principalOf('inline')).toBe(user.arn);
  });

  test('work as `echo KEY | base64` encodes them', async () => {
    const user = world.aws.addUser();
    await create('echoed', {
      accessKeyId: btoa(`${user.accessKeyId}\n`),
      secretAccessKey: btoa(`${user.secretAccessKey}\n`),
    });
    await expect.poll(() => principalOf('echoed')).toBe(user.arn);
  });

  test("that are wrong give AWS's code and a Warning, and the old Secret stays", async () => {
    await world.deliver('wrong');
    const before = await world.secret('wrong', 'wrong');

    await world.api.patch(`${CREDENTIALS}/wrong`, { spec: { awsAccess: { secretAccessKey: 'x'.repeat(40) } } });
    await expectFailure('wrong', 'AwsRefused', 'InvalidSignatureException');
    await world.api.patch(`${CREDENTIALS}/wrong`, { spec: { awsAccess: { accessKeyId: 'A'.repeat(20) } } });
    await expectFailure('wrong', 'AwsRefused', 'UnrecognizedClientException');

    expect(await world.secret('wrong', 'wrong')).toEqual(before);
    expect(await world.events('wrong')).toContainEqual(
      expect.objectContaining({ type: 'Warning', reason: 'AwsRefused' }),
    );
  });
});

describe('keys in a Secret', () => {
  test('are waited for, and a change renews at once', async () => {
    const [first, second] = [world.aws.addUser(), world.aws.addUser()];
    await create('keyed', { secretRef: { namespace: 'default', name: 'aws' } });
    await expectFailure('keyed', 'NoAwsKeys', 'failed to read Secret default/aws: it does not exist');

    await world.api.create(secretOf('default', 'aws', { AWS_ACCESS_KEY_ID: `${first.accessKeyId}\r\n` }));
    await expectFailure('keyed', 'NoAwsKeys', 'AWS_SECRET_ACCESS_KEY');
    await world.api.patch(secretPath('default', 'aws'), {
      stringData: { AWS_SECRET_ACCESS_KEY: first.secretAccessKey },
    });
    await expect.poll(() => principalOf('keyed')).toBe(first.arn);

    await world.api.patch(secretPath('default', 'aws'), { stringData: variablesOf(second) });
    await expect.poll(() => principalOf('keyed')).toBe(second.arn);
  });

  test('promise 10: a session token is sent, and stays out of the error that AWS echoes it in', async () => {
    const role = world.aws.addRole(roleNamed('session'));
    const session = world.aws.startSession(role);
    await world.api.create(secretOf('default', 'session', variablesOf(session)));
    await create('session', { secretRef: { namespace: 'default', name: 'session' } });
    await expect.poll(() => principalOf('session')).toBe(role);

    await world.api.patch(secretPath('default', 'session'), { stringData: { AWS_SECRET_ACCESS_KEY: 'y'.repeat(40) } });
    await expectFailure('session', 'AwsRefused', 'InvalidSignatureException');
    const published =
      JSON.stringify([await world.status('session'), await world.events('session')]) + world.keyferry.log();
    expect(published).not.toContain(session.sessionToken.slice(0, 30));
  });
});

test('a role is assumed with its external id, and a wrong one gives the STS code', async () => {
  const user = world.aws.addUser();
  const roleArn = world.aws.addRole(roleNamed('partner'), { trusts: [user.arn], externalId: 'agreed' });
  await create('assumed', { ...keysOf(user), roleArn, externalId: 'guessed' });
  await expectFailure('assumed', 'AwsRefused', `failed to assume role ${roleArn}: AccessDenied`);

  await world.api.patch(`${CREDENTIALS}/assumed`, { spec: { awsAccess: { externalId: 'agreed' } } });
  await expect.poll(() => principalOf('assumed')).toBe(roleArn);
  expect(world.aws.calls({ action: 'sts:AssumeRole' }).at(-1)).toMatchObject({ region: 'eu-west-1' });
});

describe('a role that may push', () => {
  function pushingRole(name, options) {
    const user = world.aws.addUser();
    return { ...keysOf(user), roleArn: world.aws.addRole(roleNamed(name), { trusts: [user.arn], ...options }) };
  }

  test('gives tokens that cannot, and shares none with a resource that has allowPush', async () => {
    const access = pushingRole('builder');
    await create('pushing', { ...access, allowPush: true });
    await world.untilReady('pushing');
    await create('pulling', access, { registries: [ecrHost(), 'public.ecr.aws'] });
    await world.untilReady('pulling');

    const logins = Object.values(await world.auths('pulling', 'pulling'));
    expect(logins.map(({ password }) => world.aws.inspect(password).mayPush)).toEqual([false, false]);
    expect(await mayPush('pushing')).toBe(true);
    expect([await warningsOf('pulling'), await warningsOf('pushing')]).toEqual([[], []]);

    await world.api.patch(`${CREDENTIALS}/pushing`, { spec: { awsAccess: { allowPush: false } } });
    await expect.poll(() => mayPush('pushing')).toBe(false);
  });

  test('is narrowed by a shorter policy where session tags leave little room, and reported where they leave none', async () => {
    await create('little-room', pushingRole('little-room', { policyRoom: 300 }));
    await create('no-room', pushingRole('no-room', { policyRoom: 0 }));
    await Promise.all(['little-room', 'no-room'].map((name) => world.untilReady(name)));

    expect([await mayPush('little-room'), await warningsOf('little-room')]).toEqual([false, []]);
    expect(await warningsOf('no-room')).toEqual([
      { reason: 'TokenNotNarrowed', message: expect.stringContaining('disableSessionTags') },
    ]);
  });

  test('keys cannot be narrowed: status says so once, until allowPush accepts that', async () => {
    await world.deliver('wide', { registries: [ecrHost(), 'public.ecr.aws'] });
    expect(await warningsOf('wide')).toEqual([
      { reason: 'TokenNotNarrowed', message: expect.stringContaining('Set roleArn') },
    ]);

    await world.api.patch(`${CREDENTIALS}/wide`, { spec: { awsAccess: { allowPush: true } } });
    await expect.poll(() => warningsOf('wide')).toEqual([]);
  });
});

describe('registries', () => {
  test('each host gets the token of its own region, with one call for each region', async () => {
    const regions = {
      [ecrHost()]: 'eu-west-1',
      [ecrHost('444455556666')]: 'eu-west-1',
      '444455556666.dkr-ecr.eu-west-1.on.aws': 'eu-west-1',
      '444455556666.dkr.ecr.cn-north-1.amazonaws.com.cn': 'cn-north-1',
      'public.ecr.aws': 'public',
      'ecr-public.aws.com': 'public',
    };
    const { user } = await world.deliver('many', { registries: [...Object.keys(regions), `https://${ecrHost()}/`] });

    const auths = Object.entries(await world.auths('many', 'many'));
    expect(Object.fromEntries(auths.map(([host, { password }]) => [host, world.aws.inspect(password).region]))).toEqual(
      regions,
    );
    expect(
      world.aws
        .calls({ principal: user.arn })
        .map(({ action, region }) => `${action} ${region}`)
        .toSorted(),
    ).toEqual([
      'ecr-public:GetAuthorizationToken us-east-1',
      'ecr:GetAuthorizationToken cn-north-1',
      'ecr:GetAuthorizationToken eu-west-1',
    ]);
    expect(
      world.keyferry.writes().filter(({ namespace, resource }) => namespace === 'many' && resource === 'secrets'),
    ).toHaveLength(1);
  });

  test('Argo CD gets Secrets for each, for Helm and oci:// sources, which are renewed and removed with the rest', async () => {
    const registries = [ecrHost(), ecrHost(ACCOUNT, 'us-east-2')];
    await create('charts', keysOf(world.aws.addUser()), { registries, argoCD: { namespace: 'argocd' } });
    await expectFailure('charts', 'NamespaceMissing', 'argocd');
    await world.addNamespaces('argocd');
    const repoCreds = async () =>
      (
        await world.api.list(
          '/api/v1/namespaces/argocd/secrets?labelSelector=argocd.argoproj.io/secret-type=repo-creds',
        )
      )
        .map(({ data }) => Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)])))
        .toSorted((a, b) => a.url.localeCompare(b.url));

    await world.forceRenewal('charts', 'now');
    await expect
      .poll(() => world.status('charts'))
      .toMatchObject({ lastHandledReconcileAt: 'now', selectedNamespaces: 1, readyNamespaces: 1 });
    const auths = await world.auths('charts', 'charts');
    const loginFor = (host) => ({ username: 'AWS', password: auths[host].password });
    await expect
      .poll(repoCreds)
      .toEqual([
        ...registries.map((host) => ({ type: 'helm', enableOCI: 'true', url: `${host}/`, ...loginFor(host) })),
        ...registries.map((host) => ({ type: 'oci', url: `oci://${host}/`, ...loginFor(host) })),
      ]);
    expect(await world.entries('argocd')).toEqual([]);

    await world.api.patch(`${CREDENTIALS}/charts`, { spec: { argoCD: null } });
    await expect.poll(repoCreds).toEqual([]);
  });
});

describe("the operator's own identity", () => {
  const SUBJECT = 'system:serviceaccount:keyferry-system:keyferry';
  async function restartWith(env) {
    await world.keyferry.stopAll('SIGKILL');
    await world.keyferry.start({ env });
  }

  test('with none, fails clearly and does not fall back to the node', async () => {
    await create('own', { region: 'ap-south-1' });
    await expectFailure('own', 'NoAwsIdentity', 'aws.roleArn');
    await expectFailure('own', 'NoAwsIdentity', 'recreate the pods');
  });

  test('with half of the web identity variables, does not fall back to another source', async () => {
    const { url, token } = world.aws.addPodIdentity(world.aws.addRole(roleNamed('other')));
    await restartWith({
      AWS_ROLE_ARN: roleNamed('web'),
      AWS_CONTAINER_CREDENTIALS_FULL_URI: url,
      AWS_CONTAINER_AUTHORIZATION_TOKEN: token,
    });
    await expectFailure('own', 'NoAwsIdentity', 'AWS_WEB_IDENTITY_TOKEN_FILE');
  });

  test("by web identity, signs as that role in the resource's region", async () => {
    const role = world.aws.addRole(roleNamed('web'), { trusts: [SUBJECT] });
    const file = world.keyferry.scratch.write('web-token', `${world.aws.webIdentityToken(SUBJECT)}\n`);
    await restartWith({ AWS_ROLE_ARN: role, AWS_WEB_IDENTITY_TOKEN_FILE: file });

    await world.untilReady('own');
    const { [ecrHost(ACCOUNT, 'ap-south-1')]: login } = await world.auths('own', 'own');
    expect(world.aws.inspect(login.password)).toMatchObject({ principal: role, region: 'ap-south-1', mayPush: false });
  });

  test('by web identity, narrows only the last role of a chain', async () => {
    const roleArn = world.aws.addRole(roleNamed('after-web'), { trusts: [roleNamed('web')] });
    await create('after-web', { roleArn });

    await expect.poll(() => mayPush('after-web')).toBe(false);
    expect(world.aws.calls({ roleArn: roleNamed('web') }).at(-1).policy).toBeUndefined();
  });

  test('by Pod Identity, can assume a further role', async () => {
    const podRole = world.aws.addRole(roleNamed('pod'));
    const roleArn = world.aws.addRole(roleNamed('chained'), { trusts: [podRole] });
    const { url, token } = world.aws.addPodIdentity(podRole);
    const file = world.keyferry.scratch.write('pod-token', token);
    await restartWith({ AWS_CONTAINER_CREDENTIALS_FULL_URI: url, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: file });

    await create('chained', { roleArn });
    await expect.poll(() => principalOf('chained')).toBe(roleArn);
    expect(await mayPush('chained')).toBe(false);
    await expect.poll(() => warningsOf('own')).toMatchObject([{ message: expect.stringContaining('Pod Identity') }]);
  });

  test('by Pod Identity with the token that the manifests project, shows why the agent refuses, and recovers', async () => {
    const podRole = world.aws.addRole(roleNamed('late'));
    const { url, token } = world.aws.addPodIdentity(podRole);
    const file = world.keyferry.scratch.write('own-pod-token', token);
    const message = `No association is found for ${token}`;
    const associate = world.aws.refuse({ principal: podRole }, 'ResourceNotFoundException', { message });
    await restartWith({ AWS_CONTAINER_CREDENTIALS_FULL_URI: url, KEYFERRY_AWS_POD_IDENTITY_TOKEN_FILE: file });

    await create('late', { region: 'sa-east-1' });
    const cause = 'HTTP 400: (ResourceNotFoundException): No association is found for [redacted]';
    await expectFailure('late', 'NoAwsIdentity', cause);

    associate();
    await world.untilReady('late');
  });
});

describe('a wrong resource is refused by the CRD', () => {
  const keys = { accessKeyId: 'A'.repeat(20), secretAccessKey: 'a'.repeat(40) };
  test.each([
    [{}, { namespaces: undefined }, 'give namespaces or namespaceSelector'],
    [{ region: 'Ireland' }, {}, 'spec.awsAccess.region'],
    [{ accessKeyId: keys.accessKeyId }, {}, 'give both accessKeyId and secretAccessKey, or neither'],
    [{ ...keys, secretRef: { namespace: 'a', name: 'b' } }, {}, 'give inline keys or secretRef, not both'],
    [{ ...keys, secretAccessKey: 'hunter2-too-short' }, {}, 'must be 40 characters, or those in base64'],
    [{ externalId: 'abc' }, {}, 'needs roleArn'],
    [{}, { registries: ['evil.example.com'] }, 'spec.registries[0]'],
    [{}, { secretName: 'Not A Name' }, 'spec.secretName'],
    [{}, { namespaces: ['^team-.+$'] }, 'spec.namespaces[0]'],
    [{}, { namespaceSelector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }, 'must be given for In and NotIn'],
  ])('%j %j', async (awsAccess, spec, text) => {
    const { status, body } = await world.api.request('POST', CREDENTIALS, credentialOf('refused', awsAccess, spec));
    expect([status, body.message]).toEqual([422, expect.stringContaining(text)]);
    expect(body.message).not.toContain('hunter2');
  });
});

test("promise 10: a former identity's token serves on, and reaches no namespace that was added with the new one", async () => {
  const { user } = await world.deliver('former');
  await world.addNamespaces('newcomer');
  const role = world.aws.addRole(roleNamed('narrow'));
  const change = (spec) => world.api.patch(`${CREDENTIALS}/former`, { spec });

  await change({ awsAccess: { roleArn: role } });
  await expectFailure('former', 'AwsRefused', 'AccessDenied');
  await world.api.delete(secretPath('former', 'former'));
  await expect.poll(() => principalOf('former')).toBe(user.arn);

  await change({ namespaces: ['former', 'newcomer'] });
  await expect.poll(() => world.entries('newcomer')).toEqual(['former']);
  await expectFailure('former', 'AwsRefused', 'AccessDenied');
  expect([await world.secret('newcomer', 'former'), await principalOf('former')]).toEqual([undefined, user.arn]);

  world.aws.addRole(role, { trusts: [user.arn] });
  await expect.poll(async () => world.aws.inspect(await world.password('newcomer', 'former'))?.principal).toBe(role);
});

test('promise 8: a broken STS region does not fail a resource that asks another for the same token', async () => {
  const user = world.aws.addUser();
  const access = { ...keysOf(user), roleArn: world.aws.addRole(roleNamed('two-ways'), { trusts: [user.arn] }) };
  world.aws.refuse({ region: 'ap-east-1' }, 'RegionDisabledException');
  await create('via-broken', { ...access, region: 'ap-east-1' }, { registries: [ecrHost()] });
  await expectFailure('via-broken', 'AwsRefused', 'RegionDisabledException');

  await create('via-sound', access);

  await world.untilReady('via-sound');
  expect((await world.events('via-sound')).filter(({ type }) => type === 'Warning')).toEqual([]);
});

test("a token that is expired on arrival blames the clock, also one of ECR Public's", async () => {
  await create('skewed', keysOf(world.aws.addUser({ tokenLife: -60_000 })), { registries: ['public.ecr.aws'] });
  await expectFailure('skewed', 'TokenExpired', 'clock');
});
