import { expect, test } from 'vitest';
import { findConfigMistakes } from '../../constructs/config.ts';
import { formatPath } from '../../constructs/mistakes.ts';
import { UNKNOWN } from '../../stacks/keyferry-deployment/resolve-inputs.ts';
import { findKnownMistakes, knownPartOf } from '../../stacks/keyferry-deployment/unknowns.ts';
import { mapTree, nodesOf } from '../../stacks/tree.ts';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { ruleOf } from '../support/operator/pods.ts';
import { imagePullSecretOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { credentialOf } from '../support/operator/resources.ts';

const roleArn = `arn:aws:iam::${ACCOUNT}:role/pull`;
const tenant = imagePullSecretOf('shop', [
  { registries: [ecrHost()], aws: { roleArn } },
  { registries: ['zot.test'], serviceAccountToken: { audience: 'zot' } },
]);
const server = {
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'HarborServerConfiguration',
  metadata: { name: 'harbor' },
  spec: { serverURL: 'harbor.test', accessCredential: { namespace: 'infra', accessSecretRef: 'harbor' } },
};

const CONFIGS = {
  'every feature': {
    install: { features: ALL_FEATURES, clusterId: 'a', tenantRegistries: [{ host: 'zot.test', audience: 'zot' }] },
    resources: [tenant, server, ruleOf('moved', '^old\\.test/', 'new.test')],
  },
  'settings that need one another': {
    install: {
      namespace: 'kube-system',
      createNamespace: false,
      features: { ecr: false, harbor: true, nodeTrust: true, podSecrets: true },
      clusterId: 'a',
      port: 8080,
      healthPort: 8443,
      networkPolicy: { apiServerCidrs: ['10.0.0.0/28'] },
      tolerations: [{ effect: 'NoSchedule' }],
    },
    resources: [],
  },
  "an administrator's credentials": {
    install: { aws: { roleArn } },
    resources: [
      credentialOf('prod', { roleArn }, { argoCD: { namespace: 'argocd' }, serviceAccounts: ['*'] }),
      registryCredentialOf('pull', [
        { registries: [ecrHost()], aws: {} },
        { registries: ['acme.test'], secretRef: { namespace: 'infra', name: 'acme' }, verify: 'acme.test/app:1' },
      ]),
    ],
  },
};

test.each(Object.entries(CONFIGS))('a preview takes a config with %s, whichever part is unknown', (_, config) => {
  expect(findConfigMistakes(config)).toEqual([]);

  const refusals = nodesOf(config)
    .slice(1)
    .flatMap(({ path }) => {
      const unknown = formatPath(path);
      const partial = mapTree(config, (node, at) => (formatPath(at) === unknown ? UNKNOWN : node));
      const { install, resources } = knownPartOf(partial);
      const shown = { install, resources: path[0] === 'install' ? resources : [] };
      return [...findKnownMistakes(partial), ...findConfigMistakes(shown)].map(
        (mistake) => `${unknown} is unknown: ${formatPath(mistake.path)} ${mistake.message}`,
      );
    });

  expect(refusals).toEqual([]);
});

test('a setting that needs an unknown one is left out with it, and no other', () => {
  const install = { replicas: 3, clusterId: 'a', features: { harbor: UNKNOWN, nodeTrust: true, secretSync: true } };

  expect(knownPartOf({ install }).install).toEqual({ ...install, features: { secretSync: true } });
});

test('a feature that is known to be off refuses its kind, whatever else is unknown', () => {
  const mistakes = findKnownMistakes({ install: { features: { harbor: UNKNOWN } }, resources: [tenant] });

  expect(mistakes).toEqual([{ path: ['resources', 0, 'kind'], message: expect.stringContaining('tenantCredentials') }]);
});
