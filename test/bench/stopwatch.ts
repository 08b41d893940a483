// Times work by a client's watch. A job is `{ cause, expected }`: a function that starts it, and the writes that end it.
import { cpuTime, PATIENCE_MS, untilIdle } from './measure.ts';

export const secretsNamed = (name) => `/api/v1/secrets?fieldSelector=metadata.name=${name}`;

/** Counts distinct keys. `done` gives the time of the last, and fails if none has come for a long while. */
function countdown(what, count) {
  const seen = new Set();
  const { promise: done, resolve, reject } = Promise.withResolvers();
  const timer = setTimeout(() => reject(new Error(`stuck at ${seen.size} of ${count} writes to ${what}`)), PATIENCE_MS);
  function add(key) {
    if (seen.size === count || seen.has(key)) return;
    seen.add(key);
    if (seen.size < count) return void timer.refresh();
    clearTimeout(timer);
    resolve(performance.now());
  }
  return { done, add };
}

/**
 * Milliseconds from the start of `cause` until all that is `expected` has been seen, or until it ends if nothing is.
 * Each expectation is `{ path, count, where, api }`: that many objects of the collection are written. Only one with
 * `where` gets whole objects, and `api` names another cluster.
 */
export async function timeWatched(ownApi, { cause, expected = [] }) {
  const countdowns = expected.map(({ path, count }) => countdown(path, count));
  const stops = await Promise.all(
    expected.map(({ path, where, api = ownApi }, index) => {
      const onEvent = ({ type, object }) => {
        if (type !== 'DELETED' && (where?.(object) ?? true)) countdowns[index].add(object.metadata.uid);
      };
      return api.watch(path, onEvent, { metadataOnly: !where });
    }),
  );
  try {
    const startedAt = performance.now();
    const [, ...times] = await Promise.all([cause(), ...countdowns.map(({ done }) => done)]);
    return (times.length > 0 ? Math.max(...times) : performance.now()) - startedAt;
  } finally {
    for (const stop of stops) stop();
  }
}

/**
 * Like `timeWatched`, with the writes and the processor time that the job took. It ends once the replicas are idle
 * again, and counts the writes and their processor time until then.
 */
export async function timeWork({ cluster, api, keyferry }, job) {
  const replicas = [...keyferry.replicas];
  // Each write that changes something takes one revision of etcd, also a Lease's renewal.
  const revision = async () => Number((await api.get('/api/v1/namespaces?limit=1')).metadata.resourceVersion);
  const usage = () => ({
    server: cpuTime(cluster.apiServerPid()),
    bench: cpuTime(process.pid),
    operator: cpuTime(...replicas.map(({ pid }) => pid)),
  });
  const [revisionBefore, before] = [await revision(), usage()];
  const elapsed = await timeWatched(api, job);
  const after = usage();
  await Promise.all(replicas.map(untilIdle));
  return {
    elapsed,
    serverCpu: after.server - before.server,
    benchCpu: after.bench - before.bench,
    operatorCpu: usage().operator - before.operator,
    writes: (await revision()) - revisionBefore,
  };
}

/**
 * One watch of the Secrets of a name, for many short timings. `time` gives the milliseconds from the start of `cause`
 * until the Secret is written in each of `namespaces`.
 */
export async function watchSecrets(api, name) {
  const waiting = new Map();
  const onEvent = ({ type, object: { metadata } }) =>
    type !== 'DELETED' && waiting.get(metadata.namespace)?.(metadata.namespace);
  return {
    stop: await api.watch(secretsNamed(name), onEvent, { metadataOnly: true }),
    async time(namespaces, cause) {
      const { done, add } = countdown(secretsNamed(name), namespaces.length);
      for (const namespace of namespaces) waiting.set(namespace, add);
      const startedAt = performance.now();
      const [seenAt] = await Promise.all([done, cause()]);
      return seenAt - startedAt;
    },
  };
}
