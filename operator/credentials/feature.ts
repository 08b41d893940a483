import type { FeatureName } from '../api/features.ts';
import type { AwsCredentialSource } from '../aws/identity.ts';
import type { Registries } from '../registry/registries.ts';
import type { Server } from '../serving/server.ts';
import { AccountTokens } from './account-tokens.ts';
import { CredentialController, type CredentialDeps } from './controller.ts';
import { Issuing } from './issuing.ts';
import { awsEcrCredential } from './kinds/aws-ecr-credential.ts';
import { encodeInlineKeys } from './kinds/inline-keys.ts';
import type { CredentialKind } from './kinds/kind.ts';
import { registryCredential } from './kinds/registry-credential.ts';
import { CredentialSource } from './source.ts';

export interface CredentialFeatureDeps extends Pick<CredentialDeps, 'runtime' | 'delivery'> {
  readonly server: Server;
  readonly registries: Registries;
  readonly ownAwsCredentials: () => AwsCredentialSource;
}

/** Wires up the kinds of credential that are on. */
export function startCredentials(parts: CredentialFeatureDeps, isOn: (feature: FeatureName) => boolean): void {
  const { runtime, server, ownAwsCredentials } = parts;
  const tokens = new AccountTokens(runtime.writer);
  const identities: CredentialDeps['identities'] = {
    ownAwsCredentials,
    findAccount: (account) => Promise.resolve(account),
    requestToken: (order) => tokens.request(order),
  };
  const deps = { ...parts, identities, issuing: new Issuing(runtime) };
  if (isOn('ecr')) encodeInlineKeys(runtime, server, startKind(deps, awsEcrCredential).resources);
  if (isOn('registryCredentials')) startKind(deps, registryCredential(runtime.namespace));
}

/** Tokens go into master Secrets, `delivery` copies them, and status says how it went. */
function startKind<Spec>(
  deps: CredentialFeatureDeps & CredentialDeps,
  kind: CredentialKind<Spec>,
): CredentialSource<Spec> {
  const source = new CredentialSource(deps.runtime, kind, deps.delivery);
  new CredentialController(deps, source);
  deps.registries.add(() => source.registries());
  return source;
}
