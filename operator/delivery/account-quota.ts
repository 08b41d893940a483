import type { Quota } from '../kube/cache/cache.ts';
import type { CachedAccount } from '../model/accounts.ts';

/**
 * Which of a namespace's accounts the cache holds. A list comes in the order of names, so after a restart the first
 * to come need not be those in use. These go first, but are not exempt: a tenant can label or stamp any number.
 */
export function accountQuota(max: number): Quota<CachedAccount> {
  return { max, isExempt: ({ name }) => name === 'default', order: (a, b) => priorityOf(b) - priorityOf(a) };
}

/** Without an identity a renewal fails, which is worse than an entry that is not looked after. */
function priorityOf({ identityUid, attached, isPartial }: CachedAccount): number {
  if (identityUid !== undefined) return 2;
  return attached.size > 0 || isPartial ? 1 : 0;
}
