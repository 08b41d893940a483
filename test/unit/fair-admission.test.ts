import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { UpstreamChecks } from '../../operator/pods/rewrite/upstream.ts';
import { parseReference } from '../../operator/registry/reference.ts';
import { ReviewReader } from '../../operator/serving/review-reader.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('upstream checks', () => {
  /** A registry that lacks every image, and never answers for one named `slow`. */
  function setUp() {
    const paths = [];
    const send = ({ path }) => {
      paths.push(path);
      return path.includes('slow') ? new Promise(() => {}) : Promise.resolve({ status: 404, headers: {}, text: '' });
    };
    const checks = new UpstreamChecks(
      { transportTo: () => ({ url: new URL('https://cache.example.com'), send }), realmTransportOf: () => undefined },
      10_000,
    );
    const has = (namespace, name, waitMs = 60_000) => {
      const image = `cache.example.com/${name}`;
      const rewrite = { image, reference: parseReference(image), route: {} };
      return checks.check(namespace, rewrite, undefined, performance.now() + waitMs);
    };
    return { has, calls: (name) => paths.filter((path) => path.includes(name)).length };
  }

  test("one namespace's hanging checks use up only its own limit", async () => {
    const { has, calls } = setUp();
    await Promise.allSettled(times(500, (index) => has('flood', `slow-${index}`, 0)));

    expect(calls('slow')).toBe(64);
    await expect(has('flood', 'app')).rejects.toThrow('too many checks are under way for this namespace');
    expect(await has('shop', 'app')).toBe('missing');
  });

  test("one namespace evicts its own results and not another's, which stay shared", async () => {
    const { has, calls } = setUp();
    await has('shop', 'app');
    await has('flood', 'first');
    for (let index = 0; index < 6000; index++) await has('flood', `filler-${index}`);

    for (const name of ['app', 'first', 'filler-5999']) await has('other', name);
    expect(['app', 'first', 'filler-5999'].map(calls)).toEqual([1, 2, 1]);
  });
});

describe('admission reviews', () => {
  const MEGABYTE = 'x'.repeat(1_000_000);

  /** Reviews stay in flight until `finish` is called. */
  function setUp() {
    const reader = new ReviewReader();
    const { promise: finished, resolve: finish } = Promise.withResolvers();
    const send = (fields, remoteAddress = '10.0.0.1') => {
      const { name = 'a', namespace, object = MEGABYTE } = fields;
      const body = Buffer.from(
        JSON.stringify({ request: { uid: 'u-1', name, namespace, operation: 'CREATE', object } }),
      );
      const chunks = times(Math.ceil(body.length / 16_384), (at) => body.subarray(at * 16_384, (at + 1) * 16_384));
      const headers = { 'content-length': String(body.length) };
      const request = Object.assign(Readable.from(chunks), { headers, socket: { remoteAddress } });
      return new Promise((resolve, reject) => {
        const handle = (read) => (resolve(read.equals(body) ? 'handled' : 'damaged'), finished);
        reader.read(request, handle, resolve).catch(reject);
      });
    };
    return { send, finish };
  }
  const handledOf = async (results) => (await Promise.all(results)).filter((result) => result === 'handled').length;

  test('a namespace holds 7 MiB at most, until its reviews are answered', async () => {
    const { send, finish } = setUp();
    expect(await handledOf(times(30, () => send({ namespace: 'flood' })))).toBe(7);

    expect(await send({ namespace: 'flood' })).toEqual({ uid: 'u-1', namespace: 'flood' });
    expect(await handledOf(times(100, () => send({ namespace: 'flood', object: 'x'.repeat(30_000) })))).toBe(100);
    finish();
    await expect.poll(() => send({ namespace: 'flood' })).toBe('handled');
  });

  test.each([
    ['its own namespace', { namespace: 'flood' }, undefined],
    ['a name that imitates the field', { namespace: 'flood', name: '","namespace":"shop","operation":"' }, undefined],
    ['a name that hides the namespace', { namespace: 'flood', name: MEGABYTE, object: '' }, undefined],
    ["another's namespace, from another address", { namespace: 'shop' }, '10.9.9.9'],
  ])('a flood with %s is bounded, and costs others nothing', async (_, fields, address) => {
    const { send } = setUp();
    expect(await handledOf(times(20, () => send(fields, address)))).toBe(7);
    expect([await send({ namespace: 'shop' }), await send({})]).toEqual(['handled', 'handled']);
  });
});
