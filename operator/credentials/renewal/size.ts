import { needsPerson } from '../../base/errors.ts';
import { loginsOf, type Token, type TokenSlot } from './tokens.ts';
import type { Vetted } from './vetting.ts';

/** Kubernetes' limit for a Secret, and a tenant's: each replica holds every pull Secret in memory. */
const MAX_KIB = { administrator: 1024, tenant: 128 };
/** Each login stands in a pull Secret twice, once as base64. */
const BYTES_PER_BYTE = 1 + 4 / 3;
const BYTES_PER_ENTRY = 45;
/** About what an entry costs in memory, however short it is, and whether it is delivered or skipped. */
const MIN_TENANT_ENTRY_BYTES = 512;

/** Turns down the new tokens that would make the pull Secret too large, so that the other logins still renew. */
export function withinSize<Slot extends TokenSlot & Vetted>(
  slots: readonly Slot[],
  isTenant: boolean,
): readonly Slot[] {
  if (!slots.some(({ isNew }) => isNew)) return slots;
  const maxKib = MAX_KIB[isTenant ? 'tenant' : 'administrator'];
  const sizeOf = (slot: TokenSlot, token: Token | undefined): number =>
    token ? bytesOf(slot, token, isTenant ? MIN_TENANT_ENTRY_BYTES : 0) : 0;
  let room = maxKib * 1024 - slots.reduce((sum, slot) => sum + sizeOf(slot, slot.held), 0);
  return slots.map((slot) => {
    const growth = sizeOf(slot, slot.token) - sizeOf(slot, slot.held);
    if (growth <= Math.max(0, room)) {
      room -= growth;
      return slot;
    }
    const cause = `the pull Secret would be larger than ${maxKib} KiB; move some registries to another resource`;
    const error = needsPerson(`add the login for ${slot.scope.name}`, cause, 'SecretTooLarge');
    return { ...slot, token: slot.held, isNew: false, error };
  });
}

function bytesOf({ scope }: TokenSlot, token: Token, leastPerEntry: number): number {
  const entries = loginsOf(scope, token).map(
    ({ registry, username, password }) =>
      BYTES_PER_ENTRY + registry.length + BYTES_PER_BYTE * Buffer.byteLength(JSON.stringify(username + password)),
  );
  const skipped = (token.skipped?.length ?? 0) * leastPerEntry;
  return entries.reduce((sum, bytes) => sum + Math.max(bytes, leastPerEntry), skipped);
}
