import type { Result } from '../../kube/controller/queue.ts';
import type { Need } from '../../model/harbor/assignment.ts';
import { deletionTime, type Keyring, meets } from '../../model/harbor/keyring.ts';

const AUDIT_INTERVAL_MS = 3600_000;
const DELIVERY_CHECK_MS = { first: 500, most: 60_000 };

/** How often Harbor is asked whether a keyring's robots are still as we left them. */
export function auditInterval({ logins }: Keyring): number {
  const lives = logins.map(({ issuedAt, expiresAt = Infinity }) => expiresAt - issuedAt);
  return Math.max(1000, Math.min(AUDIT_INTERVAL_MS, ...lives.map((life) => life / 8)));
}

/** When a keyring next needs a reconcile. A login that is only retained is not renewed, so its expiry calls for none. */
export function nextReconcile(
  { logins, retired }: Keyring,
  needs: readonly Need[],
  auditAt: number,
  now: number,
): Result {
  // The longer a new login takes to arrive, the less often we look.
  const waitedMs = now - Math.max(0, ...logins.map(({ issuedAt }) => issuedAt));
  const deliveryCheck = now + Math.min(DELIVERY_CHECK_MS.most, Math.max(DELIVERY_CHECK_MS.first, waitedMs / 2));
  const renewed = logins.filter((login) => needs.some((need) => need.is !== 'retained' && meets(login, need)));
  const times = [
    ...(needs.length > 0 ? [auditAt] : []),
    ...renewed.map(({ renewAt, expiresAt }) => renewAt ?? expiresAt ?? Infinity),
    ...retired.map((robot) => Math.min(deletionTime(robot), robot.deleteAt === undefined ? deliveryCheck : Infinity)),
  ];
  return times.length > 0 ? { againAfterMs: Math.max(100, Math.min(...times) - now) } : 'done';
}
