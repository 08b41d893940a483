import type { Input } from '@pulumi/pulumi';

export interface OidcTrust {
  /** The cluster's ServiceAccount issuer as its tokens have it, trailing slash included. `https://` may be left out. */
  readonly issuer: Input<string>;
  /** The IAM OIDC provider of that issuer, in the role's account. Give this or `createProvider`. */
  readonly providerArn?: Input<string>;
  /**
   * Creates the provider. An account can have only one for an issuer.
   * @default false
   */
  readonly createProvider?: boolean;
}

export interface PodIdentityTrust {
  /** An EKS cluster in the AWS provider's account and region. */
  readonly clusterName: Input<string>;
}

export interface PullThroughCacheRule {
  /** What the names of the cached repositories start with, such as `quay`. */
  readonly prefix: string;
  /** The host of the registry to cache, such as `quay.io`. */
  readonly upstream: Input<string>;
  /**
   * A Secrets Manager secret in the rule's account and region, with the login for that registry. Its name starts with `ecr-pullthroughcache/`.
   * @default - no login
   */
  readonly credentialArn?: Input<string>;
  /**
   * The role that ECR assumes to read an ECR registry of another account.
   * @default - none
   */
  readonly customRoleArn?: Input<string>;
}

export interface EcrPullRoleArgs {
  /** How the ServiceAccount proves who it is. Give one of the two. */
  readonly trust: { readonly oidc?: OidcTrust; readonly podIdentity?: PodIdentityTrust };
  /**
   * Where the operator runs or, with `serviceAccount`, the tenant's namespace.
   * @default 'keyferry-system'
   */
  readonly namespace?: string;
  /**
   * A tenant's account to trust in place of the operator's: an ImagePullSecret's `serviceAccountName`. It needs `namespace` and `trust.oidc`.
   * @default - the operator's
   */
  readonly serviceAccount?: string;
  /**
   * What the role may pull: names in this account, in any region, or ARNs. `*` stands for any characters.
   * @default - all of this account's repositories
   */
  readonly repositories?: Input<readonly Input<string>[]>;
  /**
   * Lets the role log in to ECR Public.
   * @default false
   */
  readonly ecrPublic?: Input<boolean>;
  /**
   * The ARNs of roles that it may assume, for an AWSECRCredential's `awsAccess.roleArn`.
   * @default []
   */
  readonly assumeRoles?: Input<readonly Input<string>[]>;
  /**
   * Cache rules to create in the AWS provider's region. The role may fill their repositories and pull from them.
   * @default []
   */
  readonly pullThroughCache?: readonly PullThroughCacheRule[];
  /**
   * The role's name in IAM.
   * @default - the component's name with a random suffix
   */
  readonly roleName?: Input<string>;
  /**
   * The ARN of a policy that caps the role's permissions.
   * @default - none
   */
  readonly permissionsBoundary?: Input<string>;
  /**
   * Tags for the role, and for the OIDC provider or association that is created with it.
   * @default {}
   */
  readonly tags?: Input<Readonly<Record<string, Input<string>>>>;
}
