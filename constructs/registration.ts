import {
  namespacesWithoutWebhooks,
  type WebhookDeclaration,
  webhookPath,
  type WebhookRule,
} from '../operator/api/declaration.ts';
import { apiServiceName, planInstallation } from '../operator/api/features.ts';
import { GROUP, OPERATOR_NAME } from '../operator/api/names.ts';
import { NOT_OPTED_OUT, OPTED_IN } from '../operator/api/rewrite.ts';
import { type Lazy, OWN_NAMESPACE } from './expressions/expression.ts';
import { equals, hasItems, unique, when } from './expressions/operators.ts';
import { clusterMetadata } from './metadata.ts';
import { eachWorkloadKind, isNeeded, isOn, perFeature, settings } from './settings.ts';
import { SERVICE_PORT } from './workload.ts';

const WEBHOOK_TIMEOUT_SECONDS = 3;
/** AKS would add its namespaces to each selector, which is endless drift to a GitOps tool. We skip them ourselves. */
const AKS_OPT_OUT = { 'admissions.enforcer/disabled': 'true' };
const NOT_MANAGED_BY_AKS = { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] };
const service = { namespace: OWN_NAMESPACE, name: OPERATOR_NAME, port: SERVICE_PORT };

/** The APIService and webhook configuration. They are complete except for `caBundle`, which the operator sets. */
export function registrations(): object[] {
  const configuration = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { ...clusterMetadata(), annotations: AKS_OPT_OUT },
    webhooks: perFeature((features) => planInstallation(features, OWN_NAMESPACE).webhooks, webhookFor),
  };
  const hasWebhooks = isNeeded((features) => planInstallation(features, OWN_NAMESPACE).webhooks.length > 0);
  const apiServices = perFeature(
    (features) => planInstallation(features, OWN_NAMESPACE).aggregatedApis,
    (api) => ({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: clusterMetadata(apiServiceName(api)),
      spec: { ...api, service, groupPriorityMinimum: 1000, versionPriority: 10 },
    }),
  );
  return [when(hasWebhooks, configuration), ...apiServices];
}

function webhookFor(webhook: WebhookDeclaration): object {
  const { operations, moreRules = [], seesWorkloadKinds } = webhook;
  const custom = eachWorkloadKind((group, plural) => ruleFor(group, '*', plural, operations));
  return {
    name: `${webhook.name}.${GROUP}`,
    admissionReviewVersions: ['v1'],
    clientConfig: { service: { ...service, path: webhookPath(webhook) } },
    // Fail open: keyferry must never block a write, including those that it needs in order to start.
    failurePolicy: 'Ignore',
    timeoutSeconds: WEBHOOK_TIMEOUT_SECONDS,
    ...selectorsOf(webhook),
    matchConditions: webhook.condition && [webhook.condition],
    sideEffects: 'None',
    reinvocationPolicy: 'IfNeeded',
    rules: [
      ...rulesFor(webhook),
      ...moreRules.flatMap(({ onlyWith, ...more }) =>
        rulesFor(more).map((rule) => (onlyWith ? when(isOn(onlyWith), rule) : rule)),
      ),
      seesWorkloadKinds && custom,
    ],
  };
}

/** The namespaces and objects that a webhook sees. */
export function selectorsOf({ followsRewriteSelectors }: WebhookDeclaration): object {
  const notIn = (values: Lazy<string[]>): object => ({ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values });
  const always = [notIn(unique(namespacesWithoutWebhooks(OWN_NAMESPACE))), NOT_MANAGED_BY_AKS];
  if (!followsRewriteSelectors) return { namespaceSelector: { matchExpressions: always } };
  const chosen = [
    when(hasItems(settings.rewriteExcludeNamespaces), notIn(settings.rewriteExcludeNamespaces)),
    when(equals(settings.rewriteNamespaces, 'OptIn'), OPTED_IN),
  ];
  return {
    namespaceSelector: { matchExpressions: [...always, ...NOT_OPTED_OUT, ...chosen] },
    objectSelector: { matchExpressions: NOT_OPTED_OUT },
  };
}

function rulesFor({ on, subresource, operations }: WebhookRule): object[] {
  return on.map(({ group, version, plural }) =>
    ruleFor(group, version, subresource === undefined ? plural : `${plural}/${subresource}`, operations),
  );
}

function ruleFor(group: Lazy<string>, version: string, resource: Lazy<string>, operations: readonly string[]): object {
  // The scope is the server's default, spelt out: rules are atomic, so a diff would otherwise show it.
  return { apiGroups: [group], apiVersions: [version], resources: [resource], operations, scope: '*' };
}
