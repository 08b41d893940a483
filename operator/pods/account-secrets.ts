import type { DeliveryState } from '../delivery/state.ts';
import type { AccountView } from '../model/accounts.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import type { Login } from '../registry/logins.ts';

/** The delivered Secrets that an account should list, with their logins. A binding's name may be no Secret of ours. */
export function accountSecrets(
  delivered: DeliveryState,
  account: Pick<AccountView, 'name' | 'isOptedOut'>,
  namespace: NamespaceView,
): { name: string; logins: readonly Login[] }[] {
  const wanted = new Set(delivered.desiredOn(account, namespace).map(({ name }) => name));
  return delivered
    .desiredIn(namespace)
    .filter((secret) => wanted.has(secret.name) && secret.attachesTo && delivered.mayAttach(namespace.name, secret))
    .map(({ name, content }) => ({ name, logins: content?.logins ?? [] }));
}
