import { compareText } from '../base/text.ts';
import { isSameResource, type Owner } from './owner.ts';
import type { SecretContent } from './secret-content.ts';

/** A name that a resource wants among the pull Secrets of some ServiceAccounts. */
export interface DesiredEntry {
  readonly owner: Owner;
  readonly name: string;
}

/** A Secret that a resource wants in a namespace. */
export interface DesiredSecret extends DesiredEntry {
  /** When the resource was created. */
  readonly since: string;
  /** Undefined until there is a credential. Accounts get the name all the same, and a copy that exists stays. */
  readonly content: SecretContent | undefined;
  /** Absent for a Secret that is not for pods. */
  readonly attachesTo?: (account: string) => boolean;
  /** Another tool's pull Secret of this name is taken over. */
  readonly adopts?: boolean;
}

/**
 * Of two resources that want one name, an administrator's has it before a tenant's, and then the older, whatever its
 * kind. Creation times have whole seconds.
 */
export function byPrecedence(a: DesiredSecret, b: DesiredSecret): number {
  return (
    compareText(a.owner.namespace ?? '', b.owner.namespace ?? '') ||
    compareText(a.since, b.since) ||
    compareText(a.owner.name, b.owner.name) ||
    compareText(a.owner.kind, b.owner.kind)
  );
}

/**
 * Whether a copy is to go, given the claims on its name in order of precedence. A resource that wants the name, and is
 * suspended or has no credential yet, does not keep another's copy there.
 */
export function isUnclaimed(
  holder: Owner | undefined,
  claims: readonly DesiredSecret[],
  isSuspended: (owner: Owner) => boolean,
): boolean {
  const isReplaced = claims[0]?.content && !isSuspended(claims[0].owner);
  return !isReplaced && !claims.some(({ owner }) => isSameResource(owner, holder));
}

/** Whether a claim takes a copy even from a holder that is suspended: an administrator's does from a tenant's. */
export function overrules(claimant: Pick<Owner, 'namespace'>, holder: Pick<Owner, 'namespace'>): boolean {
  return claimant.namespace === undefined && holder.namespace !== undefined;
}

export function firstOfEachName<T extends DesiredEntry>(entries: readonly T[]): T[] {
  const seen = new Set<string>();
  return entries.filter(({ name }) => !seen.has(name) && seen.add(name));
}
