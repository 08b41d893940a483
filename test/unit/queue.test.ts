import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { OperatorError } from '../../operator/base/errors.ts';
import { Congestion } from '../../operator/kube/client/congestion.ts';
import { Queue } from '../../operator/kube/controller/queue.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

/** A running queue whose reconciles last until the test ends them. */
function startQueue({ concurrency = 1, keys = [], ...options } = {}) {
  const started = [];
  const open = new Map();
  const logged = [];
  const at = (level) => (_, fields) => logged.push({ level, ...fields });
  const queue = new Queue({
    ...options,
    concurrency,
    allKeys: () => keys,
    logFor: () => ({ debug: at('debug'), warn: at('warn') }),
    reconcile(key) {
      started.push(key);
      return new Promise((resolve, reject) => open.set(key, { resolve, reject }));
    },
  });
  const term = new AbortController();
  onTestFinished(() => term.abort());
  const ended = queue.run(term.signal);

  async function end(key, outcome = 'done') {
    await pass();
    open.get(key)[outcome instanceof Error ? 'reject' : 'resolve'](outcome);
    await pass();
  }
  return { queue, started, logged, end, term, ended };
}

test('a key that is added many times runs once, and once more if added while it runs', async () => {
  const { queue, started, end } = startQueue({ concurrency: 4 });
  for (const priority of ['bulk', 'fresh', 'bulk', 'fresh']) queue.add('a', priority);
  await pass();
  queue.add('a');
  queue.add('a');
  await pass();
  expect(started).toEqual(['a']);

  await end('a');
  await end('a');
  expect(started).toEqual(['a', 'a']);
});

test('low-priority keys wait for all other bulk work, unless they are fresh or are low no longer', async () => {
  const low = new Set(['a/own', 'b/own', 'c/own', 'd/own', 'e/own']);
  const { queue, started, end } = startQueue({ keys: [...low], isLowPriority: (key) => low.has(key) });
  await pass();

  low.delete('d/own');
  for (const key of ['b/admin', 'd/own', 'c/own']) queue.add(key, 'bulk');
  queue.add('e/own');
  for (let index = 0; index < 6; index += 1) await end(started[index]);

  expect([started, queue.depth]).toEqual([['a/own', 'e/own', 'b/admin', 'd/own', 'b/own', 'c/own'], 0]);
});

test('a fresh key has a place of its own, and goes before bulk work that waits', async () => {
  const { queue, started, end } = startQueue({ keys: ['a', 'b', 'c', 'd'] });
  await pass();
  expect(started).toEqual(['a']);

  queue.add('new');
  queue.add('d');
  await pass();
  expect(started).toEqual(['a', 'new']);

  for (const key of ['a', 'new', 'd', 'b', 'c']) await end(key);
  expect(started).toEqual(['a', 'new', 'd', 'b', 'c']);
});

test.each([
  ['waiting', 20, 5000, 'debug'],
  ['retry', 250, 60_000, 'warn'],
  ['person', 5000, 300_000, 'warn'],
])(
  'a failure of class %s backs off from %i ms to %i ms, and a success resets that',
  async (remedy, first, most, level) => {
    const { queue, started, logged, end } = startQueue({ keys: ['a'] });
    const failure = new OperatorError('do it', 'no', { remedy, reason: 'Test' });
    async function expectRetryAfter(ms) {
      await end('a', failure);
      const runs = started.length;
      await pass(ms * 0.8 - 1);
      expect(started).toHaveLength(runs);
      await pass(ms * 0.2 + 1);
      expect(started).toHaveLength(runs + 1);
    }

    for (let failures = 0; failures < 12; failures += 1) await expectRetryAfter(Math.min(most, first * 2 ** failures));
    await end('a');
    queue.add('a');
    await expectRetryAfter(first);
    expect(logged[0]).toMatchObject({ level, error: 'failed to do it: no' });
  },
);

test('news cuts a delay short, and the delay is then forgotten', async () => {
  const { queue, started, end } = startQueue({ keys: ['a'] });
  await end('a', { againAfterMs: 5000 });
  queue.add('a');
  await end('a');
  await pass(10_000);
  expect(started).toEqual(['a', 'a']);
});

test('a delay beyond the reach of a timer does not fire at once', async () => {
  const { started, end } = startQueue({ keys: ['a'] });
  await end('a', { againAfterMs: Infinity });
  await pass(86_400_000);
  expect(started).toEqual(['a']);
});

test('addAfter gathers a burst into one reconcile, which later calls do not put off', async () => {
  const { queue, started } = startQueue();
  for (let count = 0; count < 5; count += 1) {
    expect(started).toEqual([]);
    queue.addAfter('a', 250);
    await pass(50);
  }
  expect(started).toEqual(['a']);
});

test('addAfter brings forward a key that was due later', async () => {
  const { queue, started } = startQueue();
  queue.addAfter('a', 60_000);
  queue.addAfter('a', 20);
  await pass(20);
  expect(started).toEqual(['a']);
});

test('promise 8: keys that hang give up their places, up to a limit', async () => {
  const { started } = startQueue({ concurrency: 2, keys: Array.from({ length: 100 }, (_, index) => `key-${index}`) });
  await pass(999);
  expect(started).toHaveLength(2);
  await pass(1);
  expect(started).toHaveLength(4);
  await pass(60_000);
  expect(started).toHaveLength(16);
});

test('the end of a term waits for what runs and forgets the rest; the next starts from all keys', async () => {
  const { queue, started, end, term, ended } = startQueue({ keys: ['a', 'b'] });
  const onEnded = vi.fn<() => void>();
  void ended.then(onEnded);
  queue.addAfter('timed', 100);
  await pass();

  term.abort();
  await pass();
  queue.add('late');
  expect(onEnded).not.toHaveBeenCalled();
  await end('a', { againAfterMs: 100 });
  await pass(1000);
  expect(onEnded).toHaveBeenCalled();
  expect(started).toEqual(['a']);

  void queue.run(new AbortController().signal);
  await end('a');
  await end('b');
  expect(started).toEqual(['a', 'a', 'b']);
});

test('reconciles that have nothing to do let the process answer requests in between', async () => {
  vi.useRealTimers();
  let done = 0;
  const queue = new Queue({
    concurrency: 8,
    allKeys: () => Array.from({ length: 1000 }, (_, index) => String(index)),
    reconcile() {
      done += 1;
      return Promise.resolve('done');
    },
  });
  const term = new AbortController();
  onTestFinished(() => term.abort());
  void queue.run(term.signal);

  await new Promise((resolve) => void setImmediate(resolve));
  expect(done).toBe(8);
  await vi.waitUntil(() => done === 1000, { timeout: 30_000 });
});

const keysIn = (namespace, count) => Array.from({ length: count }, (_, index) => `${namespace}/${index}`);

describe('promise 11: fairness', () => {
  test("an administrator's keys go first, and namespaces take turns", async () => {
    const { started, end } = startQueue({ keys: [...keysIn('flood', 3), ...keysIn('shop', 2), 'admin'] });
    const order = ['admin', 'flood/0', 'shop/0', 'flood/1', 'shop/1', 'flood/2'];
    for (const key of order) await end(key);
    expect(started).toEqual(order);
  });

  test("a namespace's keys that hang never fill the queue", async () => {
    const { queue, started } = startQueue({ concurrency: 16, keys: keysIn('flood', 1000) });
    await pass(60_000);
    queue.add('shop/0', 'bulk');
    await pass();
    expect(started).toEqual([...keysIn('flood', 4), 'shop/0']);
  });

  test('fresh keys of many namespaces cannot starve a renewal', async () => {
    const { queue, started } = startQueue({ concurrency: 8 });
    for (let index = 0; index < 100; index += 1) queue.add(`flood-${index}/a`);
    queue.add('shop/renewal', 'bulk');
    await pass();
    expect(started).toContain('shop/renewal');
  });
});

describe('an API server under strain', () => {
  const many = Array.from({ length: 1000 }, (_, index) => `team-${index}/pull`);

  test('that is slow gets fewer requests, not more', async () => {
    const congestion = new Congestion(() => new Promise(() => {}));
    const { started, end } = startQueue({ concurrency: 32, keys: many, congestion });
    await pass(10_000);
    expect(started).toHaveLength(32);

    for (const key of started.slice()) await end(key);
    expect(started).toHaveLength(32 + 4);
  });

  test('that throttles gets nothing for as long as it says', async () => {
    const congestion = new Congestion(() => Promise.resolve());
    congestion.onThrottled(3000);
    const { started } = startQueue({ concurrency: 32, keys: many, congestion });
    await pass(2999);
    expect(started).toHaveLength(0);
    await pass(1);
    expect(started).toHaveLength(16);
  });
});

describe("a key's outcome", () => {
  const failure = (remedy) => new OperatorError('do it', 'no', { remedy, reason: 'Test' });

  test('is pending until its first result, and forgotten when it asks for something new', async () => {
    const { queue, end } = startQueue({ keys: ['a'] });
    const outcome = () => [queue.outcomes.isPending('a'), queue.outcomes.errorOf('a')?.reason];
    expect(outcome()).toEqual([true, undefined]);
    await end('a', failure('retry'));
    expect(outcome()).toEqual([false, 'Test']);

    await pass(250);
    queue.restart('a');
    await end('a', failure('retry'));
    expect(outcome()).toEqual([true, undefined]);
    await end('a');
    expect(outcome()).toEqual([false, undefined]);
  });

  test('shows a conflict only once it has lasted', async () => {
    const { queue, end } = startQueue({ keys: ['a'] });
    for (let attempt = 0; attempt < 8; attempt += 1) {
      expect(queue.outcomes.errorOf('a')).toBeUndefined();
      await end('a', failure('waiting'));
      await pass(5000);
    }
    expect(queue.outcomes.errorOf('a')).toBeDefined();
  });
});
