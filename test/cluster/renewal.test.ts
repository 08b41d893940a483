import { describe, expect, test } from 'vitest';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { credentialOf, CREDENTIALS, keysOf, secretPath } from '../support/operator/resources.ts';
import { dockerConfigFor } from '../support/plan.ts';
import { useWorld } from '../support/vitest/world.ts';

const world = useWorld({ env: { KEYFERRY_TIMEOUT_SECONDS: '5' } });
const MINUTE = 60_000;
const ROLE = 'keyferry.io/role';
// These tests use keys, each of which is warned of once.
const warnings = async (name) =>
  (await world.events(name)).filter(({ type, reason }) => type === 'Warning' && reason !== 'TokenNotNarrowed');

describe('promise 4: renewal follows the real expiry', () => {
  test('a 15-minute token is due at half of its life, less some jitter', async () => {
    await world.deliver('quarter', {}, { tokenLife: 15 * MINUTE });

    const { expiresAt, nextRenewalAt } = await world.status('quarter');
    const leftAtRenewal = Date.parse(expiresAt) - Date.parse(nextRenewalAt);
    expect(leftAtRenewal).toBeGreaterThanOrEqual(7.5 * MINUTE - 1000);
    expect(leftAtRenewal).toBeLessThanOrEqual(8.25 * MINUTE + 5000);
  });

  test('short tokens are renewed again and again, with no tuning', async () => {
    await world.deliver('short', {}, { tokenLife: 4000 });

    const seen = new Set();
    await expect.poll(async () => seen.add(await world.password('short', 'short')).size).toBeGreaterThanOrEqual(3);
    await world.api.delete(`${CREDENTIALS}/short`);
  });

  test("a refusal keeps the old credential, turns Ready False with AWS's code, and is retried", async () => {
    const { user, mints } = await world.deliver('refused');
    const before = await world.secret('refused', 'refused');
    const recover = world.aws.refuse({ principal: user.arn }, 'AccessDeniedException');

    await world.forceRenewal('refused');
    await expect
      .poll(() => world.ready('refused'))
      .toMatchObject({
        status: 'False',
        reason: 'AwsRefused',
        message: expect.stringMatching(/^failed to get a token for ECR in eu-west-1: AccessDeniedException: /),
      });
    await expect.poll(mints).toBeGreaterThanOrEqual(4);
    const [, first, second, third] = world.aws.calls({ principal: user.arn }).map(({ time }) => time);
    expect(second - first).toBeGreaterThan(700);
    expect(third - second).toBeGreaterThan(1500);
    expect(await world.secret('refused', 'refused')).toEqual(before);
    expect(await warnings('refused')).toMatchObject([{ message: expect.stringContaining('AccessDeniedException') }]);

    recover();
    await world.untilReady('refused');
    expect((await world.secret('refused', 'refused')).data).not.toEqual(before.data);
  });

  test('an ECR Public login is removed once it has expired, and a private one stays', async () => {
    const registries = ['public.ecr.aws', ecrHost()];
    const { user } = await world.deliver('lapse', { registries, argoCD: { namespace: 'lapse' } }, { tokenLife: 6000 });
    world.aws.refuse({ principal: user.arn }, 'ThrottlingException');
    const argoUrls = async () =>
      (
        await world.api.list('/api/v1/namespaces/lapse/secrets?labelSelector=argocd.argoproj.io/secret-type=repository')
      ).map(({ data }) => atob(data.url));

    await expect.poll(async () => Object.keys(await world.auths('lapse', 'lapse'))).toEqual([ecrHost()]);
    await expect.poll(argoUrls).toEqual([ecrHost()]);
    expect(await world.ready('lapse')).toMatchObject({ status: 'False', reason: 'AwsRefused' });
    await world.api.delete(`${CREDENTIALS}/lapse`);
  });

  test('promise 12: a token that is expired on arrival is reported and retried, and replaces no valid one', async () => {
    const { user } = await world.deliver('skewed');
    const before = await world.password('skewed', 'skewed');
    world.aws.setTokenLife(-MINUTE, user.arn);

    await world.forceRenewal('skewed');

    await expect.poll(() => world.ready('skewed')).toMatchObject({ status: 'False', reason: 'TokenExpired' });
    expect(await world.password('skewed', 'skewed')).toBe(before);
    world.aws.setTokenLife(60 * MINUTE, user.arn);
    await world.untilReady('skewed');
    expect(await world.password('skewed', 'skewed')).not.toBe(before);
  });

  test("promise 12: a token that expires in an outage replaces no copy's own login, also under the next leader", async () => {
    const leader = await world.keyferry.leader();
    await world.keyferry.start();
    const { user } = await world.deliver('outage', {}, { tokenLife: 4000 });
    world.aws.refuse({ principal: user.arn }, 'ThrottlingException');
    await expect.poll(() => world.ready('outage')).toMatchObject({ reason: 'AwsRefused' });
    const expiredAt = Date.parse((await world.status('outage')).expiresAt) + 1000;
    await expect.poll(() => Date.now()).toBeGreaterThan(expiredAt);
    /** The label's return shows that the operator has seen the edit. */
    async function passwordAfterEdit(stringData) {
      await world.api.patch(secretPath('outage', 'outage'), { metadata: { labels: { [ROLE]: null } }, stringData });
      await expect.poll(async () => (await world.secret('outage', 'outage')).metadata.labels[ROLE]).toBe('copy');
      return world.password('outage', 'outage');
    }

    expect(await passwordAfterEdit(dockerConfigFor(ecrHost()))).toBe('an-old-password');
    await leader.stop();
    expect(await passwordAfterEdit()).toBe('an-old-password');
    await world.api.delete(`${CREDENTIALS}/outage`);
  });

  test('promise 8: an AWS that never answers times out, and the old login is kept', async () => {
    const other = ecrHost(ACCOUNT, 'us-east-2');
    const { user } = await world.deliver('hung', { registries: [ecrHost(), other] });
    const before = await world.auths('hung', 'hung');
    const recover = world.aws.hang({ principal: user.arn, region: 'eu-west-1' });

    await world.forceRenewal('hung');
    await expect.poll(async () => (await world.auths('hung', 'hung'))[other]).not.toEqual(before[other]);

    await expect
      .poll(() => world.ready('hung'))
      .toMatchObject({
        status: 'False',
        reason: 'AwsUnreachable',
        message: expect.stringContaining('no answer within 5 s'),
      });
    expect((await world.auths('hung', 'hung'))[ecrHost()]).toEqual(before[ecrHost()]);
    const story = (await world.keyferry.leader()).lines().filter(({ name }) => name === 'hung');
    expect(story.slice(2, 4)).toMatchObject([{ msg: 'renewed', scope: 'us-east-2' }, { msg: 'reconcile failed' }]);
    await expect.poll(() => warnings('hung')).toHaveLength(1);
    recover();
    await world.api.delete(`${CREDENTIALS}/hung`);
  });
});

test('a changed annotation forces one renewal, and status says that it was handled', async () => {
  const { mints } = await world.deliver('forced');
  const before = await world.password('forced', 'forced');

  await world.forceRenewal('forced', 'please');

  await expect.poll(async () => (await world.status('forced')).lastHandledReconcileAt).toBe('please');
  expect(await world.password('forced', 'forced')).not.toBe(before);
  await world.api.patch(`${CREDENTIALS}/forced`, {
    metadata: { annotations: null },
    spec: { excludeNamespaces: ['x'] },
  });
  await world.untilReady('forced');
  expect(mints()).toBe(2);
});

test('a suspended resource renews, repairs and removes nothing until it is resumed', async () => {
  await world.addNamespaces('paused-too');
  const { mints } = await world.deliver('paused');
  await world.api.patch(`${CREDENTIALS}/paused`, { spec: { suspend: true, namespaces: ['paused'] } });
  await expect.poll(() => world.ready('paused')).toMatchObject({ status: 'Unknown', reason: 'Suspended' });

  await world.forceRenewal('paused');
  await world.api.delete(secretPath('paused', 'paused'));
  await expect.poll(async () => (await world.status('paused')).readyNamespaces).toBe(0);
  expect([await world.secret('paused', 'paused'), mints()]).toEqual([undefined, 1]);
  expect(await world.secret('paused-too', 'paused')).toBeDefined();

  await world.api.patch(`${CREDENTIALS}/paused`, { spec: { suspend: false } });
  await world.untilReady('paused');
  expect([await world.password('paused', 'paused'), mints()]).toEqual([expect.any(String), 2]);
  await expect.poll(() => world.secret('paused-too', 'paused')).toBeUndefined();
});

test('two resources with one identity and region share a token, also at renewal', async () => {
  const { user, mints } = await world.deliver('first', {}, { tokenLife: 10_000 });
  await world.api.create(credentialOf('second', keysOf(user), { namespaces: ['first'] }));
  await world.untilReady('second');
  world.aws.setTokenLife(60 * MINUTE, user.arn);
  const expiries = () =>
    Promise.all(
      ['first', 'second'].map(async (name) => world.aws.inspect(await world.password('first', name)).expiresAt),
    );

  await expect.poll(async () => Math.min(...(await expiries()))).toBeGreaterThan(Date.now() + 30 * MINUTE);

  expect(await world.password('first', 'second')).toBe(await world.password('first', 'first'));
  const renewals = async () => (await world.events('first')).filter(({ reason }) => reason === 'Renewed');
  await expect.poll(renewals).toHaveLength(mints());
});

test('promise 8: a namespace that refuses the Secret is reported, and the others are served', async () => {
  await world.addNamespaces('quota-full');
  const quota = {
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { namespace: 'quota-full', name: 'none' },
    spec: { hard: { secrets: '0' } },
  };
  await world.api.create(quota);
  const quotaPath = '/api/v1/namespaces/quota-full/resourcequotas/none';
  await expect.poll(async () => (await world.api.get(quotaPath)).status.used).toBeDefined();
  await world.addNamespaces('quota');
  await world.api.create(credentialOf('quota', keysOf(world.aws.addUser())));

  await expect
    .poll(() => world.status('quota'))
    .toMatchObject({
      selectedNamespaces: 2,
      readyNamespaces: 1,
      failures: [{ target: 'quota-full', reason: 'WriteFailed', message: expect.stringContaining('exceeded quota') }],
    });
  await world.api.delete(quotaPath);
  await world.untilReady('quota');
});

test('promise 12: with the master lost and one region refusing, a copy keeps its login for that region', async () => {
  const other = ecrHost(ACCOUNT, 'us-east-2');
  const { user } = await world.deliver('halved', { registries: [ecrHost(), other] });
  const before = await world.auths('halved', 'halved');
  await world.keyferry.stopAll('SIGKILL');
  const masters = await world.api.list('/api/v1/namespaces/keyferry-system/secrets');
  const { name } = masters.find(({ metadata }) => metadata.name.startsWith('master-halved-')).metadata;
  await world.api.delete(secretPath('keyferry-system', name));
  const recover = world.aws.refuse({ principal: user.arn, region: 'us-east-2' }, 'AccessDeniedException');

  await world.keyferry.start();
  await world.addNamespaces('halved-new');

  await expect.poll(async () => (await world.auths('halved', 'halved'))[ecrHost()]).not.toEqual(before[ecrHost()]);
  expect((await world.auths('halved', 'halved'))[other]).toEqual(before[other]);
  // What one copy holds reaches no other.
  await expect.poll(async () => Object.keys((await world.auths('halved-new', 'halved')) ?? {})).toEqual([ecrHost()]);
  await expect.poll(() => world.ready('halved')).toMatchObject({ status: 'False', reason: 'AwsRefused' });
  recover();
  await world.untilReady('halved');
  expect(await world.auths('halved-new', 'halved')).toEqual(await world.auths('halved', 'halved'));
});

test('promise 8: while one call to AWS hangs, another region and another resource are served', async () => {
  const other = ecrHost(ACCOUNT, 'us-east-2');
  await world.keyferry.stopAll('SIGKILL');
  // Longer than the test may take, so whatever waited for that call would never be served.
  await world.keyferry.start({ env: { KEYFERRY_TIMEOUT_SECONDS: '600' } });
  const { user } = await world.deliver('stuck', { registries: [ecrHost(), other] });
  const before = await world.auths('stuck', 'stuck');
  world.aws.hang({ principal: user.arn, region: 'eu-west-1' });
  const hungCalls = () => world.aws.calls({ principal: user.arn }).filter(({ outcome }) => outcome === 'hung');

  await world.forceRenewal('stuck');
  await expect.poll(hungCalls).toHaveLength(1);

  await world.deliver('bystander');
  await expect.poll(async () => (await world.auths('stuck', 'stuck'))[other]).not.toEqual(before[other]);
  expect(hungCalls()).toHaveLength(1);
  await world.keyferry.stopAll('SIGKILL');
  await world.api.delete(`${CREDENTIALS}/stuck`);
  await world.keyferry.start();
});
