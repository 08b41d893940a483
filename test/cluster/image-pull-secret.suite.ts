import { afterEach, describe, expect, test } from 'vitest';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { pathOf } from '../support/cluster/api.ts';
import { REDIRECT_HOST } from '../support/issuers/faults.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { follow, imagePullSecretOf, pullerOf } from '../support/operator/registry-resources.ts';
import { accountPath, keysOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';

export const FOR_TENANTS = {
  features: { tenantCredentials: true },
  tenantRegistries: [
    { host: 'quay.io', audience: 'quay.io' },
    { host: 'acme.jfrog.io', audience: 'jfrog' },
    { host: 'id.example.com:443', audience: 'id.example.com' },
    { host: 'zot.example.com', audience: 'zot' },
    { host: 'ghcr.io' },
    // And not its realm, auth.docker.io.
    { host: 'docker.io' },
  ],
  limits: { imagePullSecrets: 12, issuerCalls: 4 },
};

const DELIVERED = { status: 'True', reason: 'Delivered' };
const failing = (reason, text) => ({ status: 'False', reason, message: expect.stringContaining(text) });
const MASTERS = '/api/v1/namespaces/keyferry-system/secrets?labelSelector=keyferry.io/source-kind=ImagePullSecret';

export function imagePullSecretSuite(world) {
  const made = [];

  async function addTenant(namespace, label) {
    await world.addNamespaces(namespace);
    await world.api.create(pullerOf(namespace, label));
    const trusts = [subjectOf(namespace, 'puller')];
    const roleArn = world.aws.addRole(`arn:aws:iam::${ACCOUNT}:role/${namespace}`, { trusts });
    return {
      roleArn,
      login: { registries: [ecrHost()], aws: { roleArn } },
      mints: () => world.aws.calls({ principal: roleArn }).length,
    };
  }

  async function addResource(...args) {
    const resource = await world.api.create(imagePullSecretOf(...args));
    made.push(pathOf(resource));
    return follow(world.api, resource);
  }

  const mastersOf = async (namespace) =>
    (await world.api.list(MASTERS)).filter(
      ({ metadata }) => metadata.annotations['keyferry.io/source-namespace'] === namespace,
    );
  const setLabel = (namespace, value) =>
    world.api.patch(accountPath(namespace, 'puller'), { metadata: { labels: { 'keyferry.io/identity': value } } });
  const withoutAudience = ({ registries, ...issuers }) => ({
    registries,
    ...Object.fromEntries(Object.entries(issuers).map(([name, access]) => [name, { ...access, audience: undefined }])),
  });
  const allCalls = () => [world.aws, ...world.standIns.all].map((standIn) => standIn.calls().length);

  describe('an ImagePullSecret', () => {
    afterEach(() => Promise.all(made.splice(0).map((path) => world.api.delete(path))));

    test('has all eight issuers as its own account, is healed, and leaves nothing when it goes', async () => {
      const { ghcr, google, azure, quay, artifactory, tokenExchange, zot } = world.standIns;
      const [tenant, subject] = [await addTenant('team'), subjectOf('team', 'puller')];
      await waitFor('the default ServiceAccount', () => world.entries('team'));
      const federated = [google, azure, quay, artifactory, tokenExchange];
      for (const standIn of federated) standIn.trust([subject, subjectOf('keyferry-system', 'keyferry-pull')]);
      await world.api.create(ghcr.secret(ghcr.user, { namespace: 'team', name: 'ghcr' }));
      const others = [...federated, zot].map(({ login }) => withoutAudience(login));

      const pull = await addResource('team', [
        { secretRef: { name: 'ghcr' }, verify: ghcr.image },
        tenant.login,
        ...others,
      ]);

      await pull.until({ ...DELIVERED, secretName: 'pull' });
      const auths = await pull.auths();
      expect(auths[ghcr.host]).toMatchObject(ghcr.user);
      expect((await pull.status()).logins[0].message).toBe(`It can pull ${ghcr.image}`);
      expect(world.aws.inspect(auths[ecrHost()].password)).toMatchObject({ principal: tenant.roleArn, mayPush: false });
      for (const { host, inspect } of federated) expect(inspect(auths[host].password), host).toMatchObject({ subject });
      const claims = JSON.parse(Buffer.from(auths[zot.host].password.split('.')[1], 'base64url').toString());
      expect(claims).toMatchObject({ sub: subject, aud: ['zot'] });
      expect([await world.entries('team'), await world.entries('team', 'puller')]).toEqual([['pull'], ['pull']]);
      await expect
        .poll(() => world.api.list('/api/v1/namespaces/team/events?fieldSelector=reason=Renewed'))
        .not.toEqual([]);

      const before = allCalls();
      await world.api.delete(pull.copyPath);
      await expect.poll(pull.auths).toEqual(auths);
      expect(allCalls()).toEqual(before);

      const [master] = await mastersOf('team');
      const namespace = await world.api.get('/api/v1/namespaces/team');
      expect(master.metadata.name).toMatch(/-[0-9a-f]{32}$/);
      expect(JSON.parse(atob(master.data['credentials.json'])).holder).toMatchObject({
        namespace: 'team',
        namespaceUid: namespace.metadata.uid,
      });
      await world.api.delete(pull.path);
      await expect
        .poll(async () => [await mastersOf('team'), await pull.auths(), await world.entries('team')])
        .toEqual([[], undefined, []]);
    });

    test('acts as an account only while it carries the label, and keeps no master for one that is gone', async () => {
      const tenant = await addTenant('consent', 'true');
      const pull = await addResource('consent', [tenant.login]);
      await pull.until(failing('IdentityNotAllowed', 'lacks the label keyferry.io/identity: allowed'));
      expect(world.aws.calls({ roleArn: tenant.roleArn })).toEqual([]);

      await setLabel('consent', 'allowed');
      await pull.until(DELIVERED);
      const [auths, mints] = [await pull.auths(), tenant.mints()];
      await setLabel('consent', null);
      await pull.until({ reason: 'IdentityNotAllowed' });
      await pull.renew();
      expect([await mastersOf('consent'), await pull.auths(), tenant.mints()]).toEqual([[], auths, mints]);

      await setLabel('consent', 'allowed');
      await pull.until(DELIVERED);
      await world.api.delete(accountPath('consent', 'puller'));
      await pull.until(failing('AccountMissing', 'ServiceAccount puller'));
      expect(await mastersOf('consent')).toEqual([]);
    });

    test("gets nothing of another namespace's: by its spec, its keys, its stamp, or its name after it", async () => {
      const [rich, user] = [await addTenant('rich'), world.aws.addUser()];
      await addTenant('poor');
      const keys = { AWS_ACCESS_KEY_ID: user.accessKeyId, AWS_SECRET_ACCESS_KEY: user.secretAccessKey };
      for (const namespace of ['rich', 'poor']) await world.api.create(secretOf(namespace, 'keys', keys));
      const byKeys = [
        [{ registries: [ecrHost()], aws: { secretRef: { name: 'keys' } } }],
        { name: 'keyed', serviceAccountName: undefined },
      ];
      const [own, ownKeyed] = [await addResource('rich', [rich.login]), await addResource('rich', ...byKeys)];
      await Promise.all([own.until(DELIVERED), ownKeyed.until(DELIVERED)]);

      const { labels, annotations } = (await world.api.get(own.copyPath)).metadata;
      const forged = { labels, annotations: { ...annotations, 'keyferry.io/delivered-to': 'poor/pull' } };
      await world.api.create(
        secretOf(
          'poor',
          'pull',
          { '.dockerconfigjson': '{"auths":{}}' },
          { metadata: forged, type: 'kubernetes.io/dockerconfigjson' },
        ),
      );
      await expect.poll(async () => (await world.secret('poor', 'pull')).metadata.labels).toBeUndefined();
      expect(await world.auths('poor', 'pull')).toEqual({});
      await world.api.delete(secretPath('poor', 'pull'));
      const [same, sameKeyed] = [await addResource('poor', [rich.login]), await addResource('poor', ...byKeys)];
      await Promise.all([same.until(failing('AwsRefused', rich.roleArn)), sameKeyed.until(DELIVERED)]);
      expect(await same.auths()).toBeUndefined();
      expect(await sameKeyed.password(ecrHost())).not.toBe(await ownKeyed.password(ecrHost()));

      // With no operator to clean up in between, and a role that trusts the name no longer.
      await world.keyferry.stopAll();
      // Once the API server notices that an APIService has no replica, it finishes deleting no namespace.
      const apiService = world.keyferry.objects.find(({ kind }) => kind === 'APIService');
      await world.api.delete(pathOf(apiService));
      await world.api.delete('/api/v1/namespaces/rich');
      await expect.poll(() => world.api.get('/api/v1/namespaces/rich')).toBeUndefined();
      await world.api.apply(apiService, { fieldManager: 'kubectl' });
      await addTenant('rich');
      world.aws.addRole(rich.roleArn);
      const heir = await addResource('rich', [rich.login]);
      expect(await mastersOf('rich')).toHaveLength(2);
      const mints = world.aws.calls({ principal: user.arn }).length;
      await world.keyferry.start();
      await heir.until(failing('AwsRefused', rich.roleArn));
      await expect.poll(() => mastersOf('rich')).toEqual([]);
      expect([await heir.auths(), world.aws.calls({ principal: user.arn }).length]).toEqual([undefined, mints]);
    });

    test("is refused the operator's identity, and any other namespace's Secret or account", async () => {
      await addTenant('asks');
      const refusalOf = async (logins, spec) => {
        const path = '/apis/keyferry.io/v1alpha1/namespaces/asks/imagepullsecrets?fieldValidation=Strict';
        return (await world.api.request('POST', path, imagePullSecretOf('asks', logins, spec))).body.message;
      };
      const aws = (access) => [{ registries: [ecrHost()], aws: access }];
      const roleArn = `arn:aws:iam::${ACCOUNT}:role/any`;

      expect(await refusalOf(aws({}))).toContain("never uses the operator's identity");
      expect(await refusalOf(aws({ roleArn }), { serviceAccountName: undefined })).toContain('serviceAccountName');
      expect(await refusalOf(aws(keysOf(world.aws.addUser())))).toContain('aws.accessKeyId');
      expect(await refusalOf([{ secretRef: { namespace: 'default', name: 'hub' } }])).toContain('secretRef.namespace');
      expect(await refusalOf(aws({ roleArn }), { serviceAccountName: 'rich/puller' })).toContain('serviceAccountName');
      expect(
        await refusalOf([{ ...world.standIns.azure.login, registries: ['acme.azurecr.io.example.com'] }]),
      ).toContain("one of that cloud's hosts");

      for (const namespace of ['keyferry-system', 'kube-system']) {
        await world.api.create(pullerOf(namespace));
        const closed = await addResource(namespace, aws({ roleArn }));
        await closed.until(failing('NamespaceNotAllowed', namespace));
        expect(await world.entries(namespace, 'puller')).toEqual([]);
      }
      expect(world.aws.calls({ roleArn })).toEqual([]);
    });

    test('calls no host that is not listed, and sends no audience but the listed one', async () => {
      const { ghcr, hub, google, quay, artifactory, tokenExchange, zot, proxy } = world.standIns;
      await addTenant('dials');
      await world.api.create(ghcr.secret(ghcr.user, { namespace: 'dials', name: 'ghcr' }));
      const exchange = (access) => ({ tokenExchange: { ...tokenExchange.login.tokenExchange, ...access } });
      const cases = [
        [
          exchange({ url: 'https://id.example.com.example.org/token' }),
          'id.example.com.example.org is not in the setting',
        ],
        [exchange({ url: 'https://id.example.com:8443/token' }), 'id.example.com:8443 is not in the setting'],
        [exchange({ audience: 'vault' }), 'the audience "id.example.com", and not "vault"'],
        [exchange({ url: 'https://ghcr.io/token', audience: undefined }), 'gives ghcr.io no audience'],
        [{ ...quay.login, registries: [quay.host, 'quay.example.org'] }, 'quay.example.org is not in the setting'],
        [
          { artifactory: { ...artifactory.login.artifactory, url: 'https://jfrog.example.org' } },
          'jfrog.example.org is not in the setting',
        ],
        [{ ...zot.login, serviceAccountToken: { audience: 'quay.io' } }, 'the audience "zot", and not "quay.io"'],
        [{ serviceAccountToken: { audience: 'zot' } }, 'r7.example.org is not in the setting'],
        [{ ...google.login, verify: google.image }, `${google.host} is not in the setting`],
        [
          {
            registries: ['111122223333.dkr.ecr.eu-west-1.example.org'],
            aws: { roleArn: `arn:aws:iam::${ACCOUNT}:role/dials` },
          },
          'is not a host of aws',
        ],
      ];
      const dialled = await world.recordCalls();
      const tunnels = proxy.tunnels.length;

      const pull = await addResource(
        'dials',
        cases.map(([login], index) => ({ registries: [`r${index}.example.org`], ...login })),
      );

      await pull.until({ status: 'False', reason: 'HostNotAllowed' });
      expect((await pull.status()).logins.map(({ message }) => message)).toEqual(
        cases.map(([, text]) => expect.stringContaining(text)),
      );
      expect([dialled(), await pull.auths()]).toEqual([[], undefined]);

      await world.api.create(hub.secret(hub.user, { namespace: 'dials', name: 'hub' }));
      tokenExchange.misbehave('redirect');
      await pull.edit({ logins: [{ secretRef: { name: 'hub' }, verify: hub.image }, tokenExchange.login] });
      await pull.until({
        ...failing('InvalidAnswer', 'redirect'),
        warnings: [{ reason: 'NotVerified', message: expect.stringContaining('auth.docker.io is not in the setting') }],
      });
      expect(
        proxy.tunnels
          .slice(tunnels)
          .filter((target) => /auth\.docker\.io/.test(target) || target.includes(REDIRECT_HOST)),
      ).toEqual([]);
    });

    test("loses its Secret's name to an administrator's resource, however new, also while suspended, and gets it back", async () => {
      const { ghcr } = world.standIns;
      const tenant = await addTenant('contest');
      await world.api.apply(ghcr.secret());
      const pull = await addResource('contest', [tenant.login], { secretName: 'contest' });
      await pull.until(DELIVERED);
      const { creationTimestamp } = (await world.api.get(pull.path)).metadata;
      await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(creationTimestamp) + 1000);

      const admin = await world.regcred('contest', [ghcr.login]);
      await Promise.all([admin.until(DELIVERED), pull.until(failing('SecretClaimed', 'RegistryCredential contest'))]);
      expect(Object.keys(await pull.auths())).toEqual([ghcr.host]);

      // A login that is missing does not keep the administrator's.
      await pull.edit({ logins: [tenant.login, { registries: [ghcr.host], secretRef: { name: 'absent' } }] });
      await pull.until({ reason: 'SourceMissing' });
      await admin.edit({ namespaces: ['elsewhere'] });
      await expect.poll(async () => Object.keys(await pull.auths())).toEqual([ecrHost()]);

      await pull.edit({ logins: [tenant.login], suspend: true });
      await pull.until({ reason: 'Suspended' });
      await admin.edit({ namespaces: ['contest'] });
      await admin.until(DELIVERED);
      expect(Object.keys(await pull.auths())).toEqual([ghcr.host]);
      await world.api.delete(admin.path);
      await expect.poll(pull.auths).toBeUndefined();

      await pull.edit({ suspend: false });
      await pull.until(DELIVERED);
      expect(Object.keys(await pull.auths())).toEqual([ecrHost()]);
    });

    test('keeps its Secret but no master past a limit, and leaves nothing when it is deleted there', async () => {
      const pull = await addResource('grows', [(await addTenant('grows')).login]);
      await pull.until(DELIVERED);
      const left = async () => [(await mastersOf('grows')).length, await pull.auths(), await world.entries('grows')];
      const auths = await pull.auths();

      await pull.edit({ serviceAccounts: ['*', ...Array(40).fill('a'.repeat(250))] });
      await pull.until(failing('LimitExceeded', 'limits.specBytes'));
      await expect.poll(left).toEqual([0, auths, ['pull']]);

      await world.api.delete(pull.path);
      await expect.poll(left).toEqual([0, undefined, []]);
    });

    test("leaves a stranger's Secret and its own source alone, and with adopt takes one over for good", async () => {
      const { ghcr } = world.standIns;
      await world.addNamespaces('moves');
      const source = await world.api.create(ghcr.secret(ghcr.user, { namespace: 'moves', name: 'ghcr' }));
      await world.api.create(ghcr.secret(ghcr.addUser(), { namespace: 'moves', name: 'old' }));
      const pull = await addResource('moves', [{ secretRef: { name: 'ghcr' } }], {
        name: 'ghcr',
        serviceAccountName: undefined,
        adopt: true,
      });
      await pull.until(failing('InvalidLogin', 'set secretName to another name'));
      expect(await world.secret('moves', 'ghcr')).toEqual(source);

      await pull.edit({ secretName: 'old', adopt: false });
      await pull.until(failing('ForeignSecret', 'Secret old'));
      await pull.edit({ adopt: true });
      await pull.until(DELIVERED);
      await world.api.delete(pull.path);

      await expect.poll(async () => (await world.api.get(secretPath('moves', 'old'))).metadata.labels).toBeUndefined();
      expect([await world.password('moves', 'old'), await world.entries('moves')]).toEqual([
        ghcr.user.password,
        ['old'],
      ]);
    });

    test('holds only so much, and the login that is too large fails alone', async () => {
      const tenant = await addTenant('large');
      await world.api.create(secretOf('large', 'long', { username: 'acme', password: 'p'.repeat(8000) }));
      const registries = Array.from({ length: 10 }, (_, index) => `r${index}.example.org`);

      const pull = await addResource('large', [{ registries, secretRef: { name: 'long' } }, tenant.login]);

      await pull.until(failing('SecretTooLarge', '128 KiB'));
      await expect.poll(async () => Object.keys((await pull.auths()) ?? {})).toEqual([ecrHost()]);
      await pull.edit({ logins: [{ registries: registries.slice(0, 2), secretRef: { name: 'long' } }, tenant.login] });
      await pull.until(DELIVERED);
      await world.api.patch(secretPath('large', 'long'), { stringData: { password: 'q'.repeat(8000) } });
      await expect.poll(() => pull.password(registries[0])).toMatch(/^q+$/);
    });

    test("failing resources use only their namespace's share, and add nothing to the metrics", async () => {
      const [noisy, calm] = [await addTenant('noisy'), await addTenant('calm')];
      const badRole = (index) => ({ registries: [ecrHost()], aws: { roleArn: `${noisy.roleArn}-${index}` } });
      const attempts = () => world.aws.calls({ principal: subjectOf('noisy', 'puller') }).length;
      const good = await addResource('noisy', [noisy.login]);
      await good.until(DELIVERED);

      const bad = [];
      for (let index = 0; index < 12; index += 1)
        bad.push(
          await addResource(
            'noisy',
            [0, 1, 2].map((offset) => ({ ...badRole(3 * index + offset), registries: [`${ecrHost()}/${offset}`] })),
            { name: `bad-${index + 10}` },
          ),
        );

      await bad.at(-1).until(failing('LimitExceeded', 'limits.imagePullSecrets'));
      await bad.at(-2).until({ logins: Array(3).fill({ message: expect.stringContaining('limits.issuerCalls') }) });
      await (await addResource('calm', [calm.login])).until(DELIVERED);
      // Logins from a Secret cost no call, and make one Event together.
      await world.api.create(secretOf('noisy', 'plain', { username: 'acme', password: 'secret' }));
      const copied = ['a', 'b', 'c'].map((name) => ({
        registries: [`${name}.example.org`],
        secretRef: { name: 'plain' },
      }));
      await good.edit({ logins: [noisy.login, ...copied] });
      await good.until(DELIVERED);
      const renewals = () => world.api.list('/api/v1/namespaces/noisy/events?fieldSelector=reason=Renewed');
      await expect
        .poll(renewals)
        .toContainEqual(
          expect.objectContaining({ message: expect.stringMatching(/a\.example.*b\.example.*c\.example/) }),
        );
      // Six minutes' worth at once, and a few more while the test runs.
      expect(attempts()).toBeLessThanOrEqual(6 * 4 + 8);
      expect(await good.status()).toMatchObject(DELIVERED);
      const metrics = await [...world.keyferry.replicas][0].metrics();
      expect(metrics).toMatch(/keyferry_issuer_errors_total{kind="ImagePullSecret",name="",reason="AwsRefused"}/);
      expect(metrics).not.toMatch(/noisy|calm|bad-|timestamp_seconds{kind="ImagePullSecret"/);
    });
  });
}
