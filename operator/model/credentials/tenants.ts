import type { DeliveryTargets } from '../../api/credential.ts';
import { isClosedToTenants, type StoredTenantSpec, type TenantLogin } from '../../api/image-pull-secret.ts';
import type { RegistryLogin } from '../../api/logins.ts';
import type { SecretName } from '../../registry/copied-logins.ts';
import type { CustomResource } from '../objects.ts';

type TenantCredential = CustomResource<StoredTenantSpec, unknown>;

export function secretNameOf({ metadata, spec }: TenantCredential): string {
  return spec.secretName ?? metadata.name;
}

export function tenantTargetsOf(resource: TenantCredential, operatorNamespace: string): DeliveryTargets {
  const { namespace = '' } = resource.metadata;
  const { serviceAccounts, adopt, suspend } = resource.spec;
  const namespaces = isClosedToTenants(namespace, operatorNamespace) ? [] : [namespace];
  return { secretName: secretNameOf(resource), namespaces, serviceAccounts, adopt, suspend, deletionPolicy: 'Delete' };
}

/** The login as an administrator would write it. An audience that is left out is empty. */
export function withinNamespace(namespace: string, login: TenantLogin): RegistryLogin {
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
