// A RegistryCredential, as the command, the diagnostics API, the pod webhook and the metrics see it.
// It needs a world with issuers and image rewriting. Each test starts where the last one ended.
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { pathOf } from '../support/cluster/api.ts';
import { imagesOf, podOf, pullSecretsOf, ruleOf } from '../support/operator/pods.ts';
import { accountOf, readyOf } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { waitFor } from '../support/wait.ts';

const NAMESPACE = 'mixed';
const resourceOf = (name, logins) => ({
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'RegistryCredential',
  metadata: { name },
  spec: { logins, secretName: name, namespaces: [NAMESPACE] },
});

export function registryCommandsSuite(world) {
  const keyferry = (...args) => keyferryCommand(world.cluster, ...args);
  const read = (name) => world.api.get(pathOf(resourceOf(name)));
  const metric = async (name, labels) =>
    (await world.keyferry.leader()).metric(`keyferry_${name}`, { kind: 'RegistryCredential', ...labels });
  const check = async (image, ...args) => {
    const { code, stdout } = await keyferry('check', image, '-n', NAMESPACE, '-o', 'json', ...args);
    return { code, ...Object.fromEntries(JSON.parse(stdout).status.steps.map(({ name, message }) => [name, message])) };
  };
  const hubSource = { namespace: 'default', name: 'mixed-hub' };
  let hub, ghcr, quay, artifactory;

  beforeAll(async () => {
    ({ hub, ghcr, quay, artifactory } = world.standIns);
    const ghcrSource = { namespace: 'default', name: 'mixed-ghcr' };
    artifactory.setTokenLife(12 * 3_600_000);
    await world.addNamespaces(NAMESPACE);
    await world.api.create(
      accountOf(NAMESPACE, 'bare', { metadata: { labels: { 'keyferry.io/attach': 'disabled' } } }),
    );
    await world.api.create(hub.secret(hub.user, hubSource));
    await world.api.create(ghcr.secret(ghcr.user, ghcrSource));
    await world.api.create(resourceOf('mixed', [{ secretRef: hubSource }, quay.login, artifactory.login]));
    await world.api.create(resourceOf('lasting', [{ secretRef: ghcrSource }]));
    await waitFor('both to be attached', async () => (await world.entries(NAMESPACE))?.length === 2);
    for (const name of ['mixed', 'lasting'])
      await waitFor(`${name} to be Ready`, async () => readyOf(await read(name))?.status === 'True');
  });

  test('pullcredentials lists every registry, and no expiry where there is none', async () => {
    const list = () => world.cluster.kubectl('get', 'pullcredentials', '-n', NAMESPACE, '--no-headers');
    await expect
      .poll(async () =>
        (await list())
          .trim()
          .split('\n')
          .map((line) => line.split(/ {2,}/).slice(0, 4)),
      )
      .toEqual([
        ['lasting', 'RegistryCredential/lasting', 'ghcr.io', '<none>'],
        [
          'mixed',
          'RegistryCredential/mixed',
          expect.stringMatching(/^(?=.*docker\.io)(?=.*quay\.io)(?=.*jfrog\.io)/),
          (await read('mixed')).status.expiresAt,
        ],
      ]);
  });

  test("check asks each registry with its own login, and follows Docker Hub's token service", async () => {
    const served = expect.stringContaining('serves it with those credentials');
    expect(
      await Promise.all([
        check('team/app:1'),
        check(quay.image),
        check('team/app:missing'),
        check('team/app:1', '--service-account=bare'),
        check('team/app:1', '-n', 'default'),
      ]),
    ).toMatchObject([
      { code: 0, expiry: 'the credentials have no known expiry', registry: served },
      { code: 0, expiry: expect.stringContaining('are valid until'), registry: served },
      { code: 1, registry: expect.stringContaining('no such image') },
      { code: 1, pullSecrets: expect.stringContaining('not mixed, which has credentials for this registry') },
      { code: 1, match: expect.stringContaining('RegistryCredential mixed has credentials for docker.io') },
    ]);
  });

  test('an image that is rewritten to Docker Hub is checked there, and brings the login', async () => {
    const spec = { namespaceSelector: {}, checkUpstream: true };
    const rule = ruleOf('to-hub', '^old\\.example/', 'docker.io/team', spec);
    await world.api.create(rule);
    onTestFinished(() => world.api.delete(pathOf(rule)));
    const admit = async (image) => {
      const pod = await world.api.create(podOf(NAMESPACE, image, { serviceAccountName: 'bare' }));
      await world.api.delete(pathOf(pod));
      return [imagesOf(pod), pullSecretsOf(pod)];
    };

    await expect.poll(() => admit('old.example/app:1')).toEqual([['docker.io/team/app:1'], ['mixed']]);
    expect(await admit('old.example/app:missing')).toEqual([['old.example/app:missing'], []]);
  });

  // The proxy leads to neither of these tests' hosts, so a check that tries one cannot get through.
  const tried = { registry: expect.stringContaining('could not be checked') };
  const notNamed = { registry: expect.stringContaining("no administrator's resource names") };

  test("check tries a rule's target only while the rule leads there", async () => {
    const rule = await world.api.create(ruleOf('to-mirror', '^old\\.example/', 'mirror.example/old'));
    onTestFinished(() => world.api.delete(pathOf(rule)));
    await expect.poll(() => check('mirror.example/app:1')).toMatchObject(tried);

    await world.api.patch(pathOf(rule), { spec: { replace: 'moved.example' } });
    await expect.poll(() => check('moved.example/app:1')).toMatchObject(tried);
    expect(await check('mirror.example/app:1')).toMatchObject(notNamed);

    await world.api.patch(pathOf(rule), { spec: { suspend: true } });
    await expect.poll(() => check('moved.example/app:1')).toMatchObject(notNamed);
  });

  test('check tries a host that a login names with a port, and not without that port', async () => {
    const login = { registries: ['port.example:443'], serviceAccountToken: { audience: 'port.example' } };
    const resource = resourceOf('with-port', [login]);
    await world.api.create({ ...resource, spec: { ...resource.spec, namespaces: ['nowhere'] } });
    onTestFinished(() => world.api.delete(pathOf(resource)));

    await expect.poll(() => check('port.example:443/app:1')).toMatchObject(tried);
    expect(await check('port.example/app:1')).toMatchObject(notNamed);
  });

  test('only logins that expire have expiry metrics, and each is overdue by its own life', async () => {
    const gauges = (name) =>
      Promise.all(
        ['expiry', 'renewal', 'overdue'].map((one) => metric(`credential_${one}_timestamp_seconds`, { name })),
      );
    const [expiry, due, overdue] = await gauges('mixed');

    expect(Math.abs(overdue - (expiry + due) / 2)).toBeLessThanOrEqual(1);
    expect(overdue * 1000).toBe(Date.parse((await read('mixed')).status.overdueAt));
    expect(await gauges('lasting')).toEqual([undefined, undefined, undefined]);
    expect(await metric('resources', { name: 'lasting', ready: 'True' })).toBe(1);
  });

  test('renew waits for new tokens, and status and the metrics name each login that fails', async () => {
    const before = quay.mints();
    expect(await Promise.all([keyferry('renew', 'regcred/mixed'), keyferry('renew', 'regcred/lasting')])).toMatchObject(
      [
        { code: 0, stdout: expect.stringMatching(/is current in 1 namespace, and lasts until/) },
        { code: 0, stdout: expect.stringMatching(/is current in 1 namespace\n$/) },
      ],
    );
    expect(quay.mints()).toBe(before + 1);

    onTestFinished(quay.misbehave('unavailable', { operation: 'exchange' }));
    expect(await keyferry('renew', 'registrycredentials/mixed')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not Ready: IssuerUnreachable'),
    });
    await world.api.delete(pathOf(hub.secret(hub.user, hubSource)));

    const explanation = async () =>
      (await keyferry('status')).stdout.split('\n\n').find((text) => text.startsWith('RegistryCredential mixed'));
    await expect
      .poll(async () => (await explanation()).trimEnd().split('\n').slice(1))
      .toEqual([
        expect.stringMatching(/^ {2}logins\[0\] \(secretRef for docker\.io\): .*default\/mixed-hub/),
        expect.stringMatching(/^ {2}logins\[1\] \(quay for quay\.io\), expires in 5\dm.*: .*503/),
      ]);
    expect(await metric('issuer_errors_total', { name: 'mixed', reason: 'IssuerUnreachable' })).toBeGreaterThan(0);
  });

  test('suspend and resume work, and cleanup removes what a deleted one left and no source', async () => {
    const reason = async () => readyOf(await read('lasting')).reason;
    expect(await keyferry('suspend', 'regcred/lasting')).toMatchObject({ code: 0 });
    await expect.poll(reason).toBe('Suspended');
    expect(await keyferry('resume', 'RegistryCredential/lasting')).toMatchObject({ code: 0 });
    await expect.poll(reason).toBe('Delivered');

    // What a suspended resource delivered outlives it.
    await keyferry('suspend', 'regcred/lasting');
    await expect.poll(reason).toBe('Suspended');
    await world.api.delete(pathOf(resourceOf('lasting')));
    const { code, stdout } = await keyferry('cleanup', '--yes');

    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/mixed +lasting +delivered for RegistryCredential\/lasting/),
    ]);
    expect([await world.secret(NAMESPACE, 'lasting'), await world.entries(NAMESPACE)]).toEqual([undefined, ['mixed']]);
    expect(await world.secret('default', 'mixed-ghcr')).toBeDefined();
    await world.api.delete(pathOf(resourceOf('mixed')));
  });
}
