import type { CommonStatus } from '../api/status.ts';
import type { Informer } from '../kube/cache/informer.ts';
import type { Resources } from '../kube/controller/resources.ts';
import type { DesiredEntry, DesiredSecret } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import type { CustomResource, KubeObject } from '../model/objects.ts';
import type { Owner } from '../model/owner.ts';

/** What delivery reads of any source's spec. */
interface SourceSpec {
  readonly suspend?: boolean;
  readonly deletionPolicy?: string;
}

export type SourceResources = Pick<
  Resources<CustomResource<SourceSpec, CommonStatus>>,
  'type' | 'crd' | 'confirm' | 'onRevision'
> & {
  readonly cache: Pick<Informer<KubeObject, CustomResource<SourceSpec, unknown>>, 'get' | 'synced' | 'onRefilled'>;
};

/**
 * A kind that issues pull credentials. It says what it wants, from its caches and on every replica, and never
 * writes a copy or a ServiceAccount itself.
 */
export interface PullSecretSource {
  readonly resources: SourceResources;
  /** Which Secrets should this namespace have? One that has not changed should be the same object each time. */
  desiredIn(namespace: NamespaceView): readonly DesiredSecret[];
  /**
   * What a copy should hold that this resource once delivered under a name which nobody claims now, for the pods that
   * still list it. Undefined if access is withdrawn. By default, it holds the resource's present pull Secret there.
   */
  formerSecret?(namespace: NamespaceView, owner: Owner, name: string): DesiredSecret | undefined;
  /** Whether the resource cannot tell yet which Secrets for Argo CD it wants there. Those that it has then stay. */
  isUndecidedIn?(namespace: string, owner: Owner): boolean;
  /** Called before a copy is written. An expired token must replace no login, and no watch tells of its expiry. */
  noticeExpiry?(owner: Owner): void;
}

/** A kind that only lists Secrets on accounts. The Secrets are another source's, or the tenant's own. */
export interface EntrySource {
  readonly resources: SourceResources;
  entriesFor(namespace: string, account: string): readonly DesiredEntry[];
}
