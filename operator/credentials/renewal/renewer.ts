import type { Clock } from '../../base/clock.ts';
import { asOperatorError, OperatorError } from '../../base/errors.ts';
import { digestOf } from '../../base/text.ts';
import type { CopiedIdentity, IdentitySources, LoginSpec, Principal } from '../issuers/issuer.ts';
import { isForced, needsNewToken, nextDeadline, replacementTime } from './schedule.ts';
import { withinSize } from './size.ts';
import type { PoolAnswer, TokenOrder, TokenPool } from './token-pool.ts';
import { isExpired, type RenewalSpec, slotsFor, type Token, type TokenSlot, withoutLapsedLogin } from './tokens.ts';
import type { Verifier } from './verifier.ts';
import { vet, type Vetted } from './vetting.ts';

/** The longest wait between two passes. A failure that has no back-off of its own is tried again by the next one. */
const MAX_SLEEP_MS = { failing: 60_000, sound: 900_000 };

/** One resource, as renewal sees it. */
export interface RenewalTask {
  readonly name: string;
  readonly spec: RenewalSpec;
  /** The UID of a tenant's namespace. Its tokens are shared with no other. */
  readonly tenant?: string | undefined;
  /** Its reconcile-requested-at annotation. */
  readonly request: string | undefined;
  /** What its master Secret holds. */
  readonly load: () => readonly Token[];
  readonly save: (tokens: Token[]) => Promise<void>;
  /** Called with the new tokens, once they are saved. */
  readonly onRenewed: (tokens: readonly Token[]) => void;
}

export interface RenewerOptions {
  readonly clock: Clock;
  readonly pool: TokenPool;
  readonly verifier: Verifier;
  readonly sources: IdentitySources;
  /** How long a new token waits for the resource's others, so that the copies are written once. */
  readonly gatherMs: number;
}

/** All that failed in one pass. The first failure gives the reason. */
export class RenewalError extends OperatorError {
  /** By each login's `id`. Undefined if the failure concerns them all. */
  readonly byLogin: ReadonlyMap<string | undefined, OperatorError> | undefined;

  constructor(
    errors: readonly [OperatorError, ...OperatorError[]],
    retryAfterMs: number | undefined,
    byLogin?: RenewalError['byLogin'],
  ) {
    super('renew', '', { remedy: errors[0].remedy, reason: errors[0].reason, retryAfterMs });
    this.message = [...new Set(errors.map(({ message }) => message))].join('; ');
    this.byLogin = byLogin;
  }
}

type Principals = Map<LoginSpec, Principal | CopiedIdentity | OperatorError>;

interface SlotProgress extends TokenSlot, Vetted {
  readonly identity: string | undefined;
}

/** Keeps each resource's master Secret filled with tokens that are not yet due. A token goes only for a valid one. */
export class Renewer {
  readonly #options: RenewerOptions;
  /** When this leader first saw each resource's request for a renewal. */
  readonly #requests = new Map<string, { readonly request: string; readonly seenAt: number }>();
  readonly #awaiting = new Set<string>();

  constructor(options: RenewerOptions) {
    this.#options = options;
  }

  /** Whether the resource waits for an issuer's first answer. */
  isAwaiting(name: string): boolean {
    return this.#awaiting.has(name);
  }

  forget(name: string): void {
    this.#requests.delete(name);
    this.#awaiting.delete(name);
    this.#options.verifier.forget(name);
  }

  clear(): void {
    for (const state of [this.#requests, this.#awaiting, this.#options.pool, this.#options.verifier]) state.clear();
  }

  /** Returns how long to wait until the next pass. It throws if a login fails, after it has saved the others. */
  async renew(task: RenewalTask): Promise<number> {
    const { clock, gatherMs } = this.#options;
    const requestedAt = this.#firstSeen(task.name, task.request);
    const principals = await this.#principalsOf(task);
    // Read once: a deadline between two readings would be neither due in this pass nor planned for the next.
    const now = clock.now();
    const slots = withinSize(this.#orderDue(task, principals, { now, requestedAt }), task.tenant !== undefined);
    const awaited = slots.filter(({ awaitedSince, error }) => awaitedSince !== undefined && !error);
    const gatherUntil = Math.max(0, ...awaited.map(({ awaitedSince = 0 }) => awaitedSince + gatherMs));
    const news = slots.filter(({ isNew }) => isNew);
    const isGathering = now < gatherUntil && news.length > 0 && news.every((slot) => mayWait(slot, gatherUntil));
    const tokens = isGathering ? [] : slots.flatMap((slot) => storedForm(slot, task, now) ?? []);
    const errors = slots.flatMap(({ error }) => error ?? []);

    this.#awaiting.add(task.name);
    if (tokens.length > 0) await this.#save(task, tokens, errors);
    if (!isGathering && news.length > 0) task.onRenewed(news.flatMap(({ token }) => token ?? []));
    if (!isGathering && awaited.length === 0) this.#awaiting.delete(task.name);

    const latest = now + MAX_SLEEP_MS[errors.length > 0 ? 'failing' : 'sound'];
    const deadlines = [latest, nextDeadline(tokens, now), ...slots.map(({ nextAt }) => nextAt)];
    const delayMs = Math.max(0, (isGathering ? gatherUntil : Math.min(...deadlines)) - clock.now());
    const [first, ...rest] = errors;
    if (!first) return delayMs;
    const byLogin = new Map(slots.flatMap(({ login, error }) => (error ? [[login.id, error] as const] : [])));
    throw new RenewalError([first, ...rest], delayMs, byLogin);
  }

  async #principalsOf({ spec, tenant }: RenewalTask): Promise<Principals> {
    const { sources } = this.#options;
    const principals: Principals = new Map();
    const confine = (principal: Principal | CopiedIdentity): typeof principal =>
      tenant ? { ...principal, id: digestOf([tenant, principal.id]) } : principal;
    for (const login of spec.logins) principals.set(login, await login.resolve(sources).then(confine, asIdentityError));
    return principals;
  }

  #orderDue(
    { name, spec, request, load }: RenewalTask,
    principals: Principals,
    { now, requestedAt }: { readonly now: number; readonly requestedAt: number },
  ): SlotProgress[] {
    const slots = slotsFor(spec, load());
    const check = this.#options.verifier.begin(name);
    const facts = { request, siblings: slots.flatMap(({ held }) => held ?? []), now };
    return slots.map((slot) => {
      const principal = principals.get(slot.login);
      if (!principal || principal instanceof OperatorError)
        return { ...slot, identity: undefined, token: slot.held, isNew: false, error: principal, nextAt: Infinity };
      const notBefore = isForced(slot.held, request) ? requestedAt : 0;
      const isDue = needsNewToken(slot.held, { ...facts, identity: principal.id });
      const issuedFrom = isDue ? notBefore : replacementTime(slot.held, now);
      const answer =
        issuedFrom === undefined
          ? undefined
          : this.#order(principal, { scope: slot.scope.name, asker: name, notBefore: issuedFrom, requestedAt });
      const vetted = vet(slot, answer?.is === 'ready' ? answer.token : undefined, { check, isDue, notBefore, now });
      return { ...slot, ...withAnswer(vetted, answer, now), identity: principal.id };
    });
  }

  #order(principal: Principal | CopiedIdentity, order: Omit<TokenOrder, 'principal'>): PoolAnswer {
    const { clock, pool } = this.#options;
    if (!('copied' in principal)) return pool.order({ principal, ...order });
    const { id: identity, copied } = principal;
    return { is: 'ready', token: { scope: order.scope, identity, ...copied, issuedAt: clock.now() } };
  }

  #firstSeen(name: string, request: string | undefined): number {
    const [known, now] = [this.#requests.get(name), this.#options.clock.now()];
    if (request !== undefined && known?.request !== request) this.#requests.set(name, { request, seenAt: now });
    // The clock was set back. Every answer would look older than the request, and be asked for again at once.
    else if (known && known.seenAt > now) this.#requests.set(name, { ...known, seenAt: now });
    return this.#requests.get(name)?.seenAt ?? 0;
  }

  async #save({ save, tenant }: RenewalTask, tokens: Token[], errors: readonly OperatorError[]): Promise<void> {
    try {
      await save(tokens);
      // Tenants' are too many to hold twice. An administrator's stay for a while, to put a lost master back.
      if (tenant) for (const token of tokens) this.#options.pool.markStored(token);
    } catch (cause) {
      const error = asOperatorError(cause, 'write the master Secret');
      throw error.remedy === 'waiting' ? error : new RenewalError([error, ...errors], error.retryAfterMs);
    }
  }
}

/** A cache that is behind is no fault of the login's. Anything else is tried again with the next pass. */
function asIdentityError(cause: unknown): OperatorError {
  const error = asOperatorError(cause, 'find the identity');
  if (error.remedy === 'waiting') throw error;
  return error;
}

function withAnswer(vetted: Vetted, answer: PoolAnswer | undefined, now: number): Vetted {
  if (!answer || answer.is === 'ready') return vetted;
  const error = answer.lastError ?? vetted.error;
  if (answer.is === 'asked') return { ...vetted, error, awaitedSince: answer.since };
  return { ...vetted, error, nextAt: Math.min(vetted.nextAt, now + answer.retryInMs) };
}

/** Not if the token that it replaces would expire meanwhile. */
function mayWait({ held }: SlotProgress, until: number): boolean {
  return !held || !isExpired(held, until);
}

function storedForm(slot: SlotProgress, { spec, request }: RenewalTask, now: number): Token | undefined {
  const { login, scope, identity, isNew } = slot;
  const token = slot.token && isNew ? { ...slot.token, loginId: login.id, request } : slot.token;
  if (!token) return undefined;
  const terms =
    token.identity === identity ? { access: login.accessDigest, audience: spec.audienceDigest } : token.terms;
  return withoutLapsedLogin({ ...token, terms }, scope, now);
}
