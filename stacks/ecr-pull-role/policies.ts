import { STS_AUDIENCE } from '../../operator/api/aws.ts';
import { OPERATOR_NAME } from '../../operator/api/names.ts';
import type { AwsAccount } from './account.ts';
import { issuerOf } from './formats.ts';

const PULL_ACTIONS = ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'];
/** Creating a repository with tags, as a creation template may set them, also takes TagResource. */
const CACHE_ACTIONS = ['ecr:BatchImportUpstreamImage', 'ecr:CreateRepository', 'ecr:TagResource'];

export type TrustKind = 'oidc' | 'podIdentity';

export interface Grants {
  readonly trustKind: TrustKind;
  readonly repositories?: readonly string[];
  readonly ecrPublic?: boolean;
  readonly assumeRoles?: readonly string[];
  readonly cachePrefixes: readonly string[];
}

export function oidcTrustPolicy(providerArn: string, namespace: string, serviceAccount: string): string {
  const issuer = issuerOf(providerArn);
  return policyOf({
    Effect: 'Allow',
    Principal: { Federated: providerArn },
    Action: 'sts:AssumeRoleWithWebIdentity',
    Condition: {
      StringEquals: {
        [`${issuer}:aud`]: STS_AUDIENCE,
        [`${issuer}:sub`]: `system:serviceaccount:${namespace}:${serviceAccount}`,
      },
    },
  });
}

export function podIdentityTrustPolicy(
  { partition, region, id }: AwsAccount,
  cluster: string,
  namespace: string,
): string {
  return policyOf({
    Effect: 'Allow',
    // The same in every partition, China included.
    Principal: { Service: 'pods.eks.amazonaws.com' },
    Action: ['sts:AssumeRole', 'sts:TagSession'],
    Condition: {
      StringEquals: {
        // The ARN, since a cluster's name is unique only in its account and region.
        'aws:RequestTag/eks-cluster-arn': `arn:${partition}:eks:${region}:${id}:cluster/${cluster}`,
        'aws:RequestTag/kubernetes-namespace': namespace,
        'aws:RequestTag/kubernetes-service-account': OPERATOR_NAME,
      },
    },
  });
}

export function pullPolicy(account: AwsAccount, grants: Grants): string {
  const { trustKind, repositories = ['*'], ecrPublic = false, assumeRoles = [], cachePrefixes } = grants;
  const arnOf = (region: string, name: string): string =>
    `arn:${account.partition}:ecr:${region}:${account.id}:repository/${name}`;
  const pulled = repositories.map((entry) => (entry.startsWith('arn:') ? entry : arnOf('*', entry)));
  const cached = cachePrefixes.map((prefix) => arnOf(account.region, `${prefix}/*`));
  // Pod Identity's session tags are transitive, so every further AssumeRole also tags a session.
  const assumeActions = trustKind === 'podIdentity' ? ['sts:AssumeRole', 'sts:TagSession'] : ['sts:AssumeRole'];

  return policyOf(
    ...allow('LogIn', ['ecr:GetAuthorizationToken'], ['*']),
    ...allow('Pull', PULL_ACTIONS, pulled),
    ...allow('PullThroughCache', [...PULL_ACTIONS, ...CACHE_ACTIONS], cached),
    ...allow(
      'LogInToPublic',
      ['ecr-public:GetAuthorizationToken', 'sts:GetServiceBearerToken'],
      ecrPublic ? ['*'] : [],
    ),
    ...allow('AssumeRoles', assumeActions, assumeRoles),
  );
}

/** Sorted, so that reordering an argument changes nothing. With no resources there is no statement. */
function allow(Sid: string, actions: readonly string[], resources: readonly string[]): object[] {
  if (resources.length === 0) return [];
  return [{ Sid, Effect: 'Allow', Action: actions.toSorted(), Resource: [...new Set(resources)].toSorted() }];
}

function policyOf(...statements: object[]): string {
  return JSON.stringify({ Version: '2012-10-17', Statement: statements });
}
