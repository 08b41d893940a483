// How long a new namespace waits for its Secret, and a deleted Secret for its repair.
import { namespaceOf, secretPath } from '../support/operator/resources.ts';
import { p99 } from './measure.ts';
import { pluck, report } from './report.ts';
import { watchSecrets } from './stopwatch.ts';

export const LATENCY_BUDGET_MS = { idle: 50, busy: 150 };

/** `sample` makes a namespace `<prefix>-N`, which must get the Secret `name`, and returns both times. */
export async function startLatencyProbe(api, name, prefix) {
  const copies = await watchSecrets(api, name);
  let serial = 0;
  async function sample() {
    const namespace = `${prefix}-${(serial += 1)}`;
    return {
      created: await copies.time([namespace], () => api.create(namespaceOf(namespace))),
      deleted: await copies.time([namespace], () => api.delete(secretPath(namespace, name))),
    };
  }
  return { ...copies, sample };
}

/** `runs` has the samples of each run. */
export function reportLatency(when, runs, budget) {
  const fewest = Math.min(...pluck(runs, 'length'));
  for (const [what, field] of Object.entries({ 'New namespace': 'created', 'Deleted Secret': 'deleted' })) {
    const value = runs.map((samples) => p99(pluck(samples, field)));
    report(`${what}, ${when} (p99 of ${fewest}+)`, { value, unit: 'ms', budget });
  }
}
