import type { Delivery } from '../../delivery/delivery.ts';
import type { Queue, Result } from '../../kube/controller/queue.ts';
import { REPORT_DELAY_MS } from '../../kube/controller/resources.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { defaultOf } from '../../model/harbor/server.ts';
import type { RobotController } from '../robots/controller.ts';
import { sweepServer } from '../robots/sweep.ts';
import type { HarborSource } from '../source.ts';
import { decideServerStatus } from './status.ts';

const PROBE_INTERVAL_MS = 60_000;

/** For each HarborServerConfiguration: probes Harbor, sweeps it for stray robots, and keeps the status. */
export function startServerController(
  runtime: Runtime,
  source: HarborSource,
  delivery: Delivery,
  robots: RobotController,
): void {
  const { servers, kind } = source;
  const { connections } = robots;
  const { state } = delivery;

  /** By server: since when its stored status has been left as it is. */
  const heldSince = new Map<string, number>();
  runtime.onStepDown(() => heldSince.clear());

  const statuses: Queue = servers.reportStatus((server) => {
    const { name } = server.metadata;
    const connection = connections.existing(name);
    const error = probes.outcomes.errorOf(name);
    const isProbed = !server.spec.suspend && !probes.outcomes.isPending(name);
    const report = robots.report(name);
    const { status, holdMs } = decideServerStatus({
      server,
      defaultServer: defaultOf(servers.cache.all())?.metadata.name,
      probe: isProbed ? { error, ...(!error && connection?.info) } : undefined,
      outage: connection?.outage,
      delivery: delivery.reports.of({ kind, name }),
      failures: report.failures,
      robots: report,
    });
    const since = heldSince.get(name) ?? performance.now();
    const remainingMs = since + holdMs - performance.now();
    if (remainingMs <= 0) {
      heldSince.delete(name);
      return status;
    }
    heldSince.set(name, since);
    statuses.addAfter(name, remainingMs);
    return undefined;
  });
  const reportSoon = (name: string): void => statuses.addAfter(name, REPORT_DELAY_MS);

  async function probe(name: string): Promise<Result> {
    if (servers.cache.get({ name })?.spec.suspend !== false) return 'done';
    const connection = await connections.to(name);
    await connection.probe();
    reportSoon(name);
    return { againAfterMs: connection.outage?.retryAfterMs ?? PROBE_INTERVAL_MS };
  }

  const forEachServer = { kind, concurrency: 8, allKeys: (): string[] => servers.keys() };
  const probes = runtime.controller({
    ...forEachServer,
    name: 'harbor-probe',
    maxRetryMs: () => PROBE_INTERVAL_MS,
    reconcile: probe,
  });
  const sweeps = runtime.controller({
    ...forEachServer,
    name: 'harbor-sweep',
    reconcile: (name) => sweepServer({ runtime, source, state, connections }, name),
  });

  delivery.onProgress((owner) => owner.kind === kind && reportSoon(owner.name));
  robots.onProgress(reportSoon);
  probes.outcomes.onChange((name) => statuses.add(name));
  servers.onRevision(({ name }) => {
    heldSince.delete(name);
    probes.restart(name);
    sweeps.add(name);
  });
  connections.onChange((name) => probes.restart(name));
}
