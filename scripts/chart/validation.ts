import { templateOf } from '../../constructs/expressions/expression.ts';
import { when } from '../../constructs/expressions/operators.ts';
import { POD_SECURITY_LABEL } from '../../constructs/metadata.ts';
import { needsHost, SETTINGS_RULES } from '../../constructs/settings.ts';
import { extraResourceMistakes } from './extra-resources.ts';
import { READ_VALUES, type TemplatePrinter } from './printer.ts';
import { REFINEMENTS } from './refinements.ts';

/** Stops Helm with all the mistakes that values.schema.json cannot see, one line each. It renders nothing. */
export function validation(printer: TemplatePrinter): string[] {
  const rules = SETTINGS_RULES.map(({ path, message, isBroken }) => when(isBroken, `${path.join('.')}: ${message}`));
  return [
    '{{- define "keyferry.mistakes" }}',
    '{{- $values := include "keyferry.withoutNulls" .Values | fromJson }}',
    ...printer.items([...rules, ...Object.values(REFINEMENTS).flatMap(({ mistakes }) => mistakes)]),
    ...extraResourceMistakes(),
    '{{- end }}',
    '{{- with include "keyferry.mistakes" . | fromYamlArray }}',
    String.raw`{{- fail (printf "keyferry's values have mistakes:\n  %s" (join "\n  " .)) }}`,
    '{{- end }}',
    '',
    '{{- /* The chart holds no Namespace to set the level on, and Helm would only time out waiting for the pods. */}}',
    READ_VALUES,
    `{{- if ${templateOf(needsHost)} }}`,
    `{{- $level := lookup "v1" "Namespace" "" $.Release.Namespace | dig "metadata" "labels" "${POD_SECURITY_LABEL}" "privileged" }}`,
    '{{- if ne $level "privileged" }}',
    `{{- fail (printf "hostNetwork and features.nodeTrust need the Pod Security level privileged, and the namespace enforces %s. Run: kubectl label --overwrite namespace %s ${POD_SECURITY_LABEL}=privileged" $level $.Release.Namespace) }}`,
    '{{- end }}',
    '{{- end }}',
  ];
}
