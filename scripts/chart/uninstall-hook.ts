import { namespacedMetadata } from '../../constructs/metadata.ts';
import { OPERATOR_NAME, SERVING_SECRET_NAME } from '../../operator/api/names.ts';
import { apiVersionOf, LEASE, type ResourceType, SECRET } from '../../operator/api/resource-type.ts';
import { HAS_CLUSTER, READ_VALUES, type TemplatePrinter } from './printer.ts';

/** Helm deletes the object of the hook's name, creates the hook, and deletes that. So it needs no Job or image. */
const DELETED_AFTER_UNINSTALL = {
  'helm.sh/hook': 'post-delete',
  'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded',
};

/**
 * Deletes the operator's Lease and serving certificate. Helm removes its rights before it can release the Lease, so the
 * next install's pods would be ready with the old certificate, and do nothing until the Lease expires.
 */
export function uninstallHook(printer: TemplatePrinter): string[] {
  const hooks = [hookFor(LEASE, OPERATOR_NAME), hookFor(SECRET, SERVING_SECRET_NAME)];
  // Whoever applies the output of `helm template` would write these over the operator's own.
  return [READ_VALUES, `{{- if ${HAS_CLUSTER} }}`, ...printer.documents(hooks), '{{- end }}'];
}

function hookFor(type: ResourceType, name: string): object {
  const metadata = { ...namespacedMetadata(name), annotations: DELETED_AFTER_UNINSTALL };
  return { apiVersion: apiVersionOf(type), kind: type.kind, metadata };
}
