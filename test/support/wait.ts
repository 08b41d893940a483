import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Calls `check` until it returns something truthy, and returns that. A throw counts as "not yet".
 * `what` completes the sentence "waiting for ...". An aborted `signal` ends the wait with its reason.
 */
export async function waitFor(what, check, { timeout = 60_000, interval, signal } = {}) {
  const startedAt = Date.now();
  let cause;
  do {
    signal?.throwIfAborted();
    try {
      const result = await check();
      if (result) return result;
      cause = undefined;
    } catch (error) {
      cause = error;
    }
    // Most checks are requests, and long waits would spend the processor on them.
    await sleep(interval ?? Math.min(500, 50 + (Date.now() - startedAt) / 10));
  } while (Date.now() < startedAt + timeout);
  throw new Error(`timed out after ${timeout} ms waiting for ${what}${cause ? `: ${cause.message}` : ''}`, { cause });
}

/** Takes one sample after another until the promise `work` ends, and at least one. */
export async function sampleDuring(work, sample) {
  const [samples, state] = [[], { isOver: false }];
  async function keepSampling() {
    do samples.push(await sample());
    while (!state.isOver);
  }
  await Promise.all([work.finally(() => (state.isOver = true)), keepSampling()]);
  return samples;
}
