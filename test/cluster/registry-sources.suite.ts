// Logins that are copied from a Secret: its changes, verify, adoption and Argo CD.
import { expect, test } from 'vitest';
import { pathOf } from '../support/cluster/api.ts';
import { secretOf, secretPath } from '../support/operator/resources.ts';

const HUB_KEY = 'https://index.docker.io/v1/';
const DELIVERED = { status: 'True', reason: 'Delivered' };
const PULL_SECRET = { type: 'kubernetes.io/dockerconfigjson' };

const pullSecretOf = ({ namespace, name }, auths) =>
  secretOf(namespace, name, { '.dockerconfigjson': JSON.stringify({ auths }) }, PULL_SECRET);

export function registrySourcesSuite(world) {
  async function store(secret) {
    const data = Object.entries(secret.stringData).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
    await world.api.apply({ ...secret, stringData: undefined, data: Object.fromEntries(data) });
  }

  test('follows its source, and outlasts one that is spoilt, deleted or misnamed, even with no master', async () => {
    const { hub, ghcr, quay } = world.standIns;
    const secretRef = { namespace: 'default', name: 'follows' };
    await store(pullSecretOf(secretRef, { [HUB_KEY]: hub.user, [ghcr.host]: ghcr.user }));
    const follows = await world.regcred('follows', [{ secretRef }, quay.login]);
    await follows.until(DELIVERED);

    const next = hub.addUser();
    await store(pullSecretOf(secretRef, { [HUB_KEY]: next, 'more.example.com': next }));
    await expect.poll(async () => Object.keys(await follows.auths())).toEqual([HUB_KEY, 'more.example.com', quay.host]);

    for (const [spoil, reason, message] of [
      [() => store(pullSecretOf(secretRef, { [HUB_KEY]: { auth: '!' } })), 'SourceInvalid', /base64/],
      [
        () => store(pullSecretOf(secretRef, { [HUB_KEY]: {}, 'more.example.com': next })),
        'SourceInvalid',
        /no longer holds/,
      ],
      [() => world.api.delete(secretPath('default', 'follows')), 'SourceMissing', /default\/follows/],
      [
        () => follows.edit({ logins: [{ secretRef: { namespace: 'follows', name: 'typo' } }, quay.login] }),
        'SourceMissing',
        /typo/,
      ],
    ]) {
      await spoil();
      await follows.until({
        status: 'False',
        reason,
        logins: [{ ready: false, message: expect.stringMatching(message) }, { ready: true }],
      });
      expect(await follows.password(HUB_KEY)).toBe(next.password);
    }

    const before = await follows.password(quay.host);
    const masters = await world.api.list('/api/v1/namespaces/keyferry-system/secrets');
    await world.api.delete(
      secretPath(
        'keyferry-system',
        masters.find(({ metadata }) => metadata.name.startsWith('master-follows')).metadata.name,
      ),
    );
    await follows.renew();
    await expect.poll(() => follows.password(quay.host)).not.toBe(before);
    expect(await follows.password(HUB_KEY)).toBe(next.password);
  });

  test('with verify, a mistyped password is held back, and a revoked one shows', async () => {
    const { hub } = world.standIns;
    const [secretRef, user] = [{ namespace: 'default', name: 'verified' }, hub.addUser()];
    const keys = ({ username, password }) => secretOf('default', 'verified', { username, password: `${password}\n` });
    await store(keys(user));
    const login = { registries: ['docker.io'], secretRef, verify: hub.image };
    const verified = await world.regcred('verified', [login]);
    await verified.until({ ...DELIVERED, logins: [{ message: `It can pull ${hub.image}` }] });
    expect(new Set(hub.calls().map(({ method, host }) => `${method} ${host}`))).toEqual(
      new Set(['HEAD registry-1.docker.io', 'GET auth.docker.io']),
    );

    await store(keys({ ...user, password: 'mistyped' }));
    await verified.until({ status: 'False', reason: 'LoginRefused', message: expect.stringContaining('HTTP 401') });
    await world.addNamespaces('verified-new');
    await expect.poll(() => world.password('verified-new', 'verified')).toBe(user.password);
    expect(await verified.password(HUB_KEY)).toBe(user.password);

    await store(keys(user));
    await verified.until(DELIVERED);
    hub.revoke(user.password);
    await verified.renew();
    await verified.until({ reason: 'LoginRefused', logins: [{ ready: false }] });

    const next = hub.addUser();
    hub.misbehave('unavailable');
    await store(keys(next));
    await verified.until({
      ...DELIVERED,
      warnings: [{ reason: 'NotVerified', message: expect.stringContaining('503') }],
    });
    expect(await verified.password(HUB_KEY)).toBe(next.password);
  });

  test('a public image verifies nothing, though the registry asks for a token', async () => {
    const { ghcr } = world.standIns;
    await store(ghcr.secret());
    const open = await world.regcred('open', [{ ...ghcr.login, verify: `${ghcr.host}/public/app:1` }]);
    await open.until({
      ...DELIVERED,
      warnings: [{ reason: 'NotVerified', message: expect.stringContaining('choose a private image') }],
    });

    await open.edit({ logins: [{ ...ghcr.login, verify: ghcr.image }] });

    await open.until({ ...DELIVERED, logins: [{ message: `It can pull ${ghcr.image}` }] });
    expect((await open.status()).warnings).toBeUndefined();
  });

  test('a login that would overfill the Secret fails alone', async () => {
    const { quay } = world.standIns;
    await store(secretOf('default', 'bulky', { username: 'me', password: 'x'.repeat(16_000) }));
    const registries = Array.from({ length: 64 }, (_, index) => `host-${index}.example.com`);

    const bulky = await world.regcred('bulky', [
      { registries, secretRef: { namespace: 'default', name: 'bulky' } },
      quay.login,
    ]);

    await bulky.until({
      reason: 'SecretTooLarge',
      logins: [{ ready: false, message: expect.stringContaining('larger than 1024 KiB') }, { ready: true }],
    });
    await expect.poll(() => bulky.password(quay.host)).toBeDefined();
  });

  test('a mixed Secret is adopted whole, once every login in it is served', async () => {
    const { hub, ghcr, quay } = world.standIns;
    await world.addNamespaces('mixed');
    const old = { username: 'old', password: 'old' };
    const existing = await world.api.create(
      pullSecretOf(
        { namespace: 'mixed', name: 'mixed' },
        { 'docker.io': old, 'https://ghcr.io': old, [quay.host]: old },
      ),
    );
    await Promise.all([store(hub.secret()), store(ghcr.secret())]);
    const mixed = await world.regcred('mixed', [hub.login, quay.login], { adopt: true });
    await mixed.until({
      reason: 'ForeignSecret',
      failures: [{ message: expect.stringMatching(/erase its login for ghcr.io;/) }],
    });

    await mixed.edit({ logins: [hub.login, quay.login, ghcr.login] });

    await mixed.until(DELIVERED);
    expect((await world.api.get(pathOf(existing))).metadata.uid).toBe(existing.metadata.uid);
    expect(await mixed.auths()).toMatchObject({
      [HUB_KEY]: hub.user,
      [ghcr.host]: ghcr.user,
      [quay.host]: { username: 'acme+pull' },
    });
  });

  test("a source with the copies' name is never overwritten, and a copy is never a source", async () => {
    const { ghcr } = world.standIns;
    await world.addNamespaces('same', 'same-infra');
    const secretRef = { namespace: 'same-infra', name: 'same' };
    const source = await world.api.create(ghcr.secret(ghcr.user, secretRef));

    const same = await world.regcred('same', [{ secretRef }], { adopt: true });

    await same.until({ ...DELIVERED, readyNamespaces: 1, warnings: [{ reason: 'SourceNamespaceSkipped' }] });
    expect(await world.api.get(pathOf(source))).toEqual(source);
    const chained = await world.regcred('chained', [{ secretRef: { namespace: 'same', name: 'same' } }]);
    await chained.until({
      reason: 'SourceInvalid',
      message: expect.stringContaining('a copy that keyferry delivered'),
    });
  });

  test('Argo CD gets each registry that the source turns out to have, and a named login goes first', async () => {
    const { hub, quay } = world.standIns;
    const secretRef = { namespace: 'default', name: 'charts' };
    await store(
      pullSecretOf(secretRef, {
        [HUB_KEY]: hub.user,
        'ghcr.io/acme': hub.user,
        '*.io': hub.user,
        [quay.host]: hub.user,
      }),
    );
    const charts = await world.regcred('charts', [{ secretRef }, quay.login], { argoCD: { namespace: 'charts' } });
    const argo = async () =>
      (await world.api.list('/api/v1/namespaces/charts/secrets?labelSelector=argocd.argoproj.io/secret-type'))
        .map(({ data }) => `${atob(data.type)} ${atob(data.url)} ${atob(data.username)}`)
        .toSorted();
    const formsOf = (url, user) => [`helm ${url} ${user}`, `helm ${url}/ ${user}`, `oci oci://${url}/ ${user}`];

    await charts.until(DELIVERED);
    const copied = ['docker.io', 'registry-1.docker.io'].flatMap((url) => formsOf(url, 'acme'));
    const withPath = ['helm ghcr.io/acme acme', 'oci oci://ghcr.io/acme acme'];
    expect(await argo()).toEqual([...copied, ...withPath, ...formsOf(quay.host, 'acme+pull')].toSorted());

    await charts.edit({ logins: [quay.login] });
    await expect.poll(argo).toEqual(formsOf(quay.host, 'acme+pull'));
  });

  test("Argo CD's Secrets outlast a source that cannot be read, in a namespace that gets no pull Secret", async () => {
    const { ghcr } = world.standIns;
    const secretRef = { namespace: 'default', name: 'lone' };
    await Promise.all([store(pullSecretOf(secretRef, { [ghcr.host]: ghcr.user })), world.addNamespaces('argo')]);
    const lone = await world.regcred('lone', [{ secretRef }], { argoCD: { namespace: 'argo' } });
    const argo = async () =>
      (await world.api.list('/api/v1/namespaces/argo/secrets')).map(({ metadata }) => metadata.uid);
    await expect.poll(argo).toHaveLength(3);
    const before = await argo();

    await lone.edit({ logins: [{ secretRef: { ...secretRef, name: 'mistyped' } }] });
    await lone.until({ reason: 'SourceMissing' });
    await lone.edit({ logins: [{ secretRef }] });
    await lone.until(DELIVERED);
    expect(await argo()).toEqual(before);

    await lone.edit({ logins: [{ secretRef: { ...secretRef, name: 'mistyped' } }] });
    await lone.until({ reason: 'SourceMissing' });
    await lone.edit({ argoCD: null });
    await expect.poll(argo).toEqual([]);
  });
}
