import { isClosedToTenants, readsSecret, type StoredTenantSpec } from '../../api/image-pull-secret.ts';
import { LIMIT_EXCEEDED } from '../../api/limits.ts';
import { IDENTITY_ALLOWED, LABELS } from '../../api/names.ts';
import { needsPerson, OperatorError } from '../../base/errors.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import { cacheBehind } from '../../kube/client/errors.ts';
import { secretNameOf } from '../../model/credentials/tenants.ts';
import type { ActingAccount } from '../issuers/issuer.ts';
import type { Boundary, CredentialResource } from '../kinds/kind.ts';
import type { TokenHolder } from '../renewal/tokens.ts';

type TenantResource = CredentialResource<StoredTenantSpec>;

/** An ImagePullSecret holds tokens only as its own namespace, and as an account there that has opted in. */
export class TenantBoundary implements Boundary<StoredTenantSpec> {
  readonly operatorNamespace: string;
  readonly #state: Pick<DeliveryState, 'namespaces' | 'accounts'>;

  constructor(operatorNamespace: string, state: DeliveryState) {
    this.operatorNamespace = operatorNamespace;
    this.#state = state;
  }

  holderOf(resource: TenantResource): TokenHolder | OperatorError {
    const { namespace = '', uid: resourceUid } = resource.metadata;
    const { serviceAccountName: name } = resource.spec;
    if (isClosedToTenants(namespace, this.operatorNamespace))
      return needsPerson(
        `serve namespace ${namespace}`,
        'ImagePullSecrets are not allowed there; use a RegistryCredential',
        'NamespaceNotAllowed',
      );
    const namespaceUid = this.#state.namespaces.get({ name: namespace })?.uid;
    if (namespaceUid === undefined) return cacheBehind(`find namespace ${namespace}`);
    const accountUid = name === undefined ? '' : this.#uidOf({ namespace, name });
    if (accountUid instanceof OperatorError) return accountUid;
    return overwrittenSourceOf(resource) ?? { namespace, namespaceUid, resourceUid, accountUid };
  }

  /** Throws unless the account may be acted as. */
  findAccount(account: ActingAccount): ActingAccount {
    const uid = this.#uidOf(account);
    if (uid instanceof OperatorError) throw uid;
    return { uid, ...account };
  }

  onChange(listener: (namespace: string) => void): void {
    const { namespaces, accounts } = this.#state;
    namespaces.onChange(({ name }, before, after) => before?.uid !== after?.uid && listener(name));
    accounts.onChange(({ namespace = '' }, before, after) => {
      if (!before || !after || before.identityUid !== after.identityUid) listener(namespace);
    });
  }

  #uidOf({ namespace, name }: ActingAccount): string | OperatorError {
    const { accounts } = this.#state;
    const [account, action] = [accounts.get({ namespace, name }), `act as ServiceAccount ${name}`];
    if (account?.identityUid !== undefined) return account.identityUid;
    if (account)
      return needsPerson(action, `it lacks the label ${LABELS.identity}: ${IDENTITY_ALLOWED}`, 'IdentityNotAllowed');
    return accounts.truncated.has(namespace)
      ? needsPerson(action, 'this namespace has more accounts than the setting limits.serviceAccounts', LIMIT_EXCEEDED)
      : needsPerson(action, 'it does not exist in this namespace', 'AccountMissing');
  }
}

/** Easily done, since the Secret has the resource's name unless it is given another. */
function overwrittenSourceOf(resource: TenantResource): OperatorError | undefined {
  const name = secretNameOf(resource);
  return readsSecret(resource.spec, name)
    ? needsPerson(`write Secret ${name}`, 'a login reads from it; set secretName to another name', 'InvalidLogin')
    : undefined;
}
