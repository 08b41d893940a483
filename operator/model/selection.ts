import type { DeliveryTargets } from '../api/credential.ts';
import type { NamespaceView } from './namespaces.ts';
import { globMatcher, isGlob, matchesSelector, sharedGlobMatcher } from './selectors.ts';

export type NamespaceSelection = Pick<DeliveryTargets, 'namespaces' | 'namespaceSelector' | 'excludeNamespaces'>;

export function namespaceMatcher({
  namespaces = [],
  excludeNamespaces = [],
  namespaceSelector,
}: NamespaceSelection): (namespace: NamespaceView) => boolean {
  const isNamed = globMatcher(namespaces);
  const isExcluded = sharedGlobMatcher(excludeNamespaces);
  return ({ name, labels }) =>
    !isExcluded(name) &&
    (isNamed(name) || (namespaceSelector !== undefined && matchesSelector(namespaceSelector, labels)));
}

/** The only namespaces that a selection can match, or undefined if it has a glob or a selector. */
export function namedNamespaces({ namespaces = [], namespaceSelector }: NamespaceSelection): string[] | undefined {
  return namespaceSelector || namespaces.some(isGlob) ? undefined : namespaces;
}
