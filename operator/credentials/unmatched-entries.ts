import type { DeliveryTargets } from '../api/credential.ts';
import { whyNoNamespaceMatches } from '../api/fields.ts';
import type { StatusWarning } from '../api/status.ts';
import type { DeliveryState } from '../delivery/state.ts';
import type { Namespaces } from '../kube/cache/namespaces.ts';
import { globMatcher, isGlob } from '../model/selectors.ts';

export interface SelectionFacts {
  readonly targets: DeliveryTargets;
  readonly namespaces: Pick<Namespaces, 'get' | 'all'>;
  /** Those that the resource serves. */
  readonly selected: ReadonlySet<string>;
  readonly accounts: Pick<DeliveryState['accounts'], 'get' | 'inNamespace'>;
}

/** Entries that match nothing, as a typo would. A namespace to select may be still to come, so only an impossible one counts. */
export function unmatchedEntries({ targets, namespaces, selected, accounts }: SelectionFacts): StatusWarning[] {
  const warn = (
    field: string,
    entries: readonly string[],
    causeOf: (entry: string) => string | undefined,
  ): StatusWarning[] =>
    entries.flatMap((entry) => {
      const cause = causeOf(entry);
      return cause === undefined ? [] : [{ reason: 'UnmatchedEntry', message: `${field}: ${cause}` }];
    });
  const whyNothingIsExcluded = (entry: string): string | undefined => {
    const matches = globMatcher([entry]);
    const isFound = isGlob(entry)
      ? namespaces.all().some(({ name }) => matches(name))
      : namespaces.get({ name: entry });
    return isFound ? undefined : (whyNoNamespaceMatches(entry) ?? `"${entry}" matches no namespace`);
  };
  const whyNothingIsAttached = (entry: string): string | undefined => {
    if (entry === '*' || entry === 'default' || selected.size === 0) return undefined;
    const matches = globMatcher([entry]);
    const isIn = (namespace: string): unknown =>
      isGlob(entry)
        ? accounts.inNamespace(namespace).some(({ name }) => matches(name))
        : accounts.get({ namespace, name: entry });
    const isFound = selected.values().some(isIn);
    return isFound ? undefined : `"${entry}" matches no ServiceAccount in the selected namespaces`;
  };
  return [
    ...warn('namespaces', targets.namespaces ?? [], whyNoNamespaceMatches),
    ...warn('excludeNamespaces', targets.excludeNamespaces ?? [], whyNothingIsExcluded),
    ...warn('serviceAccounts', targets.serviceAccounts, whyNothingIsAttached),
  ];
}
