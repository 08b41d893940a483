import type { DeliveryTargets } from '../../api/credential.ts';
import type { SecretName } from '../../registry/copied-logins.ts';
import type { NamespaceView } from '../namespaces.ts';
import { namedNamespaces, namespaceMatcher } from '../selection.ts';
import { sharedGlobMatcher } from '../selectors.ts';

/** The namespaces and accounts that a credential goes to. */
export interface CredentialReach {
  /** The only namespaces that it can want anything in, or undefined if it may select any. */
  readonly namespaces: readonly string[] | undefined;
  /** Namespaces that get no copy, since one of its source Secrets has the copy's name there. */
  readonly homes: readonly string[];
  readonly selects: (namespace: NamespaceView) => boolean;
  readonly attachesTo: (account: string) => boolean;
}

/** `sources` are the Secrets that its logins read. */
export function reachOf(targets: DeliveryTargets, sources: readonly SecretName[]): CredentialReach {
  const { secretName, argoCD, serviceAccounts } = targets;
  const [named, isSelected] = [namedNamespaces(targets), namespaceMatcher(targets)];
  const homes = sources.filter(({ name }) => name === secretName).map(({ namespace }) => namespace);
  return {
    namespaces: named && (argoCD ? [...named, argoCD.namespace] : named),
    homes,
    selects: (namespace) => isSelected(namespace) && !homes.includes(namespace.name),
    attachesTo: sharedGlobMatcher(serviceAccounts),
  };
}
