// Every feature at once, for the sizing advice. Each row is printed as it is measured, so when a cluster is too large,
// the last one shows how far the operator got.
import { setTimeout as sleep } from 'node:timers/promises';
import { podOf } from '../support/operator/pods.ts';
import { sampleDuring } from '../support/wait.ts';
import { rewriteRules } from './admission.ts';
import { LATENCY_BUDGET_MS, reportLatency, startLatencyProbe } from './latency.ts';
import { fleet, startLeaves } from './leaves.ts';
import { cpuLoad, forEachAtOnce, median, numbered, patiently, residentMemory, timeOf, untilIdle } from './measure.ts';
import { EVERY_FEATURE, withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { pluck, report } from './report.ts';
import { timeWork, watchSecrets } from './stopwatch.ts';
import { credentialJobs, ecrOf, fourLoginsOf, harborProjects, serviceBindings, tenants } from './workloads.ts';

const [RULES, LEAVES] = [scaled(100), scaled(100)];
const QUIET_MS = scaled(30_000);
const PROBE_PAUSE_MS = 1000;

export const benchTogether = (count) =>
  withOperator({ install: EVERY_FEATURE, withIssuers: true }, async (bench) => {
    const { resources, livenessProbe } = bench.container;
    // No cgroup enforces the limit here, so a replica that passes it is marked and runs on.
    const limit = Number(/^(\d+)Mi$/.exec(resources.limits.memory)[1]);
    console.log(`With ${bench.nodeOptions}. The budget for memory is the container's limit.`);

    const leader = await bench.start(2);
    const standby = [...bench.keyferry.replicas].find((replica) => replica !== leader);
    const reportMemory = (replicas = { leader, standby }) => {
      for (const [role, { pid }] of Object.entries(replicas))
        report(`  peak resident memory of the ${role}`, {
          value: residentMemory(pid).peak,
          unit: 'MiB',
          budget: limit,
        });
    };
    async function run() {
      await measureUse(bench, await addFeatures(bench, count, reportMemory));
      reportMemory();
    }
    const probeTimes = await sampleDuring(run(), () => timeProbes([leader, standby]));
    report('The slowest answer to a liveness probe so far', {
      value: Math.max(...probeTimes) / 1000,
      unit: 's',
      budget: livenessProbe.timeoutSeconds,
    });
    reportMemory({ 'new leader': standby, 'new standby': await measureRollout(bench, leader, standby) });
    report("The API server's peak memory", { value: residentMemory(bench.cluster.apiServerPid()).peak, unit: 'MiB' });
  });

/** One that fails counts as never answered. */
async function timeProbes(replicas) {
  const time = (replica) => timeOf(() => replica.probe('/healthz')).catch(() => Infinity);
  return sleep(PROBE_PAUSE_MS, Math.max(...(await Promise.all(replicas.map(time)))));
}

/** Three Secrets go to every namespace. One namespace in ten also has a tenant's resources. */
async function addFeatures(bench, count, reportMemory) {
  const { api } = bench;
  const teams = numbered('team', count);
  const some = teams.filter((_, index) => index % 10 === 0);
  async function add(what, workload) {
    await bench.settle();
    const { elapsed, operatorCpu } = await timeWork(bench, workload.first());
    report(what, { value: elapsed / 1000, unit: 's' });
    report('  processor time of the replicas', { value: operatorCpu / 1000, unit: 's' });
    reportMemory();
    return workload;
  }

  await bench.addNamespaces(teams);
  await bench.deliver('admin');
  const ecr = await add('An AWSECRCredential for every namespace', credentialJobs(api, ecrOf(bench, 'ecr'), teams));
  await add('And a RegistryCredential with four logins', credentialJobs(api, await fourLoginsOf(bench, 'four'), teams));
  await add('And a Harbor project for each', await harborProjects(bench, count));
  await add(`And ${some.length} ImagePullSecrets`, await tenants(bench, some));
  const places = some.map((namespace) => ({ namespace, name: 'app' }));
  await add(`And ${some.length} ServiceBindings`, await serviceBindings(bench, places));
  await add(`And a SecretSync to ${LEAVES} clusters`, await fleet(bench, await startLeaves(bench), { sound: LEAVES }));
  const rules = await add(`And ${RULES} ImageRewriteRules`, await rewriteRules(bench, RULES));
  await add(`And ${some.length} Pending pods`, pendingPods(api, some));
  return { ecr, rules };
}

/** Each has a controller, so podRescue keeps it in memory. None is stuck, so none is evicted. */
function pendingPods(api, namespaces) {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'app', uid: 'app', controller: true }];
  const pods = namespaces.map((namespace) =>
    podOf(namespace, 'docker.io/team/app:v1', { metadata: { ownerReferences } }),
  );
  return { first: () => ({ cause: () => forEachAtOnce(pods, api.create) }) };
}

async function measureUse(bench, { ecr, rules }) {
  const { api, keyferry } = bench;
  const leader = await keyferry.leader();
  const renewals = pluck(await eachRun(() => timeWork(bench, ecr.again())), 'elapsed');
  report('With all that, renewing the AWSECRCredential', { value: renewals.map((ms) => ms / 1000), unit: 's' });

  const probe = await startLatencyProbe(api, 'ecr', 'team-new');
  reportLatency(
    'idle',
    await eachRun(() => Array.fromAsync({ length: scaled(100) }, probe.sample)),
    LATENCY_BUDGET_MS.idle,
  );
  probe.stop();
  report("A pod's creation (median)", { value: (await eachRun(() => rules.admitPods())).map(median), unit: 'ms' });
  report("A scrape of the leader's metrics", { value: await eachRun(() => timeOf(leader.metrics)), unit: 'ms' });
  await bench.settle();
  report("The leader's processor time while nothing is due", { value: await cpuLoad(leader.pid, QUIET_MS), unit: '%' });
}

/** Ends the leader, and then starts a replica in its place, which it returns. */
async function measureRollout(bench, leader, standby) {
  const startedAt = performance.now();
  const reportSince = (what, since) => report(what, { value: (performance.now() - since) / 1000, unit: 's' });
  const copies = await watchSecrets(bench.api, 'admin');
  await copies.time(['admin'], () => leader.stop('SIGTERM').then(() => bench.forceRenewal('admin')));
  copies.stop();
  reportSince("From the leader's SIGTERM until its successor has renewed a credential", startedAt);
  await untilIdle(standby);
  reportSince('  until it is idle', startedAt);

  const createdAt = performance.now();
  const replica = await bench.startReplica({ wait: false, routed: false });
  await patiently('the replica to be ready', async () => (await replica.probe('/readyz')) === 200);
  reportSince('A new replica, until it is ready', createdAt);
  await untilIdle(replica);
  return replica;
}
