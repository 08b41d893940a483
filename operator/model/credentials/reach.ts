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

/** The fields that decide which namespaces get a credential. A digest of them is stored, so their order is fixed. */
export function selectionFieldsOf(targets: DeliveryTargets): unknown[] {
  return [targets.namespaces, targets.namespaceSelector, targets.excludeNamespaces, targets.argoCD];
}

/** Which of a credential's Secrets a namespace gets. The function that it returns keeps no more of the credential in memory. */
export function placeSecrets<Secret>(
  { selects, targets: { argoCD } }: Pick<CredentialReach, 'selects'> & { readonly targets: DeliveryTargets },
  pullSecret: Secret,
  argoSecrets: readonly Secret[],
): (namespace: NamespaceView) => Secret[] {
  return (namespace) => [
    ...(selects(namespace) ? [pullSecret] : []),
    ...(namespace.name === argoCD?.namespace ? argoSecrets : []),
  ];
}
