import { HARBOR_SERVER_CONFIGURATION } from '../../api/harbor.ts';
import { OPERATOR_NAME } from '../../api/names.ts';
import { OperatorError } from '../../base/errors.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import type { Result } from '../../kube/controller/queue.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { markOf, type RobotMark } from '../../model/harbor/naming.ts';
import type { HarborRobot, Project } from '../client/client.ts';
import type { HarborConnection } from '../client/connection.ts';
import type { HarborConnections } from '../client/connections.ts';
import { HarborRefusal, Unavailable } from '../client/errors.ts';
import type { HarborSource } from '../source.ts';
import { desiredRobotsOf } from './desired-robots.ts';

const INTERVAL_MS = 6 * 3600_000;
/** A retry looks through every project again. */
const RETRY_MS = 600_000;
const ADMINISTRATOR = { tenant: undefined };

export interface SweepParts {
  readonly runtime: Runtime;
  readonly source: HarborSource;
  readonly state: DeliveryState;
  readonly connections: HarborConnections;
}

/**
 * Finds the robots that no keyring knows and no rotation will come across: those whose namespace went while their
 * master Secret was lost or not yet written. Harbor can list robots only by project, so this makes one call at a time.
 */
export async function sweepServer(parts: SweepParts, server: string): Promise<Result> {
  const { source, state, connections } = parts;
  if (source.servers.cache.get({ name: server })?.spec.suspend !== false) return 'done';
  const connection = await connections.to(server);
  const projects = await connection.use(ADMINISTRATOR, (client) => client.listProjects());
  const inUse = new Set(
    state.namespaces.all().flatMap((namespace) => {
      const assignment = source.assignmentOf(namespace);
      const isOwnHere =
        assignment.is === 'served' && assignment.server.metadata.name === server && assignment.need?.is === 'own';
      return isOwnHere ? [assignment.need.project] : [];
    }),
  );
  let failure: OperatorError | undefined;
  for (const project of projects.filter(({ name }) => !inUse.has(name))) {
    try {
      await sweepProject(parts, connection, server, project);
    } catch (error) {
      // One project's failure does not hide the strays of the others.
      if (!(error instanceof Unavailable || error instanceof HarborRefusal)) throw error;
      failure ??= error;
    }
  }
  if (failure)
    throw new OperatorError(`sweep Harbor ${server}`, failure.message, {
      remedy: failure.remedy,
      reason: failure.reason,
      retryAfterMs: RETRY_MS,
    });
  return { againAfterMs: INTERVAL_MS };
}

async function sweepProject(
  parts: SweepParts,
  connection: HarborConnection,
  server: string,
  project: Project,
): Promise<void> {
  const { runtime, source, state } = parts;
  const robots = await connection
    .use(ADMINISTRATOR, (client) => client.listRobots(project, `${OPERATOR_NAME}-`))
    .catch((error: unknown) => {
      // Where we may not list robots, we made none.
      if (error instanceof HarborRefusal && error.status < 500) return [];
      throw error;
    });
  for (const robot of robots) {
    const mark = markOf(robot.description);
    if (mark?.clusterUid !== state.clusterUid || mark.server !== server) continue;
    const isStillStray = (): boolean => isStray(parts, mark, project.name, robot);
    // A robot from before a reinstall may be in use, unless it has expired or its namespace is gone.
    const isIdle =
      hasExpired(robot) || (mark.namespace !== undefined && !state.namespaces.get({ name: mark.namespace }));
    const owner = isIdle ? source.crd.ownerNamed(server) : { kind: source.kind, name: server, crdUid: mark.crdUid };
    if (!(await state.mayRemove(owner, mark.namespace, isStillStray))) continue;
    await connection.use(ADMINISTRATOR, (client) => client.deleteRobot(robot.id));
    runtime.log
      .about({ kind: HARBOR_SERVER_CONFIGURATION.kind, name: server })
      .info('deleted a stray robot', { robot: robot.name });
  }
}

function isStray({ source, state }: SweepParts, mark: RobotMark, project: string, robot: HarborRobot): boolean {
  const { logins = [], retired = [] } = source.keyringOf(mark) ?? {};
  if ([...logins, ...retired].some(({ id }) => id === robot.id)) return false;
  return hasExpired(robot) || !desiredRobotsOf(mark, source, state).mayHold(project);
}

function hasExpired({ expires_at: expiresAt = Infinity }: HarborRobot): boolean {
  return expiresAt < Date.now();
}
