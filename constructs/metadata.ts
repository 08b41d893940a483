import { ApiObject, Chart, JsonPatch } from 'cdk8s';
import type { Construct } from 'constructs';
import { OPERATOR_NAME } from '../operator/api/names.ts';
import { KEYFERRY_VERSION, VERSION_LABEL } from '../operator/api/version.ts';
import type { InstallSettings } from './install-settings.ts';

const NAME_LABEL = { 'app.kubernetes.io/name': OPERATOR_NAME };

/** A Deployment's selector is immutable, so this depends on nothing that a user can change. */
export const OPERATOR_POD_LABELS = { ...NAME_LABEL, 'app.kubernetes.io/component': 'operator' };

export interface ManifestMetadata {
  readonly name: string;
  readonly namespace?: string;
  readonly labels: Record<string, string>;
}

export function clusterMetadata(settings: InstallSettings, name: string = OPERATOR_NAME): ManifestMetadata {
  return { name, labels: { ...settings.labels, ...NAME_LABEL } };
}

export function namespacedMetadata(settings: InstallSettings, name: string = OPERATOR_NAME): ManifestMetadata {
  return { ...clusterMetadata(settings, name), namespace: settings.namespace };
}

/** For a workload, and for its pods. */
export function withVersion<Metadata extends Pick<ManifestMetadata, 'labels'>>(metadata: Metadata): Metadata {
  return { ...metadata, labels: { ...metadata.labels, [VERSION_LABEL]: KEYFERRY_VERSION } };
}

/** cdk8s gives every object the chart's namespace, even one that can have none. */
export function markClusterScoped(construct: Construct): void {
  if (Chart.of(construct).namespace === undefined) return;
  ApiObject.of(construct).addJsonPatch(JsonPatch.remove('/metadata/namespace'));
}
