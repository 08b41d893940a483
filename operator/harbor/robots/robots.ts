import { needsPerson } from '../../base/errors.ts';
import { renewalTime } from '../../base/renewal-time.ts';
import type { Need } from '../../model/harbor/assignment.ts';
import type { Expectation, RobotLogin, Robot } from '../../model/harbor/keyring.ts';
import { describeRobot, markOf, newRobotName, type RobotMark, robotNamePrefix } from '../../model/harbor/naming.ts';
import type { HarborClient, HarborRobot, Project } from '../client/client.ts';
import { HarborRefusal } from '../client/errors.ts';
import { isLoginFor, isPulledWith, isTrusted, type ProjectTrust, untrusted } from './project-trust.ts';

const DAY_MS = 86_400_000;

export interface RobotRequest {
  readonly need: Need;
  readonly mark: RobotMark;
  readonly expectation: Expectation;
  readonly days: number;
  /** The robot that the new one replaces. */
  readonly held: RobotLogin | undefined;
  /** Undefined if the project's owner does not matter. */
  readonly trust: ProjectTrust | undefined;
}

export interface IssuedRobot {
  /** Undefined for a public proxy cache, which needs none. */
  readonly login: RobotLogin | undefined;
  /** This owner's earlier robots in the project. Some may be unknown to us, after a crash or a lost master Secret. */
  readonly predecessors: readonly Robot[];
}

/** Creates a robot, and first the project if it is the namespace's own. Harbor cannot give a robot a longer life. */
export async function issueRobot(client: HarborClient, request: RobotRequest): Promise<IssuedRobot> {
  const { need, mark, expectation, days, held } = request;
  const { project } = need;
  // Only a proxy cache may turn out to need no robot.
  if (need.is !== 'proxy') client.assertWritable();
  const found = await client.findProject(project);
  if (!found && need.is !== 'own')
    throw needsPerson(`use project ${project}`, 'Harbor has no such project', 'ProjectMissing');
  const needsNoRobot = found?.isPublic && need.is === 'proxy';
  const others = found && !needsNoRobot ? await client.listRobots(found, robotNamePrefix(mark.namespace)) : [];
  const ours = others.filter((other) => isOf(mark, other));
  if (found) await refuseIfUntrusted(client, found, ours, request);
  if (needsNoRobot) return { login: undefined, predecessors: [] };

  refuseIfDisabled(others.find(({ name }) => name === held?.name));
  const projectId = found?.id ?? (await client.createPrivateProject(project));
  const issuedAt = Date.now();
  const created = await client.createPullRobot({
    project,
    name: newRobotName(mark.namespace),
    description: describeRobot(mark),
    days,
  });
  const { id, name, secret: password, expires_at: expiresAt } = created;
  const renewAt = renewalTime(issuedAt, expiresAt ?? issuedAt + days * DAY_MS, Math.random());
  return {
    login: { id, name, project, expiresAt, projectId, password, issuedAt, renewAt, ...expectation },
    predecessors: ours.map((other) => robotOf(project, other)),
  };
}

async function refuseIfUntrusted(
  client: HarborClient,
  project: Project,
  ours: readonly HarborRobot[],
  { held, expectation, trust }: RobotRequest,
): Promise<void> {
  if (!trust || isTrusted(client, project, trust)) return;
  const isInUse = held ? isLoginFor(held, expectation.host, project, ours) : await isPulledWith(client, ours, trust);
  if (!isInUse) throw untrusted(project);
}

/** Somebody meant that, and a new robot would undo it. */
export function refuseIfDisabled(robot: HarborRobot | undefined): void {
  if (robot?.disable)
    throw needsPerson(`use robot ${robot.name}`, 'it is disabled in Harbor; enable or delete it', 'RobotDisabled');
}

function robotOf(project: string, { id, name, expires_at: expiresAt }: HarborRobot): Robot {
  return { id, name, project, expiresAt };
}

/** The robot as Harbor has it now. After a restore or a move, its id may be another's, so the name counts too. */
export async function findOurRobot(client: HarborClient, { id, name }: Robot): Promise<HarborRobot | undefined> {
  const found = await client.findRobot(id);
  // Without the prefix, which an administrator can change.
  const bare = (full: string): string => full.slice(full.lastIndexOf('+') + 1);
  return found && bare(found.name) === bare(name) ? found : undefined;
}

/** Deletes the robot only if Harbor says that it is this cluster's. A restored backup brings another cluster's. */
export async function deleteOurRobot(client: HarborClient, robot: Robot, mark: RobotMark): Promise<void> {
  client.assertWritable();
  const found = await findOurRobot(client, robot).catch((error: unknown) => {
    // After a restore of Harbor the id may be one that we may not read. An expired robot is not worth waiting for.
    if (error instanceof HarborRefusal && error.status === 403 && (robot.expiresAt ?? Infinity) < Date.now())
      return undefined;
    throw error;
  });
  if (found && isOf(mark, found)) await client.deleteRobot(robot.id);
}

function isOf({ clusterUid, server, namespace }: RobotMark, { description }: HarborRobot): boolean {
  const mark = markOf(description);
  return mark?.clusterUid === clusterUid && mark.server === server && mark.namespace === namespace;
}
