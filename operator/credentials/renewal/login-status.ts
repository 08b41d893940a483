import type { LoginStatus } from '../../api/logins.ts';
import type { StatusWarning } from '../../api/status.ts';
import type { OperatorError } from '../../base/errors.ts';
import { formatTime, truncate } from '../../base/text.ts';
import type { LoginSpec } from '../issuers/issuer.ts';
import { RenewalError } from './renewer.ts';
import { isExpired, loginsOf, slotsFor, type Token } from './tokens.ts';

const MAX_MESSAGE_LENGTH = 1024;

export interface LoginFacts {
  readonly tokens: readonly Token[];
  /** Why the last renewal failed. */
  readonly error: OperatorError | undefined;
  readonly now: number;
}

export function loginStatusOf(login: LoginSpec, { tokens, error, now }: LoginFacts): LoginStatus {
  const slots = slotsFor({ logins: [login] }, tokens);
  const held = slots.flatMap((slot) => slot.held ?? []);
  const expiresAt = Math.min(...held.map((token) => token.expiresAt ?? Infinity));
  // A failure of the whole pass, such as a master Secret that cannot be written, is every login's.
  const failure = error instanceof RenewalError && error.byLogin ? error.byLogin.get(login.id) : error;
  const problem =
    failure?.message ??
    (held.length < slots.length ? 'There is no login yet' : undefined) ??
    (held.some((token) => isExpired(token, now)) ? `It expired at ${formatTime(expiresAt)}` : undefined);
  const passed = held.find(({ check }) => check?.result === 'passed')?.check;
  return {
    registries: slots.flatMap(({ scope, held: token }) =>
      token?.entries ? loginsOf(scope, token).map(({ registry }) => registry) : scope.registries,
    ),
    issuer: login.issuer ?? '',
    audience: login.audience,
    ready: problem === undefined,
    message: truncate(problem ?? (passed ? `It can pull ${passed.image}` : 'It is current'), MAX_MESSAGE_LENGTH),
    expiresAt: expiresAt === Infinity ? undefined : formatTime(expiresAt),
  };
}

export function warningsOf({ warning, check }: Token): StatusWarning[] {
  // A check that passed has a cause if it would have passed with no login.
  const isUnproven = check?.cause !== undefined && check.result !== 'refused';
  const unproven = isUnproven && `${check.image} does not show that the login works: ${check.cause}`;
  return [...(warning ? [warning] : []), ...(unproven ? [{ reason: 'NotVerified', message: unproven }] : [])];
}
