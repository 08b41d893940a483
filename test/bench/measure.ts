import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { sampleOf } from '../support/metrics.ts';
import { waitFor } from '../support/wait.ts';

const IN_FLIGHT = 32;
export const PATIENCE_MS = 900_000;
/** A replica's processor time in one second: with nothing to do, and with only the periodic checks of a large cluster. */
const [IDLE_CPU_MS, BACKGROUND_CPU_MS] = [30, 250];
const BACKGROUND_SECONDS = 5;

/** The bare loop: 32 calls at a time. */
export async function forEachAtOnce(items, call) {
  const remaining = items.values();
  const work = async () => {
    for (const item of remaining) await call(item);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, work));
}

export function percentile(samples, fraction) {
  return samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * fraction) - 1];
}

export const median = (samples) => percentile(samples, 0.5);
export const p99 = (samples) => percentile(samples, 0.99);

/** In MiB: what a process holds now, and the most that it ever has. */
export function residentMemory(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const field = (name) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)[1]) / 1024;
  return { now: field('VmRSS'), peak: field('VmHWM') };
}

/** The processor time that these processes have used, in milliseconds. */
export function cpuTime(...pids) {
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13),
  );
  return ticks.reduce((sum, count) => sum + Number(count) * 10, 0);
}

/** The percentage of one core that a process uses over the next `ms`. */
export async function cpuLoad(pid, ms) {
  const before = cpuTime(pid);
  await sleep(ms);
  return (100 * (cpuTime(pid) - before)) / ms;
}

/** In milliseconds. */
export async function timeOf(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export const patiently = (what, check) => waitFor(what, check, { interval: 250, timeout: PATIENCE_MS });

export const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** Until a replica has nothing queued, and has either been idle for a second or done only background work for several. */
export function untilIdle(replica) {
  const reconcilesIn = (metrics) => sampleOf(metrics, 'keyferry_reconcile_duration_seconds_count');
  let calmSeconds = 0;
  async function isIdle() {
    const [before, usedBefore] = [await replica.metrics(), cpuTime(replica.pid)];
    await sleep(1000);
    const [used, after] = [cpuTime(replica.pid) - usedBefore, await replica.metrics()];
    const isCalm = used <= BACKGROUND_CPU_MS && !sampleOf(after, 'keyferry_queue_depth');
    calmSeconds = isCalm ? calmSeconds + 1 : 0;
    const didNothing = used <= IDLE_CPU_MS && reconcilesIn(after) === reconcilesIn(before);
    return isCalm && (didNothing || calmSeconds >= BACKGROUND_SECONDS);
  }
  return replica.waitFor('the operator to be idle', isIdle, { interval: 0, timeout: PATIENCE_MS });
}

/** By the API server's own count. */
export const openWatches = async (api) =>
  sampleOf(await api.get('/metrics'), 'apiserver_longrunning_requests', { verb: 'WATCH' });
