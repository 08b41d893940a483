import type { DesiredSecret } from '../../operator/model/desired-secret.ts';
import { pullSecretContent, type SecretContent } from '../../operator/model/secret-content.ts';
import type { Login } from '../../operator/registry/logins.ts';

/** A Secret that a resource would want, if its issuers answer. Its content has the registries, and no credential. */
export interface SecretClaim extends DesiredSecret {
  /** Undefined if they are not all known. */
  readonly registries: readonly string[] | undefined;
  /** For a login to whichever ECR registry its identity has in this region. */
  readonly ownEcrRegion?: string | undefined;
  /** Why it has no content. */
  readonly obstacle?: string | undefined;
}

export function blankLogin(registry: string): Login {
  return { registry, username: '', password: '', expiresAt: undefined };
}

export function blankContent(registries: readonly string[], missing?: readonly string[]): SecretContent {
  return pullSecretContent(registries.map(blankLogin), missing);
}
