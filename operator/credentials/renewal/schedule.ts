import type { Token } from './tokens.ts';

const FIRST_REPLACEMENT_MS = 60_000;

/** Close enough to its time to be renewed along with another token, so that the copies are written once. */
export function isNearlyDue({ issuedAt, renewAt }: Token, now: number): boolean {
  return renewAt !== undefined && now >= renewAt - (renewAt - issuedAt) / 8;
}

/** Whether somebody has asked for a renewal since the token was taken. */
export function isForced(held: Token | undefined, request: string | undefined): boolean {
  return held !== undefined && request !== undefined && held.request !== request;
}

export interface DueFacts {
  /** Who the login is now. */
  readonly identity: string;
  readonly request: string | undefined;
  /** All the tokens that the resource holds and still wants. */
  readonly siblings: readonly Token[];
  readonly now: number;
}

export function needsNewToken(held: Token | undefined, { identity, request, siblings, now }: DueFacts): boolean {
  if (!held || held.identity !== identity || isForced(held, request)) return true;
  return isNearlyDue(held, now) && siblings.some(({ renewAt = Infinity }) => now >= renewAt);
}

/**
 * For an issued token that the registry refuses: the time from which a token counts as a new try at replacing it.
 * There is one try each time that its age doubles, so the back-off outlasts a restart, and all that hold it share a call.
 */
export function replacementTime(held: Token | undefined, now: number): number | undefined {
  if (held?.check?.result !== 'refused' || held.renewAt === undefined) return undefined;
  const doublings = Math.floor(Math.log2((now - held.issuedAt) / FIRST_REPLACEMENT_MS));
  return doublings >= 0 ? held.issuedAt + FIRST_REPLACEMENT_MS * 2 ** doublings : undefined;
}

/** When the next of these tokens falls due or expires. */
export function nextDeadline(tokens: readonly Token[], now: number): number {
  return Math.min(
    ...tokens.flatMap(({ renewAt = 0, expiresAt = 0 }) => [renewAt, expiresAt]).filter((time) => time > now),
  );
}
