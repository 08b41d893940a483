import * as ecrSdk from '@aws-sdk/client-ecr';
import * as ecrPublicSdk from '@aws-sdk/client-ecr-public';
import { STS } from '@aws-sdk/client-sts';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { PULL_ONLY_POLICIES } from '../../operator/aws/session-policy.ts';
import { EcrPullRole } from '../../stacks/ecr-pull-role/index.ts';
import { startMoto } from '../support/aws/moto.ts';
import { REGION } from '../support/aws/names.ts';
import { startControlPlane } from '../support/cluster/control-plane.ts';
import { installKeyferry } from '../support/operator/install.ts';
import { credentialOf, CREDENTIALS, inspect, namespaceOf, readyOf } from '../support/operator/resources.ts';
import { freezeWhenIdle } from '../support/process/freeze.ts';
import { runProgram } from '../support/pulumi/mocks.ts';
import { waitFor } from '../support/wait.ts';

const trust = { oidc: { issuer: 'https://kubernetes.default.svc', createProvider: true } };
let moto;

beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto?.stop());

/** Puts the documents that EcrPullRole generates into moto, which also checks their grammar. Returns the role's ARN. */
async function createRole(RoleName, args, adapt = (policy) => policy) {
  const { ofType, result } = await runProgram(() => new EcrPullRole(RoleName, { trust, ...args }).roleArn);
  const [{ inputs: role }] = ofType('aws:iam/role:Role');
  const [{ inputs: policy }] = ofType('aws:iam/rolePolicy:RolePolicy');
  await moto.iam('CreateRole', { RoleName, AssumeRolePolicyDocument: role.assumeRolePolicy });
  await moto.iam('PutRolePolicy', { RoleName, PolicyName: 'pull', PolicyDocument: adapt(policy.policy) });
  return result;
}

describe('the operator, by web identity', () => {
  let cluster;
  let keyferry;

  beforeAll(async () => {
    const roleArn = await createRole('operator', { repositories: ['team/*'] });
    cluster = await startControlPlane({ isLean: true });
    keyferry = await installKeyferry(cluster, { install: { aws: { roleArn } }, env: { AWS_ENDPOINT_URL: moto.url } });
    const account = ['keyferry', `--namespace=${keyferry.namespace}`];
    const token = await cluster.kubectl('create', 'token', ...account, '--audience=sts.amazonaws.com');
    await keyferry.start({ env: { AWS_WEB_IDENTITY_TOKEN_FILE: keyferry.scratch.write('aws-token', token) } });
  });

  afterAll(async () => {
    await keyferry?.stop();
    await cluster?.stop();
  });

  test('gets a token with the generated policy, and none without it', async () => {
    const seen = inspect(cluster.api);
    await cluster.api.create(namespaceOf('team'));
    // A watch, since the status moves on with the next try, a second later.
    const verdicts = [];
    onTestFinished(await cluster.api.watch(CREDENTIALS, ({ object }) => verdicts.push(readyOf(object))));
    await moto.enforceAfter(1);
    await cluster.api.create(credentialOf('team', {}));

    // moto's token is a constant that expired in 2015, so this shows that one was issued. It is not delivered.
    await expect
      .poll(() => verdicts)
      .toContainEqual(expect.objectContaining({ status: 'False', reason: 'TokenExpired' }));
    expect(await seen.auths('team', 'team')).toBeUndefined();

    // Or its next try could take the one unjudged call that the administrator needs.
    const { pid } = await keyferry.leader();
    await freezeWhenIdle(pid);
    try {
      // A try that was sent before the freeze still can.
      await waitFor('the deletion', () =>
        moto.iam('DeleteRolePolicy', { RoleName: 'operator', PolicyName: 'pull' }).then(() => true),
      );
      await moto.enforceAfter(1);
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await seen.forceRenewal('team');
    // In the log, since the status moves on with the next try.
    await expect.poll(keyferry.log).toMatch(/failed to get a token for ECR in eu-west-1: .*(403|AccessDenied)/);
  });
});

describe("the role's session", () => {
  const client = { region: REGION, maxAttempts: 1 };
  // moto takes every ECR call to be about the resource "*". A policy with ARNs would deny all, and prove nothing.
  const onAnyRepository = (policy) => policy.replaceAll(/"arn:aws:ecr:[^"]+"/g, '"*"');

  async function sessionOf(name, args, adapt = onAnyRepository) {
    const RoleArn = await createRole(name, args, adapt);
    await moto.enforceAfter(1);
    const { Credentials } = await new STS({ ...client, endpoint: moto.url }).assumeRoleWithWebIdentity({
      RoleArn,
      RoleSessionName: 'test',
      WebIdentityToken: 'unchecked',
    });
    const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = Credentials;
    return new ecrSdk.ECR({
      ...client,
      endpoint: moto.url,
      credentials: { accessKeyId, secretAccessKey, sessionToken },
    });
  }

  const expectDenied = (call) => expect(call).rejects.toMatchObject({ $metadata: { httpStatusCode: 403 } });

  test('may pull, may create a repository only for a cache, and may never push or delete', async () => {
    const repositoryName = 'quay/app';
    const imageIds = [{ imageTag: 'v1' }];
    const plain = await sessionOf('plain', { repositories: [repositoryName] });
    const caching = await sessionOf('caching', {
      repositories: [],
      ecrPublic: true,
      assumeRoles: ['arn:aws:iam::444455556666:role/pull'],
      pullThroughCache: [{ prefix: 'quay', upstream: 'quay.io' }],
    });

    await expectDenied(plain.createRepository({ repositoryName }));
    await caching.createRepository({ repositoryName });

    for (const ecr of [plain, caching]) {
      const { failures } = await ecr.batchGetImage({ repositoryName, imageIds });
      expect(failures).toMatchObject([{ failureCode: 'ImageNotFound' }]);
      await expectDenied(ecr.initiateLayerUpload({ repositoryName }));
      await expectDenied(ecr.putImage({ repositoryName, imageManifest: '{}' }));
      await expectDenied(ecr.batchDeleteImage({ repositoryName, imageIds }));
    }
  });

  test("of a tenant's role may log in, and may not push", async () => {
    const ecr = await sessionOf('tenant', { namespace: 'shop', serviceAccount: 'puller' });

    expect((await ecr.getAuthorizationToken({})).authorizationData).toHaveLength(1);
    await expectDenied(ecr.initiateLayerUpload({ repositoryName: 'shop/app' }));
  });

  // moto ignores a session's policy. A role that may do all is left with just what that policy allows, so here it is the role's.
  describe("under the operator's session policy", () => {
    const [full, short] = PULL_ONLY_POLICIES;
    const actionsOf = (sdk) => Object.keys(sdk).flatMap((name) => /^([A-Z]\w+)Command$/.exec(name)?.[1] ?? []);
    const writesOf = (sdk) =>
      actionsOf(sdk).filter((name) => !/^(Get|Describe|List|Validate|Batch(Get|Check))/.test(name));
    const CACHE = ['BatchImportUpstreamImage', 'CreateRepository', 'TagResource'];

    /** moto judges a call by its name before it reads it, so this also serves for actions that have no command. */
    async function deniedAmong(ecr, actions) {
      const denied = [];
      for (const action of actions) {
        const command = new ecrSdk.DescribeRegistryCommand({});
        const rename = (next) => (args) => {
          args.request.headers['x-amz-target'] = `AmazonEC2ContainerRegistry_V20150921.${action}`;
          return next(args);
        };
        command.middlewareStack.add(rename, { step: 'build' });
        const { $metadata } = await ecr.send(command).catch((error) => error);
        if ($metadata.httpStatusCode === 403) denied.push(action);
      }
      return denied;
    }

    test.each([
      ['full', full],
      ['short', short],
    ])('the %s one lets a pull and a cache work, and refuses a push and a delete', async (name, policy) => {
      const ecr = await sessionOf(name, {}, () => policy);
      const [repositoryName, imageIds] = [`cache/${name}`, [{ imageTag: 'v1' }]];

      await ecr.getAuthorizationToken({});
      await ecr.createRepository({ repositoryName, tags: [{ Key: 'team', Value: 'a' }] });
      const { failures } = await ecr.batchGetImage({ repositoryName, imageIds });
      expect(failures).toMatchObject([{ failureCode: 'ImageNotFound' }]);
      await expectDenied(ecr.batchDeleteImage({ repositoryName, imageIds }));
      expect(await deniedAmong(ecr, [...CACHE, 'GetDownloadUrlForLayer', 'PutImage'])).toEqual(['PutImage']);
    });

    test("of all the actions in ECR's SDK, the writes are denied, but for a cache's", async () => {
      const ecr = await sessionOf('private', {}, () => full);
      const writes = writesOf(ecrSdk).filter((name) => !CACHE.includes(name));

      expect(writes).toContain('UploadLayerPart');
      expect(await deniedAmong(ecr, actionsOf(ecrSdk))).toEqual(writes);
    });

    test("so are ECR Public's, which moto lacks and so judges under ECR's prefix", async () => {
      const ecr = await sessionOf('public', {}, () =>
        full.replaceAll('"ecr:', '"s3:').replaceAll('"ecr-public:', '"ecr:'),
      );

      expect(writesOf(ecrPublicSdk)).toContain('UploadLayerPart');
      expect(await deniedAmong(ecr, actionsOf(ecrPublicSdk))).toEqual(writesOf(ecrPublicSdk));
    });
  });
});
