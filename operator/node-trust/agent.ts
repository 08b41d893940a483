import { LRUCache } from 'lru-cache';
import { HARBOR_SERVER_CONFIGURATION } from '../api/harbor.ts';
import { NODE } from '../api/resource-type.ts';
import type { OperatorEnvironment } from '../api/settings.ts';
import { KEYFERRY_VERSION } from '../api/version.ts';
import { aborted, pause } from '../base/async.ts';
import { messageOf } from '../base/errors.ts';
import type { RootLog } from '../base/log.ts';
import { CrdWatcher } from '../kube/cache/crd-watcher.ts';
import { loadEndpoint } from '../kube/client/endpoint.ts';
import { Runtime } from '../kube/controller/runtime.ts';
import { Events, REMINDER_MS } from '../kube/status/events.ts';
import { withoutManagedFields } from '../model/objects.ts';
import { CertsDir } from './certs-dir.ts';
import { type ServerEvent, type HarborServerResource, serversByFolder, writeFolder } from './folders.ts';

/** The files are not watched, so they are checked at this interval. */
const INTERVAL_MS = 5000;

/** The DaemonSet's program: keeps each Harbor's CA in this node's certs folder, until `stop` aborts. */
export async function runNodeAgent(settings: OperatorEnvironment, log: RootLog, stop: AbortSignal): Promise<void> {
  const { KEYFERRY_NODE_NAME: node = '' } = settings;
  const runtime = new Runtime({ endpoint: loadEndpoint(), log, settings });
  const crd = new CrdWatcher(runtime, HARBOR_SERVER_CONFIGURATION);
  const servers = runtime.informers.start({
    type: HARBOR_SERVER_CONFIGURATION,
    view: withoutManagedFields<HarborServerResource>,
  });
  const certsDir = new CertsDir(settings.KEYFERRY_CERTS_DIR);
  const report = reporter(runtime, node);

  async function pass(install: string): Promise<void> {
    const desired = serversByFolder(servers.all(), certsDir);
    const serverEvents = [...desired].flatMap(([folder, owners]) => writeFolder(certsDir, folder, owners, install));
    for (const { folder, install: crdUid } of certsDir.written()) {
      const isUnwanted = (): boolean => !serversByFolder(servers.all(), certsDir).has(folder);
      if (!(await crd.mayRemove({ crdUid, isUnwanted, confirm: () => servers.matchesLive() }))) continue;
      certsDir.remove(folder);
      log.info('removed a CA', { folder });
    }
    for (const event of serverEvents) await report(event);
  }

  let changed = new AbortController();
  servers.onChange(() => changed.abort());
  crd.onChange(() => changed.abort());
  await Promise.race([runtime.informers.synced(), aborted(stop)]);
  log.info('started', { version: KEYFERRY_VERSION, node });
  while (!stop.aborted) {
    changed = new AbortController();
    if (!certsDir.isMounted)
      throw new Error('failed to use the certs folder: it was deleted, and only a restart mounts it again');
    if (crd.uid) await pass(crd.uid).catch((error: unknown) => log.warn('pass failed', { error: messageOf(error) }));
    await pause(INTERVAL_MS, AbortSignal.any([stop, changed.signal]));
  }
  runtime.informers.stop();
}

/** Warnings go on the server and on the node, where `kubectl describe` shows them. */
function reporter({ leaderlessWriter, log }: Runtime, node: string): (event: ServerEvent) => Promise<void> {
  const events = new Events(leaderlessWriter, log);
  const reported = new LRUCache<string, true>({ max: 1000, ttl: REMINDER_MS });
  return async ({ server: { metadata }, type, reason, message }) => {
    const about = log.about({ kind: HARBOR_SERVER_CONFIGURATION.kind, name: metadata.name });
    if (type === 'Normal') return about.info('wrote a CA', { note: message });
    if (reported.has(metadata.uid + message)) return;
    about.warn('the CA is not in effect', { reason, error: message });
    await events.recordOnce(HARBOR_SERVER_CONFIGURATION, metadata, {
      type,
      reason,
      message: `Node ${node}: ${message}`,
    });
    // Like kubelet's, a node's Events carry its name for a UID.
    await events.recordOnce(
      NODE,
      { name: node, uid: node },
      { type, reason, message: `Harbor ${metadata.name}: ${message}` },
    );
    reported.set(metadata.uid + message, true);
  };
}
