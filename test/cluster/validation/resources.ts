// The one table of bad resources. A new field or rule gets a row here.
import { ecrHost } from '../../support/aws/names.ts';
import { bindingOf } from '../../support/operator/binding-resources.ts';
import { serverOf } from '../../support/operator/harbor-resources.ts';
import { ruleOf } from '../../support/operator/pods.ts';
import { imagePullSecretOf } from '../../support/operator/registry-resources.ts';
import { credentialOf } from '../../support/operator/resources.ts';
import { syncOf } from '../../support/operator/sync-resources.ts';
import { BAD_LOGINS } from './logins.ts';

const KEY_ID = 'AKIAIOSFODNN7EXAMPLE';
const KEY = 'wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY';
const ROLE = 'arn:aws:iam::111122223333:role/pull';
const ABSENT = { namespace: 'default', name: 'absent' };

/** None of them has what it takes to call anything. */
export const GOOD_RESOURCES = Object.fromEntries(
  [
    credentialOf('valid', { secretRef: ABSENT }),
    {
      apiVersion: 'keyferry.io/v1alpha1',
      kind: 'RegistryCredential',
      metadata: { name: 'valid' },
      spec: { logins: [{ secretRef: ABSENT }], secretName: 'valid-logins', namespaces: ['valid'] },
    },
    imagePullSecretOf('default', [{ secretRef: { name: 'absent' } }], { name: 'valid', serviceAccountName: undefined }),
    serverOf('valid', { host: 'localhost:1' }, { rules: ['docker.io,hub', ' * => all', 'a\\\\,b'] }),
    {
      apiVersion: 'keyferry.io/v1alpha1',
      kind: 'PullSecretBinding',
      metadata: { namespace: 'default', name: 'valid' },
      spec: { robotId: '1', projectId: '1', harborServerConfig: 'valid', serviceAccount: 'default' },
    },
    ruleOf('valid', '^docker\\.io/', 'cache.example/hub'),
    syncOf('default', {}, 'valid'),
    bindingOf('default', { workload: { name: undefined, selector: { matchLabels: { a: 'b' } } } }, 'valid'),
    {
      apiVersion: 'servicebinding.io/v1',
      kind: 'ClusterWorkloadResourceMapping',
      metadata: { name: 'valids.example.com' },
      spec: { versions: [{ version: '*' }] },
    },
  ].map((resource) => [resource.kind, JSON.parse(JSON.stringify(resource))]),
);

/** A copy in which a dotted path below `spec` has this value. Undefined removes the field. */
export function withField(resource, field, value) {
  const copy = structuredClone(resource);
  const steps = ['spec', ...field.split('.')];
  steps.slice(0, -1).reduce((parent, step) => (parent[step] ??= {}), copy)[steps.at(-1)] = value;
  return copy;
}

export const SELECTORS = [
  ['AWSECRCredential', 'namespaceSelector'],
  ['RegistryCredential', 'namespaceSelector'],
  ['HarborServerConfiguration', 'namespaceSelector'],
  ['ImageRewriteRule', 'namespaceSelector'],
  ['SecretSync', 'clusterSelector'],
  ['ServiceBinding', 'workload.selector'],
];

const EXISTS = [{ key: 'env', operator: 'Exists' }];
export const BAD_SELECTORS = [
  null,
  { matchLabels: null },
  { matchLabels: {} },
  { matchLabels: { team: null } },
  { matchLabels: { team: null, env: 'prod' } },
  { matchLabels: null, matchExpressions: EXISTS },
  { matchLabels: { env: 'prod' }, matchExpressions: null },
  { matchExpressions: null },
  { matchExpressions: [] },
  { matchExpressions: [null] },
  { matchLabels: {}, matchExpressions: [] },
  { matchLabel: { team: 'shop' } },
  { matchLabel: { team: 'shop' }, matchExpressions: EXISTS },
  { team: 'shop' },
  { matchLabels: { 'a b': 'c' } },
  { matchLabels: { [`${'a'.repeat(317)}/a`]: 'c' } },
  { matchLabels: { team: 'a b' } },
  { matchLabels: Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`key-${index}`, 'a'])) },
  { matchExpressions: [{ key: 'team', operator: 'NotIn', values: null }] },
  { matchExpressions: [{ key: 'team', operator: 'NotIn', values: [null] }] },
  { matchExpressions: [{ key: 'team', operator: 'Exists', values: ['a'] }] },
  { matchExpressions: [{ key: 'team', operator: 'Equals' }] },
];

/** By kind: a field, its bad value, and what the refusal names if not that field. */
const MISTAKES = {
  AWSECRCredential: [
    ['secretName', undefined],
    ['secretName', 'Pull'],
    ['namespace', ['shop']],
    ['namespaces', undefined],
    ['namespaces', null],
    ['namespaces', 'shop'],
    ['namespaces', ['^shop$']],
    ['namespaces', [null]],
    ['excludeNamespaces', null],
    ['excludeNamespaces', ['']],
    ['serviceAccounts', null],
    ['serviceAccounts', ['a,b']],
    ['adopt', 'yes'],
    ['argoCD', {}],
    ['registries', ['docker.io']],
    ['awsAccess.region', 'Ireland'],
    ['awsAccess.roleArn', 'pull'],
    ['awsAccess.externalId', 'ours'],
    ['awsAccess', { region: 'eu-west-1', roleArn: ROLE, externalId: 'a b' }, 'externalId'],
    ['awsAccess', { region: 'eu-west-1', accessKeyId: KEY_ID }, 'secretAccessKey'],
    ['awsAccess', { region: 'eu-west-1', accessKeyId: 'short', secretAccessKey: KEY }, 'accessKeyId'],
    ['awsAccess', { region: 'eu-west-1', accessKeyId: KEY_ID, secretAccessKey: 'short' }, 'secretAccessKey'],
    ['awsAccess', { region: 'eu-west-1', accessKeyId: KEY_ID, secretAccessKey: KEY, secretRef: ABSENT }, 'secretRef'],
  ],
  RegistryCredential: [
    ['secretName', undefined],
    ['namespaces', undefined],
    ['excludeNamespaces', null],
    ['serviceAccounts', null],
    ['logins', undefined],
    ['logins', []],
    ['logins', Array.from({ length: 33 }, () => ({ secretRef: ABSENT }))],
    ...BAD_LOGINS.map(([login, named]) => ['logins', [login], named]),
  ],
  HarborServerConfiguration: [
    ['serverURL', 'localhost:1/library'],
    ['accessCredential.accessSecretRef', undefined],
    ['caBundle', btoa('-----BEGIN CERTIFICATE-----')],
    ['caBundle', '-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----'],
    ['robotDurationDays', 0],
    ['robotDurationDays', 1.5],
    ['allowedProjects', ['{name}']],
    ['projectRewrite', 'Always'],
    ['rules', ['docker.io']],
    ['rules', ['(docker.io,hub']],
    ['rules', ['*.docker.io,hub']],
    ['rules', [' *.docker.io,hub']],
    ['rules', ['docker.io\\,hub']],
  ],
  PullSecretBinding: [
    ['harborServerConfig', undefined],
    ['projectId', 1],
    ['robotId', ''],
    ['serviceAccount', 'Builder'],
    ['secretName', '-'],
  ],
  ImageRewriteRule: [
    ['matches', []],
    ['matches', ['']],
    ['matches', ['(?=docker)']],
    ['excludes', ['[']],
    ['excludes', null],
    ['replace', 'https://cache.example'],
    ['replace', 'cache'],
    ['priority', 2 ** 31],
    ['platforms', ['amd64']],
  ],
  SecretSync: [
    ['clusterSelector', undefined],
    ['clusterSelector', {}],
    ['secretRef.namespace', 'other'],
    ['targetNamespace', 'a.b'],
    ['interval', '5'],
    ['interval', '10ms'],
    ['deletionPolicy', 'Orphan'],
  ],
  ImagePullSecret: [
    ['logins', undefined],
    ['logins', []],
    ['logins', Array(17).fill({ secretRef: { name: 'absent' } })],
    ['logins', [{ secretRef: ABSENT }], 'namespace'],
    ['logins', [{ registries: [ecrHost()], aws: {} }], "operator's identity"],
    ['logins', [{ registries: [ecrHost()], aws: { roleArn: ROLE, secretRef: { name: 'keys' } } }], 'either roleArn'],
    ['logins', [{ registries: [ecrHost()], aws: { accessKeyId: KEY_ID, secretAccessKey: KEY } }], 'accessKeyId'],
    ['logins', [{ registries: [ecrHost()], aws: { secretRef: { name: 'keys' }, allowPush: true } }], 'allowPush'],
    ['logins', [{ registries: ['ghcr.io'], aws: { secretRef: { name: 'keys' } } }], 'registries'],
    ['logins', [{ registries: [ecrHost()], aws: { roleArn: ROLE } }], 'serviceAccountName'],
    ['serviceAccountName', 'other/puller'],
    ['serviceAccounts', Array(9).fill('web-*'), 'at most 8 globs'],
    ['secretName', 'Pull'],
    ['serviceAccounts', null],
    ['namespaces', ['other']],
    ['deletionPolicy', 'Retain'],
    ['argoCD', { namespace: 'argocd' }],
  ],
  ServiceBinding: [
    ['name', '..'],
    ['service.apiVersion', 'v1/'],
    ['service.kind', ''],
    ['workload.name', 'app'],
    ['workload.selector', undefined],
    ['workload.containers', null],
    ['env', [{ name: 'A=B', key: 'a' }]],
    ['env', [{ name: 'A', key: 'a/b' }]],
  ],
  ClusterWorkloadResourceMapping: [
    ['versions', undefined],
    ['versions', [{ volumes: '.spec.disks' }]],
    ['versions', [{ version: '*', containers: [{ name: '.name' }] }], 'path'],
  ],
};

export const BAD_RESOURCES = Object.entries(MISTAKES).flatMap(([kind, rows]) => rows.map((row) => [kind, ...row]));
