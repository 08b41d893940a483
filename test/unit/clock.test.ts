import { expect, onTestFinished, test, vi } from 'vitest';
import { onClockJump } from '../../operator/base/clock.ts';

test('a suspended machine, or a clock that is set, is noticed once, and the passing of time never', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let jumps = 0;
  onClockJump(() => (jumps += 1));
  const jumpsAfter = (ms) => {
    vi.setSystemTime(Date.now() + ms);
    vi.advanceTimersByTime(3_600_000);
    return jumps;
  };

  expect([0, 50, 8 * 3_600_000, 0, -60_000].map(jumpsAfter)).toEqual([0, 0, 1, 1, 2]);
});
