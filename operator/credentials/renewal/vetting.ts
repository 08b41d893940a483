import { needsPerson, type OperatorError } from '../../base/errors.ts';
import type { CheckResult } from '../issuers/issuer.ts';
import { isExpired, loginsOf, type Token, type TokenSlot } from './tokens.ts';
import type { CheckOrder, CheckState } from './verifier.ts';

export interface VettingFacts {
  readonly check: (order: CheckOrder) => CheckState;
  /** If not, a new token is offered only because the held one is refused, and must pass to replace it. */
  readonly isDue: boolean;
  readonly notBefore: number;
  readonly now: number;
}

/** What becomes of one slot. */
export interface Vetted {
  /** The token to store: the new one if `isNew`, or else the one that it holds. */
  readonly token: Token | undefined;
  readonly isNew: boolean;
  readonly error?: OperatorError | undefined;
  /** Since when a registry's first answer about a login is awaited. */
  readonly awaitedSince?: number | undefined;
  readonly nextAt: number;
}

interface Tried extends Pick<CheckState, 'nextAt' | 'deferral'> {
  readonly token: Token;
  readonly awaitedSince?: number | undefined;
}

/** Decides whether a new token replaces the one that a slot holds. A working login is never given up for a worse one. */
export function vet(slot: TokenSlot, offered: Token | undefined, facts: VettingFacts): Vetted {
  const held = slot.held && tryOut(slot, slot.held, facts);
  // A token from the pool may bring the result of another resource's check.
  const fresh = offered && tryOut(slot, { ...offered, check: undefined }, facts);
  const kept = { token: undefined, nextAt: Infinity, ...held, isNew: false, error: refusalOf(held?.token) };
  if (!fresh) return kept;

  const hasLapsed = held !== undefined && isExpired(held.token, facts.now);
  const waiting = hasLapsed ? undefined : whileUnchecked(kept, fresh, facts);
  if (waiting) return waiting;
  const error = refusalOf(fresh.token) ?? lossOf(fresh.token, kept.token);
  if (!error) return { ...fresh, token: { ...fresh.token, isStopgap: undefined }, isNew: true };
  const isHeldWorking = held && !hasLapsed && !kept.error;
  if (isHeldWorking) return { ...kept, error, nextAt: Math.min(kept.nextAt, fresh.nextAt) };
  return { ...fresh, token: { ...fresh.token, isStopgap: mayCopiesWork(kept.token) }, isNew: true, error };
}

/** Undefined once the registry has answered or, for a token that is not due, has accepted the new one. */
function whileUnchecked(kept: Vetted, fresh: Tried, { isDue }: VettingFacts): Vetted | undefined {
  const { token, awaitedSince, deferral } = fresh;
  const nextAt = Math.min(kept.nextAt, fresh.nextAt);
  if (deferral) return { ...kept, error: deferral, nextAt };
  if (awaitedSince !== undefined) return { ...kept, awaitedSince };
  return isDue || token.check?.result === 'passed' ? undefined : { ...kept, nextAt };
}

/** With no token before this one, nobody knows what the copies hold: the master may be lost, or they may be adopted. */
function mayCopiesWork(before: Token | undefined): true | undefined {
  return !before || (before.isStopgap && before.expiresAt === undefined) || undefined;
}

function tryOut({ login: { verification }, scope }: TokenSlot, token: Token, facts: VettingFacts): Tried {
  const login = verification?.choose(loginsOf(scope, token));
  if (!verification || (!login && !token.entries)) return { token: { ...token, check: undefined }, nextAt: Infinity };
  const { image } = verification;
  const withResult = (found: CheckResult | undefined): Token => ({ ...token, check: found && { ...found, image } });
  if (!login)
    return { token: withResult({ result: 'refused', cause: 'the Secret has no login for it' }), nextAt: Infinity };
  if (isExpired(token, facts.now)) return { token, nextAt: Infinity };

  const stored = token.check?.image === image ? token.check : undefined;
  const { last, startedAt, nextAt, deferral } = facts.check({
    verification,
    login,
    stored,
    notBefore: facts.notBefore,
  });
  const isAwaited = nextAt === Infinity && (!last || facts.notBefore > 0);
  return {
    token: withResult(last),
    nextAt,
    awaitedSince: isAwaited ? startedAt : undefined,
    deferral: last ? undefined : deferral,
  };
}

function refusalOf(token: Token | undefined): OperatorError | undefined {
  if (token?.check?.result !== 'refused') return undefined;
  const cause = `the login is refused (${token.check.cause}); check it, its rights and the image's name`;
  return needsPerson(`verify ${token.check.image}`, cause, 'LoginRefused');
}

function lossOf({ skipped = [], scope }: Token, held: Token | undefined): OperatorError | undefined {
  const lost = held?.entries?.find(({ registry }) => skipped.includes(registry));
  return (
    lost && needsPerson(`read ${scope}`, `its entry for ${lost.registry} no longer holds a login`, 'SourceInvalid')
  );
}
