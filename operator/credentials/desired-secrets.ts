import type { DeliveryTargets } from '../api/credential.ts';
import { hostOf } from '../api/registry-hosts.ts';
import { digestOf } from '../base/text.ts';
import { type ArgoSecret, argoSecretsNamed } from '../model/credentials/argo-cd.ts';
import { type CredentialReach, placeSecrets, reachOf, selectionFieldsOf } from '../model/credentials/reach.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import type { Owner } from '../model/owner.ts';
import { pullSecretContent, type SecretContent, UNKNOWN_REGISTRIES } from '../model/secret-content.ts';
import type { Login } from '../registry/logins.ts';
import type { TokenScope } from '../registry/token-scopes.ts';
import type { CredentialKind, CredentialResource } from './kinds/kind.ts';
import { deliverableToken, isExpired, loginsOf, type RenewalSpec, slotsFor, type Token } from './renewal/tokens.ts';

/** What one resource's spec asks for. */
export interface CredentialPlan extends RenewalSpec, CredentialReach {
  readonly since: string;
  readonly targets: DeliveryTargets;
  readonly argoSecretName: (scope: TokenScope, registry: string | undefined) => string | undefined;
}

/** The Secrets that one resource wants, with the tokens that it holds now. */
export interface CredentialSecrets {
  /** The registries that it logs in to, as far as they are known. */
  readonly hosts: readonly string[];
  /** Whether a login's source could not be read yet, so that there may be more. */
  readonly hasUnknownHosts: boolean;
  /** How many of the tokens had expired when this was worked out. */
  readonly expiredTokens: number;
  readonly desiredIn: (namespace: NamespaceView) => DesiredSecret[];
}

export function planCredential<Spec>(kind: CredentialKind<Spec>, resource: CredentialResource<Spec>): CredentialPlan {
  const [{ name, creationTimestamp: since }, spec] = [resource.metadata, kind.targetsOf(resource)];
  const logins = kind.loginsOf(resource);
  // A tenant has only the one namespace, so its boundary refuses such a name.
  const sources = kind.boundary ? [] : logins.flatMap(({ secrets }) => secrets);
  return {
    since,
    targets: spec,
    logins,
    audienceDigest: digestOf(selectionFieldsOf(spec)),
    ...reachOf(spec, sources),
    argoSecretName: (scope, registry) => kind.argoSecretName?.(name, scope, registry),
  };
}

export function desiredSecretsOf(
  plan: CredentialPlan,
  owner: Owner,
  tokens: readonly Token[],
  now: number,
): CredentialSecrets {
  const { targets, since, attachesTo } = plan;
  const registries = registriesOf(plan, tokens);
  const pullSecret: DesiredSecret = {
    owner,
    since,
    name: targets.secretName,
    content: contentOf(registries, now),
    attachesTo,
    adopts: targets.adopt,
  };
  const argoSecrets = (targets.argoCD ? registries : [])
    // A lapsed public login takes its Secret with it. One that is not issued, or has expired, leaves whatever is there.
    .filter(({ token, login }) => login || !token)
    .flatMap((wanted) =>
      argoSecretsFor(plan, wanted).map(({ name, contentFor }) => ({
        owner,
        since,
        name,
        content: wanted.login && isSound(wanted, now) ? contentFor(wanted.login) : undefined,
      })),
    );
  return {
    hosts: [...new Set(registries.flatMap(({ named, login }) => named ?? login?.registry ?? []).map(hostOf))],
    hasUnknownHosts: registries.some(({ named, token }) => named === undefined && !token),
    expiredTokens: countExpired(tokens, now),
    desiredIn: placeSecrets(plan, pullSecret, argoSecrets),
  };
}

export function countExpired(tokens: readonly Token[], now: number): number {
  return tokens.filter((token) => isExpired(token, now)).length;
}

export function secretNamesOf(plan: CredentialPlan, tokens: readonly Token[]): string[] {
  const forArgo = plan.targets.argoCD ? registriesOf(plan, tokens) : [];
  return [
    plan.targets.secretName,
    ...forArgo.flatMap((wanted) => argoSecretsFor(plan, wanted).map(({ name }) => name)),
  ];
}

interface WantedLogin {
  readonly scope: TokenScope;
  /** Undefined if only the issuer's answer tells. */
  readonly named: string | undefined;
  readonly token: Token | undefined;
  readonly login: Login | undefined;
}

/** One for each registry. A login that names it goes before one that only finds it in a Secret. */
function registriesOf(plan: CredentialPlan, tokens: readonly Token[]): WantedLogin[] {
  const slots = slotsFor(plan, tokens);
  const all = slots.flatMap((slot): WantedLogin[] => {
    const { scope } = slot;
    const token = deliverableToken(slot, plan);
    const logins = token ? loginsOf(scope, token) : [];
    if (token?.entries) return logins.map((login) => ({ scope, named: login.registry, token, login }));
    const names = scope.registries.length > 0 ? scope.registries : [undefined];
    return names.map((named, index) => ({ scope, named, token, login: logins[index] }));
  });
  const rank = ({ scope, named = '' }: WantedLogin): number => Number(!scope.registries.includes(named));
  const winners = Map.groupBy(all, ({ named }) => named)
    .values()
    .map((rivals) => rivals.toSorted((a, b) => rank(a) - rank(b))[0]);
  return [...winners].filter((wanted) => wanted !== undefined);
}

function argoSecretsFor(plan: CredentialPlan, { scope, named }: WantedLogin): ArgoSecret[] {
  const name = plan.argoSecretName(scope, named);
  return name === undefined ? [] : argoSecretsNamed(name, named);
}

function contentOf(registries: readonly WantedLogin[], now: number): SecretContent | undefined {
  if (!registries.some(({ token }) => token)) return undefined;
  // A copy's own login for a public registry is not kept: we cannot know that it is valid, and pulls work without it.
  const missing = registries
    .filter((wanted) => !wanted.scope.isPublic && !isSound(wanted, now) && !(wanted.token && !wanted.login))
    .map(({ named, login }) => login?.registry ?? named ?? UNKNOWN_REGISTRIES);
  return pullSecretContent(
    registries.flatMap(({ login }) => login ?? []),
    missing,
  );
}

/** Whether the login may replace whatever a copy has for its registry. */
function isSound({ token, login }: WantedLogin, now: number): boolean {
  return login !== undefined && !isExpired(login, now) && !(token?.isStopgap && token.check?.result === 'refused');
}
