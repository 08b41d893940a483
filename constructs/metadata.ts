import { ApiObject, Chart, JsonPatch } from 'cdk8s';
import type { Construct } from 'constructs';
import { OPERATOR_NAME } from '../operator/api/names.ts';
import { KEYFERRY_VERSION, VERSION_LABEL } from '../operator/api/version.ts';
import { type Expression, OWN_NAMESPACE } from './expressions/expression.ts';
import { merge } from './expressions/operators.ts';
import { settings } from './settings.ts';

export const POD_SECURITY_LABEL = 'pod-security.kubernetes.io/enforce';
const NAME_LABEL = { 'app.kubernetes.io/name': OPERATOR_NAME };

export function componentLabels(component: string): Record<string, string> {
  return { ...NAME_LABEL, 'app.kubernetes.io/component': component };
}

/** A Deployment's selector is immutable, so this depends on nothing that a user can change. */
export const OPERATOR_POD_LABELS = componentLabels('operator');

/** For a workload, and for its pods. */
export const VERSION_LABELS = { [VERSION_LABEL]: KEYFERRY_VERSION };

export interface ManifestMetadata {
  readonly name: string;
  readonly namespace?: string;
  readonly labels: Expression<Record<string, string>>;
}

/** The user's labels, with ours over them. */
export function labelsWith(own: Record<string, string> = {}): Expression<Record<string, string>> {
  return merge(settings.labels, { ...NAME_LABEL, ...own });
}

export function clusterMetadata(name: string = OPERATOR_NAME, labels?: Record<string, string>): ManifestMetadata {
  return { name, labels: labelsWith(labels) };
}

export function namespacedMetadata(name?: string, labels?: Record<string, string>): ManifestMetadata {
  return { ...clusterMetadata(name, labels), namespace: OWN_NAMESPACE };
}

/** cdk8s gives every object the chart's namespace, even one that can have none. */
export function markClusterScoped(construct: Construct): void {
  if (Chart.of(construct).namespace === undefined) return;
  ApiObject.of(construct).addJsonPatch(JsonPatch.remove('/metadata/namespace'));
}
