import type { Command } from 'commander';
import { ALL_KINDS } from '../../operator/api/features.ts';
import { GROUP, VERSION } from '../../operator/api/names.ts';
import { hasCode } from '../../operator/kube/client/errors.ts';
import { type Cluster, type ClusterOptions, withCluster, withNamespaceOption } from '../cluster.ts';
import { EXIT } from '../exit-codes.ts';
import { type OutputOptions, plain, print, colored, type Tone, withOutputOption } from '../output.ts';
import { streamIfInstalled } from '../reads.ts';
import type { Resource } from '../resource.ts';
import { formatTable } from '../table.ts';
import { formatRows } from './format.ts';
import { readHealth } from './health.ts';
import { isHealthy, rowOf, type StatusRow, withoutStaleVerdict } from './rows.ts';

interface StatusOptions extends ClusterOptions, OutputOptions {
  readonly allNamespaces?: boolean;
}

interface ForbiddenKind {
  readonly kind: string;
  readonly error: unknown;
}

const LISTED = ALL_KINDS.filter(({ status }) => status);

export function addStatus(program: Command): void {
  withOutputOption(withNamespaceOption(program.command('status')))
    .description("show the install's health, and every resource")
    .option('-A, --all-namespaces', 'list namespaced resources of all namespaces')
    .action((options: StatusOptions) => withCluster(options, (cluster) => showStatus(cluster, options)));
}

async function showStatus(cluster: Cluster, options: StatusOptions): Promise<void> {
  const { client, server } = cluster;
  const [{ install, operator, version }, { rows, refusals }, api] = await Promise.all([
    readHealth(client),
    readRows(cluster, options),
    client.discover({ group: GROUP, version: VERSION }),
  ]);
  if (!api && rows.length === 0 && !install.some(({ ok }) => ok)) throw new Error(`it is not installed in ${server}`);
  if (refusals.length === LISTED.length) throw refusals[0]?.error;

  const now = Date.now();
  const resources = rows.map((row) => withoutStaleVerdict(row, operator, now));
  const toneOf = (ok: boolean | undefined): Tone => (ok === undefined ? 'unknown' : ok ? 'good' : 'bad');
  const health = formatTable(
    install.map(({ name, ok, message }) => [`${colored(toneOf(ok))} ${name}`, plain(message)]),
  );
  print(options, { version, install, resources }, () => `${health}\n\n${formatRows(resources, now)}`);
  const forbidden = refusals.map(({ kind }) => kind).toSorted();
  if (forbidden.length > 0) console.error(`You may not list ${forbidden.join(', ')}.`);
  if (install.some(({ ok }) => ok === false) || !resources.every(isHealthy)) process.exitCode = EXIT.failed;
  else if (operator.isRunning === undefined) {
    console.error('You may not see whether the operator runs, so this may be out of date.');
    process.exitCode = EXIT.unknown;
  }
}

async function readRows(
  { client, namespace }: Cluster,
  { allNamespaces }: StatusOptions,
): Promise<{ rows: StatusRow[]; refusals: ForbiddenKind[] }> {
  const refusals: ForbiddenKind[] = [];
  const lists = LISTED.map(async (type) => {
    const selection = type.scope === 'Namespaced' && !allNamespaces ? { namespace } : {};
    try {
      return await Array.fromAsync(streamIfInstalled<Resource>(client, type, selection), (one) =>
        rowOf(type.kind, one),
      );
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      refusals.push({ kind: type.kind, error });
      return [];
    }
  });
  return { rows: (await Promise.all(lists)).flat(), refusals };
}
