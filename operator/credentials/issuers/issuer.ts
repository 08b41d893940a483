import type { StatusWarning } from '../../api/status.ts';
import type { AwsCredentialSource } from '../../aws/identity.ts';
import type { CallOptions } from '../../base/async.ts';
import type { BasicAuth } from '../../base/basic-auth.ts';
import { digestOf } from '../../base/text.ts';
import type { CopiedLogins, RegistryAuth, SecretName, SecretText } from '../../registry/copied-logins.ts';
import type { TokenScope } from '../../registry/token-scopes.ts';

export interface IssuedLogin extends BasicAuth {
  readonly expiresAt: number;
  /** For a scope that names no registry. */
  readonly registry?: string | undefined;
  /** Kept with the token, and shown in the status of each resource that holds it. */
  readonly warning?: StatusWarning | undefined;
}

/** The ServiceAccount whose token an issuer shows. */
export interface ActingAccount {
  readonly namespace: string;
  readonly name: string;
  readonly uid?: string;
}

export interface AccountTokenOrder {
  readonly account: ActingAccount;
  readonly audience: string;
  readonly seconds?: number | undefined;
}

export interface AccountToken {
  readonly token: string;
  readonly expiresAt: number;
}

/** What an issuer may draw an identity from. */
export interface IdentitySources {
  /** The text of one of the Secrets that the issuer named. Undefined if it does not exist. */
  readonly readSecret: (secret: SecretName) => Promise<SecretText | undefined>;
  readonly ownAwsCredentials: () => AwsCredentialSource;
  /** Throws unless that account may be acted as. */
  readonly findAccount: (account: ActingAccount) => Promise<ActingAccount>;
  readonly requestToken: (order: AccountTokenOrder) => Promise<AccountToken>;
}

export interface IssueOrder<Config, Identity> {
  readonly config: Config;
  readonly identity: Identity;
  readonly scope: string;
  readonly sources: IdentitySources;
}

/** One way to get a registry's login. Its errors are `OperatorError`s, and hold no credential. */
export interface Issuer<Config, Identity> {
  secretsOf(config: Config): SecretName[];
  scopesOf(config: Config): TokenScope[];
  /** The part of the config that chooses the identity. It is compared, so that a token of another goes nowhere new. */
  accessOf(config: Config): unknown;
  /** Plain data. Logins with equal identities share their tokens. */
  identityOf(config: Config, sources: IdentitySources): Promise<Identity>;
  /** Where the calls go. A failure on one route does not hold up the same token on another. */
  routeOf(config: Config): string;
  issue(order: IssueOrder<Config, Identity>, call: CallOptions): Promise<IssuedLogin>;
}

/** An identity that is ready to ask for tokens. */
export interface Principal {
  /** A digest of the identity. */
  readonly id: string;
  readonly route: string;
  issue(scope: string, call: CallOptions): Promise<IssuedLogin>;
}

/** Logins that are at hand. They cost no call, so no pool holds them. */
export interface CopiedIdentity extends Pick<Principal, 'id'> {
  readonly copied: CopiedLogins;
}

export interface CheckResult {
  /** `unproven` says nothing about the login. */
  readonly result: 'passed' | 'refused' | 'unproven';
  readonly cause?: string | undefined;
}

/** A way to see whether a login works. */
export interface Verification {
  readonly image: string;
  /** The login that a pod would use for that image. */
  choose<T extends RegistryAuth>(logins: readonly T[]): T | undefined;
  /** It does not throw. */
  check(login: BasicAuth, call: CallOptions): Promise<CheckResult>;
}

/** One login of a resource: an issuer with its config. */
export interface LoginSpec {
  /** Tells a resource's logins apart in its master Secret. A kind with only one needs none. */
  readonly id?: string | undefined;
  /** Its name in status. */
  readonly issuer?: string;
  /** For status: a tenant cannot read the setting that may supply it. */
  readonly audience?: string | undefined;
  readonly verification?: Verification | undefined;
  readonly secrets: readonly SecretName[];
  readonly scopes: readonly TokenScope[];
  readonly accessDigest: string;
  resolve(sources: IdentitySources): Promise<Principal | CopiedIdentity>;
}

export function loginSpec<Config, Identity>(issuer: Issuer<Config, Identity>, config: Config): LoginSpec {
  return {
    secrets: issuer.secretsOf(config),
    scopes: issuer.scopesOf(config),
    accessDigest: digestOf(issuer.accessOf(config)),
    async resolve(sources) {
      const identity = await issuer.identityOf(config, sources);
      return {
        id: digestOf(identity),
        route: issuer.routeOf(config),
        issue: (scope, call) => issuer.issue({ config, identity, scope, sources }, call),
      };
    },
  };
}
