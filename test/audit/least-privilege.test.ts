import { App, Chart } from 'cdk8s';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Keyferry } from '../../constructs/index.ts';
import { USAGE_DIR } from '../support/cluster/audit.ts';
import { whyNoNode } from '../support/node/requirements.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';

// Two roles are bound and not declared here, so these tests do not see them:
// - Kubernetes' extension-apiserver-authentication-reader, which has `get` beside the `list` and `watch` that we use.
// - What other projects aggregate into keyferry-service-binding, whose verbs the specification dictates.

const isForUsers = ({ metadata }) => 'rbac.authorization.k8s.io/aggregate-to-edit' in metadata.labels;
const isForKeyferry = (role) => !isForUsers(role);
const isClusterWide = ({ kind }) => kind === 'ClusterRole';

/** What the chosen roles grant, as `recordUsage` writes it. */
function rightsOf(features, isChosen) {
  const chart = new Chart(new App(), 'chart');
  new Keyferry(chart, 'keyferry', { clusterId: 'test', features });
  const roles = chart.toJson().filter((object) => object.kind.endsWith('Role') && object.rules && isChosen(object));
  const rights = roles.flatMap((role) =>
    role.rules.flatMap(({ apiGroups: [group], resources: [resource], verbs }) =>
      verbs.map((verb) => `${isForUsers(role) ? 'edit' : role.metadata.name} ${verb} ${group}/${resource}`),
    ),
  );
  return [...new Set(rights)];
}

function unused(rights) {
  expect(USAGE_DIR, 'the audit tier needs the other tiers, so run `npm test`').toBeDefined();
  const used = new Set(
    readdirSync(USAGE_DIR).flatMap((file) => JSON.parse(readFileSync(join(USAGE_DIR, file), 'utf8'))),
  );
  return rights.filter((right) => !used.has(right));
}

test("the API servers' audit logs show a use of every right that keyferry is granted", () => {
  const granted = rightsOf({ ...ALL_FEATURES, nodeTrust: !whyNoNode() }, isForKeyferry);

  expect(granted.length).toBeGreaterThan(50);
  expect(unused(granted)).toEqual([]);
});

const TOKENS = 'keyferry create /serviceaccounts/token';
const isForTenants = (right) => right.includes('imagepullsecrets') || right === TOKENS;

test("the cluster-wide right to tokens is used outside the operator's namespace", () => {
  expect(rightsOf(ALL_FEATURES, isClusterWide)).toContain(TOKENS);
  expect(unused([`${TOKENS} elsewhere`])).toEqual([]);
});

test.skipIf(whyNoNode())('tenants use every right that tenantCredentials adds to edit', () => {
  const granted = rightsOf(ALL_FEATURES, isForUsers).filter(isForTenants);

  expect(granted).toContain('edit create keyferry.io/imagepullsecrets');
  expect(unused(granted)).toEqual([]);
});

test.each([
  ['by default', {}],
  ['with every other feature', { ...ALL_FEATURES, tenantCredentials: false }],
])('no right of tenantCredentials is granted %s', (_, features) => {
  expect(rightsOf(features, isClusterWide).filter(isForTenants)).toEqual([]);
});
