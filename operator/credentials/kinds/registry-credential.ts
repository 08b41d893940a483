import { accountOf, issuerOf } from '../../api/logins.ts';
import { REGISTRY_CREDENTIAL, type StoredRegistrySpec } from '../../api/registry-credential.ts';
import { argoNameForRegistry } from '../../model/credentials/argo-cd.ts';
import type { CredentialKind } from './kind.ts';
import { planLogins } from './logins.ts';

/** `namespace` is the operator's. */
export function registryCredential(namespace: string): CredentialKind<StoredRegistrySpec> {
  return {
    type: REGISTRY_CREDENTIAL,
    listsLogins: true,
    targetsOf: ({ spec }) => spec,
    loginsOf: ({ spec }) =>
      planLogins(spec.logins, { accountFor: (login) => ({ namespace, name: accountOf(issuerOf(login)) ?? '' }) }),
    argoSecretName: (resource, _, registry) => registry && argoNameForRegistry(resource, registry),
  };
}
