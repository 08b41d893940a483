import { type Command, Option } from 'commander';
import { DEFAULT_CONFIG_FILE } from '../../constructs/config-file.ts';
import { type Cluster, type ClusterOptions, withCluster, withNamespaceOption } from '../cluster.ts';
import { EXIT } from '../exit-codes.ts';
import { type OutputOptions, print, withOutputOption } from '../output.ts';
import { withProgress } from '../progress.ts';
import { readFiles } from './files.ts';
import { formatPlan } from './format.ts';
import { inputOfConfig, inputOfFiles } from './input.ts';
import { makePlan, type PruneScope } from './plan.ts';
import { PlanReader } from './reader.ts';

interface PlanOptions extends ClusterOptions, OutputOptions, PruneScope {
  readonly config?: string;
  readonly filename?: string[];
  readonly names?: boolean;
  readonly exitCode?: boolean;
}

export function addPlan(program: Command): void {
  withOutputOption(withNamespaceOption(program.command('plan')))
    .description('show what applying a config or manifests would change, and write nothing')
    .addOption(new Option('-c, --config <file>', `the config (default: ${DEFAULT_CONFIG_FILE})`).conflicts('filename'))
    .option(
      '-f, --filename <path>',
      'manifests: a file, a directory, or - for standard input; may be repeated',
      (path: string, others: string[] | undefined) => [...(others ?? []), path],
    )
    .option('-l, --selector <labels>', 'consider only resources with these labels for pruning')
    .option('--no-prune', 'consider no resources for pruning, as when planning one file out of many')
    .option('--names', 'list each namespace, pod, project and image')
    .option('--exit-code', `exit with ${EXIT.changed} if something would change`)
    .action((options: PlanOptions) => withCluster(options, (cluster) => showPlan(cluster, options)));
}

async function showPlan({ client, namespace }: Cluster, options: PlanOptions): Promise<void> {
  const input = options.filename
    ? inputOfFiles(await readFiles(options.filename, process.stdin), namespace)
    : inputOfConfig(options.config ?? (process.env.KEYFERRY_CONFIG || DEFAULT_CONFIG_FILE), namespace);
  const named = input.resources.flatMap(({ metadata }) => metadata.namespace ?? []);
  const report = await withProgress((progress) =>
    makePlan(new PlanReader(client, progress, named.length > 0 ? named : [namespace]), input, options),
  );
  print(options, report, () => formatPlan(report, options.names ?? false));
  if (report.result === 'incomplete') process.exitCode = EXIT.unknown;
  else if (report.result === 'changed' && options.exitCode) process.exitCode = EXIT.changed;
}
