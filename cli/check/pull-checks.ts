import {
  DIAGNOSTICS_API,
  PULL_CHECK,
  type PullCheckSpec,
  type PullCheckStatus,
} from '../../operator/api/diagnostics.ts';
import { messageOf } from '../../operator/base/errors.ts';
import { hasCode } from '../../operator/kube/client/errors.ts';
import { pullSecretsOf } from '../../operator/model/pod-images.ts';
import { accountNameOf, type Pod } from '../../operator/model/pod.ts';
import type { Cluster } from '../cluster.ts';
import { EXIT } from '../exit-codes.ts';
import { plain, colored } from '../output.ts';
import { formatTable } from '../table.ts';

export interface PullCheck {
  readonly spec: PullCheckSpec;
  readonly status: PullCheckStatus;
}

/** The operator cannot be asked. What the cluster shows may still be worth printing. */
export class NoPullChecksError extends Error {}

const TONES = { Pullable: 'good', NotPullable: 'bad', Unknown: 'unknown' } as const;

/** One for each image of a pod that exists, or of a template. */
export function specsOf(pod: Pod, admitted: boolean): PullCheckSpec[] {
  const { initContainers = [], containers, ephemeralContainers = [], volumes = [] } = pod.spec;
  const uses = [
    ...[...initContainers, ...(containers ?? []), ...ephemeralContainers].map(
      ({ image, imagePullPolicy }) => [image, imagePullPolicy] as const,
    ),
    ...volumes.map(({ image }) => [image?.reference, image?.pullPolicy] as const),
  ];
  return [...new Map(uses)]
    .filter(([image]) => image)
    .map(([image = '', policy]) => ({
      image,
      ...(policy === 'Never' && { imagePullPolicy: policy }),
      serviceAccount: accountNameOf(pod),
      imagePullSecrets: pullSecretsOf(pod).flatMap((name) => (name ? [{ name }] : [])),
      ...(admitted ? { admitted } : { labels: pod.metadata.labels }),
    }));
}

export async function createPullChecks(cluster: Cluster, specs: readonly PullCheckSpec[]): Promise<PullCheck[]> {
  const checks: PullCheck[] = [];
  for (const spec of specs) checks.push(await createPullCheck(cluster, spec));
  return checks;
}

async function createPullCheck({ client, namespace }: Cluster, spec: PullCheckSpec): Promise<PullCheck> {
  try {
    return await client.create<PullCheck>(PULL_CHECK, { metadata: { namespace }, spec });
  } catch (error) {
    if (hasCode(error, 503)) throw new NoPullChecksError('the operator does not answer; see keyferry status');
    if (!hasCode(error, 403, 404)) throw error;
    // Asking for the namespace would take a right that a tenant may lack. Anybody may ask what is served.
    if (!(await client.discover(DIAGNOSTICS_API)))
      throw new NoPullChecksError('it is not installed in this cluster, or its feature diagnostics is off');
    if (hasCode(error, 403)) throw new NoPullChecksError(messageOf(error));
    throw new Error(`there is no namespace ${namespace}`);
  }
}

export function exitCodeOf(checks: readonly PullCheck[]): number {
  const results = checks.map(({ status }) => status.result);
  if (results.includes('NotPullable')) return EXIT.failed;
  return results.includes('Unknown') ? EXIT.unknown : EXIT.ok;
}

export function formatPullCheck({ status: { result, image, steps } }: PullCheck): string {
  const rows = steps.map(({ name, ok, unknown, message }) => [
    `${colored(ok ? 'good' : unknown ? 'unknown' : 'bad')} ${name}`,
    plain(message),
  ]);
  return `${formatTable(rows)}\n${colored(TONES[result], result)}: ${plain(image)}`;
}
