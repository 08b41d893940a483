// What others wait while one tenant floods its namespace.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectToCluster } from '../support/cluster/connect.ts';
import { bindingsIn, pullSecretBindingOf, WITH_HARBOR } from '../support/operator/harbor-resources.ts';
import { accountOf, inspect, namespaceOf, readyOf, secretOf } from '../support/operator/resources.ts';
import { sampleDuring } from '../support/wait.ts';
import { LATENCY_BUDGET_MS, reportLatency, startLatencyProbe } from './latency.ts';
import { forEachAtOnce, numbered, p99 } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { pluck, report } from './report.ts';
import { timeWatched, watchSecrets } from './stopwatch.ts';
import { isReady } from './workloads.ts';

export const [ACCOUNTS, BINDINGS] = [scaled(2000), scaled(1500)];
const SAMPLE_PAUSE_MS = 20;
const RENEWAL_PAUSE_MS = 1000;

export async function createBindings(api, namespace) {
  const accounts = numbered('account', ACCOUNTS);
  await forEachAtOnce(accounts, (name) => api.create(accountOf(namespace, name)));
  await forEachAtOnce(accounts.slice(0, BINDINGS), (name) => api.create(pullSecretBindingOf(namespace, name, name)));
}

/** One write of the tenant's causes one of the operator's for each account. */
async function bindAllAccounts(api, namespace) {
  const served = (await api.list(bindingsIn(namespace))).filter(isReady);
  const expected = [{ path: `/api/v1/namespaces/${namespace}/serviceaccounts`, count: ACCOUNTS }];
  for (const { metadata } of served.slice(0, 3))
    await timeWatched(api, { cause: () => api.apply(pullSecretBindingOf(namespace, metadata.name, '*')), expected });
}

/** Each run floods a new namespace. The controller manager runs, since its writes to a newcomer compete with ours. */
export const benchFlood = () =>
  withOperator({ install: WITH_HARBOR, withControllers: true }, async (bench) => {
    const { api } = bench;
    await bench.start(2);
    for (const name of ['tenant', 'newcomer', 'other']) await bench.deliver(name);
    const others = bench.own(await startOthers(bench.cluster));

    const runs = await eachRun(async (run) => {
      const namespace = `tenant-${run}`;
      await bench.addNamespaces([namespace]);
      await bench.settle();
      const expected = [{ path: bindingsIn(namespace), count: BINDINGS, where: (one) => Boolean(readyOf(one)) }];
      const creating = await others.during(timeWatched(api, { cause: () => createBindings(api, namespace), expected }));
      await bench.settle();
      return { creating, binding: await others.during(bindAllAccounts(api, namespace)) };
    });
    reportOthers(`while a tenant creates ${ACCOUNTS + BINDINGS} objects`, pluck(runs, 'creating'));
    reportOthers(`while ${ACCOUNTS} accounts get an entry`, pluck(runs, 'binding'));
  });

function reportOthers(when, runs) {
  reportLatency(when, pluck(runs, 'samples'), LATENCY_BUDGET_MS.busy);
  const bare = runs.map(({ samples }) => p99(pluck(samples, 'bare')));
  report('  a bare client that creates a namespace and a Secret (p99)', { value: bare, unit: 'ms' });
  const slowest = runs.map(({ renewals }) => Math.max(...renewals));
  report("  another resource's slowest renewal", { value: slowest, unit: 'ms' });
}

/** Everybody else, on a connection of their own. */
async function startOthers(cluster) {
  const { api } = connectToCluster(cluster.access);
  const probe = await startLatencyProbe(api, 'newcomer', 'newcomer');
  const [renewed, bare] = await Promise.all(['other', 'bare'].map((name) => watchSecrets(api, name)));
  let serial = 0;

  async function sample() {
    const namespace = `bare-${(serial += 1)}`;
    async function createBoth() {
      await api.create(namespaceOf(namespace));
      await api.create(secretOf(namespace, 'bare', { key: 'value' }));
    }
    return sleep(SAMPLE_PAUSE_MS, { ...(await probe.sample()), bare: await bare.time([namespace], createBoth) });
  }
  const renew = async () =>
    sleep(RENEWAL_PAUSE_MS, await renewed.time(['other'], () => inspect(api).forceRenewal('other')));

  return {
    async during(flood) {
      const [samples, renewals] = await Promise.all([sampleDuring(flood, sample), sampleDuring(flood, renew)]);
      return { samples, renewals };
    },
    stop() {
      for (const { stop } of [probe, renewed, bare]) stop();
      api.close();
    },
  };
}
