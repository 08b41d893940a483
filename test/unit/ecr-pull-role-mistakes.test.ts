import * as aws from '@pulumi/aws';
import * as pulumi from '@pulumi/pulumi';
import { describe, expect, test } from 'vitest';
import { EcrPullRole, findRoleMistakes } from '../../stacks/ecr-pull-role/index.ts';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { run } from '../support/process/run.ts';
import { runProgram } from '../support/pulumi/mocks.ts';

const trust = { podIdentity: { clusterName: 'prod' } };
const issuer = 'oidc.example.com/prod';
const providerArn = `arn:aws:iam::${ACCOUNT}:oidc-provider/${issuer}`;
const tenant = { trust: { oidc: { issuer, providerArn } }, namespace: 'shop', serviceAccount: 'puller' };
const quay = { prefix: 'quay', upstream: 'quay.io' };

const pathsOf = (mistakes) => mistakes.map(({ path }) => path.join('.'));

async function failureOf(make, options) {
  const error = await runProgram(() => new EcrPullRole('pull', make()).roleArn, options).catch((failure) => failure);
  const created = error.resources.map(({ type }) => type).filter((type) => /^aws:(iam|eks|ecr)/.test(type));
  return { message: error.message, mistakes: error.mistakes, created };
}

test.each([
  [{ trust: undefined }, 'trust', 'is required'],
  [{ trust: {} }, 'trust', 'give oidc or podIdentity'],
  [{ trust: { ...trust, oidc: { issuer, providerArn } } }, 'trust', 'not both'],
  [{ trust: { podIdentity: {} } }, 'trust.podIdentity.clusterName', 'is required'],
  [{ trust: { oidc: { providerArn } } }, 'trust.oidc.issuer', 'is required'],
  [{ trust: { oidc: { issuer } } }, 'trust.oidc', 'either providerArn or createProvider'],
  [{ trust: { oidc: { issuer, providerArn, createProvider: true } } }, 'trust.oidc', 'either providerArn or'],
  [{ trust: { oidc: { issuer, providerArn: 'arn:aws:iam::1:role/x' } } }, 'trust.oidc.providerArn', 'must be the ARN'],
  [{ trust: { oidc: { issuer: 'oidc.example.com', providerArn } } }, 'trust.oidc.providerArn', 'another issuer'],
  [{ trust: { oidc: { issuer: `http://${issuer}`, providerArn } } }, 'trust.oidc.issuer', 'https URL'],
  [{ ...tenant, namespace: undefined }, 'namespace', "the tenant's own namespace"],
  [{ ...tenant, namespace: 'kube-system' }, 'namespace', "the tenant's own namespace"],
  [{ ...tenant, trust }, 'serviceAccount', 'needs trust.oidc'],
  [{ ...tenant, serviceAccount: '*' }, 'serviceAccount', 'must'],
  [{ ...tenant, serviceAccount: 'pull?r' }, 'serviceAccount', 'must'],
  [{ ...tenant, serviceAccount: '${aws:username}' }, 'serviceAccount', 'must'],
  [{ ...tenant, serviceAccount: 'a:b' }, 'serviceAccount', 'must'],
  [{ repository: ['app'] }, 'repository', 'is not a field here; the fields are trust,'],
  [{ repositories: 'app' }, 'repositories', 'array'],
  [{ repositories: [] }, 'repositories', 'could pull nothing'],
  [{ repositories: ['app:v1'] }, 'repositories.0', 'must be a name'],
  [{ repositories: [`${ecrHost()}/app`] }, 'repositories.0', "without the registry's host"],
  [{ repositories: [`arn:aws:ecr:Ireland:${ACCOUNT}:repository/app`] }, 'repositories.0', 'or an ARN'],
  [{ repositories: ['arn:aws:ecr:*:*:repository/app'] }, 'repositories.0', 'or an ARN'],
  [{ pullThroughCache: [{ ...quay, prefix: 'ROOT' }] }, 'pullThroughCache.0.prefix', 'lower-case'],
  [{ pullThroughCache: [quay, quay] }, 'pullThroughCache.1.prefix', 'an earlier rule'],
  [{ pullThroughCache: [null] }, 'pullThroughCache.0', 'is blank (null)'],
  [{ pullThroughCache: [{ ...quay, upstream: 'quay.io/org' }] }, 'pullThroughCache.0.upstream', 'host alone'],
  [{ pullThroughCache: [{ ...quay, upstream: 'docker.io' }] }, 'pullThroughCache.0.credentialArn', 'only with a login'],
  [{ pullThroughCache: [{ ...quay, upstream: 'cgr.dev' }] }, 'pullThroughCache.0.credentialArn', 'only with a login'],
  [
    { pullThroughCache: [{ ...quay, credentialArn: 'x' }] },
    'pullThroughCache.0.credentialArn',
    'ecr-pullthroughcache/',
  ],
  [{ permissionsBoundary: 'boundary' }, 'permissionsBoundary', 'ARN of a policy'],
  [{ tags: { 'aws:team': 'x' } }, 'tags.aws:team', 'must not start with'],
  [{ tags: { cost: 12 } }, 'tags.cost', 'put it in quotes'],
])('%j is a mistake at %s', (args, path, text) => {
  const mistakes = findRoleMistakes({ trust, ...args }, ['role']);
  expect(pathsOf(mistakes)).toEqual([`role.${path}`]);
  expect(mistakes[0].message).toContain(text);
});

test.each(['*', '?', '${aws:username}', '"', '\n'])('%j reaches no policy', (text) => {
  const mistakes = findRoleMistakes({
    trust: {
      oidc: { issuer: `${issuer}${text}`, providerArn: `${providerArn}${text}` },
      podIdentity: { clusterName: `prod${text}` },
    },
    namespace: `team${text}`,
    repositories: [`team/${text}`],
    assumeRoles: [`arn:aws:iam::${ACCOUNT}:role/pull${text}`],
    pullThroughCache: [{ ...quay, prefix: `quay${text}` }],
  });
  expect(pathsOf(mistakes)).toEqual([
    'trust.oidc.issuer',
    'trust.oidc.providerArn',
    'trust.podIdentity.clusterName',
    'trust',
    'namespace',
    ...(text === '*' ? [] : ['repositories.0']),
    'assumeRoles.0',
    'pullThroughCache.0.prefix',
  ]);
});

describe('mistakes are reported together, and nothing is created', () => {
  test('for plain values', async () => {
    const { message, created } = await failureOf(() => ({
      trust: {},
      roleName: pulumi.output('fine'),
      assumeRoles: [pulumi.output('not yet known'), 'pull'],
    }));
    expect(message.split('\n')).toEqual([
      'EcrPullRole "pull" has 2 mistakes:',
      '  trust: give oidc or podIdentity',
      '  assumeRoles[1]: must be the ARN of one role, such as arn:aws:iam::111122223333:role/pull',
    ]);
    expect(created).toEqual([]);
  });

  test.each([false, true])('for outputs, beside one that a preview does not know (preview: %s)', async (preview) => {
    const { mistakes, created } = await failureOf(
      () => ({
        trust: { oidc: { issuer: pulumi.output('https://*'), createProvider: true } },
        repositories: Promise.resolve(['app', pulumi.secret(7)]),
        pullThroughCache: [quay],
        roleName: new aws.s3.Bucket('other').id,
      }),
      { preview },
    );
    expect(pathsOf(mistakes)).toEqual(['trust.oidc.issuer', 'repositories.1']);
    expect(created).toEqual([]);
  });

  test('for outputs where a plain value is needed', async () => {
    const { mistakes } = await failureOf(() => ({
      trust: pulumi.output(trust),
      namespace: pulumi.output('platform'),
      pullThroughCache: [{ ...quay, prefix: pulumi.output('quay') }, pulumi.output(quay)],
    }));
    expect(pathsOf(mistakes)).toEqual(['trust', 'namespace', 'pullThroughCache.0.prefix', 'pullThroughCache.1']);
    for (const { message } of mistakes) expect(message).toContain('must be a plain value');
  });

  test("for what must be in the provider's account or region", async () => {
    const other = '444455556666';
    const cacheWith = (prefix, place) => ({
      prefix,
      upstream: 'cgr.dev',
      credentialArn: `arn:aws:secretsmanager:${place}:secret:ecr-pullthroughcache/login`,
    });
    const { mistakes, message, created } = await failureOf(() => ({
      trust: { oidc: { issuer, providerArn: providerArn.replace(ACCOUNT, other) } },
      assumeRoles: [`arn:aws:iam::${other}:role/pull`],
      pullThroughCache: [
        cacheWith('here', `eu-west-1:${ACCOUNT}`),
        cacheWith('account', `eu-west-1:${other}`),
        cacheWith('region', `us-east-1:${ACCOUNT}`),
        { ...quay, customRoleArn: `arn:aws:iam::${other}:role/cache` },
      ],
      permissionsBoundary: `arn:aws:iam::${other}:policy/boundary`,
    }));
    expect(pathsOf(mistakes)).toEqual([
      'trust.oidc.providerArn',
      'pullThroughCache.1.credentialArn',
      'pullThroughCache.2.credentialArn',
      'pullThroughCache.3.customRoleArn',
      'permissionsBoundary',
    ]);
    expect(message).toContain("must be in the AWS provider's region, eu-west-1");
    expect(created).toEqual([]);
  });

  test("for what lies outside the provider's partition", async () => {
    const { mistakes, created } = await failureOf(
      () => ({
        trust: { oidc: { issuer, providerArn } },
        repositories: ['aws-cn', 'aws'].map((name) => `arn:${name}:ecr:*:${ACCOUNT}:repository/app`),
        ecrPublic: true,
        tags: { source: providerArn },
      }),
      { region: 'cn-north-1' },
    );
    expect(pathsOf(mistakes)).toEqual(['trust.oidc.providerArn', 'repositories.1', 'ecrPublic']);
    expect(created).toEqual([]);
  });
});

test('@pulumi/aws is loaded only when a role is made', async () => {
  const script = `
    const { findRoleMistakes } = await import('./stacks/ecr-pull-role/index.ts');
    findRoleMistakes({});
    const { createRequire } = await import('node:module');
    console.log(Object.keys(createRequire(import.meta.url).cache).join('\\n'));`;
  const loaded = await run(process.execPath, ['--input-type=module', '--eval', script]);
  expect(loaded).toContain('/@pulumi/pulumi/');
  expect(loaded).not.toContain('/@pulumi/aws/');
});
