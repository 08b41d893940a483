import type { Command } from 'commander';
import { createInterface } from 'node:readline/promises';
import pLimit from 'p-limit';
import { messageOf } from '../../operator/base/errors.ts';
import type { KubeconfigChoice } from '../../operator/kube/client/endpoint.ts';
import { type Cluster, withCluster, withClusterOptions } from '../cluster.ts';
import { plain } from '../output.ts';
import { formatTable, ROWS_ON_A_SCREEN } from '../table.ts';
import { findOrphans } from './find.ts';
import type { Orphan } from './orphan.ts';

const WRITES_IN_FLIGHT = 16;

interface CleanupOptions extends KubeconfigChoice {
  readonly yes?: boolean;
}

export function addCleanup(program: Command): void {
  withClusterOptions(program.command('cleanup'))
    .description('list what keyferry left in a cluster, and remove it')
    .option('-y, --yes', 'remove without asking')
    .action((options: CleanupOptions) => withCluster(options, (cluster) => cleanUp(cluster, options)));
}

async function cleanUp({ client, server }: Cluster, { yes }: CleanupOptions): Promise<void> {
  const { isInstalled, orphans } = await findOrphans(client);
  if (isInstalled) console.log('keyferry is installed, so only what was delivered for deleted resources is left over.');
  if (orphans.length === 0) return console.log('Nothing is left over.');

  const rows = orphans.map(({ type, ref, note }) => [type.kind, ref.namespace ?? '', ref.name, plain(note)]);
  console.log(formatTable([['KIND', 'NAMESPACE', 'NAME', 'WHAT'], ...rows]));
  if (orphans.length > ROWS_ON_A_SCREEN) {
    const counts = [...Map.groupBy(orphans, ({ type }) => type.kind)].map(([kind, all]) => `${kind} ${all.length}`);
    console.log(`\nIn all: ${counts.join(', ')}.`);
  }
  if (!yes && !(await confirm(`Remove these from ${server}? Pods that rely on them can no longer pull.`))) {
    return console.log('Nothing was removed. Pass --yes to remove them without being asked.');
  }
  await removeAll(orphans, server);
}

async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout, prompt: `\n${question} [y/N] ` });
  terminal.prompt();
  // Not `question`, which never returns if the input has ended.
  const { value: answer = '' } = (await terminal[Symbol.asyncIterator]().next()) as { value?: string };
  terminal.close();
  if (!process.stdin.isTTY) console.log();
  return /^y(es)?$/i.test(answer.trim());
}

async function removeAll(orphans: readonly Orphan[], server: string): Promise<void> {
  const limit = pLimit(WRITES_IN_FLIGHT);
  const outcomes = await Promise.allSettled(orphans.map(({ remove }) => limit(remove)));
  const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [messageOf(outcome.reason)] : []));
  for (const error of errors) console.error(plain(error));
  console.log(`Removed ${orphans.length - errors.length} of ${orphans.length} from ${server}.`);
  if (errors.length > 0) throw new Error('some could not be removed; run it again');
}
