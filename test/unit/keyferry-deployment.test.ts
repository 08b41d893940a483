import * as kubernetes from '@pulumi/kubernetes';
import * as pulumi from '@pulumi/pulumi';
import { rootCertificates } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { EcrPullRole, KeyferryDeployment } from '../../stacks/index.ts';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { imagePullSecretOf } from '../support/operator/registry-resources.ts';
import { credentialOf } from '../support/operator/resources.ts';
import { readObjects, synthesize } from '../support/operator/synth.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { runProgram, UNKNOWN } from '../support/pulumi/mocks.ts';

const ROLE_ARN = `arn:aws:iam::${ACCOUNT}:role/pull`;
const KEYS = { accessKeyId: 'AKIAIOSFODNN7EXAMPLE', secretAccessKey: 'wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY' };
const TRUSTS = {
  oidc: { oidc: { issuer: 'issuer.example.com', createProvider: true } },
  podIdentity: { podIdentity: { clusterName: 'prod' } },
};
const unknown = () => pulumi.output(pulumi.unknown);
const registryCredentialWith = (...logins) => ({
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'RegistryCredential',
  metadata: { name: 'pull' },
  spec: { logins, secretName: 'pull', namespaces: ['*'] },
});
const roleOf = (kind, args = {}) => new EcrPullRole('pull', { trust: TRUSTS[kind], ...args });

/** `argsOf` and `optionsOf` run inside the program. */
async function deploy(argsOf, { preview, optionsOf = () => ({}) } = {}) {
  const program = () => new KeyferryDeployment('keyferry', argsOf(), optionsOf()).namespace;
  const run = await runProgram(program, { preview });
  const objects = run.resources.filter(({ type }) => type.startsWith('kubernetes:'));
  const one = (kind) => objects.find(({ inputs }) => inputs.kind === kind);
  const container = one('Deployment').inputs.spec.template.spec.containers[0];
  const env = Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
  return { ...run, objects, one, container, env };
}

const urnsOf = (resources) => resources.map(({ urn }) => urn).toSorted();
const failureOf = (...args) => deploy(...args).then(expect.unreachable, (error) => error);
const pathsOf = ({ mistakes }) => mistakes.map(({ path }) => path.join('.'));

describe('the objects', () => {
  const resources = [
    credentialOf('keys', KEYS),
    credentialOf('role'),
    registryCredentialWith({ registries: [ecrHost()], aws: KEYS }),
  ];

  test.each([
    ['no role', undefined, {}],
    ['a role trusted by OIDC', 'oidc', { aws: { roleArn: ROLE_ARN } }],
    ['a role trusted by Pod Identity', 'podIdentity', { aws: { podIdentity: true } }],
  ])('are those of cdk8s synth, with %s', async (_, trust, wiring) => {
    const install = { replicas: 3, labels: { team: 'platform' } };
    const files = await synthesize(scratchDirectory('synth'), { install: { ...install, ...wiring }, resources });
    const expected = [...files.objects, ...readObjects(files.resourcesFile)];

    const { objects } = await deploy(() => ({ role: trust && roleOf(trust), install, resources }));

    expect(objects.map(({ inputs }) => inputs)).toEqual(expect.arrayContaining(expected));
    expect(objects).toHaveLength(expected.length);
  });

  test.each([
    ['a value', () => 'ops'],
    ['an output', () => pulumi.output('ops')],
  ])(
    "are not made until createNamespace is given with a namespace of the user's choice, as %s",
    async (_, namespace) => {
      const failure = await failureOf(() => ({ install: { namespace: namespace() } }));

      expect(failure.message).toMatch(/install.namespace: .*createNamespace/);
      expect(failure.resources.filter(({ type }) => type.startsWith('kubernetes:'))).toEqual([]);
    },
  );

  test('hold the namespace when an output names our own, and in a preview that does not know createNamespace', async () => {
    const ours = await deploy(() => ({ install: { namespace: pulumi.output('keyferry-system') } }));
    const undecided = await deploy(() => ({ install: { namespace: 'ops', createNamespace: unknown() } }), {
      preview: true,
    });

    expect([ours, undecided].map(({ one }) => one('Namespace').inputs.metadata.name)).toEqual([
      'keyferry-system',
      'ops',
    ]);
  });

  test('are the same when the arguments are outputs and promises', async () => {
    const install = { namespace: 'ops', createNamespace: true, replicas: 3, features: { diagnostics: false } };
    const plain = await deploy(() => ({ install, resources }));

    const deferred = await deploy(() => ({
      install: { ...install, namespace: pulumi.output('ops'), features: Promise.resolve(install.features) },
      resources: pulumi.output(resources),
    }));

    const byUrn = ({ objects }) => Object.fromEntries(objects.map(({ urn, inputs }) => [urn, inputs]));
    expect(byUrn(deferred)).toEqual(byUrn(plain));
    expect(deferred.result).toBe('ops');
  });

  test("hold nothing that Flux's postBuild would substitute", async () => {
    const { objects } = await deploy(() => ({ install: { clusterId: 'a', features: ALL_FEATURES } }));

    expect(JSON.stringify(objects.map(({ inputs }) => inputs))).not.toContain('${');
  });

  test("have the SDK's own types, and keep their URNs when resources are reordered", async () => {
    const first = await deploy(() => ({ resources }));
    const second = await deploy(() => ({ resources: resources.toReversed() }));

    const named = ({ objects }) => objects.map(({ urn, inputs }) => `${urn} ${inputs.metadata.name}`).toSorted();
    expect(named(second)).toEqual(named(first));
    expect(first.one('Service').type).toBe('kubernetes:core/v1:Service');
    expect(first.one('Role').type).toBe('kubernetes:rbac.authorization.k8s.io/v1:Role');
    expect(first.one('AWSECRCredential').type).toBe('kubernetes:keyferry.io/v1alpha1:AWSECRCredential');
  });
});

describe('the order', () => {
  test('has pods after what they use, registrations after pods, and resources last', async () => {
    const { objects, one } = await deploy(() => ({ resources: [credentialOf('prod')] }));
    const needs = (kind) => objects.filter(({ urn }) => one(kind).dependencies.includes(urn)).map((o) => o.inputs.kind);

    expect(needs('ConfigMap')).toContain('Namespace');
    expect(needs('Deployment')).toEqual(
      expect.arrayContaining(['CustomResourceDefinition', 'ConfigMap', 'ClusterRoleBinding', 'ServiceAccount']),
    );
    expect(needs('Deployment')).not.toContain('Service');
    expect(needs('APIService')).toEqual(expect.arrayContaining(['Deployment', 'Service']));
    expect(needs('MutatingWebhookConfiguration')).toEqual(expect.arrayContaining(['Deployment', 'Service']));
    expect(needs('AWSECRCredential')).toHaveLength(objects.length - 1);
  });

  test.each([
    ['oidc', ['aws:iam/role:Role', 'aws:iam/rolePolicy:RolePolicy']],
    ['podIdentity', ['aws:iam/rolePolicy:RolePolicy', 'aws:eks/podIdentityAssociation:PodIdentityAssociation']],
  ])('has pods wait for a role trusted by %s', async (trust, types) => {
    const { one, ofType } = await deploy(() => ({ role: roleOf(trust) }));

    expect(one('Deployment').dependencies).toEqual(expect.arrayContaining(types.map((type) => ofType(type)[0].urn)));
  });

  test('has pods bring their own token for Pod Identity, so that they need not be newer than the association', async () => {
    const { one, container, env } = await deploy(() => ({ role: roleOf('podIdentity') }));

    const volume = one('Deployment').inputs.spec.template.spec.volumes.find(({ name }) => name === 'aws-token');
    const { audience, path } = volume.projected.sources[0].serviceAccountToken;
    const { mountPath } = container.volumeMounts.find(({ name }) => name === volume.name);
    expect([audience, env.KEYFERRY_AWS_POD_IDENTITY_TOKEN_FILE]).toEqual([
      'pods.eks.amazonaws.com',
      `${mountPath}/${path}`,
    ]);
  });

  test('has nothing wait for the node agent, which leaves out nodes that cannot run it', async () => {
    const install = { clusterId: 'a', features: { harbor: true, nodeTrust: true }, nodeTrustSelector: { pool: 'a' } };
    const { objects, one } = await deploy(() => ({ install, resources: [credentialOf('prod')] }));

    const { urn, inputs } = one('DaemonSet');
    expect(objects.flatMap(({ dependencies }) => dependencies)).not.toContain(urn);
    expect(inputs.metadata.annotations).toEqual({ 'pulumi.com/skipAwait': 'true' });
    const { nodeSelector, affinity } = inputs.spec.template.spec;
    expect(nodeSelector).toEqual({ 'kubernetes.io/os': 'linux', pool: 'a' });
    expect(affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms).toEqual([
      {
        matchExpressions: expect.arrayContaining([
          { key: 'eks.amazonaws.com/compute-type', operator: 'NotIn', values: ['fargate'] },
        ]),
      },
    ]);
  });

  test('honours provider, parent and dependsOn, and the resources that inputs come from', async () => {
    const { objects, resources, one } = await deploy(
      () => {
        const source = new pulumi.CustomResource('test:index:Source', 'source', { region: 'eu-west-1' });
        return { resources: [credentialOf('prod', { region: source.region })] };
      },
      {
        optionsOf: () => ({
          provider: new kubernetes.Provider('cluster'),
          parent: new pulumi.ComponentResource('test:index:Platform', 'platform'),
          dependsOn: new pulumi.CustomResource('test:index:Nodes', 'nodes'),
        }),
      },
    );

    const named = (name) => resources.find((resource) => resource.name === name);
    expect(named('keyferry').parent).toBe(named('platform').urn);
    for (const { parent, provider, dependencies } of objects) {
      expect([parent, provider]).toEqual([named('keyferry').urn, named('cluster').urn]);
      expect(dependencies).toContain(named('nodes').urn);
    }
    expect(one('AWSECRCredential').dependencies).toContain(named('source').urn);
  });

  test('has what depends on the component wait for every object', async () => {
    const { resources } = await runProgram(() => {
      const keyferry = new KeyferryDeployment('keyferry', { role: roleOf('oidc') });
      return new pulumi.CustomResource('test:index:App', 'app', {}, { dependsOn: keyferry }).urn;
    });

    const objects = resources.filter(({ type }) => type.startsWith('kubernetes:'));
    expect(objects.length).toBeGreaterThan(10);
    expect(resources.find(({ name }) => name === 'app').dependencies).toEqual(expect.arrayContaining(urnsOf(objects)));
  });
});

describe('a preview', () => {
  test("shows every object while the role's ARN is unknown", async () => {
    const argsOf = () => ({ role: roleOf('oidc'), resources: [credentialOf('prod')] });
    const up = await deploy(argsOf);

    const preview = await deploy(argsOf, { preview: true });

    expect(urnsOf(preview.objects)).toEqual(urnsOf(up.objects));
    expect(preview.env).toEqual({ ...up.env, AWS_ROLE_ARN: UNKNOWN });
  });

  test('shows unknown values as unknown, in settings and resources alike', async () => {
    const argsWith = (value) => () => ({
      install: { image: value('operator:1'), aws: { roleArn: value(ROLE_ARN) }, replicas: value(3) },
      resources: [
        credentialOf('keys', { accessKeyId: value(KEYS.accessKeyId), secretAccessKey: value(KEYS.secretAccessKey) }),
        {
          ...credentialOf('whole'),
          metadata: { name: 'whole', namespace: 'ignored' },
          spec: value(credentialOf('a').spec),
        },
      ],
    });
    const up = await deploy(argsWith((value) => value));

    const { objects, container, env } = await deploy(argsWith(unknown), { preview: true });

    expect(urnsOf(objects)).toEqual(urnsOf(up.objects));
    expect([container.image, env.AWS_ROLE_ARN]).toEqual([UNKNOWN, UNKNOWN]);
    const specOf = (name) => objects.find(({ inputs }) => inputs.metadata.name === name).inputs.spec;
    expect(specOf('keys').awsAccess).toMatchObject({ accessKeyId: UNKNOWN, region: 'eu-west-1' });
    expect(specOf('whole')).toBe(UNKNOWN);
  });

  test.each([
    ['settings', () => ({ install: unknown(), role: roleOf('oidc', { namespace: 'ops' }) })],
    ['list of resources', () => ({ resources: unknown() })],
    ['resource', () => ({ resources: [unknown(), { ...credentialOf('a'), kind: unknown() }] })],
  ])('shows the operator beside a wholly unknown %s', async (_, argsOf) => {
    const defaults = await deploy(() => ({}));

    expect(urnsOf((await deploy(argsOf, { preview: true })).objects)).toEqual(urnsOf(defaults.objects));
  });

  test('takes the features that the resources need to be on, while the settings are unknown', async () => {
    const resources = [imagePullSecretOf('shop', [{ registries: [ecrHost()], aws: { roleArn: ROLE_ARN } }])];
    const up = await deploy(() => ({ install: { features: { tenantCredentials: true } }, resources }));

    const preview = await deploy(() => ({ install: unknown(), resources }), { preview: true });

    expect(urnsOf(preview.objects)).toEqual(urnsOf(up.objects));
  });
});

describe('secrets', () => {
  const sent = ({ resources }) =>
    JSON.stringify(
      resources.map(({ inputs, secretInputs }) => {
        return Object.entries(inputs).filter(([key]) => !secretInputs.includes(key));
      }),
    );

  test('are made of inline keys, and of keys among the variables', async () => {
    const env = { AWS_ACCESS_KEY_ID: 'AKIAOFTHEOPERATOR000', AWS_SECRET_ACCESS_KEY: 'of-the-operator' };

    const run = await deploy(() => ({ install: { env }, resources: [credentialOf('prod', KEYS)] }));

    expect(run.objects.filter(({ secretInputs }) => secretInputs.length > 0).map(({ inputs }) => inputs.kind)).toEqual([
      'Deployment',
      'AWSECRCredential',
    ]);
    for (const key of Object.values({ ...KEYS, ...env })) {
      expect(sent(run)).not.toContain(key);
      expect(sent(run)).not.toContain(btoa(key));
    }
  });

  test.each([false, true])("are made of a login's inline keys (preview: %s)", async (preview) => {
    const parameters = { client_secret: 'hunter2' };
    const tokenExchange = { url: 'https://id.test/token', audience: 'id', username: 'oidc', parameters };
    const resourcesOf = () => [
      registryCredentialWith(
        { registries: ['oci.test'], tokenExchange },
        { registries: [preview ? unknown() : ecrHost()], aws: KEYS },
      ),
    ];

    const run = await deploy(() => ({ resources: resourcesOf() }), { preview });

    expect(run.one('RegistryCredential').inputs.spec.logins[1].aws.accessKeyId).toBe(
      preview ? KEYS.accessKeyId : btoa(KEYS.accessKeyId),
    );
    for (const key of Object.values({ ...KEYS, ...parameters })) {
      expect(sent(run)).not.toContain(key);
      expect(sent(run)).not.toContain(btoa(key));
    }
  });

  test('stay secret', async () => {
    const run = await deploy(() => ({
      install: { env: { HTTPS_PROXY: pulumi.secret('http://user:hunter2@proxy') } },
      resources: [credentialOf('prod', { roleArn: ROLE_ARN, externalId: pulumi.secret('open-sesame') })],
    }));

    expect(run.env.HTTPS_PROXY).toBe('http://user:hunter2@proxy');
    expect(sent(run)).not.toMatch(/hunter2|open-sesame/);
  });

  test.each([
    ['a dollar sign', () => ({ env: { HTTPS_PROXY: pulumi.secret('http://user:pa$s@proxy') } })],
    ['JSON', () => ({ tenantRegistries: [{ host: 'zot.test', audience: pulumi.secret('"quoted"') }] })],
    ['PEM', () => ({ trustedCAs: pulumi.secret(`# Our root\n${rootCertificates[0]}`) })],
  ])('stay secret where the manifests spell them otherwise: %s', async (_, installOf) => {
    expect((await deploy(() => ({ install: installOf() }))).one('Deployment').secretInputs).toEqual(['spec']);
  });
});

describe("a role's outputs in a login", () => {
  const argsOf = () => {
    const role = roleOf('oidc', { pullThroughCache: [{ prefix: 'quay', upstream: 'quay.io' }] });
    const cache = role.cachedRegistries.apply(([{ registryPrefix }]) => registryPrefix);
    const login = { registries: [role.registry, cache], aws: { roleArn: role.roleArn } };
    return { role, resources: [registryCredentialWith(login)] };
  };

  test('reach the resource', async () => {
    expect((await deploy(argsOf)).one('RegistryCredential').inputs.spec.logins).toEqual([
      { registries: [ecrHost(), `${ecrHost()}/quay`], aws: { roleArn: ROLE_ARN } },
    ]);
  });

  test('may be unknown in a preview', async () => {
    const [login] = (await deploy(argsOf, { preview: true })).one('RegistryCredential').inputs.spec.logins;
    expect(login.aws).toEqual({ roleArn: UNKNOWN });
  });

  test('are checked once they are known', async () => {
    const resourcesOf = () => [registryCredentialWith({ registries: [pulumi.output('ghcr.io')], aws: {} })];
    expect(pathsOf(await failureOf(() => ({ resources: resourcesOf() })))).toEqual([
      'resources.0.spec.logins.0.registries',
    ]);
  });
});

describe('mistakes', () => {
  test('are reported together by path, before even the component is registered', async () => {
    const failure = await failureOf(() => ({
      role: roleOf('oidc', { namespace: 'elsewhere' }),
      install: { replicas: 0, features: { ecr: false }, aws: { roleArn: 'pull' }, baseImage: unknown() },
      resources: [credentialOf('prod', { region: 'Ireland' })],
      resorces: [],
    }));

    expect(pathsOf(failure)).toEqual([
      'resorces',
      'install.aws.roleArn',
      'install.replicas',
      'resources.0.kind',
      'resources.0.spec.awsAccess.region',
      'install.aws.roleArn',
      'role.namespace',
    ]);
    expect(failure.resources.filter(({ type }) => /kubernetes|KeyferryDeployment/.test(type))).toEqual([]);
  });

  test.each([false, true])('in outputs are reported before any object is (preview: %s)', async (preview) => {
    const argsOf = () => ({
      role: roleOf('oidc'),
      install: { namespace: pulumi.output('ops'), createNamespace: true, replicas: Promise.resolve(0) },
      resources: [credentialOf('prod', { ...KEYS, secretAccessKey: pulumi.secret('too-short') })],
    });

    const failure = await failureOf(argsOf, { preview });

    expect(pathsOf(failure)).toEqual([
      'install.replicas',
      'resources.0.spec.awsAccess.secretAccessKey',
      'role.namespace',
    ]);
    expect(failure.message).not.toContain('too-short');
    expect(failure.resources.filter(({ type }) => type.startsWith('kubernetes:'))).toEqual([]);
  });
});
