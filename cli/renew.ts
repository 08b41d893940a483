import { type Command, InvalidArgumentError, Option } from 'commander';
import { durationMs } from '../operator/api/duration.ts';
import { ANNOTATIONS } from '../operator/api/names.ts';
import { pause } from '../operator/base/async.ts';
import { readyOf, renewalRequestOf } from '../operator/model/conditions.ts';
import { type Cluster, type ClusterOptions, withCluster, withNamespaceOption } from './cluster.ts';
import { type OutputOptions, plain, print, colored, withOutputOption } from './output.ts';
import { type ResourceName, parseResourceName, progressOf, readResource, refIn, type Resource } from './resource.ts';
import { rowOf } from './status/rows.ts';

const POLL_MS = 250;
const REMINDER_MS = 5000;

interface RenewOptions extends ClusterOptions, OutputOptions {
  readonly timeout: number;
}

export function addRenew(program: Command): void {
  withOutputOption(withNamespaceOption(program.command('renew')))
    .description('force a renewal or a sync, and wait for it')
    .argument('<KIND/NAME>', 'such as regcred/pull', parseResourceName)
    .addOption(new Option('--timeout <duration>', 'how long to wait').argParser(parseTimeout).default(300_000, '5m'))
    .action((named: ResourceName, options: RenewOptions) =>
      withCluster(options, (cluster) => renew(cluster, named, options)),
    );
}

function parseTimeout(text: string): number {
  if (durationMs(text) > 0) return durationMs(text);
  throw new InvalidArgumentError('It must be a duration, such as 30s or 5m.');
}

async function renew(cluster: Cluster, named: ResourceName, options: RenewOptions): Promise<void> {
  const title = `${named.type.kind}/${named.name}`;
  if ((await readResource(cluster, named)).spec.suspend) throw new Error(`${title} is suspended; resume it first`);
  const request = new Date().toISOString();
  await cluster.client.patch(named.type, refIn(cluster, named), {
    metadata: { annotations: { [ANNOTATIONS.reconcileRequestedAt]: request } },
  });
  // Progress goes to standard error, which leaves standard output to the result.
  console.error(`Requested a renewal of ${title}.`);

  const resource = await untilHandled(() => readResource(cluster, named), options.timeout);
  const { status, reason, message = '' } = readyOf(resource.status) ?? {};
  if (status !== 'True') throw new Error(`${title} is not Ready: ${reason}: ${message}`);
  const until = resource.status?.expiresAt ? `, and lasts until ${resource.status.expiresAt}` : '';
  // Not the resource itself, which may hold inline keys.
  print(options, rowOf(named.type.kind, resource), () => `${colored('good')} ${plain(message)}${until}`);
}

async function untilHandled(read: () => Promise<Resource>, timeoutMs: number): Promise<Resource> {
  const startedAt = performance.now();
  for (let reminders = 1; ; await pause(POLL_MS)) {
    const resource = await read();
    // Our request was handled, or a later one.
    const isHandled = resource.status?.lastHandledReconcileAt === renewalRequestOf(resource);
    if (isHandled && readyOf(resource.status)?.reason !== 'Progressing') return resource;
    const waitedMs = performance.now() - startedAt;
    if (waitedMs > timeoutMs)
      throw new Error('the renewal has not finished in time, and is still requested; see keyferry status');
    if (waitedMs < reminders * REMINDER_MS) continue;
    reminders += 1;
    console.error(`Still waiting after ${Math.round(waitedMs / 1000)} s; ready: ${progressOf(resource) ?? 'not yet'}.`);
  }
}
