import type { FeatureName } from '../api/features.ts';
import type { AwsCredentialSource } from '../aws/identity.ts';
import { wallClock } from '../base/clock.ts';
import { needsPerson } from '../base/errors.ts';
import { AllowedHosts } from '../model/credentials/allowed-hosts.ts';
import type { Registries } from '../registry/registries.ts';
import type { Server } from '../serving/server.ts';
import { AccountTokens } from './account-tokens.ts';
import { CredentialController, type CredentialDeps } from './controller.ts';
import { Issuing } from './issuing.ts';
import { awsEcrCredential } from './kinds/aws-ecr-credential.ts';
import { imagePullSecret } from './kinds/image-pull-secret.ts';
import { encodeInlineKeys } from './kinds/inline-keys.ts';
import type { CredentialKind } from './kinds/kind.ts';
import { registryCredential } from './kinds/registry-credential.ts';
import { CredentialSource } from './source.ts';
import { TenantBoundary } from './tenants/boundary.ts';
import { NamespaceShares } from './tenants/call-shares.ts';

export interface CredentialFeatureDeps extends Pick<CredentialDeps, 'runtime' | 'settings' | 'delivery'> {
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
  if (isOn('tenantCredentials')) startTenants(parts, tokens);
}

/** Tenants have a pool of tokens and calls of their own, and no way to the operator's identity. */
function startTenants(parts: CredentialFeatureDeps, tokens: AccountTokens): void {
  const { runtime, delivery, settings } = parts;
  const boundary = new TenantBoundary(runtime.namespace, delivery.state);
  const identities: CredentialDeps['identities'] = {
    ownAwsCredentials: () => {
      throw needsPerson(
        "use the operator's AWS identity",
        'no ImagePullSecret may; give roleArn or secretRef',
        'NoAwsIdentity',
      );
    },
    findAccount: async (account) => boundary.findAccount(account),
    // The label may have gone while the call waited for its turn.
    requestToken: async (order) => tokens.request({ ...order, account: boundary.findAccount(order.account) }),
  };
  const issuing = new Issuing(runtime, new NamespaceShares(wallClock, runtime.limits.issuerCalls));
  startKind(
    { ...parts, identities, issuing },
    imagePullSecret(boundary, new AllowedHosts(settings.KEYFERRY_TENANT_REGISTRIES)),
  );
}

/** Tokens go into master Secrets, `delivery` copies them, and status says how it went. */
function startKind<Spec>(
  deps: CredentialFeatureDeps & CredentialDeps,
  kind: CredentialKind<Spec>,
): CredentialSource<Spec> {
  const source = new CredentialSource(deps.runtime, kind, deps.delivery);
  new CredentialController(deps, source);
  deps.registries.add((host) => source.registriesAt(host));
  return source;
}
