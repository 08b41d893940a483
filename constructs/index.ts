export type { AwsEcrCredentialStatus } from '../operator/api/ecr.ts';
export type { HarborServerConfigurationStatus, PullSecretBindingStatus } from '../operator/api/harbor.ts';
export type { ImagePullSecretStatus } from '../operator/api/image-pull-secret.ts';
export type { LoginsStatus as RegistryCredentialStatus } from '../operator/api/logins.ts';
export type { ImageRewriteRuleStatus } from '../operator/api/rewrite.ts';
export type { SecretSyncStatus } from '../operator/api/secret-sync.ts';
export type { ServiceBindingStatus } from '../operator/api/service-binding.ts';
export type {
  AwsEcrCredentialSpec,
  ClusterWorkloadResourceMappingSpec,
  HarborServerConfigurationSpec,
  ImagePullSecretSpec,
  ImageRewriteRuleSpec,
  PullSecretBindingSpec,
  RegistryCredentialSpec,
  SecretSyncSpec,
  ServiceBindingSpec,
} from './generated/specs.ts';
export { AwsEcrCredential, type AwsEcrCredentialProps } from './aws-ecr-credential.ts';
export {
  HarborServerConfiguration,
  type HarborServerConfigurationProps,
  PullSecretBinding,
  type PullSecretBindingProps,
} from './harbor.ts';
export { ImagePullSecret, type ImagePullSecretProps } from './image-pull-secret.ts';
export { ImageRewriteRule, type ImageRewriteRuleProps } from './image-rewrite-rule.ts';
export { Keyferry } from './keyferry.ts';
export { InvalidInputError, type Mistake } from './mistakes.ts';
export type {
  KeyferryAwsProps,
  KeyferryFeatures,
  KeyferryLimits,
  KeyferryMonitoringProps,
  KeyferryNetworkPolicyProps,
  KeyferryProps,
  Quantities,
  TenantRegistry,
  Toleration,
} from './generated/props.ts';
export { RegistryCredential, type RegistryCredentialProps } from './registry-credential.ts';
export type { ResourceMetadata, ResourceProps } from './resource.ts';
export { SecretSync, type SecretSyncProps } from './secret-sync.ts';
export {
  ClusterWorkloadResourceMapping,
  type ClusterWorkloadResourceMappingProps,
  ServiceBinding,
  type ServiceBindingProps,
} from './service-binding.ts';
