import type { CredentialStatus, DeliveryTargets } from '../../api/credential.ts';
import type { KindDeclaration } from '../../api/declaration.ts';
import type { CustomResource } from '../../model/objects.ts';
import type { LoginSpec, TokenScope } from '../issuers/issuer.ts';

export type CredentialResource<Spec> = CustomResource<Spec & DeliveryTargets, CredentialStatus>;

/** What is particular to one kind of credential. Renewal, delivery and status are the same for all. */
export interface CredentialKind<Spec> {
  readonly type: KindDeclaration;
  /** Whether its status has an entry for each login. */
  readonly listsLogins?: true;
  loginsOf(spec: Spec): LoginSpec[];
  /** The name of the Secret for Argo CD. It is known before there is a token, and so may have no registry to go by. */
  argoSecretName(resource: string, scope: TokenScope, registry: string | undefined): string | undefined;
}
