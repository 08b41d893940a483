import type { WriteStream } from 'node:tty';

/** A run that ends sooner shows nothing. */
const REDRAW_MS = 250;
const CLEAR_LINE = '\r\u001B[K';

export interface ReadProgress {
  /** Passes the items on, and shows how many have come. `what` is a plural, such as `pods`. */
  count<T>(what: string, items: AsyncIterable<T>): AsyncIterable<T>;
}

/** Shows one line while the work runs, on a terminal only, and erases it before anything else is printed. */
export async function withProgress<T>(
  work: (progress: ReadProgress) => Promise<T>,
  terminal: Pick<WriteStream, 'isTTY' | 'columns' | 'write'> = process.stderr,
): Promise<T> {
  const counts = new Map<string, number>();
  let isDrawn = false;
  function draw(): void {
    const read = [...counts].map(([what, count]) => `${what} ${count}`).join(', ');
    const line = read === '' ? 'Waiting for the cluster' : `Reading ${read}`;
    // A line that wraps could not be erased.
    terminal.write(CLEAR_LINE + line.slice(0, (terminal.columns || 80) - 1));
    isDrawn = true;
  }
  const timer = terminal.isTTY ? setInterval(draw, REDRAW_MS) : undefined;
  try {
    return await work({
      async *count(what, items) {
        for await (const item of items) {
          counts.set(what, (counts.get(what) ?? 0) + 1);
          yield item;
        }
      },
    });
  } finally {
    clearInterval(timer);
    if (isDrawn) terminal.write(CLEAR_LINE);
  }
}
