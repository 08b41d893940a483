import type { CallOptions } from '../../base/async.ts';
import { Backoff, type BackoffPolicy } from '../../base/backoff.ts';
import type { Clock } from '../../base/clock.ts';
import { asOperatorError, OperatorError, type Remedy } from '../../base/errors.ts';
import { FairLimiter } from '../../base/fair-limiter.ts';
import { renewalTime } from '../../base/renewal-time.ts';
import type { Principal } from '../issuers/issuer.ts';
import { isNearlyDue } from './schedule.ts';
import { isExpired, type Token } from './tokens.ts';

const RETRY: Record<Remedy, BackoffPolicy> = {
  waiting: { firstMs: 1000, maxMs: 60_000 },
  retry: { firstMs: 1000, maxMs: 60_000 },
  person: { firstMs: 1000, maxMs: 120_000 },
};
/** Calls that hang on one route leave room for the others. */
const CALLS_IN_FLIGHT = { total: 128, perTenant: 32 };
/** No real token is due again this soon. */
const REPEAT_MS = 180_000;
const FORGET_AFTER_MS = 600_000;

export const TOKEN_EXPIRED = 'TokenExpired';

export interface TokenOrder {
  readonly principal: Principal;
  readonly scope: string;
  /** The resource to wake when the issuer has answered. */
  readonly asker: string;
  /** For a forced renewal, or to replace a refused token: only a call from this time on counts. */
  readonly notBefore: number;
  /** When a renewal was last asked for. An earlier failure's back-off ends, also for a login that has no token yet. */
  readonly requestedAt?: number;
}

export type PoolAnswer =
  | { readonly is: 'ready'; readonly token: Token }
  | { readonly is: 'asked'; readonly since: number; readonly lastError: OperatorError | undefined }
  | { readonly is: 'failed'; readonly retryInMs: number; readonly lastError: OperatorError };

interface IssuerCall {
  readonly since: number;
  readonly askers: Set<string>;
}

interface PoolEntry {
  orderedAt: number;
  calledAt?: number;
  /** Whether the last call failed or gave a short-lived token. However long the next one waits, it is a repeat. */
  isRepeating?: boolean;
  token?: Token | undefined;
  call?: IssuerCall | undefined;
  /** By route: resources that share a token may ask by different ones, of which only one is broken. */
  failures?:
    | Map<string, { readonly error: OperatorError; readonly since: number; readonly backoff: Backoff }>
    | undefined;
}

/** For tenants, whose calls are rationed. */
export interface CallShares {
  /** Counts one call, or says why it must wait. A repeat is a retry, or follows soon after the last call for that token. */
  take(asker: string, isRepeat: boolean): OperatorError | undefined;
  run<T>(asker: string, call: () => Promise<T>): Promise<T>;
}

export interface TokenPoolOptions {
  readonly shares?: CallShares | undefined;
  readonly clock: Clock;
  readonly callOptions: () => CallOptions;
  /** The tokens in all master Secrets that have this `poolKey`. */
  readonly stored: (key: string) => Iterable<Token>;
  /** Called when the issuer has answered, with the error if it was no token. */
  readonly wake: (asker: string, error: OperatorError | undefined) => void;
}

export function poolKey({ identity, scope }: Pick<Token, 'identity' | 'scope'>): string {
  return `${identity}/${scope}`;
}

/**
 * One token, one call and one back-off for each identity and scope, however many resources use it.
 * It never makes a reconciler wait, so an issuer that hangs holds up no other. It hands out no expired token.
 */
export class TokenPool {
  readonly #options: TokenPoolOptions;
  /** In the order in which they were last asked for. */
  readonly #entries = new Map<string, PoolEntry>();
  readonly #limiter = new FairLimiter(CALLS_IN_FLIGHT);

  constructor(options: TokenPoolOptions) {
    this.#options = options;
  }

  order(order: TokenOrder): PoolAnswer {
    const { principal, scope, asker, notBefore, requestedAt = notBefore } = order;
    const now = this.#options.clock.now();
    const key = poolKey({ identity: principal.id, scope });
    const entry = this.#entryFor(key, now);
    const isUsable = (token: Token | undefined): boolean =>
      token !== undefined && token.issuedAt >= notBefore && !isExpired(token, now) && !isNearlyDue(token, now);
    const token = isUsable(entry.token) ? entry.token : Iterator.from(this.#options.stored(key)).find(isUsable);
    if (token) return { is: 'ready', token };

    const last = entry.failures?.get(principal.route);
    const failure = last && last.since >= requestedAt ? last : undefined;
    if (entry.call) return join(entry.call, asker, failure?.error);
    if (failure && failure.backoff.remainingMs > 0)
      return { is: 'failed', retryInMs: failure.backoff.remainingMs, lastError: failure.error };
    return this.#ask(key, entry, order, failure?.error);
  }

  /** From now on it is found in a master Secret, and need not be held twice. */
  markStored(token: Token): void {
    const entry = this.#entries.get(poolKey(token));
    if (entry?.token?.issuedAt === token.issuedAt) entry.token = undefined;
  }

  clear(): void {
    this.#entries.clear();
  }

  #ask(key: string, entry: PoolEntry, order: TokenOrder, lastError: OperatorError | undefined): PoolAnswer {
    const now = this.#options.clock.now();
    const isRepeat = entry.isRepeating || now - (entry.calledAt ?? -Infinity) < REPEAT_MS;
    const refusal = this.#options.shares?.take(order.asker, isRepeat);
    if (refusal) {
      if (entry.calledAt === undefined) this.#entries.delete(key);
      return { is: 'failed', retryInMs: refusal.retryAfterMs ?? 0, lastError: lastError ?? refusal };
    }
    const call = (entry.call = { since: now, askers: new Set<string>() });
    entry.calledAt = now;
    void this.#call(entry, order, call);
    return join(call, order.asker, lastError);
  }

  #entryFor(key: string, now: number): PoolEntry {
    for (const [oldKey, { orderedAt }] of this.#entries) {
      if (now - orderedAt <= FORGET_AFTER_MS) break;
      this.#entries.delete(oldKey);
    }
    const entry = this.#entries.get(key) ?? { orderedAt: now };
    entry.orderedAt = now;
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    return entry;
  }

  async #call(entry: PoolEntry, order: TokenOrder, { since, askers }: IssuerCall): Promise<void> {
    const { route } = order.principal;
    try {
      const issue = (): Promise<Token> => this.#issue(order);
      entry.token = await (this.#options.shares?.run(order.asker, issue) ??
        this.#limiter.run(`${route}/${order.scope}`, issue));
      entry.failures = undefined;
      entry.isRepeating = (entry.token.renewAt ?? Infinity) - entry.token.issuedAt < REPEAT_MS;
    } catch (cause) {
      entry.isRepeating = true;
      const error = asOperatorError(cause, `get a token for ${order.scope}`);
      const backoff = entry.failures?.get(route)?.backoff ?? new Backoff(this.#options.clock);
      backoff.fail(RETRY[error.remedy], error.retryAfterMs);
      (entry.failures ??= new Map()).set(route, { error, since, backoff });
    }
    entry.call = undefined;
    for (const asker of askers) this.#options.wake(asker, entry.failures?.get(route)?.error);
  }

  async #issue({ principal, scope }: TokenOrder): Promise<Token> {
    const { clock, callOptions } = this.#options;
    const issuedAt = clock.now();
    const { username, password, expiresAt, registry, warning } = await principal.issue(scope, callOptions());
    if (expiresAt <= clock.now()) {
      const cause = "the issuer gave one that has expired; check the node's clock";
      throw new OperatorError(`get a token for ${scope}`, cause, { remedy: 'retry', reason: TOKEN_EXPIRED });
    }
    return {
      scope,
      identity: principal.id,
      ...(registry && { ownRegistry: registry }),
      ...(warning && { warning }),
      login: { username, password },
      issuedAt,
      expiresAt,
      renewAt: renewalTime(issuedAt, expiresAt, Math.random()),
    };
  }
}

function join({ since, askers }: IssuerCall, asker: string, lastError: OperatorError | undefined): PoolAnswer {
  askers.add(asker);
  return { is: 'asked', since, lastError };
}
