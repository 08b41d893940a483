import { InvalidArgumentError } from 'commander';
import type { KindDeclaration } from '../operator/api/declaration.ts';
import { ALL_KINDS } from '../operator/api/features.ts';
import type { LoginStatus } from '../operator/api/logins.ts';
import { GROUP } from '../operator/api/names.ts';
import type { CommonStatus, Failure } from '../operator/api/status.ts';
import { type CustomResource, keyOf, type Ref } from '../operator/model/objects.ts';
import type { Cluster } from './cluster.ts';
import { isServed } from './reads.ts';

/** What the commands read of any of keyferry's kinds. */
export type Resource = CustomResource<
  { readonly suspend?: boolean },
  CommonStatus & {
    readonly expiresAt?: string;
    readonly nextRenewalAt?: string;
    readonly lastHandledReconcileAt?: string;
    readonly failingTargets?: number;
    readonly failures?: readonly Failure[];
    readonly logins?: readonly LoginStatus[];
    readonly readyNamespaces?: number;
    readonly selectedNamespaces?: number;
    readonly readyClusters?: number;
    readonly selectedClusters?: number;
  }
>;

export interface ResourceName {
  readonly type: KindDeclaration;
  readonly name: string;
}

/** `KIND/NAME`, where the kind is spelt in any way that kubectl takes. */
export function parseResourceName(text: string): ResourceName {
  const [word = '', name, ...rest] = text.split('/');
  const ours = ALL_KINDS.filter(({ group }) => group === GROUP);
  const spelling = word.toLowerCase().replace(`.${GROUP}`, '');
  const type = ours.find(({ kind, plural, shortNames }) =>
    [kind.toLowerCase(), plural, ...shortNames].includes(spelling),
  );
  if (type && name && rest.length === 0) return { type, name };
  throw new InvalidArgumentError(`It must be KIND/NAME, with one of ${ours.map(({ kind }) => kind).join(', ')}.`);
}

export function refIn({ namespace }: Cluster, { type, name }: ResourceName): Ref {
  return { name, namespace: type.scope === 'Namespaced' ? namespace : undefined };
}

export async function readResource(cluster: Cluster, named: ResourceName): Promise<Resource> {
  const ref = refIn(cluster, named);
  const resource = await cluster.client.get<Resource>(named.type, ref);
  if (resource) return resource;
  throw new Error(
    (await isServed(cluster.client, named.type))
      ? `there is no ${named.type.kind} ${keyOf(ref)}`
      : `it is not installed in this cluster, or the feature of ${named.type.kind} is off`,
  );
}

/** Such as `3/4`, for a kind that serves many targets. */
export function progressOf({ status = {} }: Resource): string | undefined {
  const selected = status.selectedNamespaces ?? status.selectedClusters;
  return selected === undefined ? undefined : `${status.readyNamespaces ?? status.readyClusters}/${selected}`;
}
