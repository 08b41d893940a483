import type { Token } from './tokens.ts';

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

/** When the next of these tokens falls due or expires. */
export function nextDeadline(tokens: readonly Token[], now: number): number {
  return Math.min(
    ...tokens.flatMap(({ renewAt = 0, expiresAt = 0 }) => [renewAt, expiresAt]).filter((time) => time > now),
  );
}
