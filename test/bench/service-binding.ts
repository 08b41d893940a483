import { pathOf } from '../support/cluster/api.ts';
import { deploymentOf, deploymentPath, WITH_BINDINGS } from '../support/operator/binding-resources.ts';
import { cloneKind, eventLike } from './floor.ts';
import { forEachAtOnce, numbered, patiently, residentMemory } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { report, reportPairs } from './report.ts';
import { timeWork } from './stopwatch.ts';
import { eachOf, isReady, serviceBindings } from './workloads.ts';

const NAMESPACES = scaled(100);
const PER_NAMESPACE = 10;
const UNBOUND_PER_NAMESPACE = 100;

export const benchServiceBinding = () =>
  withOperator({ install: { features: { ...WITH_BINDINGS.features, ecr: false } } }, async (bench) => {
    const replica = await bench.start();
    async function prepare(prefix) {
      const workload = await serviceBindings(bench, await addPlaces(bench, prefix, PER_NAMESPACE));
      await bench.settle();
      return workload;
    }

    let floorOf;
    const pairs = await eachRun(async (run) => {
      const bound = await prepare(`bound-${run}`);
      const operator = await timeWork(bench, bound.first());
      floorOf ??= await prepareFloor(bench, bound.bindings[0]);
      const { bindings } = await prepare(`floor-${run}`);
      return { operator, floor: await timeWork(bench, floorOf(bindings)) };
    });
    reportPairs(`Creating ${NAMESPACES * PER_NAMESPACE} bindings, until all are Ready`, pairs, 1.5);

    const before = residentMemory(replica.pid).now;
    const places = await addPlaces(bench, 'unbound', UNBOUND_PER_NAMESPACE);
    await forEachAtOnce(places, ({ namespace, name }) => bench.api.create(deploymentOf(namespace, name)));
    await bench.settle();
    const added = Math.max(0, residentMemory(replica.pid).now - before);
    report(`Memory added by ${places.length} workloads with no binding`, { value: added, unit: 'MiB', budget: 10 });
  });

async function addPlaces(bench, prefix, perNamespace) {
  const namespaces = numbered(prefix, NAMESPACES);
  await bench.addNamespaces(namespaces);
  return namespaces.flatMap((namespace) => numbered('app', perNamespace).map((name) => ({ namespace, name })));
}

/**
 * Returns a function that gives the floor's job for some bindings. For each, it makes the writes that the operator made
 * for `example`: a status, the Deployment, the status again and an Event.
 */
async function prepareFloor(bench, example) {
  const { api } = bench;
  const cloneOf = await cloneKind(bench, example);
  const { status } = await api.get(pathOf(example));
  const { template } = (await api.get(deploymentPath(example.metadata.namespace, example.metadata.name))).spec;
  const events = `/api/v1/namespaces/${example.metadata.namespace}/events?fieldSelector=reason=Projected`;
  const event = await patiently('an Event', async () => (await api.list(events))[0]);
  const pending = { ...status, conditions: status.conditions.map((one) => ({ ...one, status: 'Unknown' })) };

  async function bind(clone) {
    const { namespace, name } = clone.metadata;
    await api.create(clone);
    await api.patch(`${pathOf(clone)}/status`, { status: pending });
    await api.patch(deploymentPath(namespace, name), { spec: { template: { spec: template.spec } } });
    await api.patch(`${pathOf(clone)}/status`, { status });
    await api.create(eventLike(event, { namespace, name }));
  }

  return (bindings) => {
    const clones = bindings.map(cloneOf);
    const deployments = { path: '/apis/apps/v1/deployments', count: clones.length };
    return { cause: () => forEachAtOnce(clones, bind), expected: [eachOf(clones, isReady), deployments] };
  };
}
