import type { DeliveryTargets } from '../../operator/api/credential.ts';
import { AWS_ECR_CREDENTIAL, type StoredEcrSpec } from '../../operator/api/ecr.ts';
import { IMAGE_PULL_SECRET, type StoredTenantSpec } from '../../operator/api/image-pull-secret.ts';
import { REGISTRY_CREDENTIAL } from '../../operator/api/registry-credential.ts';
import type { OperatorEnvironment } from '../../operator/api/settings.ts';
import { AllowedHosts } from '../../operator/model/credentials/allowed-hosts.ts';
import { argoNameForEcr, argoNameForRegistry, argoSecretsNamed } from '../../operator/model/credentials/argo-cd.ts';
import { type CredentialReach, placeSecrets, reachOf } from '../../operator/model/credentials/reach.ts';
import { tenantTargetsOf } from '../../operator/model/credentials/tenants.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import { ecrScopesOf } from '../../operator/registry/token-scopes.ts';
import { blankContent, blankLogin, type SecretClaim } from './claims.ts';
import { type AnyCredential, type ForeseenLogin, foreseeLogins } from './logins.ts';
import { type KnownResource, ofKind } from './resources.ts';
import type { LoginSources } from './sources.ts';

/** What one credential would deliver, and where. */
export interface ForeseenCredential extends CredentialReach {
  readonly resource: AnyCredential;
  readonly targets: DeliveryTargets;
  readonly logins: readonly ForeseenLogin[];
  readonly pullSecret: SecretClaim;
  readonly argoSecrets: readonly SecretClaim[];
  readonly claimsIn: (namespace: NamespaceView) => SecretClaim[];
}

export function credentialsAmong(resources: readonly KnownResource[]): AnyCredential[] {
  return [AWS_ECR_CREDENTIAL, REGISTRY_CREDENTIAL, IMAGE_PULL_SECRET].flatMap((type) =>
    ofKind<AnyCredential['spec']>(resources, type),
  );
}

export function targetsOf(resource: AnyCredential, operatorNamespace: string): DeliveryTargets {
  return resource.type === IMAGE_PULL_SECRET
    ? tenantTargetsOf(resource as KnownResource<StoredTenantSpec>, operatorNamespace)
    : (resource.spec as DeliveryTargets);
}

export function foreseeCredential(
  resource: AnyCredential,
  settings: OperatorEnvironment,
  sources: LoginSources,
): ForeseenCredential {
  const { type, metadata, spec } = resource;
  const targets = targetsOf(resource, settings.KEYFERRY_NAMESPACE);
  const logins = foreseeLogins(resource, sources, new AllowedHosts(settings.KEYFERRY_TENANT_REGISTRIES));
  const reach = reachOf(targets, type === IMAGE_PULL_SECRET ? [] : logins.flatMap(({ source }) => source ?? []));
  const registriesOf = (some: readonly ForeseenLogin[]): string[] => [
    ...new Set(some.flatMap((one) => one.registries)),
  ];
  const { served = [], failing = [] } = Object.groupBy(logins, ({ hasToken }) => (hasToken ? 'served' : 'failing'));
  const isKnown = logins.every(({ registries }) => registries.length > 0);
  const claim = {
    owner: { kind: type.kind, namespace: metadata.namespace, name: metadata.name, crdUid: '' },
    since: metadata.creationTimestamp,
    obstacle: failing[0]?.failure,
  };
  const argoSecrets = (targets.argoCD ? argoNamesOf(resource, registriesOf(logins)) : []).flatMap(([base, registry]) =>
    argoSecretsNamed(base, registry).map(({ name, contentFor }) => {
      const hasToken = served.some(({ registries }) => registry === undefined || registries.includes(registry));
      return { ...claim, name, registries: [], content: hasToken ? contentFor(blankLogin(registry ?? '')) : undefined };
    }),
  );
  const pullSecret = {
    ...claim,
    name: targets.secretName,
    content: served.length > 0 ? blankContent(registriesOf(served), registriesOf(failing)) : undefined,
    attachesTo: reach.attachesTo,
    adopts: targets.adopt,
    registries: isKnown ? registriesOf(logins) : undefined,
    ownEcrRegion: type === AWS_ECR_CREDENTIAL && !isKnown ? (spec as StoredEcrSpec).awsAccess.region : undefined,
  };
  const claimsIn = placeSecrets<SecretClaim>({ ...reach, targets }, pullSecret, argoSecrets);
  return { ...reach, resource, targets, logins, pullSecret, argoSecrets, claimsIn };
}

function argoNamesOf(
  { type, metadata: { name }, spec }: AnyCredential,
  registries: readonly string[],
): [name: string, registry: string | undefined][] {
  if (type !== AWS_ECR_CREDENTIAL) return registries.map((registry) => [argoNameForRegistry(name, registry), registry]);
  return ecrScopesOf((spec as StoredEcrSpec).awsAccess.region, registries).flatMap((scope) =>
    (scope.registries.length > 0 ? scope.registries : [undefined]).map((registry): [string, string | undefined] => [
      argoNameForEcr(name, scope.name, registry),
      registry,
    ]),
  );
}
