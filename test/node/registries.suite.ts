// Part of pulling.test.ts: one RegistryCredential with a login from each of the eight issuers.
import { afterAll, expect, test } from 'vitest';
import { decodeJwt } from 'jose';
import { accountOf, namespaceOf, requestRenewal, secretOf } from '../support/operator/resources.ts';

const NAMESPACE = 'shop-mixed';
const HUB_KEY = 'https://index.docker.io/v1/';
const RESOURCE = { apiVersion: 'keyferry.io/v1alpha1', kind: 'RegistryCredential', metadata: { name: 'mixed' } };

export function registriesSuite(world, tokenLife) {
  const { api, node } = world;

  afterAll(async () => {
    await api.delete(`/api/v1/namespaces/${NAMESPACE}/pods`);
    await node.kubectl('delete', 'registrycredential', 'mixed', '--ignore-not-found', '--timeout=60s');
  });

  /** A container for each image, and no other pull Secret than this: the account opts out of podSecrets. */
  const specOf = (secret, images) => ({
    serviceAccountName: 'out',
    imagePullSecrets: [{ name: secret }],
    containers: images.map((image, index) => ({ name: `app-${index}`, image, imagePullPolicy: 'Always' })),
  });
  const pull = (secret, images) => node.runPod(undefined, { namespace: NAMESPACE, spec: specOf(secret, images) });

  test('pods pull from all eight through one Secret, and again after each first token has expired', async () => {
    const { google, azure, quay, artifactory, tokenExchange, zot, hub } = world.standIns;
    const minting = [google, azure, quay, artifactory, tokenExchange];
    const standIns = [...minting, zot, hub];
    const images = [world.image, ...standIns.map(({ image }) => image)];
    const source = { namespace: NAMESPACE, name: 'hub' };
    const logins = [
      { registries: [world.ecr.host], aws: {} },
      ...[...minting, zot].map(({ login }) => login),
      { secretRef: source, verify: hub.image },
    ];
    const passwordFor = async (key) => (await world.auths(NAMESPACE, 'mixed'))?.[key]?.password;

    for (const standIn of minting) standIn.setTokenLife(tokenLife);
    await api.create(namespaceOf(NAMESPACE));
    await api.create(accountOf(NAMESPACE, 'out', { metadata: { labels: { 'keyferry.io/attach': 'disabled' } } }));
    await api.create(hub.secret(hub.user, source));
    await api.create({ ...RESOURCE, spec: { logins, secretName: 'mixed', namespaces: [NAMESPACE] } });
    await expect.poll(async () => Object.keys((await world.auths(NAMESPACE, 'mixed')) ?? {})).toHaveLength(8);
    const { type, data } = await world.secret(NAMESPACE, 'mixed');
    await api.create(secretOf(NAMESPACE, 'first', undefined, { type, data }));
    const first = await world.auths(NAMESPACE, 'first');
    // kubelet reads the Secret once, and then pulls and starts eight containers in turn.
    for (const standIn of minting) standIn.setTokenLife(3_600_000);

    expect(first[HUB_KEY]).toMatchObject(hub.user);
    expect(await pull('mixed', images)).toMatchObject({ outcome: 'running' });

    // A static password has no expiry, so it is replaced and revoked.
    const nextUser = hub.addUser();
    await api.replace(hub.secret(nextUser, source));
    await expect.poll(() => passwordFor(HUB_KEY)).toBe(nextUser.password);
    hub.revoke(hub.user.password);
    await expect.poll(() => world.aws.inspect(first[world.ecr.host].password).valid).toBe(false);
    for (const { host, inspect } of minting) await expect.poll(() => inspect(first[host].password).valid).toBe(false);

    expect(await pull('mixed', images)).toMatchObject({ outcome: 'running' });

    // A ServiceAccount's token lives ten minutes or more, so this registry's clock moves to the end of the first.
    zot.setTime(decodeJwt(first[zot.host].password).exp * 1000);
    await requestRenewal(api, RESOURCE, 'now');
    await expect.poll(() => passwordFor(zot.host)).not.toBe(first[zot.host].password);

    const [renewed, stale] = await Promise.all([pull('mixed', [zot.image]), pull('first', images)]);
    expect(renewed).toMatchObject({ outcome: 'running' });
    expect(stale).toMatchObject({ outcome: 'refused' });
    const yetToRefuse = () => standIns.filter(({ calls }) => calls({ outcome: 'expired' }).length === 0);
    await expect.poll(() => yetToRefuse().map(({ host }) => host)).toEqual([]);
    expect(world.ecr.requests).toContainEqual(expect.objectContaining({ outcome: 'expired' }));
  });
}
