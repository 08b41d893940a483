import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { requestRenewal, secretOf } from '../support/operator/resources.ts';
import { sampleDuring } from '../support/wait.ts';
import { measureDelivery } from './delivery.ts';
import { LATENCY_BUDGET_MS, reportLatency, startLatencyProbe } from './latency.ts';
import { forEachAtOnce, numbered, patiently, residentMemory } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { report } from './report.ts';
import { ecrOf } from './workloads.ts';

const SAMPLES = scaled(100);
const STEADY_MS = 10_000;

/** The controller manager runs, since its writes to a new namespace compete with ours. */
export const benchEcr = (count) =>
  withOperator({ withControllers: true }, async (bench) => {
    const names = numbered('team', count);
    await measureDelivery(bench, {
      names,
      resourceOf: (name) => ecrOf(bench, name, { namespaces: name === 'pull-0' ? ['team-*', 'new-*'] : ['team-*'] }),
      issuerCalls: { count: () => bench.aws.calls().length, budget: 1 },
      whileAlone: (resource) => measureLatency(bench, names, resource),
    });
    await measureQuiet(bench);
    // It does not depend on the number of namespaces.
    if (count <= scaled(1000)) await measureUnrelatedSecrets(bench, names[0]);
  });

async function measureLatency({ api, status, settle }, names, resource) {
  const probe = await startLatencyProbe(api, 'pull-0', 'new');
  async function sampleOneRenewal() {
    const request = randomUUID();
    const renewal = probe.time(names, () => requestRenewal(api, resource, request));
    const samples = await sampleDuring(renewal, probe.sample);
    await patiently('the renewal', async () => (await status('pull-0')).lastHandledReconcileAt === request);
    return samples;
  }
  async function collect(takeSamples) {
    const samples = [];
    while (samples.length < SAMPLES) samples.push(...[await takeSamples()].flat());
    return samples;
  }

  // First, since each sample adds a namespace to later renewals.
  reportLatency('during a renewal', await eachRun(() => collect(sampleOneRenewal)), LATENCY_BUDGET_MS.busy);
  await settle();
  reportLatency('idle', await eachRun(() => collect(probe.sample)), LATENCY_BUDGET_MS.idle);
  probe.stop();
}

/** Writes are counted in the audit log, so it is on from here. Nothing after this is timed. */
async function measureQuiet({ cluster, keyferry, start, settle }) {
  await keyferry.stopAll();
  await cluster.restartApiServer({ withAudit: true });
  await start(2);
  await settle();
  const afterRestart = keyferry.writes().length;
  report('Writes after a restart', { value: afterRestart, budget: 0 });
  await sleep(STEADY_MS);
  const value = keyferry.writes().length - afterRestart;
  report(`Writes in ${STEADY_MS / 1000} s of steady state`, { value, budget: 0 });
}

async function measureUnrelatedSecrets({ api, keyferry }, namespace) {
  const memory = () => [...keyferry.replicas].map(({ pid }) => residentMemory(pid).now);
  const before = memory();
  const payload = { blob: randomBytes(25_000).toString('hex') };
  const names = numbered('unrelated', scaled(10_000));
  await forEachAtOnce(names, (name) => api.create(secretOf(namespace, name, payload)));
  const added = Math.max(0, ...memory().map((after, index) => after - before[index]));
  report(`Memory added by ${names.length} unrelated 50 KB Secrets`, { value: added, unit: 'MiB', budget: 5 });
}
