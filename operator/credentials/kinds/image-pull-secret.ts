import { IMAGE_PULL_SECRET, type StoredTenantSpec } from '../../api/image-pull-secret.ts';
import type { HttpClient } from '../../http/client.ts';
import type { AllowedHosts } from '../../model/credentials/allowed-hosts.ts';
import { tenantTargetsOf, withinNamespace } from '../../model/credentials/tenants.ts';
import { transportFor } from '../../registry/transport.ts';
import type { TenantBoundary } from '../tenants/boundary.ts';
import type { CredentialKind } from './kind.ts';
import { planLogins } from './logins.ts';

export function imagePullSecret(boundary: TenantBoundary, hosts: AllowedHosts): CredentialKind<StoredTenantSpec> {
  function realmTransport(realm: URL): HttpClient {
    const cause = hosts.whyNotListed(realm.host);
    if (cause) throw new Error(`its token realm ${cause}`);
    return transportFor(realm);
  }
  return {
    type: IMAGE_PULL_SECRET,
    listsLogins: true,
    boundary,
    targetsOf: (resource) => tenantTargetsOf(resource, boundary.operatorNamespace),
    loginsOf({ metadata: { namespace = '' }, spec: { logins, serviceAccountName = '' } }) {
      const account = { namespace, name: serviceAccountName };
      return planLogins(
        logins.map((login) => hosts.withAudience(withinNamespace(namespace, login))),
        {
          accountFor: () => account,
          assumesByWebIdentity: true,
          refusalOf: (login, action) => hosts.refusalOf(login, action),
          realmTransport,
        },
      );
    },
  };
}
