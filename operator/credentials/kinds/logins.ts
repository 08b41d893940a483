import { audienceOf, issuerOf, type RegistryLogin } from '../../api/logins.ts';
import { needsPerson, type OperatorError } from '../../base/errors.ts';
import { digestOf } from '../../base/text.ts';
import type { HttpClient } from '../../http/client.ts';
import { reviewLogins } from '../../model/credentials/logins.ts';
import { artifactory } from '../issuers/artifactory.ts';
import { azure } from '../issuers/azure.ts';
import { ecrByWebIdentity } from '../issuers/ecr-web-identity.ts';
import { ecr, type EcrConfig } from '../issuers/ecr.ts';
import type { FederatedConfig } from '../issuers/federated.ts';
import { google } from '../issuers/google.ts';
import { type ActingAccount, loginSpec, type LoginSpec } from '../issuers/issuer.ts';
import { quay } from '../issuers/quay.ts';
import { copiedFromSecret } from '../issuers/secret-ref.ts';
import { serviceAccountToken } from '../issuers/service-account-token.ts';
import { tokenExchange } from '../issuers/token-exchange.ts';
import { verificationOf } from '../issuers/verification.ts';

/** Whose logins they are, and what they may do. */
export interface LoginPolicy {
  accountFor(login: RegistryLogin): ActingAccount;
  /** Whether a role is assumed as that account, and not from keys or the operator's identity. */
  readonly assumesByWebIdentity?: true;
  refusalOf?(login: RegistryLogin, action: string): OperatorError | undefined;
  /** For `verify`. It throws to refuse a token realm. */
  readonly realmTransport?: (realm: URL) => HttpClient;
}

/** Turns `spec.logins` into issuers with their configs, in the same order. One that is wrong fails alone. */
export function planLogins(logins: readonly RegistryLogin[], policy: LoginPolicy): LoginSpec[] {
  return reviewLogins(logins).map(({ login, registries, repeated, mistake }, index) => {
    const issuer = issuerOf(login);
    const planned = {
      ...issuerFor(login, registries, policy),
      // Not its place in the list, nor its access: a login keeps its last token through an edit of those.
      id: digestOf([issuer, registries.length > 0 ? registries.toSorted() : login.secretRef, repeated && index]).slice(
        0,
        16,
      ),
      issuer,
      audience: audienceOf(login) || undefined,
      verification: login.verify === undefined ? undefined : verificationOf(login.verify, policy.realmTransport),
    };
    const action = `use logins[${index}]`;
    const refusal = mistake ? needsPerson(action, mistake, 'InvalidLogin') : policy.refusalOf?.(login, action);
    return refusal ? refused(planned, refusal) : planned;
  });
}

/** It reads nothing and dials nothing, and keeps what it holds. */
function refused(login: LoginSpec, error: OperatorError): LoginSpec {
  const scopes = login.scopes.length > 0 ? login.scopes : [{ name: '', registries: [] }];
  return { ...login, scopes, secrets: [], verification: undefined, resolve: () => Promise.reject(error) };
}

function issuerFor(login: RegistryLogin, registries: string[], policy: LoginPolicy): LoginSpec {
  const [account, audience = ''] = [policy.accountFor(login), audienceOf(login)];
  const federated = <Access>(access: Access): FederatedConfig<Access> => ({ access, registries, account, audience });
  if (login.aws) return ecrFor({ awsAccess: login.aws, registries }, policy.assumesByWebIdentity && account);
  if (login.google) return loginSpec(google, federated(login.google));
  if (login.azure) return loginSpec(azure, federated(login.azure));
  if (login.quay) return loginSpec(quay, federated(login.quay));
  if (login.artifactory) return loginSpec(artifactory, federated(login.artifactory));
  if (login.tokenExchange) return loginSpec(tokenExchange, federated(login.tokenExchange));
  if (login.serviceAccountToken) return loginSpec(serviceAccountToken, federated(login.serviceAccountToken));
  return copiedFromSecret({ secretRef: login.secretRef ?? { namespace: '', name: '' }, registries });
}

function ecrFor(config: EcrConfig, account: ActingAccount | undefined): LoginSpec {
  const { roleArn } = config.awsAccess;
  return account && roleArn ? loginSpec(ecrByWebIdentity, { ...config, roleArn, account }) : loginSpec(ecr, config);
}
