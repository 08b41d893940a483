import { k8s } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import {
  namespacesWithoutWebhooks,
  type WebhookDeclaration,
  webhookPath,
  type WebhookRule,
} from '../operator/api/declaration.ts';
import { apiServiceName, type Installation } from '../operator/api/features.ts';
import { GROUP, OPERATOR_NAME } from '../operator/api/names.ts';
import type { InstallSettings } from './install-settings.ts';
import { clusterMetadata, markClusterScoped } from './metadata.ts';
import { SERVICE_PORT } from './workload.ts';

const WEBHOOK_TIMEOUT_SECONDS = 3;
/** AKS would add its namespaces to each selector, which is endless drift to a GitOps tool. We skip them ourselves. */
const AKS_OPT_OUT = { 'admissions.enforcer/disabled': 'true' };
const NOT_MANAGED_BY_AKS = { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] };

/** The APIService and webhook configuration. They are complete except for `caBundle`, which the operator sets. */
export function addRegistrations(scope: Construct, settings: InstallSettings, plan: Installation): void {
  const service = { namespace: settings.namespace, name: OPERATOR_NAME, port: SERVICE_PORT };
  if (plan.webhooks.length > 0) {
    const webhooks = plan.webhooks.map((webhook) => webhookFor(webhook, service, settings));
    markClusterScoped(
      new k8s.KubeMutatingWebhookConfiguration(scope, 'webhooks', {
        metadata: { ...clusterMetadata(settings), annotations: AKS_OPT_OUT },
        webhooks,
      }),
    );
  }
  for (const api of plan.aggregatedApis) {
    const spec = { ...api, service, groupPriorityMinimum: 1000, versionPriority: 10 };
    const metadata = clusterMetadata(settings, apiServiceName(api));
    markClusterScoped(new k8s.KubeApiService(scope, `api-${api.group}`, { metadata, spec }));
  }
}

function webhookFor(
  webhook: WebhookDeclaration,
  service: k8s.ServiceReference,
  settings: InstallSettings,
): k8s.MutatingWebhook {
  const { rules = [] } = webhook.tailor?.(settings) ?? {};
  return {
    name: `${webhook.name}.${GROUP}`,
    admissionReviewVersions: ['v1'],
    clientConfig: { service: { ...service, path: webhookPath(webhook) } },
    // Fail open: keyferry must never block a write, including those that it needs in order to start.
    failurePolicy: 'Ignore',
    timeoutSeconds: WEBHOOK_TIMEOUT_SECONDS,
    ...selectorsOf(webhook, settings),
    matchConditions: webhook.condition && [webhook.condition],
    sideEffects: 'None',
    reinvocationPolicy: 'IfNeeded',
    rules: [webhook, ...rules].flatMap(rulesFor),
  };
}

/** The namespaces and objects that a webhook sees. */
export function selectorsOf(
  webhook: WebhookDeclaration,
  settings: InstallSettings,
): Pick<k8s.MutatingWebhook, 'namespaceSelector' | 'objectSelector'> {
  const { namespaces = [], objects } = webhook.tailor?.(settings) ?? {};
  const skipped = namespacesWithoutWebhooks(settings.namespace);
  return {
    namespaceSelector: {
      matchExpressions: [
        { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: skipped },
        NOT_MANAGED_BY_AKS,
        ...namespaces,
      ],
    },
    objectSelector: objects && { matchExpressions: [...objects] },
  };
}

function rulesFor({ on, subresource, operations }: WebhookRule): k8s.RuleWithOperations[] {
  return on.map(({ group, version, plural }) => ({
    apiGroups: [group],
    apiVersions: [version],
    resources: [subresource === undefined ? plural : `${plural}/${subresource}`],
    operations: [...operations],
    // The server's default, spelt out: rules are atomic, so a diff would otherwise show it.
    scope: '*',
  }));
}
