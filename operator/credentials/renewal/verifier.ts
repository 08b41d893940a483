import type { CallOptions } from '../../base/async.ts';
import { Backoff } from '../../base/backoff.ts';
import type { BasicAuth } from '../../base/basic-auth.ts';
import type { Clock } from '../../base/clock.ts';
import type { OperatorError } from '../../base/errors.ts';
import { digestOf } from '../../base/text.ts';
import type { CheckResult, Verification } from '../issuers/issuer.ts';
import type { CallShares } from './token-pool.ts';

const RECHECK_MS = 3_600_000;
/** New rights take minutes to reach a registry. Later on, failed logins should not lock an account. */
const RETRY = { firstMs: 5000, maxMs: RECHECK_MS };

export interface CheckOrder {
  readonly verification: Verification;
  readonly login: BasicAuth;
  /** What an earlier leader found. */
  readonly stored: CheckResult | undefined;
  /** For a forced renewal: only a check from this time on counts. */
  readonly notBefore: number;
}

export interface CheckState {
  /** Undefined until the first answer. */
  readonly last: CheckResult | undefined;
  readonly startedAt: number;
  /** Infinity while a check is under way. */
  readonly nextAt: number;
  /** Why a check that is due has to wait. */
  readonly deferral?: OperatorError | undefined;
}

interface RunningCheck extends Mutable<CheckState> {
  readonly backoff: Backoff;
}
type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

export interface VerifierOptions {
  readonly clock: Clock;
  readonly shares?: Pick<CallShares, 'take'> | undefined;
  /** Runs the call when it is that resource's turn. */
  readonly run: (asker: string, call: (options: CallOptions) => Promise<CheckResult>) => Promise<CheckResult>;
  /** Called when the registry has answered. */
  readonly wake: (asker: string) => void;
}

/** Tries logins on their registries, and again each hour. It never makes a reconciler wait. */
export class Verifier {
  readonly #options: VerifierOptions;
  readonly #checks = new Map<string, Map<string, RunningCheck>>();

  constructor(options: VerifierOptions) {
    this.#options = options;
  }

  /** Begins a pass over one resource. Logins that the pass does not ask about are forgotten. */
  begin(asker: string): (order: CheckOrder) => CheckState {
    const earlier = this.#checks.get(asker);
    const current = new Map<string, RunningCheck>();
    this.#checks.delete(asker);
    return (order) => {
      const { clock } = this.#options;
      const key = digestOf([order.verification.image, order.login.username, order.login.password]);
      const check = current.get(key) ??
        earlier?.get(key) ?? { last: order.stored, startedAt: 0, nextAt: 0, backoff: new Backoff(clock) };
      this.#checks.set(asker, current.set(key, check));
      const isDue = clock.now() >= check.nextAt || (check.startedAt < order.notBefore && check.nextAt !== Infinity);
      if (isDue) void this.#check(asker, order, check);
      return check;
    };
  }

  forget(asker: string): void {
    this.#checks.delete(asker);
  }

  clear(): void {
    this.#checks.clear();
  }

  async #check(asker: string, { verification, login }: CheckOrder, check: RunningCheck): Promise<void> {
    const { clock, shares, run, wake } = this.#options;
    check.deferral = shares?.take(asker, check.last !== undefined);
    if (check.deferral) {
      check.nextAt = clock.now() + (check.deferral.retryAfterMs ?? RETRY.firstMs);
      return;
    }
    check.startedAt = clock.now();
    check.nextAt = Infinity;
    const answer = await run(asker, (call) => verification.check(login, call));
    // A registry that is down does not take back its refusal.
    if (answer.result !== 'unproven' || check.last?.result !== 'refused') check.last = answer;
    if (answer.result === 'passed') check.backoff.reset();
    check.nextAt = clock.now() + (answer.result === 'passed' ? RECHECK_MS : check.backoff.fail(RETRY));
    wake(asker);
  }
}
