import { STS_AUDIENCE } from '../../operator/api/aws.ts';
import { AWS_ECR_CREDENTIAL, type StoredEcrSpec } from '../../operator/api/ecr.ts';
import { IMAGE_PULL_SECRET, type StoredTenantSpec, type TenantLogin } from '../../operator/api/image-pull-secret.ts';
import { accountOf, audienceOf, ISSUER_NAMES, type IssuerName, issuerOf } from '../../operator/api/logins.ts';
import type { RegistryLogin } from '../../operator/api/logins.ts';
import { OPERATOR_NAME } from '../../operator/api/names.ts';
import { REGISTRY_CREDENTIAL, type StoredRegistrySpec } from '../../operator/api/registry-credential.ts';
import type { Resource } from '../resource.ts';

/** The `sub` claim of the token that an issuer shows. Undefined if it shows none. */
export type SubjectOf = (issuer: IssuerName) => string | undefined;

export interface SubjectUse {
  readonly subject: string;
  readonly issuers: readonly IssuerName[];
}

/** Both are absent for a login that brings a password or keys of its own. */
export interface LoginIdentity {
  readonly registries: readonly string[];
  readonly issuer: IssuerName;
  readonly subject?: string | undefined;
  readonly audience?: string | undefined;
}

/** The logins in the spec of each kind that has any. */
export const LOGINS_BY_KIND: Readonly<Record<string, (resource: Resource) => readonly RegistryLogin[]>> = {
  [REGISTRY_CREDENTIAL.kind]: ({ spec }) => (spec as StoredRegistrySpec).logins,
  [AWS_ECR_CREDENTIAL.kind]: ({ spec }) => {
    const { registries, awsAccess } = spec as StoredEcrSpec;
    return [{ registries, aws: awsAccess }];
  },
  [IMAGE_PULL_SECRET.kind]: ({ metadata, spec, status }) => {
    const seen = status?.observedGeneration === metadata.generation ? status?.logins : undefined;
    return (spec as StoredTenantSpec).logins.map((login, index) => withAudience(login, seen?.[index]?.audience));
  },
};

/** A tenant may leave the audience to a setting that it cannot read, and so status has it. */
function withAudience(login: TenantLogin, audience: string | undefined): RegistryLogin {
  const issuer = issuerOf(login as RegistryLogin);
  return { ...login, [issuer]: { audience, ...login[issuer] } } as RegistryLogin;
}

/** All of an ImagePullSecret's logins act as one account of its namespace. */
export function tenantSubjects(namespace: string, account: string): SubjectOf {
  return (issuer) => (issuer === 'secretRef' ? undefined : `system:serviceaccount:${namespace}:${account}`);
}

/** Cluster-scoped kinds act as accounts in the operator's namespace. */
export function operatorSubjects(namespace: string): SubjectOf {
  return (issuer) => {
    const account = issuer === 'aws' ? OPERATOR_NAME : accountOf(issuer);
    return account && `system:serviceaccount:${namespace}:${account}`;
  };
}

export function subjectUses(subjectOf: SubjectOf): SubjectUse[] {
  const subjects = new Set(ISSUER_NAMES.flatMap((issuer) => subjectOf(issuer) ?? []));
  return [...subjects].map((subject) => ({
    subject,
    issuers: ISSUER_NAMES.filter((issuer) => subjectOf(issuer) === subject),
  }));
}

export function identityOfLogin(login: RegistryLogin, subjectOf: SubjectOf): LoginIdentity {
  const { registries = [], aws } = login;
  const issuer = issuerOf(login);
  if (aws?.accessKeyId !== undefined || aws?.secretRef) return { registries, issuer };
  return { registries, issuer, subject: subjectOf(issuer), audience: aws ? STS_AUDIENCE : audienceOf(login) };
}
