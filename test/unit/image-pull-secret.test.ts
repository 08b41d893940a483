import * as pulumi from '@pulumi/pulumi';
import { App, Chart } from 'cdk8s';
import { expect, test } from 'vitest';
import { findConfigMistakes } from '../../constructs/config.ts';
import { ImagePullSecret, Keyferry } from '../../constructs/index.ts';
import { synthesize } from '../../constructs/manifests.ts';
import { EcrPullRole, KeyferryDeployment } from '../../stacks/index.ts';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { imagePullSecretOf } from '../support/operator/registry-resources.ts';
import { runProgram } from '../support/pulumi/mocks.ts';

const features = { tenantCredentials: true };
const fromSecret = [{ secretRef: { name: 'token' } }];
const mistakesOf = (resource, install) =>
  findConfigMistakes({ install: { features, ...install }, resources: [resource] }).map(({ path }) => path.join('.'));

test("synth refuses kube-system and the operator's namespace, wherever that is", () => {
  const moved = { namespace: 'ops', createNamespace: true };
  const refused = (install) =>
    ['shop', 'kube-system', 'keyferry-system', 'ops'].filter((namespace) =>
      mistakesOf(imagePullSecretOf(namespace, fromSecret), install).includes('resources.0.metadata.namespace'),
    );

  expect([refused({}), refused(moved)]).toEqual([
    ['kube-system', 'keyferry-system'],
    ['kube-system', 'ops'],
  ]);
});

test("synth refuses a pull Secret that has its source's name", () => {
  const byKeys = [{ registries: [ecrHost()], aws: { secretRef: { name: 'token' } } }];
  expect([
    mistakesOf(imagePullSecretOf('shop', fromSecret, { name: 'token' })),
    mistakesOf(imagePullSecretOf('shop', byKeys, { secretName: 'token' })),
    mistakesOf(imagePullSecretOf('shop', fromSecret, { name: 'token', secretName: 'pull' })),
  ]).toEqual([['resources.0.spec.secretName'], ['resources.0.spec.secretName'], []]);
});

test('so does the construct', () => {
  const synth = (namespace, name) => () => {
    const chart = new Chart(new App(), 'chart', { namespace });
    new ImagePullSecret(chart, 'pull', { metadata: { name }, spec: { logins: fromSecret } });
    new Keyferry(chart, 'keyferry', { features, image: 'example.com/keyferry:1' });
    chart.toJson();
  };

  expect(synth('shop', 'pull')).not.toThrow();
  expect(synth('shop', 'token')).toThrow('spec.secretName');
  expect(synth('kube-system', 'pull')).toThrow('metadata.namespace');
  expect(synth('keyferry-system', 'pull')).toThrow("in the operator's namespace");
});

test('synth warns of each host that tenantRegistries lacks, and of no other', () => {
  const logins = [
    { registries: [ecrHost()], aws: { roleArn: `arn:aws:iam::${ACCOUNT}:role/shop` } },
    { ...fromSecret[0], registries: ['ghcr.io'] },
    { ...fromSecret[0], registries: ['docker.io'], verify: 'acme/app:1' },
    { registries: ['zot.test', 'other.test'], serviceAccountToken: {} },
    { registries: ['oci.test'], tokenExchange: { url: 'https://id.test/token', username: 'oidc' } },
  ];
  const install = { features, tenantRegistries: [{ host: 'zot.test:443', audience: 'zot' }] };
  const warnings = [];

  synthesize({ install, resources: [imagePullSecretOf('shop', logins)] }, (message) => warnings.push(message));

  expect(warnings).toEqual(
    ['[2]: docker.io', '[3]: other.test', '[4]: id.test'].map((text) =>
      expect.stringContaining(`ImagePullSecret pull: spec.logins${text} is not in install.tenantRegistries`),
    ),
  );
});

const tenantRole = () =>
  new EcrPullRole('shop', {
    trust: { oidc: { issuer: 'oidc.example.com', createProvider: true } },
    namespace: 'shop',
    serviceAccount: 'puller',
  });

test("Pulumi deploys one with its role's outputs, also when the settings are an output", async () => {
  const { resources } = await runProgram(() => {
    const { registry, roleArn } = tenantRole();
    const resource = imagePullSecretOf('shop', [{ registries: [registry], aws: { roleArn } }]);
    return new KeyferryDeployment('keyferry', { install: pulumi.output({ features }), resources: [resource] })
      .namespace;
  });

  expect(resources.find(({ inputs }) => inputs.kind === 'ImagePullSecret').inputs).toMatchObject(
    imagePullSecretOf('shop', [{ registries: [ecrHost()], aws: { roleArn: `arn:aws:iam::${ACCOUNT}:role/shop` } }]),
  );
});

test("a tenant's role is refused as the operator's", async () => {
  const deploy = () => new KeyferryDeployment('keyferry', { role: tenantRole() }).namespace;
  await expect(runProgram(deploy)).rejects.toThrow('role.serviceAccount: must be left out');
});
