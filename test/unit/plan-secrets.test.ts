// Contested names that the random edits of plan-property.suite.ts seldom reach.
import { expect, test } from 'vitest';
import { inputOfFiles } from '../../cli/plan/input.ts';
import { Scenario } from '../../cli/plan/scenario.ts';
import { foreseeSecrets } from '../../cli/plan/secrets.ts';
import { operatorEnvironment } from '../../operator/api/settings.ts';
import { imagePullSecretOf, registryCredentialOf } from '../support/operator/registry-resources.ts';

const SETTINGS = { ...operatorEnvironment.parse({}), KEYFERRY_FEATURES: ['registryCredentials', 'tenantCredentials'] };
const SHOP = { name: 'shop', labels: {}, annotations: {} };
const loginsFrom = (secretRef) => [{ registries: ['ghcr.io'], secretRef }];
const administrators = (name, spec) =>
  registryCredentialOf(name, loginsFrom({ namespace: 'infra', name: 'login' }), {
    secretName: 'pull',
    namespaces: ['shop'],
    ...spec,
  });

/** Each resource has its token already. */
function claimsOf(manifests) {
  const { resources } = inputOfFiles([{ name: 'a.json', text: JSON.stringify(manifests) }], 'shop');
  const logins = [{ registries: ['ghcr.io'], hasToken: true }];
  const live = resources.map((resource) => ({ ...resource, live: { spec: resource.spec, logins } }));
  const scenario = new Scenario(SETTINGS, live, { secrets: new Map(), accounts: new Map() });
  return scenario.claimsIn(SHOP, { context: scenario.harbor, secrets: new Map() });
}

/** The first resource holds the Secret. */
async function actionsOf(before, after) {
  const [{ kind, metadata }] = before;
  const { changes } = await foreseeSecrets({
    before: claimsOf(before),
    after: claimsOf(after),
    secrets: new Map([['pull', { is: 'copy', owner: { kind, name: metadata.name, crdUid: 'crd' } }]]),
    pods: [],
    lookups: { isVisible: () => true, isFromThisInstall: () => true },
  });
  return changes.map(({ action, resource }) => `${action} ${resource}`);
}

test("an administrator's resource takes its name from a tenant's that is suspended", async () => {
  const tenants = imagePullSecretOf('shop', loginsFrom({ name: 'login' }), { secretName: 'pull', suspend: true });
  expect(await actionsOf([tenants], [tenants, administrators('new')])).toEqual([
    'takeOver RegistryCredential/new',
    'skip ImagePullSecret/shop/pull',
  ]);
});

test("a suspended resource that wants the name does not keep another's withdrawn Secret", async () => {
  const waiting = administrators('waiting', { suspend: true });
  expect(
    await actionsOf([administrators('old'), waiting], [administrators('old', { namespaces: ['other'] }), waiting]),
  ).toEqual(['skip RegistryCredential/waiting', 'delete RegistryCredential/old']);
});
