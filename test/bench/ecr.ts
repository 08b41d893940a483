import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { startAws } from '../support/aws/stand-in.ts';
import { installKeyferry } from '../support/operator/install.ts';
import { credentialOf, inspect, keysOf, namespaceOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { FLOOR_BUDGET, reportPeakMemory, timeFirstDelivery, timeRenewal } from './delivery.ts';
import {
  forEachAtOnce,
  numbered,
  PAIRS,
  patiently,
  percentile,
  reportPairs,
  residentMemory,
  timeUntil,
  untilIdle,
  watchSecrets,
} from './measure.ts';

const IDLE_SAMPLES = 100;
const STEADY_MS = 10_000;
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases/keyferry';

export async function benchEcr({ cluster, namespaces: count, report }) {
  const aws = await startAws();
  const keyferry = await installKeyferry(cluster, { env: { AWS_ENDPOINT_URL: aws.url } });
  const names = numbered('team', count);
  const bench = { cluster, api: cluster.api, ...inspect(cluster.api), aws, keyferry, names, report };
  try {
    await keyferry.start();
    await keyferry.start();
    await forEachAtOnce(names, (name) => bench.api.create(namespaceOf(name)));
    await forEachAtOnce(names, (name) => patiently('an account', () => bench.entries(name)));

    // The other first deliveries come later, so that memory is measured with one resource.
    const firstDeliveries = [await deliverFirst(bench, 0)];
    await measureRenewal(bench);
    await measureLatency(bench);
    reportPeakMemory(bench);
    for (let round = 1; round < PAIRS; round += 1) firstDeliveries.push(await deliverFirst(bench, round));
    reportPairs(report, 'First delivery, with ServiceAccount entries', firstDeliveries, FLOOR_BUDGET);
    await measureQuiet(bench);
    await measureUnrelatedSecrets(bench);
    await measureHandover(bench);
  } finally {
    await keyferry.stop();
    await aws.stop();
  }
}

function deliverFirst(bench, round) {
  const namespaces = ['team-*', ...(round === 0 ? ['new-*'] : [])];
  return timeFirstDelivery(bench, round, (name) =>
    bench.api.create(credentialOf(name, keysOf(bench.aws.addUser()), { namespaces })),
  );
}

async function renew(bench, meanwhile) {
  const request = randomBytes(4).toString('hex');
  await bench.forceRenewal('pull-0', request);
  await meanwhile();
  await patiently('the renewal', async () => (await bench.status('pull-0')).lastHandledReconcileAt === request);
}

async function measureRenewal(bench) {
  const { aws, report } = bench;
  const callsBefore = aws.calls().length;
  const pairs = [];
  for (let round = 0; round < PAIRS; round += 1)
    pairs.push(await timeRenewal(bench, () => bench.forceRenewal('pull-0')));
  reportPairs(report, 'Renewal', pairs, FLOOR_BUDGET);
  report('AWS calls per renewal', { value: (aws.calls().length - callsBefore) / PAIRS, budget: 1 });
}

async function measureLatency(bench) {
  const { api, names, report } = bench;
  let serial = 0;
  const copies = await watchSecrets(api, 'pull-0');
  async function sample({ created, deleted }) {
    const namespace = `new-${(serial += 1)}`;
    created.push(await copies.time(namespace, () => api.create(namespaceOf(namespace))));
    deleted.push(await copies.time(namespace, () => api.delete(secretPath(namespace, 'pull-0'))));
  }

  const [idle, busy] = [
    { created: [], deleted: [] },
    { created: [], deleted: [] },
  ];
  for (let round = 0; round < PAIRS; round += 1) {
    // Copies are renewed in the order in which their namespaces were made.
    const last = () => bench.password(names.at(-1), 'pull-0');
    const before = await last();
    await renew(bench, async () => {
      do await sample(busy);
      while ((await last()) === before);
    });
  }
  while (idle.created.length < IDLE_SAMPLES) await sample(idle);
  copies.stop();
  for (const { when, samples, budget } of [
    { when: 'idle', samples: idle, budget: 50 },
    { when: 'during a renewal', samples: busy, budget: 150 },
  ]) {
    const p99 = (times) => ({ value: percentile(times, 0.99), unit: 'ms', budget });
    report(`New namespace, ${when} (p99 of ${samples.created.length})`, p99(samples.created));
    report(`Deleted Secret, ${when} (p99 of ${samples.deleted.length})`, p99(samples.deleted));
  }
}

/** Writes are counted in the audit log, so it is on from here. */
async function measureQuiet({ cluster, keyferry, report }) {
  await Promise.all([...keyferry.replicas].map(untilIdle));
  await keyferry.stopAll();
  await cluster.restartApiServer({ withAudit: true });
  async function countWrites(work) {
    const before = keyferry.writes().length;
    await work();
    await sleep(STEADY_MS);
    return { value: keyferry.writes().length - before, budget: 0 };
  }
  const start = async () => {
    await keyferry.start();
    await keyferry.start();
    await untilIdle(await keyferry.leader());
  };
  report('Writes after a restart', await countWrites(start));
  report(`Writes in ${STEADY_MS / 1000} s of steady state`, await countWrites(() => {}));
}

async function measureUnrelatedSecrets({ api, keyferry, names, report }) {
  const memory = () => [...keyferry.replicas].map(({ pid }) => residentMemory(pid).now);
  const before = memory();
  const payload = { blob: randomBytes(25_000).toString('hex') };
  await forEachAtOnce(numbered('unrelated', 10_000), (name) => api.create(secretOf(names[0], name, payload)));
  const added = Math.max(0, ...memory().map((after, index) => after - before[index]));
  report('Memory added by 10,000 unrelated 50 KB Secrets', { value: added, unit: 'MiB', budget: 5 });
}

async function measureHandover({ api, keyferry, report }) {
  const holder = async () => (await api.get(LEASE)).spec.holderIdentity;
  for (const [signal, budget] of [
    ['SIGTERM', 2],
    ['SIGKILL', 20],
  ]) {
    if (keyferry.replicas.size < 2) await keyferry.start();
    const [leader, before] = [await keyferry.leader(), await holder()];
    const ms = await timeUntil(
      () => void leader.stop(signal),
      'a new leader',
      async () => ![before, ''].includes((await holder()) ?? ''),
    );
    report(`Leader handover on ${signal}`, { value: ms / 1000, unit: 's', budget });
    await leader.exited;
  }
}
