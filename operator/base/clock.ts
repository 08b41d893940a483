/** The time in milliseconds. Tests inject their own. */
export interface Clock {
  now(): number;
}

/** Since the epoch: for expiries, and whatever is stored. */
export const wallClock: Clock = { now: () => Date.now() };

/** Never set back: for delays. */
export const monotonicClock: Clock = { now: () => performance.now() };

const JUMP_MS = 10_000;

/** Calls the listener when the wall clock has moved against the timers: it was set, or the machine was suspended. */
export function onClockJump(listener: () => void): void {
  const offset = (): number => wallClock.now() - monotonicClock.now();
  let known = offset();
  setInterval(() => {
    if (Math.abs(offset() - known) < JUMP_MS) return;
    known = offset();
    listener();
  }, JUMP_MS).unref();
}
