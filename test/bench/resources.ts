// Many resources that renew together, each with an AWS user of its own and a namespace or two.
import { pathOf } from '../support/cluster/api.ts';
import { COPIES, secretOf, secretPath } from '../support/operator/resources.ts';
import { cloneKind, eventLike, FLOOR_GROUP, unwatchedFields } from './floor.ts';
import { forEachAtOnce, numbered, patiently } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { reportPairs } from './report.ts';
import { timeWork } from './stopwatch.ts';
import { eachOf, manyResources } from './workloads.ts';

const MASTERS = '/api/v1/namespaces/keyferry-system/secrets?labelSelector=keyferry.io/role=master';

export const benchResources = () =>
  withOperator({}, async (bench) => {
    await bench.start(2);
    const { resources, first, again } = await manyResources(bench, numbered('team', scaled(300)));
    await timeWork(bench, first());
    const floorRenewal = await prepareFloor(bench, resources);
    await bench.settle();
    const pairs = await eachRun(async (run) => ({
      operator: await timeWork(bench, again()),
      floor: await timeWork(bench, floorRenewal(run)),
    }));
    reportPairs(`Renewing ${resources.length} resources`, pairs, 1.5);
  });

/**
 * Clones the resources and their Secrets. Returns a function that gives the job of one run, which makes a renewal's
 * writes for each: the request, the master, the copies, an Event and the status.
 */
async function prepareFloor(bench, resources) {
  const { api } = bench;
  const cloneOf = await cloneKind(bench, resources[0]);
  const example = resources[0].metadata.name;
  const [{ status }, copy] = [await bench.credential(example), await bench.secret(example, example)];
  const [master] = await api.list(`${MASTERS}&limit=1`);
  const event = await patiently('an Event', async () => (await bench.events(example))[0]);
  const secretsOf = ({ spec }) => [
    { namespace: 'keyferry-system', like: master },
    ...spec.namespaces.map((namespace) => ({ namespace, like: copy })),
  ];
  await forEachAtOnce(resources, async (resource) => {
    await api.create(cloneOf(resource));
    for (const { namespace, like } of secretsOf(resource))
      await api.create(secretOf(namespace, `floor-${resource.metadata.name}`, undefined, unwatchedFields(like)));
  });

  async function renew(resource, run) {
    const [name, request] = [`floor-${resource.metadata.name}`, `run-${run}`];
    // To the real resource, so that it passes the same webhook.
    await api.patch(pathOf(resource), { metadata: { annotations: { [`${FLOOR_GROUP}/request`]: request } } });
    for (const { namespace, like } of secretsOf(resource)) {
      // Blanks leave the JSON valid, and make each run's data differ.
      const padded = Object.entries(like.data).map(([key, value]) => [key, btoa(atob(value) + ' '.repeat(run + 1))]);
      await api.patch(secretPath(namespace, name), { data: Object.fromEntries(padded) });
    }
    await api.create(eventLike(event, { namespace: event.metadata.namespace, name: `${name}-${request}` }));
    await api.patch(`${pathOf(cloneOf(resource))}/status`, { status: { ...status, lastHandledReconcileAt: request } });
  }

  return (run) => ({
    cause: () => forEachAtOnce(resources, (resource) => renew(resource, run)),
    expected: [
      eachOf(resources.map(cloneOf), (clone) => clone.status?.lastHandledReconcileAt === `run-${run}`),
      { path: COPIES.replace('=', '=floor.'), count: resources.flatMap(({ spec }) => spec.namespaces).length },
    ],
  });
}
