export { InvalidInputError, type Mistake } from '../constructs/mistakes.ts';
export {
  type CachedRegistry,
  type CacheRewriteOptions,
  EcrPullRole,
  type EcrPullRoleArgs,
  type OidcTrust,
  type PodIdentityTrust,
  type PullThroughCacheRule,
} from './ecr-pull-role/index.ts';
export { KeyferryDeployment, type KeyferryDeploymentArgs } from './keyferry-deployment/component.ts';
export type { DeepInput } from './inputs.ts';
export type { OperatorRole } from './keyferry-deployment/role.ts';
