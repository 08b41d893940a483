import { harborSecretName } from '../../api/harbor-syntax.ts';
import type { HarborServerConfigurationStatus } from '../../api/harbor.ts';
import type { Failure } from '../../api/status.ts';
import { deliveryStatus, judgeDelivery, type Progress } from '../../delivery/status.ts';
import { type Readiness, type StatusDraft, SUSPENDED, type Verdict } from '../../kube/status/writer.ts';
import { isJudged, readyOf, renewalRequestOf } from '../../model/conditions.ts';
import type { HarborServer } from '../../model/harbor/server.ts';
import type { HarborInfo } from '../client/connection.ts';
import { NO_ACCESS } from '../client/connections.ts';
import type { RobotReport } from '../robots/report.ts';

interface ProbeResult extends HarborInfo {
  /** Why the server cannot be used. */
  readonly error: Pick<Failure, 'reason' | 'message'> | undefined;
}

export interface ServerFacts extends Progress {
  readonly server: HarborServer;
  /** The name of the server that is the default. */
  readonly defaultServer: string | undefined;
  readonly probe: ProbeResult | undefined;
  /** Why the circuit breaker is open. In read-only mode the probe succeeds all the same. */
  readonly outage: Pick<Failure, 'reason' | 'message'> | undefined;
  readonly robots: RobotReport;
}

/** Work that ends this soon leaves a Ready server Ready. */
const PROGRESS_HOLD_MS = 5000;
/** A new leader may take this long to learn what the last one reported. */
const TAKEOVER_HOLD_MS = 60_000;

export interface ServerStatusDecision {
  readonly status: StatusDraft<HarborServerConfigurationStatus>;
  /** For how long the stored status may stay in its place, since work under way may soon make it true again. */
  readonly holdMs: number;
}

export function decideServerStatus(facts: ServerFacts): ServerStatusDecision {
  const { server, probe, robots } = facts;
  const { spec, status } = server;
  const ready = judgeReady(facts);
  const isWorking = !spec.suspend && (!probe || (!probe.error && robots.isPending) || ready.reason === 'Progressing');
  const request = renewalRequestOf(server);
  const isHandled = !spec.suspend && !isWorking && (ready.status === 'False' || robots.isRenewedAsRequested);
  const draft = {
    ...describeServer(facts),
    ...deliveryStatus(facts, [robots], spec.suspend),
    lastHandledReconcileAt: (isHandled ? request : undefined) ?? status?.lastHandledReconcileAt,
    conditions: [{ type: 'Ready', ...ready }, judgeLogin(probe), judgeHealth(probe)],
  };
  return { status: draft, holdMs: holdFor(facts, ready) };
}

function holdFor({ server, probe, robots, delivery }: ServerFacts, ready: Readiness): number {
  if (!isJudged(server)) return 0;
  const isLearning = !server.spec.suspend && (!probe || (!probe.error && robots.isIncomplete));
  if (isLearning || delivery.isIncomplete) return TAKEOVER_HOLD_MS;
  return ready.reason === 'Progressing' && readyOf(server.status)?.status !== 'False' ? PROGRESS_HOLD_MS : 0;
}

function describeServer({ probe, server }: ServerFacts): Pick<HarborServerConfigurationStatus, 'health' | 'version'> {
  const health = probe?.unhealthy && (probe.unhealthy.length > 0 ? 'unhealthy' : 'healthy');
  return { health, version: probe && !probe.error ? probe.version : server.status?.version };
}

function judgeReady(facts: ServerFacts): Readiness {
  const { server, defaultServer, probe, outage, robots } = facts;
  const { name } = server.metadata;
  if (server.spec.suspend) return SUSPENDED;
  if (server.spec.default && defaultServer !== name) {
    const message = `HarborServerConfiguration ${defaultServer} is the default already; set default to false on one of them`;
    return { status: 'False', reason: 'SecondDefault', message };
  }
  // Read-only mode is no fault until something has to be written.
  const fault = probe?.error ?? (robots.failures.some(({ reason }) => reason === outage?.reason) ? outage : undefined);
  if (fault) return { status: 'False', reason: fault.reason, message: fault.message };
  return judgeDelivery(facts, harborSecretName(name), !probe || robots.isPending);
}

function judgeLogin(probe: ProbeResult | undefined): Verdict {
  const type = 'Authenticated';
  if (!probe) return { type, status: 'Unknown', reason: 'NotChecked', message: 'Harbor has not been contacted yet' };
  if (!probe.error)
    return { type, status: 'True', reason: 'LoggedIn', message: 'Harbor accepts the access credential' };
  const { reason, message } = probe.error;
  return { type, status: ['LoginRefused', NO_ACCESS].includes(reason) ? 'False' : 'Unknown', reason, message };
}

function judgeHealth(probe: ProbeResult | undefined): Verdict {
  const type = 'Healthy';
  if (!probe?.unhealthy)
    return { type, status: 'Unknown', reason: 'NotChecked', message: 'Harbor has not reported its health' };
  if (probe.unhealthy.length === 0)
    return { type, status: 'True', reason: 'Healthy', message: 'Harbor reports all components healthy' };
  return {
    type,
    status: 'False',
    reason: 'Unhealthy',
    message: `Harbor reports these components unhealthy: ${probe.unhealthy.join(', ')}`,
  };
}
