import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { pathOf } from '../support/cluster/api.ts';
import { REDIRECT_HOST } from '../support/issuers/faults.ts';
import { follow, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { authsOf, keysOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { useWorld } from '../support/vitest/world.ts';
import { FOR_TENANTS, imagePullSecretSuite } from './image-pull-secret.suite.ts';
import { registrySourcesSuite } from './registry-sources.suite.ts';
import { tenantCommandsSuite } from './tenant-commands.suite.ts';

const HOUR = 3_600_000;
const HUB_KEY = 'https://index.docker.io/v1/';
const DELIVERED = { status: 'True', reason: 'Delivered' };

// So that logins wait for each other however busy the machine is.
const PATIENT = { KEYFERRY_TIMEOUT_SECONDS: '150', KEYFERRY_GATHER_SECONDS: '30' };
const world = useWorld({ withIssuers: true, install: FOR_TENANTS, env: PATIENT });

const made = [];
world.regcred = async (name, logins, spec) => {
  if (!(await world.api.get(`/api/v1/namespaces/${name}`))) await world.addNamespaces(name);
  const resource = await world.api.create(registryCredentialOf(name, logins, spec));
  made.push(pathOf(resource));
  return follow(world.api, resource);
};

// Resources with one identity share their tokens, and a test's faults would reach the others'.
// A failing login's retry may still be under way after this. `world.recordCalls` keeps it out of a count.
afterEach(async () => {
  await Promise.all(made.splice(0).map((path) => world.api.delete(path)));
  world.standIns.recover();
});

describe('all eight issuers', () => {
  test('go into one Secret, each by its own expiry, and a restart mints nothing', async () => {
    const { hub, google, azure, quay, artifactory, tokenExchange, zot, all } = world.standIns;
    const user = world.aws.addUser();
    const roleArn = world.aws.addRole(`arn:aws:iam::${ACCOUNT}:role/eight`, { trusts: [user.arn] });
    google.setTokenLife(HOUR / 3);
    azure.setTokenLife(1.25 * HOUR);
    await world.api.create(hub.secret());
    const federated = [google, azure, quay, artifactory, tokenExchange];
    const aws = { registries: [ecrHost()], aws: { ...keysOf(user), roleArn } };

    const eight = await world.regcred('eight', [hub.login, aws, ...federated.map(({ login }) => login), zot.login]);

    await eight.until(DELIVERED);
    const [auths, { logins, expiresAt, warnings }] = [await eight.auths(), await eight.status()];
    expect(Object.keys(auths)).toEqual([HUB_KEY, ecrHost(), ...federated.map(({ host }) => host), zot.host]);
    expect(auths[HUB_KEY]).toMatchObject(hub.user);
    expect(world.aws.inspect(auths[ecrHost()].password)).toMatchObject({ valid: true, mayPush: false });
    const pull = { valid: true, subject: 'system:serviceaccount:keyferry-system:keyferry-pull' };
    for (const { host, inspect } of federated) expect(inspect(auths[host].password), host).toMatchObject(pull);
    expect(JSON.parse(Buffer.from(auths[zot.host].password.split('.')[1], 'base64url').toString())).toMatchObject({
      sub: 'system:serviceaccount:keyferry-system:keyferry-token',
      aud: ['zot'],
    });
    const minutesLeft = (login) =>
      login.expiresAt && 5 * Math.round((Date.parse(login.expiresAt) - Date.now()) / 300_000);
    expect(logins.map((login) => [login.issuer, login.ready, minutesLeft(login)])).toEqual([
      ['secretRef', true, undefined],
      ['aws', true, 720],
      ['google', true, 20],
      ['azure', true, 75],
      ['quay', true, 60],
      ['artifactory', true, expect.any(Number)],
      ['tokenExchange', true, 60],
      ['serviceAccountToken', true, 60],
    ]);
    expect([logins[0].registries, warnings]).toEqual([['docker.io'], undefined]);
    expect(expiresAt).toBe(logins.flatMap((login) => login.expiresAt ?? []).toSorted()[0]);
    await expect.poll(() => world.entries('eight')).toEqual(['eight']);
    expect(
      world.keyferry.writes().filter((write) => write.namespace === 'eight' && write.resource === 'secrets'),
    ).toHaveLength(1);

    const calls = () => [world.aws.calls().length, ...all.map((standIn) => standIn.calls().length)];
    const before = calls();
    await world.keyferry.stopAll();
    await world.api.delete(eight.copyPath);
    await world.keyferry.start();
    await expect.poll(eight.auths).toEqual(auths);
    await world.addNamespaces('eight-more');
    await eight.until({ ...DELIVERED, readyNamespaces: 2 });
    expect(calls()).toEqual(before);
  });

  test("Google's other ways in: a GKE cluster, and a service account with a token that only reads", async () => {
    const { google } = world.standIns;
    const { gkeCluster, provider, serviceAccount } = google;
    const ways = await world.regcred('ways', [
      { registries: ['gcr.io'], google: { gkeCluster } },
      { registries: [`https://${google.host}/acme/`], google: { provider, serviceAccount } },
    ]);

    await ways.until(DELIVERED);
    expect(google.inspect(await ways.password('gcr.io'))).toMatchObject({ valid: true });
    expect(google.inspect(await ways.password(`${google.host}/acme`))).toMatchObject({
      serviceAccount,
      scopes: [expect.stringMatching(/read-only$/)],
    });
  });

  test('one token serves 20 hosts of Artifactory, and the regional endpoint of an ACR', async () => {
    const { artifactory, azure } = world.standIns;
    const hosts = Array.from({ length: 20 }, (_, index) => `repo-${index}.jfrog.io`);
    const before = [artifactory.mints(), azure.calls({ operation: 'exchange' }).length];
    artifactory.tellUsername(false);
    const wide = await world.regcred('wide', [
      { registries: hosts, artifactory: { ...artifactory.login.artifactory, url: `https://${artifactory.host}/` } },
      {
        registries: [azure.host, azure.geoHost],
        azure: { ...azure.login.azure, audience: 'api://AzureADTokenExchange' },
      },
    ]);
    await wide.until(DELIVERED);
    // The pool may still hold Azure's token of the first test.
    const azureCalls = azure.calls({ operation: 'exchange' }).length - before[1];

    const auths = await wide.auths();
    expect(Object.keys(auths)).toEqual([...hosts, azure.host, azure.geoHost]);
    expect(auths[hosts[19]]).toMatchObject({ username: artifactory.inspect(auths[hosts[0]].password).username });
    expect([artifactory.mints() - before[0], auths[azure.geoHost]]).toEqual([1, auths[azure.host]]);
    expect(azureCalls).toBeLessThanOrEqual(1);
  });

  test("a token exchange sends its parameters, and its client's login from a Secret", async () => {
    const { tokenExchange } = world.standIns;
    const client = tokenExchange.requireClient();
    const more = {
      parameters: { scope: 'a b&c=d', grant_type: 'other' },
      clientSecretRef: { namespace: 'default', name: 'client' },
    };
    const exchange = await world.regcred('exchange', [
      { ...tokenExchange.login, tokenExchange: { ...tokenExchange.login.tokenExchange, ...more } },
    ]);
    await exchange.until({ reason: 'SourceMissing' });

    await world.api.create(
      secretOf('default', 'client', { client_id: client.id, client_secret: `${client.secret}\n` }),
    );

    await exchange.until(DELIVERED);
    expect(tokenExchange.calls().at(-1)).toMatchObject({ outcome: 'ok', form: { scope: 'a b&c=d' } });
    tokenExchange.allowAnyClient();
  });
});

describe('promise 8: a login fails alone', () => {
  beforeAll(async () => {
    await world.keyferry.stopAll();
    await world.keyferry.start({ env: { KEYFERRY_TIMEOUT_SECONDS: '4', KEYFERRY_GATHER_SECONDS: '2' } });
  });

  test('with one issuer hanging, another renews on time, and an expired login for quay.io is taken out', async () => {
    const { quay, tokenExchange } = world.standIns;
    quay.trust(['system:serviceaccount:keyferry-system:keyferry-pull'], 'acme+short');
    for (const standIn of [quay, tokenExchange]) standIn.setTokenLife(10_000);
    const alone = await world.regcred('alone', [
      { ...quay.login, quay: { ...quay.login.quay, robot: 'acme+short' } },
      { ...tokenExchange.login, tokenExchange: { ...tokenExchange.login.tokenExchange, subjectTokenType: 'id_token' } },
    ]);
    await alone.until(DELIVERED);
    const seen = [];
    const stop = await world.api.watch('/api/v1/namespaces/alone/secrets', ({ object }) => seen.push(authsOf(object)));

    quay.misbehave('hang');

    await alone.until({ reason: 'IssuerUnreachable', logins: [{ ready: false }, { ready: true }] });
    await expect.poll(() => seen.filter((auths) => !auths[quay.host]).length).toBeGreaterThan(1);
    expect(tokenExchange.inspect(await alone.password(tokenExchange.host))).toMatchObject({ valid: true });
    stop();
    for (const standIn of [quay, tokenExchange]) standIn.setTokenLife(HOUR);
    quay.recover();
    await alone.renew();
    await alone.until(DELIVERED);
    expect(quay.inspect(await alone.password(quay.host))).toMatchObject({ valid: true });
  });

  test('a bad answer gives a clear reason, and the last good login stays', async () => {
    const { google, azure, quay, artifactory, tokenExchange, proxy } = world.standIns;
    const standIns = [google, azure, quay, artifactory, tokenExchange];
    const outcomes = {
      html: ['InvalidAnswer', /holds no token .*web page/],
      redirect: ['InvalidAnswer', /a redirect \(HTTP 307\)/],
      malformed: ['InvalidAnswer', /holds no token/],
      'no-expiry': ['InvalidAnswer', /does not say when the token expires/],
      huge: ['IssuerUnreachable', /larger than/],
      unavailable: ['IssuerUnreachable', /HTTP 503/],
      echo: ['IssuerRefused', /HTTP 400: invalid_request: \[redacted\]/],
      trickle: ['IssuerUnreachable', /no answer within 4 s/],
    };
    // Each issuer reads its own expiry and names its own secrets. The other faults meet code that all share.
    const own = ['no-expiry', 'echo'];
    const shared = [['html', 'redirect'], ['malformed'], ['huge'], ['unavailable'], ['trickle']];

    await Promise.all(
      standIns.map(async (standIn, index) => {
        const bad = await world.regcred(`bad${index}`, [standIn.login]);
        await bad.until(DELIVERED);
        const good = await bad.auths();
        for (const fault of [...own, ...shared[index]]) {
          const [reason, message] = outcomes[fault];
          standIn.recover();
          standIn.misbehave(fault);
          await bad.renew();
          await bad.until({
            status: 'False',
            reason,
            logins: [{ ready: false, message: expect.stringMatching(message) }],
          });
          expect(await bad.auths(), fault).toEqual(good);
        }
      }),
    );
    expect(proxy.tunnels.join()).not.toContain(REDIRECT_HOST);
  });

  test('a mistaken login is refused by name, and nothing is dialled for it', async () => {
    const { quay, ghcr } = world.standIns;
    await world.api.apply(ghcr.secret());
    const dialled = await world.recordCalls();
    const withAudience = (host, audience) => ({ registries: [host], quay: { ...quay.login.quay, audience } });
    const mistaken = await world.regcred('mistaken', [
      { ...ghcr.login, registries: [ghcr.host] },
      withAudience('a.example.com', 'https://kubernetes.default.svc'),
      { registries: ['b.example.com'], serviceAccountToken: { audience: 'https://kubernetes.default.svc' } },
      withAudience('c.example.com', 'sts.amazonaws.com'),
      { registries: [`${ecrHost()}.example.net`], aws: {} },
      withAudience(ghcr.host, 'quay.io'),
      { ...quay.login, verify: 'other.example.com/app' },
    ]);

    const refusals = [
      /API server accepts/,
      /API server accepts/,
      /a cloud's audience/,
      /not a host of aws/,
      /an earlier login/,
      /none of its registries/,
    ];
    await mistaken.until({
      reason: 'AudienceRefused',
      logins: [
        { ready: true },
        ...refusals.map((message) => ({ ready: false, message: expect.stringMatching(message) })),
      ],
    });
    await expect.poll(mistaken.auths).toEqual({ [ghcr.host]: expect.objectContaining(ghcr.user) });
    expect(dialled()).toEqual([]);
    expect(await world.api.get(secretPath('mistaken', 'mistaken'))).not.toHaveProperty([
      'metadata',
      'annotations',
      'keyferry.io/expires-at',
    ]);
  });
});

describe('a copied login', () => {
  registrySourcesSuite(world);
});

imagePullSecretSuite(world);

describe('a tenant with only the role edit', () => {
  tenantCommandsSuite(world);
});
