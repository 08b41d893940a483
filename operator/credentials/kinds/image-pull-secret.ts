import {
  IMAGE_PULL_SECRET,
  isClosedToTenants,
  type StoredTenantSpec,
  type TenantLogin,
} from '../../api/image-pull-secret.ts';
import type { RegistryLogin } from '../../api/logins.ts';
import type { SecretName } from '../issuers/issuer.ts';
import type { AllowedHosts } from '../tenants/allowed-hosts.ts';
import { secretNameOf, type TenantBoundary } from '../tenants/boundary.ts';
import type { CredentialKind } from './kind.ts';
import { planLogins } from './logins.ts';

export function imagePullSecret(boundary: TenantBoundary, hosts: AllowedHosts): CredentialKind<StoredTenantSpec> {
  return {
    type: IMAGE_PULL_SECRET,
    listsLogins: true,
    boundary,
    targetsOf(resource) {
      const { namespace = '' } = resource.metadata;
      const { serviceAccounts, adopt, suspend } = resource.spec;
      const namespaces = isClosedToTenants(namespace, boundary.operatorNamespace) ? [] : [namespace];
      return {
        secretName: secretNameOf(resource),
        namespaces,
        serviceAccounts,
        adopt,
        suspend,
        deletionPolicy: 'Delete',
      };
    },
    loginsOf({ metadata: { namespace = '' }, spec: { logins, serviceAccountName = '' } }) {
      const account = { namespace, name: serviceAccountName };
      return planLogins(
        logins.map((login) => hosts.withAudience(withinNamespace(namespace, login))),
        {
          accountFor: () => account,
          assumesByWebIdentity: true,
          refusalOf: (login, action) => hosts.refusalOf(login, action),
          realmTransport: hosts.realmTransport,
        },
      );
    },
  };
}

/** The login as an administrator would write it. An audience that is left out is empty. */
function withinNamespace(namespace: string, login: TenantLogin): RegistryLogin {
  const { secretRef, aws, quay, artifactory, tokenExchange, serviceAccountToken } = login;
  const local = (secret: { name: string } | undefined): SecretName | undefined =>
    secret && { namespace, name: secret.name };
  return {
    ...login,
    secretRef: local(secretRef),
    // Keys cannot be narrowed, and whoever can read this token can read them too.
    aws: aws && {
      region: aws.region,
      roleArn: aws.roleArn,
      secretRef: local(aws.secretRef),
      allowPush: aws.secretRef && true,
    },
    quay: quay && { ...quay, audience: quay.audience ?? '' },
    artifactory: artifactory && { ...artifactory, audience: artifactory.audience ?? '' },
    tokenExchange: tokenExchange && {
      ...tokenExchange,
      audience: tokenExchange.audience ?? '',
      clientSecretRef: local(tokenExchange.clientSecretRef),
    },
    serviceAccountToken: serviceAccountToken && {
      ...serviceAccountToken,
      audience: serviceAccountToken.audience ?? '',
    },
  };
}
