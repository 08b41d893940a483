import type { Command } from 'commander';
import { PULL_CHECK, type PullCheckSpec } from '../../operator/api/diagnostics.ts';
import { NAMESPACE, POD } from '../../operator/api/resource-type.ts';
import { messageOf } from '../../operator/base/errors.ts';
import { compareText } from '../../operator/base/text.ts';
import { hasCode } from '../../operator/kube/client/errors.ts';
import { type Cluster, type ClusterOptions, withCluster, withNamespaceOption } from '../cluster.ts';
import { EXIT } from '../exit-codes.ts';
import { colored, type OutputOptions, plain, print, withOutputOption } from '../output.ts';
import { withProgress } from '../progress.ts';
import { unlessForbidden } from '../reads.ts';
import { PullFactsReader } from './facts.ts';
import { type FailedPull, failedPullsOf, hasAllImages, isLive, type ReportedPod } from './failing-pods.ts';
import {
  createPullChecks,
  exitCodeOf,
  formatPullCheck,
  NoPullChecksError,
  type PullCheck,
  specsOf,
} from './pull-checks.ts';
import { formatReport, groupByCause, type PodReport } from './report.ts';
import { type CheckedKind, parseObjectName, readWorkload } from './workloads.ts';

interface CheckOptions extends ClusterOptions, OutputOptions {
  readonly allNamespaces?: boolean;
  readonly serviceAccount?: string;
  readonly imagePullSecret?: string[];
}

export function addCheck(program: Command): void {
  withOutputOption(withNamespaceOption(program.command('check')))
    .description('show why pods cannot pull and how to fix it, or whether an image would pull')
    .argument('[image | KIND/NAME]', 'an image, or a pod, deploy, sts, ds, job or cronjob (default: all pods)')
    .option('-A, --all-namespaces', 'check the pods of all namespaces')
    .option('--service-account <name>', "for an image: the simulated pod's ServiceAccount (default: default)")
    .option(
      '--image-pull-secret <name>',
      "for an image: a Secret in the simulated pod's imagePullSecrets; may be repeated",
      (name, names?: string[]) => [...(names ?? []), name],
    )
    .action((subject: string | undefined, options: CheckOptions, command: Command) => {
      if (subject !== undefined && options.allNamespaces) command.error('error: -A takes no image or name');
      if (subject === undefined && (options.serviceAccount ?? options.imagePullSecret))
        command.error('error: --service-account and --image-pull-secret need an image');
      return withCluster(options, async (cluster) => {
        process.exitCode = await check(cluster, subject, options);
      });
    });
}

function check(cluster: Cluster, subject: string | undefined, options: CheckOptions): Promise<number> {
  if (subject === undefined) return checkNamespaces(cluster, options);
  const named = parseObjectName(subject);
  if (!named) return checkImage(cluster, subject, options);
  if (named.name === '') throw new Error(`write the name of a ${named.type.kind} after ${subject}`);
  return named.type.kind === POD.kind ? checkPod(cluster, named.name, options) : checkWorkload(cluster, named, options);
}

async function checkImage(cluster: Cluster, image: string, options: CheckOptions): Promise<number> {
  const { serviceAccount = 'default', imagePullSecret } = options;
  const imagePullSecrets = imagePullSecret?.map((name) => ({ name }));
  const checks = await createPullChecks(cluster, [{ image, serviceAccount, imagePullSecrets }]);
  print(options, checks[0] ?? {}, () => checks.map(formatPullCheck).join());
  return exitCodeOf(checks);
}

async function checkNamespaces(cluster: Cluster, options: CheckOptions): Promise<number> {
  const { client } = cluster;
  const namespace = options.allNamespaces ? undefined : cluster.namespace;
  const where = namespace === undefined ? 'in the cluster' : `in namespace ${namespace}`;
  const report = await examine(cluster, client.stream<ReportedPod>(POD, { namespace }), options);
  if (report.unseen.includes(POD.kind)) {
    const advice = namespace === undefined ? '; name a namespace of yours with -n' : '';
    print(options, report, () => `${colored('unknown')} You may not list the pods ${where}${advice}.`);
    return EXIT.unknown;
  }
  // A mistyped namespace has no failing pod either.
  if (namespace !== undefined && report.pods.total === 0 && (await isMissing(cluster)))
    throw new Error(`there is no namespace ${namespace}`);
  print(options, report, () => formatReport(report, where));
  return report.pods.failing > 0 ? EXIT.failed : EXIT.ok;
}

async function isMissing({ client, namespace }: Cluster): Promise<boolean> {
  return (await unlessForbidden(client.getMetadata(NAMESPACE, { name: namespace }))) === undefined;
}

async function checkPod(cluster: Cluster, name: string, options: CheckOptions): Promise<number> {
  const { client, namespace } = cluster;
  const pod = await client.get<ReportedPod>(POD, { namespace, name });
  if (!pod) throw new Error(`there is no pod ${name} in namespace ${namespace}`);
  const report = await examine(cluster, [pod], options);
  const isFailing = report.pods.failing > 0;
  const { checks, texts, unseen, code } = await ask(cluster, specsOf(pod, true));
  const list = { apiVersion: 'v1', kind: 'List', items: checks, ...report, unseen: [...report.unseen, ...unseen] };
  print(options, list, () => [...texts, ...(isFailing ? [formatReport(report, `called ${name}`)] : [])].join('\n\n'));
  return isFailing ? EXIT.failed : code;
}

async function checkWorkload(
  cluster: Cluster,
  { type, name }: { type: CheckedKind; name: string },
  options: CheckOptions,
): Promise<number> {
  const { template, owns } = await readWorkload(cluster, type, name);
  async function* ownPods(): AsyncIterable<ReportedPod> {
    for await (const pod of cluster.client.stream<ReportedPod>(POD, { namespace: cluster.namespace }))
      if (owns(pod)) yield pod;
  }
  const report = await examine(cluster, ownPods(), options);
  const { total, failing, pending } = report.pods;
  if (total > pending) {
    print(options, report, () => formatReport(report, `of ${type.kind} ${name}`));
    return failing > 0 ? EXIT.failed : EXIT.ok;
  }
  const isBlind = report.unseen.length > 0;
  const { checks, texts, unseen, code } = await ask(cluster, specsOf(template, false));
  const why = isBlind ? 'You may not list its pods' : `${type.kind} ${name} has no pod that has tried to pull`;
  print(options, { ...report, unseen: [...report.unseen, ...unseen], template: checks }, () =>
    [`${why}, so this is about its template.`, ...texts].join('\n\n'),
  );
  return isBlind && code === EXIT.ok ? EXIT.unknown : code;
}

/** Puts images to the operator, or says why that cannot be done. */
async function ask(
  cluster: Cluster,
  specs: readonly PullCheckSpec[],
): Promise<{ checks: PullCheck[]; texts: string[]; unseen: string[]; code: number }> {
  try {
    const checks = await createPullChecks(cluster, specs);
    return { checks, texts: checks.map(formatPullCheck), unseen: [], code: exitCodeOf(checks) };
  } catch (error) {
    if (!(error instanceof NoPullChecksError)) throw error;
    const text = `${colored('unknown')} keyferry could not be asked: ${plain(messageOf(error))}`;
    return { checks: [], texts: [text], unseen: [PULL_CHECK.kind], code: EXIT.unknown };
  }
}

/** Keeps only the pods that fail, and reads nothing more if none does. */
function examine(
  { client }: Cluster,
  pods: AsyncIterable<ReportedPod> | readonly ReportedPod[],
  { kubeconfig, context }: CheckOptions,
): Promise<PodReport> {
  return withProgress(async (progress) => {
    const counts = { total: 0, failing: 0, pending: 0 };
    const pulls: FailedPull[] = [];
    try {
      for await (const pod of Symbol.asyncIterator in pods ? progress.count('pods', pods) : pods) {
        if (!isLive(pod)) continue;
        const failed = failedPullsOf(pod);
        pulls.push(...failed);
        counts.total += 1;
        if (failed.length > 0) counts.failing += 1;
        else if (!hasAllImages(pod)) counts.pending += 1;
      }
    } catch (error) {
      if (hasCode(error, 403)) return { pods: counts, causes: [], unseen: [POD.kind] };
      throw error;
    }
    if (pulls.length === 0) return { pods: counts, causes: [], unseen: [] };
    const reader = new PullFactsReader(client, progress, pulls);
    const flags = Object.entries({ kubeconfig, context }).flatMap(([flag, value]) =>
      value ? `--${flag}=${value}` : [],
    );
    return {
      pods: counts,
      causes: groupByCause(await reader.read(), flags),
      unseen: [...reader.unseen].sort(compareText),
    };
  });
}
