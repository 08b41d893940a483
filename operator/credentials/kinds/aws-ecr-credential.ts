import { AWS_ECR_CREDENTIAL, type StoredEcrSpec } from '../../api/ecr.ts';
import { argoNameForEcr } from '../../model/credentials/argo-cd.ts';
import { ecr } from '../issuers/ecr.ts';
import { loginSpec } from '../issuers/issuer.ts';
import type { CredentialKind } from './kind.ts';

export const awsEcrCredential: CredentialKind<StoredEcrSpec> = {
  type: AWS_ECR_CREDENTIAL,
  targetsOf: ({ spec }) => spec,
  loginsOf: ({ spec }) => [loginSpec(ecr, spec)],
  argoSecretName: (resource, scope, registry) => argoNameForEcr(resource, scope.name, registry),
};
