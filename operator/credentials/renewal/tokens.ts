import * as z from 'zod';
import type { Login } from '../../registry/logins.ts';
import type { TokenScope } from '../../registry/token-scopes.ts';
import type { LoginSpec } from '../issuers/issuer.ts';

const storedToken = z.object({
  /** Which of the resource's logins it is for. */
  loginId: z.string().optional(),
  scope: z.string(),
  /** A digest of who asked for it. */
  identity: z.string(),
  /** The registry that the issuer named. */
  ownRegistry: z.string().optional(),
  /** Absent once a token for a public registry has expired. */
  login: z.object({ username: z.string(), password: z.string() }).optional(),
  /** In place of `login`, for logins that were copied. */
  entries: z.array(z.object({ registry: z.string(), username: z.string(), password: z.string() })).optional(),
  /** Registries that their source lists with no login. */
  skipped: z.array(z.string()).optional(),
  /** The last result of `verify`. */
  check: z
    .object({ image: z.string(), result: z.enum(['passed', 'refused', 'unproven']), cause: z.string().optional() })
    .optional(),
  /** It was refused, and taken for want of any other. While it is refused, a copy keeps the login that it has. */
  isStopgap: z.literal(true).optional(),
  /** What the issuer had to say about it. */
  warning: z.object({ reason: z.string(), message: z.string() }).optional(),
  issuedAt: z.number(),
  /** Both are absent for logins that were copied. */
  expiresAt: z.number().optional(),
  renewAt: z.number().optional(),
  /** The value of the reconcile-requested-at annotation when it was taken. */
  request: z.string().optional(),
  /** Digests of the login's access and of who the resource delivered to, when that access last led to this identity. */
  terms: z.object({ access: z.string(), audience: z.string() }).optional(),
});
export type Token = z.output<typeof storedToken>;

/** Names are used again, by whoever comes next, and UIDs are not. */
const tokenHolder = z.object({
  namespace: z.string(),
  namespaceUid: z.string(),
  resourceUid: z.string(),
  /** Empty if the resource names no account. */
  accountUid: z.string(),
});
export type TokenHolder = z.output<typeof tokenHolder>;

/** What a master Secret stores. Times are milliseconds since the epoch. */
export const tokenMaster = z.object({
  version: z.literal(1),
  tokens: z.array(storedToken),
  holder: tokenHolder.optional(),
});
export type TokenMaster = z.output<typeof tokenMaster>;

/** The tokens that a resource wants. */
export interface RenewalSpec {
  readonly logins: readonly LoginSpec[];
  /** A digest of who gets them. */
  readonly audienceDigest: string;
}

/** One token that a resource wants, and the one that it holds for that. */
export interface TokenSlot {
  readonly login: LoginSpec;
  readonly scope: TokenScope;
  readonly held: Token | undefined;
}

export function slotsFor({ logins }: Pick<RenewalSpec, 'logins'>, tokens: readonly Token[]): TokenSlot[] {
  return logins.flatMap((login) =>
    login.scopes.map((scope) => ({
      login,
      scope,
      held: tokens.find((token) => token.loginId === login.id && token.scope === scope.name),
    })),
  );
}

export function isExpired({ expiresAt = Infinity }: Pick<Token, 'expiresAt'>, now: number): boolean {
  return now >= expiresAt;
}

/** The entries that a token makes in a pull Secret. */
export function loginsOf({ registries }: TokenScope, { login, entries, ownRegistry, expiresAt }: Token): Login[] {
  if (entries) return entries.map((entry) => ({ ...entry, expiresAt }));
  const served = registries.length > 0 || !ownRegistry ? registries : [ownRegistry];
  return login ? served.map((registry) => ({ registry, ...login, expiresAt })) : [];
}

/** A token of an identity that the resource has given up serves on, but reaches nobody who was not to have it. */
export function deliverableToken({ login, held }: TokenSlot, { audienceDigest }: RenewalSpec): Token | undefined {
  const { access = login.accessDigest, audience } = held?.terms ?? {};
  return access === login.accessDigest || audience === audienceDigest ? held : undefined;
}

/** An expired token makes pulls from a public registry fail that would work with none. Elsewhere it does no harm. */
export function withoutLapsedLogin(token: Token, { isPublic, isShared }: TokenScope, now: number): Token {
  if (!(isPublic || isShared) || !isExpired(token, now)) return token;
  const { login: _, ...rest } = token;
  return rest;
}
