import type { NamespaceView } from '../namespaces.ts';
import { DEFAULT_ACCOUNTS, grantOf, mayUse, type Need, type Served } from './assignment.ts';
import { isSupplied, type Keyring } from './keyring.ts';
import type { HarborServer } from './server.ts';

/** What a namespace already has from one server. */
export interface Holdings {
  readonly namespace: NamespaceView;
  readonly server: HarborServer;
  readonly keyring: Keyring | undefined;
  readonly hasCopy: boolean;
  readonly clusterId: string;
}

/** The need that the namespace's newest login meets, if its grant still stands. */
export function heldNeed({ namespace, server, keyring, clusterId }: Omit<Holdings, 'hasCopy'>): Need | undefined {
  const login = keyring?.logins.findLast(({ namespaceUid }) => namespaceUid === namespace.uid);
  if (!login) return undefined;
  const { project, id: robotId } = login;
  if (isSupplied(login)) return { is: 'retained', project, robotId };
  const grant = grantOf(namespace.name, server, project, clusterId);
  return grant && { is: grant, project };
}

/**
 * How the server goes on serving a namespace whose annotations no longer lead there. It is never more than the
 * namespace could ask for, so a copy that a tenant forged brings nothing.
 */
export function lastServed(holdings: Holdings): Served | undefined {
  const { namespace, server, keyring, hasCopy } = holdings;
  if (namespace.isTerminating || !mayUse(namespace, server)) return undefined;
  const need = heldNeed(holdings);
  const usesOnlyCaches = hasCopy && !server.spec.createProjects && Boolean(server.spec.rules?.length);
  if (!need && !usesOnlyCaches) return undefined;
  return { is: 'served', server, need, accounts: keyring?.accounts ?? DEFAULT_ACCOUNTS, namespaceUid: namespace.uid };
}
