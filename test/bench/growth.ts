// Each feature at its usual size and at ten times that, on a new cluster and a new replica each time.
import { WITH_BINDINGS } from '../support/operator/binding-resources.ts';
import { registryCredentialOf } from '../support/operator/registry-resources.ts';
import { accountOf, namespaceOf } from '../support/operator/resources.ts';
import { WITH_SYNC } from '../support/operator/sync-resources.ts';
import { rewriteRules, WITH_POD_WEBHOOKS } from './admission.ts';
import { fleet, startLeaves } from './leaves.ts';
import { cpuTime, forEachAtOnce, numbered, residentMemory, untilIdle } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { GROWTH_BUDGET, report, reportMemoryGrowth, reportTimeGrowth } from './report.ts';
import { timeWork } from './stopwatch.ts';
import { credentialJobs, ecrLoginOf, ecrOf, manyResources, serviceBindings, tenants } from './workloads.ts';

async function addTeams(bench, count) {
  const names = numbered('team', count);
  await bench.addNamespaces(names);
  return names;
}

/**
 * `prepare` returns a workload of that size, and `again` names its second job. Ten times the usual number of accounts,
 * leaves or bindings is the default limit for one namespace, and a resource has at most 32 logins.
 * Harbor's growth has a budget, and so a suite of its own.
 */
const DIMENSIONS = {
  namespaces: {
    usual: 1000,
    again: 'Renewal',
    prepare: async (bench, size) => credentialJobs(bench.api, ecrOf(bench, 'pull'), await addTeams(bench, size)),
  },
  resources: {
    usual: 100,
    again: 'Renewing all',
    prepare: (bench, size) => manyResources(bench, numbered('team', size)),
  },
  logins: {
    usual: 3,
    again: 'Renewal',
    async prepare(bench, size) {
      const logins = Array.from({ length: size }, (_, index) => ecrLoginOf(bench, String(1e11 + index)));
      const resource = registryCredentialOf('pull', logins, { namespaces: ['team-*'] });
      return credentialJobs(bench.api, resource, await addTeams(bench, scaled(200)));
    },
  },
  accounts: {
    usual: 500,
    again: 'One more credential',
    async prepare(bench, size) {
      const { api } = bench;
      await api.create(namespaceOf('team-0'));
      await forEachAtOnce(numbered('account', size), (name) => api.create(accountOf('team-0', name)));
      let serial = 0;
      const addCredential = () => ({
        cause: () => api.create(ecrOf(bench, `pull-${(serial += 1)}`)),
        expected: [{ path: '/api/v1/serviceaccounts', count: size }],
      });
      return { first: addCredential, again: addCredential };
    },
  },
  tenants: {
    usual: 100,
    install: { features: { tenantCredentials: true } },
    again: 'Renewing all',
    prepare: async (bench, size) => tenants(bench, await addTeams(bench, size)),
  },
  rules: { usual: 100, install: WITH_POD_WEBHOOKS, again: 'Admitting the same number of pods', prepare: rewriteRules },
  leaves: {
    usual: 100,
    install: WITH_SYNC,
    again: 'A change of the source',
    prepare: async (bench, size) => fleet(bench, await startLeaves(bench), { sound: size }),
  },
  bindings: {
    usual: 100,
    install: WITH_BINDINGS,
    again: 'Changing all',
    async prepare(bench, size) {
      const [namespace] = await addTeams(bench, 1);
      const places = numbered('app', size).map((name) => ({ namespace, name }));
      return serviceBindings(bench, places);
    },
  },
};

/** Returns a function that gives a replica's `peak` memory, and how much of that was `added` after this call. */
export async function measureMemory(replica) {
  await untilIdle(replica);
  const before = residentMemory(replica.pid).peak;
  return () => {
    const { peak } = residentMemory(replica.pid);
    return { peak, added: peak - before };
  };
}

const measureAt = (size, { install, prepare }) =>
  withOperator({ install }, async (bench) => {
    const memory = await measureMemory(await bench.start());
    const workload = await prepare(bench, size);
    await bench.settle();
    const first = [await timeWork(bench, workload.first())];
    const again = await eachRun(() => timeWork(bench, workload.again()));
    return { first, again, memory: [memory()], restartCpu: cpuTime((await bench.restart()).pid) };
  });

async function benchGrowth(name, dimension) {
  const size = scaled(dimension.usual);
  const [usual, large] = [await measureAt(size, dimension), await measureAt(size * 10, dimension)];
  reportTimeGrowth(`Serving ${size * 10} ${name}; ${size}`, usual.first, large.first);
  reportTimeGrowth(dimension.again, usual.again, large.again);
  const restart = { value: large.restartCpu, floor: usual.restartCpu, unit: 'ms', budget: GROWTH_BUDGET };
  report("A new leader's processor time, until it is idle", restart);
  reportMemoryGrowth(usual.memory, large.memory);
}

export const GROWTH_SUITES = Object.fromEntries(
  Object.entries(DIMENSIONS).map(([name, dimension]) => [
    `growth/${name}`,
    { run: () => benchGrowth(name, dimension), grows: true },
  ]),
);
