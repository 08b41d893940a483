import { WITH_HARBOR } from '../support/operator/harbor-resources.ts';
import { measureMemory } from './growth.ts';
import { numbered } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { memoryBudget, pluck, report, reportMemoryGrowth, reportTimeGrowth } from './report.ts';
import { timeWork } from './stopwatch.ts';
import { harborProjects } from './workloads.ts';

const SIZES = { usual: scaled(1000), large: scaled(1000) * 10 };

/** From a server's creation until it has served all namespaces. Each side of a pair needs a new cluster and Harbor. */
export async function benchHarbor() {
  const pairs = await eachRun(async (run) => ({
    usual: await serve(SIZES.usual, { withRestart: run === 0 }),
    large: await serve(SIZES.large),
  }));
  const [usual, large] = [pluck(pairs, 'usual'), pluck(pairs, 'large')];
  reportTimeGrowth(`Serving ${SIZES.large} namespaces; ${SIZES.usual}`, usual, large);
  reportMemoryGrowth(usual, large);
  for (const [size, count] of Object.entries(SIZES)) {
    const value = pluck(pluck(pairs, size), 'peak');
    report(`Peak resident memory with ${count} namespaces`, { value, unit: 'MiB', budget: memoryBudget(count) });
  }
  report('Harbor calls per namespace', { value: pluck(large, 'calls'), budget: 5 });
  report('Most calls in flight', { value: Math.max(...pluck(large, 'inFlight')), budget: 8 });
  report(`Writes to Harbor after a restart, with ${SIZES.usual} namespaces`, { value: usual[0].rewrites, budget: 0 });
}

const serve = (count, { withRestart = false } = {}) =>
  withOperator({ install: WITH_HARBOR }, async (bench) => {
    const memory = await measureMemory(await bench.start());
    await bench.addNamespaces(numbered('team', count));
    const { harbor, first } = await harborProjects(bench, count);
    await bench.settle();
    const work = await timeWork(bench, first());
    const result = { ...work, ...memory(), calls: harbor.calls().length / count, inFlight: harbor.maxInFlight() };
    if (!withRestart) return result;

    const writes = harbor.writes().length;
    await bench.restart();
    return { ...result, rewrites: harbor.writes().length - writes };
  });
