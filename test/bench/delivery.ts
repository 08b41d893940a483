// Times one credential's writes against the floor.
import { accountPath, requestRenewal, secretOf, secretPath } from '../support/operator/resources.ts';
import { unwatchedFields } from './floor.ts';
import { forEachAtOnce, residentMemory } from './measure.ts';
import { eachRun, options } from './options.ts';
import { memoryBudget, report, reportPairs } from './report.ts';
import { secretsNamed, timeWork } from './stopwatch.ts';

const FLOOR_BUDGET = 1.15;

/**
 * `resourceOf` makes a credential for `names`, given its name. `issuerCalls` is `{ count, budget }`.
 * `whileAlone` gets the first credential, `pull-0`, before there are others.
 */
export async function measureDelivery(bench, { names, resourceOf, issuerCalls, whileAlone }) {
  await bench.start(2);
  await bench.addNamespaces(names);
  await bench.settle();
  const resource = await resourceOf('pull-0');
  const firstPair = await timeFirstDelivery(bench, names, resource);

  const callsBefore = issuerCalls.count();
  reportPairs('Renewal', await eachRun(() => timeRenewal(bench, names, resource)), FLOOR_BUDGET);
  const calls = (issuerCalls.count() - callsBefore) / options.runs;
  report('Issuer calls per renewal', { value: calls, budget: issuerCalls.budget });
  const peak = Math.max(...[...bench.keyferry.replicas].map(({ pid }) => residentMemory(pid).peak));
  report('Peak resident memory, the larger replica', { value: peak, unit: 'MiB', budget: memoryBudget(names.length) });
  await whileAlone(resource);

  await bench.settle();
  const pairs = await eachRun(async (run) =>
    run === 0 ? firstPair : timeFirstDelivery(bench, names, await resourceOf(`pull-${run}`)),
  );
  reportPairs('First delivery, with ServiceAccount entries', pairs, FLOOR_BUDGET);
}

async function timeFirstDelivery(bench, names, resource) {
  const { api } = bench;
  const { name } = resource.metadata;
  const written = (secret) => [
    { path: secretsNamed(secret), count: names.length },
    { path: '/api/v1/serviceaccounts', count: names.length },
  ];
  const operator = await timeWork(bench, { cause: () => api.create(resource), expected: written(name) });
  const fields = unwatchedFields(await bench.secret(names[0], name));
  async function deliver(namespace) {
    await api.create(secretOf(namespace, `floor-${name}`, undefined, fields));
    // The webhook puts our entries back within this same write, so the operator has nothing to repair.
    await api.patch(accountPath(namespace), { imagePullSecrets: [{ name: `floor-${name}` }] });
  }
  const floor = await timeWork(bench, {
    cause: () => forEachAtOnce(names, deliver),
    expected: written(`floor-${name}`),
  });
  return { operator, floor };
}

async function timeRenewal(bench, names, resource) {
  const { api } = bench;
  const { name } = resource.metadata;
  const written = (secret) => [{ path: secretsNamed(secret), count: names.length }];
  const operator = await timeWork(bench, { cause: () => requestRenewal(api, resource), expected: written(name) });
  const { metadata, data } = unwatchedFields(await bench.secret(names[0], name));
  const renew = (namespace) => api.patch(secretPath(namespace, `floor-${name}`), { metadata, data });
  const floor = await timeWork(bench, { cause: () => forEachAtOnce(names, renew), expected: written(`floor-${name}`) });
  return { operator, floor };
}
