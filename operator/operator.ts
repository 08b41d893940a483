import { planInstallation } from './api/features.ts';
import type { OperatorEnvironment } from './api/settings.ts';
import { KEYFERRY_VERSION } from './api/version.ts';
import { aborted, pause } from './base/async.ts';
import type { RootLog } from './base/log.ts';
import { startFeatures } from './features.ts';
import { setTrustedCAs } from './http/tls.ts';
import { loadEndpoint } from './kube/client/endpoint.ts';
import { Runtime } from './kube/controller/runtime.ts';
import { serveAuthenticatedMetrics } from './serving/authenticated-metrics.ts';
import { serveProbes } from './serving/probes.ts';
import { RegistrationCleanup } from './serving/registration-cleanup.ts';
import { Registrations } from './serving/registrations.ts';
import { Server } from './serving/server.ts';
import { ServingSecret } from './serving/serving-secret.ts';

/** The Service sends requests here for a moment after the pod is told to stop. */
const DRAIN_MS = 2000;
/** Requests under way get this long to finish, which is every webhook's timeout. */
const CLOSE_MS = 3000;

/** Runs the operator until `stop` aborts. */
export async function runOperator(settings: OperatorEnvironment, log: RootLog, stop: AbortSignal): Promise<void> {
  const { KEYFERRY_NAMESPACE: namespace, KEYFERRY_FEATURES: features, KEYFERRY_WATCH_SECONDS: watchSeconds } = settings;
  setTrustedCAs(settings.KEYFERRY_TRUSTED_CAS);
  const endpoint = loadEndpoint({ context: settings.KEYFERRY_CONTEXT });
  const runtime = new Runtime({ endpoint, log, settings });
  const server = new Server(log);
  const { registrations } = planInstallation(features, namespace);
  const cleanup = new RegistrationCleanup(runtime);
  // Twice a watch's length is time enough for a replica whose watch has stalled to notice, and catch up.
  new ServingSecret(runtime, server, new Registrations(runtime, registrations), 2 * watchSeconds * 1000);
  startFeatures(settings, runtime, server);
  if (settings.KEYFERRY_AUTHENTICATE_METRICS) serveAuthenticatedMetrics(runtime, server);
  const openMetrics = settings.KEYFERRY_AUTHENTICATE_METRICS ? undefined : runtime.metrics;

  let isServing = false;
  const checks = new Map([
    ['/healthz', () => runtime.informers.areLive],
    ['/readyz', () => isServing && server.hasCertificate && !stop.aborted],
  ]);
  await serveProbes(checks, openMetrics, settings.KEYFERRY_HEALTH_PORT, settings.KEYFERRY_HOST);
  await Promise.race([runtime.informers.synced(), aborted(stop)]);
  await server.listen(settings.KEYFERRY_PORT, settings.KEYFERRY_HOST);
  isServing = true;
  log.info('started', { version: KEYFERRY_VERSION, features: features.join() });

  const stopServing = async (): Promise<void> => {
    await aborted(stop);
    log.info('stopping');
    server.drain();
    await Promise.all([cleanup.run(), pause(DRAIN_MS)]);
    await Promise.race([server.close(), pause(CLOSE_MS)]);
  };
  await Promise.all([runtime.run(stop), stopServing()]);
  runtime.informers.stop();
}
