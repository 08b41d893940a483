import type { Permission } from '../operator/api/declaration.ts';
import { DIAGNOSTICS_FOR_USERS } from '../operator/api/diagnostics.ts';
import { planInstallation } from '../operator/api/features.ts';
import { IMAGE_PULL_SECRET } from '../operator/api/image-pull-secret.ts';
import { METRICS_PATH, OPERATOR_NAME, PULL_ACCOUNT, TOKEN_ACCOUNT } from '../operator/api/names.ts';
import { SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW } from '../operator/api/resource-type.ts';
import { WORKLOAD_VERBS } from '../operator/api/service-binding.ts';
import { type Expression, OWN_NAMESPACE } from './expressions/expression.ts';
import { all, hasItems, when } from './expressions/operators.ts';
import { clusterMetadata, type ManifestMetadata, namespacedMetadata } from './metadata.ts';
import { eachWorkloadKind, isNeeded, isOn, perFeature, settings } from './settings.ts';

const GROUP = 'rbac.authorization.k8s.io';
const apiVersion = `${GROUP}/v1`;

/** The operator's ServiceAccount, with the rights that its features declare and no others. */
export function rbac(): object[] {
  const rulesFrom = (field: 'clusterPermissions' | 'ownNamespacePermissions'): object[] =>
    perFeature((features) => planInstallation(features, OWN_NAMESPACE)[field], ruleFor);
  const only = (condition: Expression<boolean>, objects: object[]): object[] =>
    objects.map((object) => when(condition, object));
  const hasAggregatedApi = isNeeded((features) => planInstallation(features, OWN_NAMESPACE).aggregatedApis.length > 0);
  return [
    serviceAccount(OPERATOR_NAME),
    ...grant(OPERATOR_NAME, clusterMetadata(), rulesFrom('clusterPermissions')),
    ...grant(OPERATOR_NAME, namespacedMetadata(), rulesFrom('ownNamespacePermissions')),
    ...only(isOn('serviceBinding'), bindingRoles()),
    ...only(all(isOn('serviceBinding'), hasItems(settings.workloadKinds)), workloadKindRoles()),
    ...only(settings.monitoring.authenticateMetrics, metricsRoles()),
    ...only(hasAggregatedApi, aggregatedApiRoles()),
    // The accounts that logins act as. They have no rights and run no pod: other services trust their tokens.
    ...only(isOn('registryCredentials'), [PULL_ACCOUNT, TOKEN_ACCOUNT].map(serviceAccount)),
    ...only(isOn('tenantCredentials'), tenantRoles()),
  ];
}

export function serviceAccount(name: string): object {
  const metadata = namespacedMetadata(name);
  return { apiVersion: 'v1', kind: 'ServiceAccount', metadata, automountServiceAccountToken: false };
}

function aggregatedApiRoles(): object[] {
  const metadata = { ...clusterMetadata(`${OPERATOR_NAME}-authentication-reader`), namespace: 'kube-system' };
  return [
    binding(OPERATOR_NAME, metadata, 'extension-apiserver-authentication-reader'),
    aggregatedRole(`${OPERATOR_NAME}-diagnostics`, ['view', 'edit', 'admin'], DIAGNOSTICS_FOR_USERS),
  ];
}

/** Whoever may edit a namespace may keep ImagePullSecrets there. They hold no credential, so viewers may read them. */
function tenantRoles(): object[] {
  const [on, name] = [IMAGE_PULL_SECRET, `${OPERATOR_NAME}-${IMAGE_PULL_SECRET.plural}`];
  return [
    aggregatedRole(`${name}-view`, ['view', 'edit', 'admin'], [{ on, verbs: ['get', 'list', 'watch'] }]),
    aggregatedRole(
      `${name}-edit`,
      ['edit', 'admin'],
      [{ on, verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
    ),
  ];
}

/** A role that Kubernetes adds to its own. */
function aggregatedRole(name: string, into: readonly string[], permissions: readonly Permission[]): object {
  const marks = Object.fromEntries(into.map((role) => [`${GROUP}/aggregate-to-${role}`, 'true']));
  return { apiVersion, kind: 'ClusterRole', metadata: clusterMetadata(name, marks), rules: permissions.map(ruleFor) };
}

/** The specification's aggregated role, through which other projects opt their kinds in. */
function bindingRoles(): object[] {
  const metadata = clusterMetadata(`${OPERATOR_NAME}-service-binding`);
  // No `rules`: Kubernetes fills them in, and a declared list would be drift.
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { 'servicebinding.io/controller': 'true' } }] };
  return [{ apiVersion, kind: 'ClusterRole', metadata, aggregationRule }, binding(OPERATOR_NAME, metadata)];
}

function workloadKindRoles(): object[] {
  const rules = eachWorkloadKind((group, plural) => ({
    apiGroups: [group],
    resources: [plural],
    verbs: WORKLOAD_VERBS,
  }));
  return grant(OPERATOR_NAME, clusterMetadata(`${OPERATOR_NAME}-workload-kinds`), [rules]);
}

/** The operator's right to check who scrapes it, and the role for Prometheus. */
function metricsRoles(): object[] {
  const reviews = [TOKEN_REVIEW, SUBJECT_ACCESS_REVIEW].map((on) => ruleFor({ on, verbs: ['create'] }));
  const rules = [{ nonResourceURLs: [METRICS_PATH], verbs: ['get'] }];
  return [
    ...grant(OPERATOR_NAME, clusterMetadata(`${OPERATOR_NAME}-metrics-auth`), reviews),
    { apiVersion, kind: 'ClusterRole', metadata: clusterMetadata(`${OPERATOR_NAME}-metrics-reader`), rules },
  ];
}

/** A role and its binding, both with this metadata: in its namespace if it has one, or else in the whole cluster. */
export function grant(account: string, metadata: ManifestMetadata, rules: readonly object[]): object[] {
  return [{ apiVersion, kind: roleKindFor(metadata), metadata, rules }, binding(account, metadata)];
}

function binding(account: string, metadata: ManifestMetadata, role = metadata.name): object {
  const kind = roleKindFor(metadata);
  return {
    apiVersion,
    kind: `${kind}Binding`,
    metadata,
    roleRef: { apiGroup: GROUP, kind, name: role },
    // The server drops an empty apiGroup. Subjects are atomic, so server-side apply would take one for a conflict.
    subjects: [{ kind: 'ServiceAccount', name: account, namespace: OWN_NAMESPACE }],
  };
}

function roleKindFor({ namespace }: ManifestMetadata): string {
  return namespace === undefined ? 'ClusterRole' : 'Role';
}

export function ruleFor({ on, subresource, verbs, names }: Permission): object {
  return {
    apiGroups: [on.group],
    resources: [subresource === undefined ? on.plural : `${on.plural}/${subresource}`],
    resourceNames: names,
    verbs,
  };
}
