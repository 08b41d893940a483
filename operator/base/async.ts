import { addAbortListener, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** What ends a call to another system. */
export interface CallOptions {
  readonly timeoutMs: number;
  readonly signal?: AbortSignal | undefined;
}

export class DeadlineError extends Error {}

/** Not by `AbortSignal.any`: beside a signal that lives as long as a leader's term, Node keeps kilobytes for each call. */
export async function withDeadline<T>(
  { timeoutMs, signal: cancelled }: CallOptions,
  call: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  cancelled?.throwIfAborted();
  const end = new AbortController();
  const timer = setTimeout(() => end.abort(new DeadlineError(`no answer within ${timeoutMs / 1000} s`)), timeoutMs);
  const link = cancelled && addAbortListener(cancelled, () => end.abort(cancelled.reason));
  try {
    return await call(end.signal);
  } catch (error) {
    throw end.signal.reason instanceof DeadlineError ? end.signal.reason : error;
  } finally {
    clearTimeout(timer);
    link?.[Symbol.dispose]();
  }
}

/** Waits, and returns early if the signal aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

/**
 * Lets many callers share one read, and still gives each an answer that is no older than its question:
 * whoever asks while a read is under way gets the next one.
 */
export function shareFreshReads<T>(read: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    next ??= running.then(() => {
      next = undefined;
      const result = read();
      running = result.catch(() => {});
      return result;
    });
    return next;
  };
}
