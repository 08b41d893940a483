import type { CredentialStatus, DeliveryTargets } from '../../api/credential.ts';
import type { KindDeclaration } from '../../api/declaration.ts';
import type { OperatorError } from '../../base/errors.ts';
import type { CustomResource } from '../../model/objects.ts';
import type { TokenScope } from '../../registry/token-scopes.ts';
import type { LoginSpec } from '../issuers/issuer.ts';
import type { TokenHolder } from '../renewal/tokens.ts';

export type CredentialResource<Spec> = CustomResource<Spec & Pick<DeliveryTargets, 'suspend'>, CredentialStatus>;

/** What is particular to one kind of credential. Renewal, delivery and status are the same for all. */
export interface CredentialKind<Spec> {
  readonly type: KindDeclaration;
  /** Whether its status has an entry for each login. */
  readonly listsLogins?: true;
  /** A namespaced kind has one. */
  readonly boundary?: Boundary<Spec>;
  targetsOf(resource: CredentialResource<Spec>): DeliveryTargets;
  loginsOf(resource: CredentialResource<Spec>): LoginSpec[];
  /** The name of the Secret for Argo CD. It is known before there is a token, and so may have no registry to go by. */
  argoSecretName?(resource: string, scope: TokenScope, registry: string | undefined): string | undefined;
}

/** What keeps one tenant's tokens from every other. It answers from caches, on every replica. */
export interface Boundary<Spec> {
  /** Whose tokens the resource may hold now, or why it may hold none. */
  holderOf(resource: CredentialResource<Spec>): TokenHolder | OperatorError;
  /** Called when that may have changed for the resources of a namespace, other than by their own specs. */
  onChange(listener: (namespace: string) => void): void;
}
