import { templateOf } from '../../constructs/expressions/expression.ts';
import { REFINEMENTS } from './refinements.ts';

/** The named templates that expressions call. A template can return only text, so each returns JSON. */
export function helpers(): string[] {
  const transforms = Object.entries(REFINEMENTS).flatMap(([name, { parsed }]) =>
    parsed
      ? [`{{- if hasKey $values "${name}" }}{{ $_ := set $values "${name}" ${templateOf(parsed)} }}{{ end }}`]
      : [],
  );
  return [
    '{{- /* As in keyferry.yaml, a null is a setting that is left out. */}}',
    '{{- define "keyferry.values" }}',
    '{{- $values := include "keyferry.withoutNulls" .Values | fromJson }}',
    ...transforms,
    '{{- toJson $values }}',
    '{{- end }}',
    String.raw`
{{- define "keyferry.withoutNulls" }}
{{- $result := dict }}
{{- range $key, $value := . }}
{{- if kindIs "map" $value }}
{{- $_ := set $result $key (include "keyferry.withoutNulls" $value | fromJson) }}
{{- else if not (kindIs "invalid" $value) }}
{{- $_ := set $result $key $value }}
{{- end }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{- /* Unlike mergeOverwrite, it changes none of the maps, and takes an empty value for a value. */}}
{{- define "keyferry.merge" }}
{{- $result := dict }}
{{- range . }}
{{- range $key, $value := . }}{{ $_ := set $result $key $value }}{{ end }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{- /* JSON is YAML, but for a few characters that YAML wants escaped. */}}
{{- define "keyferry.json" }}
{{- $json := toJson . }}
{{- range regexFindAll "[\u007f-\u009f\ufeff\ufffe\uffff]" $json -1 }}
{{- $json = replace . (printf "%+q" . | trimAll "\"") $json }}
{{- end }}
{{- $json }}
{{- end }}`,
  ];
}
