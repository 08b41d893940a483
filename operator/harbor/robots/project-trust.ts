import type { BasicAuth } from '../../base/basic-auth.ts';
import { needsPerson } from '../../base/errors.ts';
import type { RobotLogin } from '../../model/harbor/keyring.ts';
import type { HarborClient, HarborRobot, Project } from '../client/client.ts';

export const UNTRUSTED_PROJECT = 'UntrustedProject';

/** Harbor's first administrator, who also owns every project that a robot creates. */
const ADMIN_USER_ID = 1;

export interface ProjectTrust {
  readonly trustedOwners: readonly string[];
  /** The logins in the namespace's own Secret. They are read only if nothing else speaks for the project. */
  readonly deliveredLogins: () => Promise<readonly BasicAuth[]>;
}

/** By default any Harbor user may create a project, and whoever owns one chooses its images. */
export function isTrusted(client: HarborClient, project: Project, { trustedOwners }: ProjectTrust): boolean {
  const { ownerId, ownerName, isProxyCache } = project;
  // Only an administrator can create a proxy cache, and nobody can push to one.
  if (ownerId === ADMIN_USER_ID || isProxyCache) return true;
  return ownerName !== undefined && [client.username, ...trustedOwners].includes(ownerName);
}

/** Whether the login is for this very project. Harbor never gives the id of a deleted project to another. */
export function isLoginFor(held: RobotLogin, host: string, { id }: Project, robots: readonly HarborRobot[]): boolean {
  return held.projectId === id && (held.host === host || robots.some(({ name }) => name === held.name));
}

/**
 * Whether the namespace already pulls with one of these robots, which shows that a project is in use once its master
 * Secret is lost. A project's owner can forge a robot's name and description, but not the password in the namespace.
 */
export async function isPulledWith(
  client: HarborClient,
  robots: readonly HarborRobot[],
  { deliveredLogins }: ProjectTrust,
): Promise<boolean> {
  if (robots.length === 0) return false;
  const login = (await deliveredLogins()).find(({ username }) => robots.some(({ name }) => name === username));
  return login !== undefined && client.acceptsLogin(login);
}

export function untrusted({ name, ownerId, ownerName }: Project): Error {
  const owner = ownerName === undefined ? `${ownerId}, who was deleted,` : JSON.stringify(ownerName.slice(0, 255));
  const otherFix = ownerName === undefined ? '' : ", or add that name to the server's trustedOwners";
  return needsPerson(
    `use project ${name}`,
    `Harbor user ${owner} created it, and so chooses its images; delete the project${otherFix}`,
    UNTRUSTED_PROJECT,
  );
}
