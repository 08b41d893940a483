import * as z from 'zod';
import { harborAccess } from '../../api/harbor.ts';
import type { Need, SuppliedNeed } from './assignment.ts';

const robot = z.object({
  id: z.number(),
  /** With Harbor's prefix and the project, as it logs in. */
  name: z.string(),
  project: z.string(),
  /** Absent if it never expires. */
  expiresAt: z.number().optional(),
});

const login = robot.extend({
  host: z.string(),
  projectId: z.number(),
  password: z.string(),
  issuedAt: z.number(),
  /** Absent for a robot that the user supplied, which is never replaced or deleted. */
  renewAt: z.number().optional(),
  /** The value of the server's reconcile-requested-at annotation when it was made. */
  request: z.string().optional(),
  /** A namespace that is made again under its old name may have another tenant. */
  namespaceUid: z.string().optional(),
});

/** A robot of ours that has a successor. It gets its time once the successor is in the Secret. */
const retired = robot.extend({ deleteAt: z.number().optional(), host: z.string().optional() });

/**
 * What a master Secret stores: one namespace's robots on one server or, with no namespace, those that all share.
 * Times are milliseconds since the epoch.
 */
export const keyringSchema = z.object({
  version: z.literal(1),
  namespace: z.string().optional(),
  logins: z.array(login),
  retired: z.array(retired),
  /** Harbor's verdict on a supplied robot. It is stored so that every replica's webhook knows it. */
  rejection: z.object({ project: z.string(), robotId: z.number(), message: z.string() }).optional(),
  /** Projects that a stranger created. They are stored so that no replica's webhook sends a pod there. */
  untrustedProjects: z.array(z.string()).optional(),
  /** The accounts that the namespace last named without a mistake, unless that is just `default`. */
  accounts: z.array(z.string()).readonly().optional(),
  /** In the shared keyring: whether the server is or has been the default. */
  wasDefault: z.literal(true).optional(),
  /** In the shared keyring: the proxy caches that Harbor lets anybody pull from. */
  publicProjects: z.array(z.string()).optional(),
  /** In the shared keyring: how to reach Harbor to delete robots, once the resource that said so is gone. */
  access: harborAccess.optional(),
});

export type Robot = z.output<typeof robot>;
export type RobotLogin = z.output<typeof login>;
export type Retired = z.output<typeof retired>;
export type Keyring = z.output<typeof keyringSchema>;

/** Whose keyring: a server's name and, unless it is the shared one, a namespace. */
export interface RobotOwner {
  readonly server: string;
  readonly namespace: string | undefined;
}

export function keyringKey({ server, namespace = '' }: RobotOwner): string {
  return `${server}/${namespace}`;
}

export function emptyKeyring({ namespace }: RobotOwner): Keyring {
  return { version: 1, namespace, logins: [], retired: [] };
}

export function isSupplied({ renewAt }: RobotLogin): boolean {
  return renewAt === undefined;
}

export function meets(held: RobotLogin, need: Need): boolean {
  return (
    held.project === need.project &&
    ('robotId' in need ? isSupplied(held) && held.id === need.robotId : !isSupplied(held))
  );
}

/** A namespace that was made again under its old name never gets what its last tenant had. */
export function loginOf(keyring: Keyring | undefined, need: Need, namespaceUid: string): RobotLogin | undefined {
  return keyring?.logins.find((held) => meets(held, need) && held.namespaceUid === namespaceUid);
}

/** The proxy caches that have no login in the shared keyring, and are not known to be public. */
export function missingProxyProjects(shared: Keyring | undefined, projects: readonly string[]): string[] {
  const { logins = [], publicProjects = [] } = shared ?? {};
  return projects.filter((name) => !publicProjects.includes(name) && !logins.some(({ project }) => project === name));
}

export function isUntrusted(keyring: Keyring | undefined, project: string): boolean {
  return keyring?.untrustedProjects?.includes(project) ?? false;
}

export function rejectionOf(keyring: Keyring | undefined, { project, robotId }: SuppliedNeed): string | undefined {
  const rejection = keyring?.rejection;
  return rejection?.project === project && rejection.robotId === robotId ? rejection.message : undefined;
}

/** What a login of ours should be by now. */
export type Expectation = Pick<RobotLogin, 'host' | 'request' | 'namespaceUid'>;

export function isDue(held: RobotLogin, { host, request, namespaceUid }: Expectation, now: number): boolean {
  const isForced = request !== undefined && held.request !== request;
  return isForced || now >= (held.renewAt ?? Infinity) || held.host !== host || held.namespaceUid !== namespaceUid;
}

/** Takes logins out of use. Ours then wait to be deleted, and a supplied one is only forgotten. */
export function retire(keyring: Keyring, isOut: (held: RobotLogin) => boolean): Keyring {
  const ours = keyring.logins.filter((held) => isOut(held) && !isSupplied(held));
  return {
    ...keyring,
    logins: keyring.logins.filter((held) => !isOut(held)),
    retired: [
      ...keyring.retired,
      ...ours.map(({ id, name, project, expiresAt, host }) => ({ id, name, project, expiresAt, host })),
    ],
  };
}

const OVERLAP_MS = 3600_000;

/** An hour, for pulls under way and for whoever copies the Secret on, or half of the life that the robot has left. */
export function overlapEnd({ expiresAt = Infinity }: Robot, now: number): number {
  return now + Math.max(0, Math.min(OVERLAP_MS, Math.round((expiresAt - now) / 2)));
}

/** A robot whose successor never reaches the Secret stays for as long as it works. */
export function deletionTime({ deleteAt, expiresAt }: Retired): number {
  return deleteAt ?? expiresAt ?? Infinity;
}
