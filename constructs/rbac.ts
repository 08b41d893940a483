import { ApiObject, JsonPatch } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import type { Permission } from '../operator/api/declaration.ts';
import { DIAGNOSTICS_FOR_USERS } from '../operator/api/diagnostics.ts';
import type { Installation } from '../operator/api/features.ts';
import { IMAGE_PULL_SECRET } from '../operator/api/image-pull-secret.ts';
import { METRICS_PATH, OPERATOR_NAME, PULL_ACCOUNT, TOKEN_ACCOUNT } from '../operator/api/names.ts';
import { SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW } from '../operator/api/resource-type.ts';
import { customWorkload, WORKLOAD_VERBS } from '../operator/api/service-binding.ts';
import type { InstallSettings } from './install-settings.ts';
import { clusterMetadata, markClusterScoped, type ManifestMetadata, namespacedMetadata } from './metadata.ts';

/** The operator's ServiceAccount, with the rights that its features declare and no others. */
export function addServiceAccount(
  scope: Construct,
  settings: InstallSettings,
  plan: Installation,
): kplus.ServiceAccount {
  const account = new kplus.ServiceAccount(scope, 'service-account', { metadata: namespacedMetadata(settings) });

  grant(account, clusterMetadata(settings), plan.clusterPermissions);
  grant(account, namespacedMetadata(settings), plan.ownNamespacePermissions);

  if (plan.aggregatedApis.length > 0) {
    const readerBinding = new kplus.RoleBinding(scope, 'authentication-reader-binding', {
      metadata: { ...clusterMetadata(settings, `${OPERATOR_NAME}-authentication-reader`), namespace: 'kube-system' },
      role: kplus.Role.fromRoleName(scope, 'authentication-reader', 'extension-apiserver-authentication-reader'),
    });
    bind(readerBinding, account);
    aggregate(
      scope,
      clusterMetadata(settings, `${OPERATOR_NAME}-diagnostics`),
      ['view', 'edit', 'admin'],
      DIAGNOSTICS_FOR_USERS,
    );
  }
  return account;
}

/** Whoever may edit a namespace may keep ImagePullSecrets there. They hold no credential, so viewers may read them. */
export function addTenantRoles(scope: Construct, settings: InstallSettings): void {
  const [on, name] = [IMAGE_PULL_SECRET, `${OPERATOR_NAME}-${IMAGE_PULL_SECRET.plural}`];
  aggregate(
    scope,
    clusterMetadata(settings, `${name}-view`),
    ['view', 'edit', 'admin'],
    [{ on, verbs: ['get', 'list', 'watch'] }],
  );
  aggregate(
    scope,
    clusterMetadata(settings, `${name}-edit`),
    ['edit', 'admin'],
    [{ on, verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
  );
}

/** A role that Kubernetes adds to its own. */
function aggregate(
  scope: Construct,
  metadata: ManifestMetadata,
  into: readonly string[],
  permissions: readonly Permission[],
): void {
  const marks = into.map((role) => [`rbac.authorization.k8s.io/aggregate-to-${role}`, 'true'] as const);
  markClusterScoped(
    new kplus.k8s.KubeClusterRole(scope, metadata.name, {
      metadata: { ...metadata, labels: { ...metadata.labels, ...Object.fromEntries(marks) } },
      rules: permissions.map(ruleFor),
    }),
  );
}

/** The accounts that logins act as. They have no rights and run no pod: other services trust their tokens. */
export function addLoginAccounts(scope: Construct, settings: InstallSettings): void {
  for (const name of [PULL_ACCOUNT, TOKEN_ACCOUNT])
    new kplus.ServiceAccount(scope, name, { metadata: namespacedMetadata(settings, name), automountToken: false });
}

/** The specification's aggregated role, through which other projects opt their kinds in, and `workloadKinds`. */
export function addBindingRoles(account: kplus.ServiceAccount, settings: InstallSettings): void {
  const scope = new Construct(account, 'service-binding');
  const metadata = clusterMetadata(settings, `${OPERATOR_NAME}-service-binding`);
  // No `rules`: Kubernetes fills them in, and a declared list would be drift.
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { 'servicebinding.io/controller': 'true' } }] };
  markClusterScoped(new kplus.k8s.KubeClusterRole(scope, 'role', { metadata, aggregationRule }));
  bindClusterRole(scope, account, metadata);
  const permissions = settings.workloadKinds.map((name) => ({ on: customWorkload(name), verbs: WORKLOAD_VERBS }));
  if (permissions.length > 0) grant(account, clusterMetadata(settings, `${OPERATOR_NAME}-workload-kinds`), permissions);
}

/** The operator's right to check who scrapes it, and the role for Prometheus. */
export function addMetricsRoles(account: kplus.ServiceAccount, settings: InstallSettings): void {
  const reviews = [TOKEN_REVIEW, SUBJECT_ACCESS_REVIEW].map((on): Permission => ({ on, verbs: ['create'] }));
  grant(account, clusterMetadata(settings, `${OPERATOR_NAME}-metrics-auth`), reviews);
  markClusterScoped(
    new kplus.k8s.KubeClusterRole(account, 'metrics-reader', {
      metadata: clusterMetadata(settings, `${OPERATOR_NAME}-metrics-reader`),
      rules: [{ nonResourceUrLs: [METRICS_PATH], verbs: ['get'] }],
    }),
  );
}

/** A role and its binding, both with this metadata: in its namespace if it has one, or else in the whole cluster. */
export function grant(
  account: kplus.ServiceAccount,
  metadata: ManifestMetadata,
  permissions: readonly Permission[],
): void {
  const scope = new Construct(account, `${metadata.name}-in-${metadata.namespace ?? 'the-cluster'}`);
  // cdk8s-plus's own roles cannot limit a cluster-wide rule to names.
  const rules = permissions.map(ruleFor);
  if (metadata.namespace === undefined) {
    markClusterScoped(new kplus.k8s.KubeClusterRole(scope, 'role', { metadata, rules }));
    bindClusterRole(scope, account, metadata);
  } else {
    new kplus.k8s.KubeRole(scope, 'role', { metadata, rules });
    bind(
      new kplus.RoleBinding(scope, 'binding', {
        metadata,
        role: kplus.Role.fromRoleName(scope, 'name', metadata.name),
      }),
      account,
    );
  }
}

function bindClusterRole(scope: Construct, account: kplus.ServiceAccount, metadata: ManifestMetadata): void {
  const role = kplus.ClusterRole.fromClusterRoleName(scope, 'name', metadata.name);
  const binding = new kplus.ClusterRoleBinding(scope, 'binding', { metadata, role });
  bind(binding, account);
  markClusterScoped(binding);
}

function bind(binding: kplus.RoleBinding | kplus.ClusterRoleBinding, account: kplus.ServiceAccount): void {
  binding.addSubjects(account);
  // The server drops an empty apiGroup. Subjects are atomic, so server-side apply would take that for a conflict.
  ApiObject.of(binding).addJsonPatch(JsonPatch.remove('/subjects/0/apiGroup'));
}

function ruleFor({ on, subresource, verbs, names }: Permission): kplus.k8s.PolicyRule {
  return {
    apiGroups: [on.group],
    resources: [subresource === undefined ? on.plural : `${on.plural}/${subresource}`],
    resourceNames: names && [...names],
    verbs: [...verbs],
  };
}
