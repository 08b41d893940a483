import type { Result } from '../../kube/controller/queue.ts';
import { deletionTime, type Keyring } from '../../model/harbor/keyring.ts';

const AUDIT_INTERVAL_MS = 3600_000;
const DELIVERY_CHECK_MS = { first: 500, most: 60_000 };

/** How often Harbor is asked whether a keyring's robots are still as we left them. */
export function auditInterval({ logins }: Keyring): number {
  const lives = logins.map(({ issuedAt, expiresAt = Infinity }) => expiresAt - issuedAt);
  return Math.max(1000, Math.min(AUDIT_INTERVAL_MS, ...lives.map((life) => life / 8)));
}

/** When a keyring next needs a reconcile. With no `auditAt` its logins are not being renewed. */
export function nextReconcile({ logins, retired }: Keyring, auditAt: number | undefined, now: number): Result {
  // The longer a new login takes to arrive, the less often we look.
  const waitedMs = now - Math.max(0, ...logins.map(({ issuedAt }) => issuedAt));
  const deliveryCheck = now + Math.min(DELIVERY_CHECK_MS.most, Math.max(DELIVERY_CHECK_MS.first, waitedMs / 2));
  const times = [
    ...(auditAt === undefined
      ? []
      : [auditAt, ...logins.map(({ renewAt, expiresAt }) => renewAt ?? expiresAt ?? Infinity)]),
    ...retired.map((robot) => Math.min(deletionTime(robot), robot.deleteAt === undefined ? deliveryCheck : Infinity)),
  ];
  return times.length > 0 ? { againAfterMs: Math.max(100, Math.min(...times) - now) } : 'done';
}
