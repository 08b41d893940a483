import * as aws from '@pulumi/aws';
import * as pulumi from '@pulumi/pulumi';
import { describe, expect, test } from 'vitest';
import { AWS_TOKEN } from '../../constructs/environment.ts';
import { EcrPullRole } from '../../stacks/ecr-pull-role/index.ts';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { runProgram, UNKNOWN } from '../support/pulumi/mocks.ts';

const ROLE = 'aws:iam/role:Role';
const POLICY = 'aws:iam/rolePolicy:RolePolicy';
const OIDC_PROVIDER = 'aws:iam/openIdConnectProvider:OpenIdConnectProvider';
const ASSOCIATION = 'aws:eks/podIdentityAssociation:PodIdentityAssociation';
const CACHE_RULE = 'aws:ecr/pullThroughCacheRule:PullThroughCacheRule';

const ISSUER = 'oidc.eks.eu-west-1.amazonaws.com/id/ABC123';
const PROVIDER_ARN = `arn:aws:iam::${ACCOUNT}:oidc-provider/${ISSUER}`;
const OTHER_ROLE = 'arn:aws:iam::444455556666:role/ci/pull';
const HUB_LOGIN = `arn:aws:secretsmanager:eu-west-1:${ACCOUNT}:secret:ecr-pullthroughcache/hub-AbCdEf`;
const PULL = ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'];
const oidc = { oidc: { providerArn: PROVIDER_ARN, issuer: ISSUER } };
const podIdentity = { podIdentity: { clusterName: 'prod' } };
const quay = { prefix: 'quay', upstream: 'quay.io' };

/** `make` returns the role's arguments. It runs inside the program, where it can make outputs. */
async function deploy(make, options) {
  const run = await runProgram(() => {
    const role = new EcrPullRole('pull', make());
    const { roleArn, namespace, trustKind, cachedRegistries } = role;
    return { roleArn, namespace, trustKind, cachedRegistries, prerequisites: role.prerequisites.map(({ urn }) => urn) };
  }, options);
  const [[role], [policy]] = [run.ofType(ROLE), run.ofType(POLICY)];
  return {
    ...run,
    role,
    policy,
    types: run.resources.filter(({ custom }) => custom).map(({ type }) => type),
    trust: () => JSON.parse(role.inputs.assumeRolePolicy).Statement,
    statement: (sid) => JSON.parse(policy.inputs.policy).Statement.find(({ Sid }) => Sid === sid),
  };
}

describe('trust by OIDC', () => {
  test("admits the operator's ServiceAccount alone, with the audience that its pod projects", async () => {
    const { trust, types, role, policy, result } = await deploy(() => ({ trust: oidc, namespace: 'platform' }));
    expect(types).toEqual([ROLE, POLICY]);
    expect(trust()).toEqual([
      {
        Effect: 'Allow',
        Principal: { Federated: PROVIDER_ARN },
        Action: 'sts:AssumeRoleWithWebIdentity',
        Condition: {
          StringEquals: {
            [`${ISSUER}:aud`]: AWS_TOKEN.volume.projected.sources[0].serviceAccountToken.audience,
            [`${ISSUER}:sub`]: 'system:serviceaccount:platform:keyferry',
          },
        },
      },
    ]);
    expect(policy).toMatchObject({ inputs: { role: 'pull' }, dependencies: [role.urn] });
    expect(result).toEqual({
      roleArn: `arn:aws:iam::${ACCOUNT}:role/pull`,
      namespace: 'platform',
      trustKind: 'oidc',
      prerequisites: [policy.urn],
      cachedRegistries: [],
    });
  });

  test("admits a tenant's ServiceAccount in place of the operator's, and no other", async () => {
    const { trust } = await deploy(() => ({ trust: oidc, namespace: 'shop', serviceAccount: 'puller' }));
    expect(trust().map(({ Condition }) => Condition)).toEqual([
      {
        StringEquals: {
          [`${ISSUER}:aud`]: 'sts.amazonaws.com',
          [`${ISSUER}:sub`]: 'system:serviceaccount:shop:puller',
        },
      },
    ]);
  });

  test.each([ISSUER, `https://${ISSUER}`])(
    'gives the same policy for %s, with a provider that it creates or one that exists',
    async (issuer) => {
      const expected = (await deploy(() => ({ trust: oidc }))).role.inputs.assumeRolePolicy;
      const existing = await deploy(() => ({ trust: { oidc: { providerArn: PROVIDER_ARN, issuer } } }));
      const created = await deploy(() => ({ trust: { oidc: { issuer, createProvider: true } } }));
      const [provider] = created.ofType(OIDC_PROVIDER);
      expect(existing.role.inputs.assumeRolePolicy).toBe(expected);
      expect(created.role.inputs.assumeRolePolicy).toBe(expected);
      expect(provider.inputs).toEqual({ url: `https://${ISSUER}`, clientIdLists: ['sts.amazonaws.com'] });
      expect(created.role.dependencies).toEqual([provider.urn]);
    },
  );

  test("keeps an issuer's slash, since STS compares it with the token's", async () => {
    const { trust, ofType } = await deploy(() => ({
      trust: { oidc: { issuer: `https://${ISSUER}/`, createProvider: true } },
    }));
    expect(ofType(OIDC_PROVIDER)[0].inputs.url).toBe(`https://${ISSUER}/`);
    expect(Object.keys(trust()[0].Condition.StringEquals)).toEqual([`${ISSUER}/:aud`, `${ISSUER}/:sub`]);
  });

  test('keeps the slash of a provider that was registered with one', async () => {
    const { trust } = await deploy(() => ({ trust: { oidc: { providerArn: `${PROVIDER_ARN}/`, issuer: ISSUER } } }));
    expect(Object.keys(trust()[0].Condition.StringEquals)).toEqual([`${ISSUER}/:aud`, `${ISSUER}/:sub`]);
  });
});

test('trust by Pod Identity admits one ServiceAccount of one cluster, and associates it', async () => {
  const { trust, ofType, role, policy, result } = await deploy(() => ({ trust: podIdentity }));
  expect(trust()).toEqual([
    {
      Effect: 'Allow',
      Principal: { Service: 'pods.eks.amazonaws.com' },
      Action: ['sts:AssumeRole', 'sts:TagSession'],
      Condition: {
        StringEquals: {
          'aws:RequestTag/eks-cluster-arn': `arn:aws:eks:eu-west-1:${ACCOUNT}:cluster/prod`,
          'aws:RequestTag/kubernetes-namespace': 'keyferry-system',
          'aws:RequestTag/kubernetes-service-account': 'keyferry',
        },
      },
    },
  ]);
  const [association] = ofType(ASSOCIATION);
  expect(association.inputs).toEqual({
    clusterName: 'prod',
    namespace: 'keyferry-system',
    serviceAccount: 'keyferry',
    roleArn: result.roleArn,
  });
  expect(association.dependencies).toEqual([role.urn]);
  expect(result).toMatchObject({ trustKind: 'podIdentity', prerequisites: [policy.urn, association.urn] });
});

describe('the policy', () => {
  test("by default lets it log in and pull from the account's repositories, and nothing else", async () => {
    const { policy } = await deploy(() => ({ trust: oidc }));
    expect(JSON.parse(policy.inputs.policy)).toEqual({
      Version: '2012-10-17',
      Statement: [
        { Sid: 'LogIn', Effect: 'Allow', Action: ['ecr:GetAuthorizationToken'], Resource: ['*'] },
        { Sid: 'Pull', Effect: 'Allow', Action: PULL, Resource: [`arn:aws:ecr:*:${ACCOUNT}:repository/*`] },
      ],
    });
  });

  test('takes names and ARNs, and is the same whatever their order or repetition', async () => {
    const foreign = 'arn:aws:ecr:us-east-1:444455556666:repository/base/*';
    const first = await deploy(() => ({ trust: oidc, repositories: ['team/*', foreign, 'app'] }));
    const second = await deploy(() => ({ trust: oidc, repositories: ['app', 'team/*', 'app', foreign] }));
    expect(first.statement('Pull').Resource).toEqual([
      `arn:aws:ecr:*:${ACCOUNT}:repository/app`,
      `arn:aws:ecr:*:${ACCOUNT}:repository/team/*`,
      foreign,
    ]);
    expect(second.policy.inputs.policy).toBe(first.policy.inputs.policy);
  });

  test('can allow ECR Public and no private repository', async () => {
    const { statement } = await deploy(() => ({ trust: oidc, repositories: [], ecrPublic: true }));
    expect(statement('LogInToPublic').Action).toEqual([
      'ecr-public:GetAuthorizationToken',
      'sts:GetServiceBearerToken',
    ]);
    expect(statement('Pull')).toBeUndefined();
  });

  test.each([
    ['OIDC', oidc, ['sts:AssumeRole']],
    ['Pod Identity', podIdentity, ['sts:AssumeRole', 'sts:TagSession']],
  ])('lets it assume the named roles under %s', async (_, trust, Action) => {
    const { statement } = await deploy(() => ({ trust, assumeRoles: [OTHER_ROLE] }));
    expect(statement('AssumeRoles')).toMatchObject({ Action, Resource: [OTHER_ROLE] });
  });
});

test('a pull-through cache gets its rules, its actions on those prefixes only, and outputs', async () => {
  const { ofType, statement, result } = await deploy(() => ({
    trust: oidc,
    repositories: ['app'],
    pullThroughCache: [
      quay,
      { prefix: 'cache/hub', upstream: 'docker.io', credentialArn: HUB_LOGIN },
      { prefix: 'cgr', upstream: 'cgr.dev', credentialArn: HUB_LOGIN },
      { prefix: 'base', upstream: ecrHost('444455556666'), customRoleArn: `arn:aws:iam::${ACCOUNT}:role/cache` },
    ],
  }));
  const rule = (prefix) => ofType(CACHE_RULE).find(({ inputs }) => inputs.ecrRepositoryPrefix === prefix);
  expect(rule('quay').inputs).toEqual({ ecrRepositoryPrefix: 'quay', upstreamRegistryUrl: 'quay.io' });
  expect(rule('quay').options.deletebeforereplace).toBe(true);
  expect(rule('cache/hub').inputs).toMatchObject({
    upstreamRegistryUrl: 'registry-1.docker.io',
    credentialArn: HUB_LOGIN,
  });
  expect(rule('base').inputs.customRoleArn).toBe(`arn:aws:iam::${ACCOUNT}:role/cache`);
  expect(statement('Pull')).toMatchObject({ Action: PULL, Resource: [`arn:aws:ecr:*:${ACCOUNT}:repository/app`] });
  expect(statement('PullThroughCache')).toMatchObject({
    Action: [...PULL, 'ecr:BatchImportUpstreamImage', 'ecr:CreateRepository', 'ecr:TagResource'].toSorted(),
    Resource: ['base', 'cache/hub', 'cgr', 'quay'].map(
      (prefix) => `arn:aws:ecr:eu-west-1:${ACCOUNT}:repository/${prefix}/*`,
    ),
  });
  expect(result.cachedRegistries).toEqual([
    { upstream: 'quay.io', registryPrefix: `${ecrHost()}/quay` },
    { upstream: 'docker.io', registryPrefix: `${ecrHost()}/cache/hub` },
    { upstream: 'cgr.dev', registryPrefix: `${ecrHost()}/cgr` },
    { upstream: ecrHost('444455556666'), registryPrefix: `${ecrHost()}/base` },
  ]);
});

test.each([
  ['cn-north-1', 'aws-cn', 'amazonaws.com.cn'],
  ['us-gov-west-1', 'aws-us-gov', 'amazonaws.com'],
  ['us-iso-east-1', 'aws-iso', 'c2s.ic.gov'],
  ['eusc-de-east-1', 'aws-eusc', 'amazonaws.eu'],
])('in %s every ARN is in the partition %s', async (region, partition, suffix) => {
  const { resources, trust, result } = await deploy(() => ({ trust: podIdentity, pullThroughCache: [quay] }), {
    region,
  });
  const arns = JSON.stringify(resources.map(({ inputs }) => inputs)).match(/arn:[-a-z]+:\w+/g);
  expect(new Set(arns)).toEqual(new Set(['ecr', 'eks', 'iam'].map((service) => `arn:${partition}:${service}`)));
  expect(trust()[0].Principal).toEqual({ Service: 'pods.eks.amazonaws.com' });
  expect(result.cachedRegistries[0].registryPrefix).toBe(`${ACCOUNT}.dkr.ecr.${region}.${suffix}/quay`);
});

describe('as a Pulumi component', () => {
  const everything = (wrap) => ({
    trust: { oidc: { issuer: wrap(ISSUER), createProvider: true } },
    repositories: wrap([wrap('team/*')]),
    ecrPublic: wrap(true),
    assumeRoles: [wrap(OTHER_ROLE)],
    pullThroughCache: [{ prefix: 'hub', upstream: wrap('docker.io'), credentialArn: wrap(HUB_LOGIN) }],
    roleName: wrap('keyferry-prod'),
    permissionsBoundary: wrap(`arn:aws:iam::${ACCOUNT}:policy/boundary`),
    tags: wrap({ team: wrap('platform') }),
  });
  const inputsOf = ({ resources }) => Object.fromEntries(resources.map(({ urn, inputs }) => [urn, inputs]));

  test('it passes on the name, the boundary and the tags', async () => {
    const tags = { team: 'platform' };
    const { role, ofType } = await deploy(() => everything((value) => value));
    const permissionsBoundary = `arn:aws:iam::${ACCOUNT}:policy/boundary`;
    expect(role.inputs).toMatchObject({ name: 'keyferry-prod', permissionsBoundary, tags });
    expect(ofType(OIDC_PROVIDER)[0].inputs.tags).toEqual(tags);
    expect((await deploy(() => ({ trust: podIdentity, tags }))).ofType(ASSOCIATION)[0].inputs.tags).toEqual(tags);
  });

  test.each([
    ['outputs', pulumi.output],
    ['promises', (value) => Promise.resolve(value)],
  ])('it takes %s', async (_, wrap) => {
    const plain = await deploy(() => everything((value) => value));
    expect(inputsOf(await deploy(() => everything(wrap)))).toEqual(inputsOf(plain));
  });

  test('it keeps a secret input secret, and nothing else', async () => {
    const { role, policy } = await deploy(() => ({ trust: oidc, assumeRoles: [pulumi.secret(OTHER_ROLE)] }));
    expect([role.secretInputs, policy.secretInputs]).toEqual([[], ['policy']]);
  });

  test('a preview shows what is known while the issuer is not', async () => {
    const { role, statement, types } = await deploy(
      () => ({ trust: { oidc: { issuer: new aws.s3.Bucket('issuer').bucketDomainName, createProvider: true } } }),
      { preview: true },
    );
    expect(types).toEqual(expect.arrayContaining([OIDC_PROVIDER, ROLE, POLICY]));
    expect(role.inputs.assumeRolePolicy).toBe(UNKNOWN);
    expect(statement('Pull').Action).toEqual(PULL);
  });

  test.each([
    ['provider', (provider, first) => ({ provider, dependsOn: first })],
    ['providers', (provider, first) => ({ providers: [provider], dependsOn: [first] })],
    [
      "parent's providers",
      (provider, first) => ({
        parent: new pulumi.ComponentResource('test:index:Platform', 'platform', {}, { providers: { aws: provider } }),
        dependsOn: pulumi.output([first]),
      }),
    ],
  ])('it honours dependsOn and the %s', async (_, optionsFor) => {
    const { resources, calls, result, ofType } = await runProgram(() => {
      const provider = new aws.Provider('china', { region: 'cn-north-1' });
      const first = new aws.s3.Bucket('first');
      const opts = optionsFor(provider, first);
      const role = new EcrPullRole('pull', { trust: podIdentity, pullThroughCache: [quay] }, opts);
      return { provider: provider.urn, first: first.urn, role: role.urn, parent: opts.parent?.urn };
    });
    const children = resources.filter(({ parent }) => parent === result.role);
    expect(new Set(children.map(({ type }) => type))).toEqual(new Set([CACHE_RULE, ASSOCIATION, ROLE, POLICY]));
    for (const child of children)
      expect(child).toMatchObject({ provider: result.provider, dependencies: expect.arrayContaining([result.first]) });
    expect(calls.map(({ provider }) => provider)).toEqual(Array(3).fill(result.provider));
    expect(ofType(POLICY)[0].inputs.policy).toContain('arn:aws-cn:ecr:cn-north-1:');
    expect(ofType('keyferry:index:EcrPullRole')[0].parent).toContain(result.parent ?? 'pulumi:pulumi:Stack');
  });
});
