import { isDeepStrictEqual } from 'node:util';
import type { DeliveryTargets } from '../../operator/api/credential.ts';
import { AWS_ECR_CREDENTIAL, type StoredEcrSpec } from '../../operator/api/ecr.ts';
import { IMAGE_PULL_SECRET, type StoredTenantSpec } from '../../operator/api/image-pull-secret.ts';
import { issuerOf, type RegistryLogin, sourceOf } from '../../operator/api/logins.ts';
import { IDENTITY_ALLOWED, LABELS } from '../../operator/api/names.ts';
import type { StoredRegistrySpec } from '../../operator/api/registry-credential.ts';
import { messageOf } from '../../operator/base/errors.ts';
import type { AllowedHosts } from '../../operator/model/credentials/allowed-hosts.ts';
import { type ReviewedLogin, reviewLogins } from '../../operator/model/credentials/logins.ts';
import { selectionFieldsOf } from '../../operator/model/credentials/reach.ts';
import { withinNamespace } from '../../operator/model/credentials/tenants.ts';
import { keyOf, type Ref } from '../../operator/model/objects.ts';
import { loginsIn, type SecretName } from '../../operator/registry/copied-logins.ts';
import type { HeldLogin, KnownResource } from './resources.ts';
import type { LoginSources, SourceRefs } from './sources.ts';

export type AnyCredential = KnownResource<StoredEcrSpec | StoredRegistrySpec | StoredTenantSpec>;

const NOT_HELD: HeldLogin = { registries: [], hasToken: false };

/** What a login would come to, as far as the cluster tells. */
export interface ForeseenLogin {
  /** Empty if they are not known. */
  readonly registries: readonly string[];
  readonly source: SecretName | undefined;
  /** Why it would fail. */
  readonly failure: string | undefined;
  /** One that fails, or is suspended, has only the token that it had. */
  readonly hasToken: boolean;
}

/** Any kind's logins, as a RegistryCredential would have them. */
function loginsOf({ type, metadata: { namespace = '' }, spec }: AnyCredential): RegistryLogin[] {
  if (type === IMAGE_PULL_SECRET)
    return (spec as StoredTenantSpec).logins.map((one) => withinNamespace(namespace, one));
  if (type !== AWS_ECR_CREDENTIAL) return (spec as StoredRegistrySpec).logins;
  const { awsAccess: aws, registries } = spec as StoredEcrSpec;
  return [{ aws, registries }];
}

function accountRefOf({ metadata: { namespace }, spec }: AnyCredential): Ref | undefined {
  const { serviceAccountName: name } = spec as StoredTenantSpec;
  return name === undefined ? undefined : { namespace, name };
}

export function sourceRefsOf(resource: AnyCredential): SourceRefs {
  const [logins, account] = [loginsOf(resource), accountRefOf(resource)];
  return {
    copied: logins.flatMap((login) => login.secretRef ?? []),
    keys: logins.flatMap((login) => sourceOf(login) ?? []),
    accounts: account ? [account] : [],
  };
}

export function foreseeLogins(resource: AnyCredential, sources: LoginSources, hosts: AllowedHosts): ForeseenLogin[] {
  const written = loginsOf(resource);
  const isTenants = resource.type === IMAGE_PULL_SECRET;
  const accountFailure = accountFailureOf(resource, sources);
  const reviews = reviewLogins(isTenants ? written.map((login) => hosts.withAudience(login)) : written);
  return reviews.map((reviewed, index) => {
    const { login, mistake } = reviewed;
    const refusal = mistake ?? (isTenants ? hosts.refusalOf(login, 'log in')?.message : undefined);
    const { registries = reviewed.registries, failure } = refusal ? { failure: refusal } : readLogin(reviewed, sources);
    const held = heldLoginOf(resource, written[index]);
    const isRenewed = !failure && !resource.spec.suspend;
    return {
      registries: registries.length > 0 ? registries : held.registries,
      source: refusal ? undefined : sourceOf(login),
      failure: accountFailure ?? failure,
      hasToken: !accountFailure && (isRenewed || held.hasToken),
    };
  });
}

function readLogin({ login, registries }: ReviewedLogin, sources: LoginSources): Partial<ForeseenLogin> {
  const source = sourceOf(login);
  const text = source && sources.secrets.get(keyOf(source));
  if (source && text === 'missing') return { failure: `Secret ${keyOf(source)} does not exist` };
  if (!login.secretRef || typeof text !== 'object') return {};
  try {
    return {
      registries: loginsIn(text, { secretRef: login.secretRef, registries }).entries.map((one) => one.registry),
    };
  } catch (error) {
    return { failure: messageOf(error) };
  }
}

function accountFailureOf(resource: AnyCredential, { accounts }: LoginSources): string | undefined {
  const ref = accountRefOf(resource);
  const account = ref && accounts.get(keyOf(ref));
  if (account === 'missing') return `ServiceAccount ${ref?.name} does not exist`;
  return account === 'unlabelled'
    ? `ServiceAccount ${ref?.name} lacks the label ${LABELS.identity}: ${IDENTITY_ALLOWED}`
    : undefined;
}

/** The same login in the cluster. Its token stays in use, unless both its access and the namespaces change. */
function heldLoginOf(resource: AnyCredential, login: RegistryLogin | undefined): HeldLogin {
  const { live, spec } = resource;
  if (!live || !login) return NOT_HELD;
  const logins = loginsOf({ ...resource, spec: live.spec });
  const idOf = (one: RegistryLogin): unknown => [issuerOf(one), one.registries ?? one.secretRef];
  const index =
    resource.type === AWS_ECR_CREDENTIAL ? 0 : logins.findIndex((one) => isDeepStrictEqual(idOf(one), idOf(login)));
  const isStillValid =
    isDeepStrictEqual(logins[index], login) ||
    isDeepStrictEqual(selectionFieldsOf(live.spec as DeliveryTargets), selectionFieldsOf(spec as DeliveryTargets));
  const held = live.logins[index] ?? NOT_HELD;
  return { ...held, hasToken: held.hasToken && isStillValid };
}
