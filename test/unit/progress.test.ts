import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { withProgress } from '../../cli/progress.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

async function* pods(everyMs) {
  for (const name of ['a', 'b']) {
    yield name;
    vi.advanceTimersByTime(everyMs);
  }
}

async function writtenTo(terminal, everyMs) {
  const written = [];
  const read = await withProgress((progress) => Array.fromAsync(progress.count('pods', pods(everyMs))), {
    ...terminal,
    write: (text) => written.push(text.replace('\r\u001B[K', '')),
  });
  expect(read).toEqual(['a', 'b']);
  return written;
}

test('a long run counts on one line of a terminal, and erases it', async () => {
  expect(await writtenTo({ isTTY: true, columns: 80 }, 250)).toEqual(['Reading pods 1', 'Reading pods 2', '']);
  expect(await writtenTo({ isTTY: true, columns: 8 }, 250)).toEqual(['Reading', 'Reading', '']);
});

test('a short run, or one with no terminal, shows nothing', async () => {
  expect(await writtenTo({ isTTY: true, columns: 80 }, 100)).toEqual([]);
  expect(await writtenTo({ isTTY: false }, 5000)).toEqual([]);
});
