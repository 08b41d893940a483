import { type Failure, MAX_FAILURES } from '../../api/status.ts';
import { compareText, truncate } from '../../base/text.ts';
import type { Readiness } from './writer.ts';

const MAX_MESSAGE_LENGTH = 1024;

export interface FailureReport {
  readonly failingTargets: number;
  readonly failures: Failure[] | undefined;
}

/** The status fields for failing targets, in an order that does not depend on the caches', so every leader agrees. */
export function reportFailures(all: readonly Failure[]): FailureReport {
  const first = all
    .toSorted((a, b) => compareText(a.target, b.target))
    .slice(0, MAX_FAILURES)
    .map((failure) => ({ ...failure, message: truncate(failure.message, MAX_MESSAGE_LENGTH) }));
  return {
    failingTargets: new Set(all.map(({ target }) => target)).size,
    failures: first.length > 0 ? first : undefined,
  };
}

/** Ready=False for the first failure, or undefined if there is none. */
export function judgeFailures(all: readonly Failure[]): Readiness | undefined {
  const [first] = reportFailures(all).failures ?? [];
  const others = all.length > 1 ? ` (and ${all.length - 1} more)` : '';
  return first && { status: 'False', reason: first.reason, message: `${first.target}: ${first.message}${others}` };
}
