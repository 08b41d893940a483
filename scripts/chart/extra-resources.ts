// The chart's own value, which stands for `resources` in keyferry.yaml.
import { templateOf } from '../../constructs/expressions/expression.ts';
import { isOn } from '../../constructs/settings.ts';
import { CLOSED_NAMESPACE_HINT } from '../../constructs/tenant-rules.ts';
import { KINDS } from '../../operator/api/features.ts';
import { IMAGE_PULL_SECRET } from '../../operator/api/image-pull-secret.ts';
import { KEY_SHAPES } from '../../operator/api/inline-keys.ts';
import { HAS_CLUSTER } from './printer.ts';

export const KEEP = { 'helm.sh/resource-policy': 'keep' };

const EACH_RESOURCE = '{{- range $index, $resource := dig "extraResources" (list) $values }}';
const CLUSTER_KINDS = templateOf(
  KINDS.filter(({ declaration }) => declaration.scope === 'Cluster').map(({ declaration }) => declaration.kind),
);

/** Kept on uninstall: the operator would take a resource's deletion for an order to remove its Secrets. */
export function extraResources(): string[] {
  return [
    EACH_RESOURCE,
    `{{- $annotations := include "keyferry.merge" (list $resource.metadata.annotations ${templateOf(KEEP)}) | fromJson }}`,
    '{{- $metadata := set $resource.metadata "annotations" $annotations }}',
    `{{- if has $resource.kind ${CLUSTER_KINDS} }}`,
    '{{- $_ := unset $metadata "namespace" }}',
    '{{- else }}',
    '{{- $_ := set $metadata "namespace" (default $.Release.Namespace $metadata.namespace) }}',
    '{{- end }}',
    ...encodeInlineKeys(),
    '---',
    ...['apiVersion', 'kind', 'metadata', 'spec'].map(
      (field) => `${field}: {{ include "keyferry.json" $resource.${field} }}`,
    ),
    '{{- end }}',
  ];
}

/** As the constructs do, it writes AWS keys as the cluster stores them, so that no tool sees drift. */
function encodeInlineKeys(): string[] {
  return [
    '{{- range append (dig "logins" (list) $resource.spec) $resource.spec }}',
    '{{- $keys := or .aws .awsAccess (dict) }}',
    ...Object.entries(KEY_SHAPES).map(
      ([field, { raw }]) =>
        `{{- with get $keys "${field}" | trim | regexFind "^${raw}$" }}{{ $_ := set $keys "${field}" (b64enc .) }}{{ end }}`,
    ),
    '{{- end }}',
  ];
}

/** Items of a YAML list. A rule that spans a spec's fields is left to the CRD, which has it too. */
export function extraResourceMistakes(): string[] {
  const mistake = (condition: string, message: string): string[] => [
    `{{- if ${condition} }}`,
    `- "extraResources[{{ $index }}].${message}"`,
    '{{- end }}',
  ];
  return [
    '{{- $seen := dict }}',
    // Argo CD, which runs `helm template`, applies CRDs before their resources.
    `{{- $hasCluster := and $values.extraResources ${HAS_CLUSTER} }}`,
    EACH_RESOURCE,
    `{{- $namespace := ternary "" (default $.Release.Namespace $resource.metadata.namespace) (has $resource.kind ${CLUSTER_KINDS}) }}`,
    '{{- $identity := toJson (list $resource.kind $namespace $resource.metadata.name) }}',
    ...KINDS.flatMap(({ feature, declaration: { kind } }) =>
      mistake(
        `and (eq $resource.kind "${kind}") (not ${templateOf(isOn(feature))})`,
        `kind: ${kind} needs features.${feature}, which is off`,
      ),
    ),
    ...mistake(
      'and $hasCluster (not ($.Capabilities.APIVersions.Has (print $resource.apiVersion "/" $resource.kind)))',
      'kind: the cluster has no CRD for {{ $resource.kind }} yet. Install or upgrade without this resource first, then upgrade with it',
    ),
    ...mistake(
      `and (eq $resource.kind "${IMAGE_PULL_SECRET.kind}") (has $namespace (list "kube-system" $.Release.Namespace))`,
      `metadata.namespace: ${CLOSED_NAMESPACE_HINT}`,
    ),
    ...mistake('hasKey $seen $identity', 'metadata.name: is the name of extraResources[{{ get $seen $identity }}] too'),
    '{{- $_ := set $seen $identity $index }}',
    '{{- end }}',
  ];
}
