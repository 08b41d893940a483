import { HARBOR_ANNOTATIONS } from '../../api/harbor-syntax.ts';
import { formatTime } from '../../base/text.ts';
import type { SuppliedNeed } from '../../model/harbor/assignment.ts';
import type { RobotLogin } from '../../model/harbor/keyring.ts';
import type { HarborClient, HarborRobot } from '../client/client.ts';
import { HarborRefusal } from '../client/errors.ts';

const WARN_BEFORE_MS = 7 * 86_400_000;

/**
 * Checks a robot that a namespace brought along, and only ever reads. Returns its login, or why it is refused.
 * The refusal is one sentence for all that a tenant without the password should not learn.
 */
export async function verifySupplied(
  client: HarborClient,
  need: SuppliedNeed,
  password: string,
  host: string,
): Promise<RobotLogin | string> {
  const { project: name, robotId, secretName } = need;
  const robot = await client.findRobot(robotId).catch((error: unknown) => {
    if (error instanceof HarborRefusal && error.status === 403) return undefined;
    throw error;
  });
  const isUsable = robot && mayPullFrom(name, robot) && (await client.acceptsLogin({ username: robot.name, password }));
  const project = isUsable && (await client.findProject(name));
  if (!project) {
    return (
      `robot ${robotId} cannot pull from project ${name}: check that ${HARBOR_ANNOTATIONS.robot} is a project robot of ` +
      `${HARBOR_ANNOTATIONS.project}, that it is neither disabled nor expired, and that Secret ${secretName} holds its password`
    );
  }
  return {
    id: robotId,
    name: robot.name,
    project: name,
    expiresAt: robot.expires_at,
    host,
    projectId: project.id,
    password,
    issuedAt: Date.now(),
  };
}

function mayPullFrom(project: string, { permissions }: HarborRobot): boolean {
  return (permissions ?? []).some(
    ({ kind, namespace, access }) =>
      kind === 'project' &&
      [project, '*'].includes(namespace) &&
      // Who may push may pull.
      access?.some(
        ({ resource, action, effect }) =>
          resource === 'repository' && ['pull', 'push'].includes(action) && effect !== 'deny',
      ),
  );
}

/** Nobody else will replace a supplied robot, so its namespace hears of the end in time. */
export function expiryWarning({ id, expiresAt }: RobotLogin, now: number): string | undefined {
  if (expiresAt === undefined || expiresAt - now > WARN_BEFORE_MS) return undefined;
  return `Robot ${id} expires at ${formatTime(expiresAt)}; extend it in Harbor, or name another in ${HARBOR_ANNOTATIONS.robot}`;
}
