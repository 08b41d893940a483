import { compareText } from '../../operator/base/text.ts';
import { colored, counted, plain } from '../output.ts';
import { formatTable } from '../table.ts';
import { explain, type Explanation } from './fixes.ts';
import { diagnose, type PullCause, type PullFacts } from './diagnosis.ts';
import { type KubeletError, withoutCredentials } from './kubelet-errors.ts';

const MAX_CAUSES = 30;
const MAX_PODS = 5;

const FEATURE_HINTS = {
  podSecrets: 'With features.podSecrets, keyferry adds it to such pods as they are created.',
  podRescue: 'With features.podRescue, keyferry evicts such pods automatically.',
};

interface AffectedPod {
  readonly namespace: string;
  readonly name: string;
  readonly node: string | undefined;
  readonly image: string;
  readonly kubelet: KubeletError;
  readonly commands: readonly string[];
}

export interface CauseGroup extends Pick<Explanation, 'message' | 'fix'> {
  readonly reason: PullCause['reason'];
  feature: Explanation['feature'];
  readonly pods: AffectedPod[];
}

export interface PodReport {
  /** Pods that have finished, or are being deleted, do not count. `pending` ones have neither pulled nor failed to. */
  readonly pods: { readonly total: number; readonly failing: number; readonly pending: number };
  readonly causes: readonly CauseGroup[];
  /** The kinds that could not be read. */
  readonly unseen: readonly string[];
}

/** The cause with the most pods comes first. */
export function groupByCause(all: readonly PullFacts[], flags: readonly string[]): CauseGroup[] {
  const groups = new Map<string, CauseGroup>();
  for (const facts of all) {
    const diagnosis = diagnose(facts);
    const { message, fix, commands, feature } = explain(diagnosis, facts, flags);
    const key = `${message}\n${fix}`;
    const group = groups.get(key) ?? { reason: diagnosis.reason, message, fix, feature, pods: [] };
    const { namespace, pod: name, node, image, error: kubelet } = facts.pull;
    group.feature ??= feature;
    group.pods.push({
      namespace,
      name,
      node,
      image: withoutCredentials(image),
      kubelet,
      commands: commands.map(plain),
    });
    groups.set(key, group);
  }
  return [...groups.values()].sort((a, b) => b.pods.length - a.pods.length || compareText(a.reason, b.reason));
}

/** `where` is such as `in namespace shop`. */
export function formatReport({ pods: { total, failing, pending }, causes, unseen }: PodReport, where: string): string {
  const more = causes.length - MAX_CAUSES;
  const verdict =
    failing > 0
      ? `${colored('bad')} ${failing} of ${counted(total, 'pod')} ${where} cannot pull.`
      : `${colored('good')} No pod ${where} is failing to pull (${total} checked).`;
  const notes = [
    ...(pending > 0 ? [`${counted(pending, 'pod')} ${pending === 1 ? 'has' : 'have'} yet to pull.`] : []),
    ...(more > 0 ? [`The ${MAX_CAUSES} most common of ${causes.length} causes follow; -o json has all.`] : []),
  ];
  const head = [[verdict, ...notes].join(' '), ...(unseen.length > 0 ? [formatUnseen(unseen)] : [])];
  return [head.join('\n'), ...causes.slice(0, MAX_CAUSES).map(formatCause)].join('\n\n');
}

function formatUnseen(kinds: readonly string[]): string {
  return `${colored('unknown')} Could not read these kinds, so a cause may be missing: ${kinds.join(', ')}.`;
}

function formatCause({ reason, message, fix, feature, pods }: CauseGroup): string {
  const shown = pods.slice(0, MAX_PODS);
  const more = pods.length - shown.length;
  const table = formatTable(shown.map(({ namespace, name, image }) => [`${namespace}/${name}`, plain(image)]));
  // Replicas share the steps before their own.
  const commands = new Set(shown.flatMap((pod) => pod.commands));
  const { kubelet } = pods[0] ?? {};
  const lines = [
    ...table.split('\n'),
    ...(more > 0 ? [`and ${more} more; -o json has each, with its commands`] : []),
    `kubelet: ${plain(kubelet?.message || (kubelet?.reason ?? ''))}`,
    `Fix: ${plain(fix)}${feature ? ` ${FEATURE_HINTS[feature]}` : ''}`,
    ...[...commands].map((command) => `  ${command}`),
  ];
  return [`${colored('bad', reason)}: ${plain(message)}`, ...lines.map((line) => `  ${line}`)].join('\n');
}
