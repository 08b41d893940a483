// Rules that ask the registry first. Part of rewriting.test.ts.
import { beforeAll, describe, expect, test } from 'vitest';
import { imagesOf } from '../support/operator/pods.ts';
import { pushImage } from '../support/registry/push.ts';
import { waitFor } from '../support/wait.ts';

const CHECK_MS = 1000;
const WEBHOOK_MS = 3000;

export function describeUpstreamChecks(world, { addNamespace, addRule, admit, admitted, metric, servers }) {
  /**
   * Admits an image that has not been checked, beside one that needs no check, and says by how much `count` rose.
   * A stall can use up the operator's time, so an admission that took that long is made anew with another tag.
   */
  function admitInTime(name, count, limitMs = CHECK_MS) {
    let tag = 0;
    return waitFor(`an admission within ${limitMs} ms`, async () => {
      const image = `${name}:${(tag += 1)}`;
      const before = (await count()) ?? 0;
      const startedAt = performance.now();
      const images = imagesOf(await admit('checked', [`ghcr.io/${image}`, 'redis']));
      return performance.now() - startedAt < limitMs && { image, images, counted: (await count()) - before };
    });
  }
  const checks = (result) => () => metric('keyferry_upstream_checks_total', { name: 'checked', result });

  describe('checkUpstream', () => {
    let registry, harbor, H;
    const manifestCalls = (name) => harbor.calls({ path: new RegExp(`${name}/manifests`) }).length;
    beforeAll(async () => {
      ({ registry, harbor } = servers());
      H = harbor.host;
      await addNamespace('checked', { harbor: 'main' });
      await addRule('checked', '^ghcr', `${H}/hub`, { checkUpstream: true, platforms: ['linux/arm64'] });
      await addRule('checked-fallback', '^ghcr', 'fallback.example.com', { priority: -1 });
      await waitFor('the Secret', () => world.login('checked', 'main'));
      await pushImage(registry, 'hub/single:1');
      await pushImage(registry, 'hub/multi:1', { platforms: ['amd64', 'arm64'] });
      await pushImage(registry, 'hub/intel:1', { platforms: ['amd64'] });
    });

    test('applies the rule to what the private cache has for the platforms, else the next, and remembers', async () => {
      const images = ['single', 'multi', 'intel', 'absent'].map((name) => `ghcr.io/${name}:1`);
      const expected = [
        `${H}/hub/single:1`,
        `${H}/hub/multi:1`,
        'fallback.example.com/intel:1',
        'fallback.example.com/absent:1',
      ];

      await expect.poll(async () => imagesOf(await admit('checked', images))).toEqual(expected);
      const calls = manifestCalls('multi');
      expect(imagesOf(await admit('checked', images))).toEqual(expected);
      expect(manifestCalls('multi')).toBe(calls);
    });

    test('asks by HEAD, and reads an index once', async () => {
      await pushImage(registry, 'hub/quota-single:1');
      const digest = await pushImage(registry, 'hub/quota-multi:1', { platforms: ['amd64', 'arm64', 's390x'] });
      for (const name of ['quota-single:1', 'quota-multi:1', `quota-multi@${digest}`])
        await expect.poll(() => admitted('checked', `ghcr.io/${name}`)).toBe(`${H}/hub/${name}`);

      const reads = harbor.calls({ method: 'GET', path: /quota-.*manifests/ });
      expect(reads.map(({ path }) => path)).toEqual([expect.stringContaining('quota-multi')]);
    });

    test("does not route around the registry's policy", async () => {
      harbor.fail({ path: /vulnerable/ }, { status: 412, body: { errors: [{ code: 'PROJECTPOLICYVIOLATION' }] } });
      expect((await checks('blocked')()) ?? 0).toBe(0);
      const { image, images, counted } = await admitInTime('vulnerable', checks('blocked'));
      expect([images[0], counted]).toEqual([`${H}/hub/${image}`, 1]);
    });

    test.each([
      ['busy', () => harbor.fail({ path: /busy/ }, { status: 429 }), 'limits the rate of requests'],
      ['slow', () => harbor.hang({ path: /slow/ }), 'has not answered in time'],
      ['broken', () => harbor.fail({ path: /broken/ }, { status: 502, body: 'down' }), 'HTTP 502'],
      [
        'elsewhere',
        () => harbor.fail({ path: /elsewhere/ }, { status: 307, headers: { location: 'https://127.0.0.1:1/' } }),
        'another host',
      ],
    ])('a registry that is %s: that image alone stays, which is counted and logged', async (name, breakIt, cause) => {
      const errors = () => metric('keyferry_admission_duration_seconds_count', { webhook: 'pods', result: 'error' });
      breakIt();

      const { image, images, counted } = await admitInTime(name, errors, name === 'slow' ? WEBHOOK_MS : CHECK_MS);

      expect(images).toEqual([`ghcr.io/${image}`, `${H}/hub/library/redis`]);
      expect(counted).toBe(1);
      expect((await world.keyferry.leader()).lines()).toContainEqual(
        expect.objectContaining({ msg: 'admitted partly changed', error: expect.stringContaining(cause) }),
      );
    });

    test('counts a rate limit apart from an outage', async () => {
      harbor.fail({ path: /limited/ }, { status: 429, headers: { 'retry-after': '60' } });
      expect(await admitInTime('limited', checks('throttled'))).toMatchObject({ counted: 1 });
    });
  });
}
