import { LIMIT_EXCEEDED } from '../../api/limits.ts';
import type { Clock } from '../../base/clock.ts';
import { OperatorError } from '../../base/errors.ts';
import { FairLimiter } from '../../base/fair-limiter.ts';
import { parseOwnerKey } from '../../delivery/claims.ts';
import type { CallShares } from '../renewal/token-pool.ts';

const CALLS_IN_FLIGHT = { total: 64, perTenant: 4 };
/** A namespace may use the calls of this long at once. */
const BURST_MS = 360_000;
const RETRY_MS = 10_000;

/** Gives each namespace its own rate of calls to issuers and registries, and its turn at those in flight. */
export class NamespaceShares implements CallShares {
  readonly #clock: Clock;
  readonly #perMinute: number;
  readonly #limiter = new FairLimiter(CALLS_IN_FLIGHT);
  /** When each namespace has its whole share again, in the order of their last calls. */
  readonly #restoredAt = new Map<string | undefined, number>();

  constructor(clock: Clock, perMinute: number) {
    this.#clock = clock;
    this.#perMinute = perMinute;
  }

  take(asker: string, isRepeat: boolean): OperatorError | undefined {
    const [{ namespace }, now] = [parseOwnerKey(asker), this.#clock.now()];
    for (const [other, time] of this.#restoredAt) {
      if (time > now) break;
      this.#restoredAt.delete(other);
    }
    const restoredAt = Math.max(now, this.#restoredAt.get(namespace) ?? 0) + 60_000 / this.#perMinute;
    // Retries and short-lived tokens get only half, so that the namespace's other logins still renew.
    if (restoredAt - now > BURST_MS / (isRepeat ? 2 : 1)) {
      const cause = `this namespace has used its ${this.#perMinute} calls a minute; fix logins that fail or that expire within minutes, or ask an administrator to raise the setting limits.issuerCalls`;
      return new OperatorError('make the call', cause, {
        remedy: 'retry',
        reason: LIMIT_EXCEEDED,
        retryAfterMs: RETRY_MS,
      });
    }
    this.#restoredAt.delete(namespace);
    this.#restoredAt.set(namespace, restoredAt);
    return undefined;
  }

  run<T>(asker: string, call: () => Promise<T>): Promise<T> {
    return this.#limiter.run(parseOwnerKey(asker).namespace, call);
  }
}
