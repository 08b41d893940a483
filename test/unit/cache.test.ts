import { describe, expect, test } from 'vitest';
import { shareFreshReads } from '../../operator/base/async.ts';
import { References } from '../../operator/kube/cache/references.ts';
import { Cache } from '../../operator/kube/cache/cache.ts';

describe('a cache', () => {
  const ref = { namespace: 'shop', name: 'a' };
  const at = (version) => ({ metadata: { ...ref, resourceVersion: String(version) } });

  function startCache() {
    const cache = new Cache({ view: ({ metadata }) => Number(metadata.resourceVersion) });
    const changes = [];
    cache.onChange((_, before, after) => changes.push([before, after]));
    return { cache, changes };
  }

  test('keeps our own write while the watch reports what came before it, and announces it once', () => {
    const { cache, changes } = startCache();
    cache.put(at(8));
    cache.remember(at(100));

    cache.put(at(9));
    cache.drop(ref, '99');
    cache.put(at(100));

    expect(cache.get(ref)).toBe(100);
    expect(changes).toEqual([
      [undefined, 8],
      [8, 100],
    ]);
  });

  test('does not bring a deleted object back for a late answer', () => {
    const { cache, changes } = startCache();
    cache.put(at(5));
    cache.drop(ref, '6');
    cache.advanceTo('6');

    cache.remember(at(5));

    expect([cache.get(ref), cache.all(), cache.inNamespace('shop')]).toEqual([undefined, [], []]);
    expect(changes.at(-1)).toEqual([5, undefined]);
  });

  test('keeps a write that is newer than a list', () => {
    const { cache } = startCache();
    cache.remember(at(20));
    cache.beginList();
    cache.putListed(at(10));
    cache.endList('15');
    expect(cache.get(ref)).toBe(20);
  });

  test('goes back in time with a restored etcd', () => {
    const { cache } = startCache();
    cache.put(at(500));
    cache.advanceTo('500');
    cache.forgetVersions();
    cache.putListed(at(30));
    expect(cache.get(ref)).toBe(30);
  });
});

describe('a cache with a quota', () => {
  const object = (name, version, more = {}) => ({
    metadata: { namespace: 'shop', name, resourceVersion: String(version) },
    ...more,
  });
  const namesIn = (cache) => cache.inNamespace('shop').map(({ metadata }) => metadata.name);

  test('holds the oldest and the exempt, in whichever order they are listed', () => {
    const objects = [3, 1, 4, 2, 5].map((age) => object(`age-${age}`, 10, { age, isServed: age === 5 }));
    for (const listed of [objects, objects.toReversed()]) {
      const quota = { max: 3, order: (a, b) => a.age - b.age, isExempt: ({ isServed }) => isServed };
      const cache = new Cache({ view: (one) => one, quota });
      for (const one of listed) cache.put(one);
      expect([namesIn(cache).toSorted(), [...cache.truncated]]).toEqual([['age-1', 'age-2', 'age-5'], ['shop']]);
    }
  });

  test('refuses an object with one comparison, however many it holds', () => {
    let comparisons = 0;
    const order = (a, b) => ((comparisons += 1), a.age - b.age);
    const cache = new Cache({ view: (one) => one, quota: { max: 50, order } });
    const putAges = (from, to) => {
      for (let age = from; age < to; age += 1) cache.put(object(`age-${age}`, 10, { age }));
    };
    putAges(0, 51);
    comparisons = 0;

    putAges(51, 151);

    expect([comparisons, namesIn(cache).length]).toEqual([100, 50]);
  });

  test('does not let a slow backfill bring back what the watch has deleted', async () => {
    const cache = new Cache({ view: (one) => one });
    async function* read() {
      cache.drop({ namespace: 'shop', name: 'gone' }, '20');
      yield* [object('gone', 5), object('stays', 6)];
    }
    await cache.backfill({ namespace: 'shop' }, read());
    expect(namesIn(cache)).toEqual(['stays']);
  });
});

test('a referenced object that is deleted during its first read is not taken to exist', async () => {
  const object = { metadata: { namespace: 'shop', name: 'db', resourceVersion: '5' } };
  let cache;
  const informers = { start: (options) => (cache = new Cache(options)) };
  const reader = { get: () => (cache.drop(object.metadata, '6'), Promise.resolve(object)) };
  const references = new References({ reader, informers }, { type: { kind: 'Secret' }, valueOf: () => 'value' });
  references.track('binding', [object.metadata]);

  await expect(references.read(object.metadata)).rejects.toMatchObject({ reason: 'CacheBehind' });
});

describe('shareFreshReads', () => {
  function startReads() {
    const reads = [];
    const ask = shareFreshReads(() => new Promise((resolve, reject) => reads.push({ resolve, reject })));
    return { reads, ask, untilRead: (count) => expect.poll(() => reads, { interval: 1 }).toHaveLength(count) };
  }

  test('gives those who ask during a read the next one, which they share', async () => {
    const { reads, ask, untilRead } = startReads();
    const early = [ask(), ask()];
    await untilRead(1);
    const late = [ask(), ask()];

    reads[0].resolve('old');
    await untilRead(2);
    reads[1].resolve('new');

    expect(await Promise.all([...early, ...late])).toEqual(['old', 'old', 'new', 'new']);
    expect(reads).toHaveLength(2);
  });

  test('fails only those who waited for the read that failed', async () => {
    const { reads, ask, untilRead } = startReads();
    const first = ask();
    await untilRead(1);
    const second = ask();

    reads[0].reject(new Error('down'));
    await expect(first).rejects.toThrow('down');
    await untilRead(2);
    reads[1].resolve('up');

    expect(await second).toBe('up');
  });
});
