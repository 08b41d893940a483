import manifest from '../../package.json' with { type: 'json' };
import { type Bundle, readBundle } from '../../constructs/bundle.ts';
import { Conditional, templateOf } from '../../constructs/expressions/expression.ts';
import { installSettings } from '../../constructs/install-settings.ts';
import { POD_SECURITY_LABEL } from '../../constructs/metadata.ts';
import { operatorObjects } from '../../constructs/operator-objects.ts';
import { needsHost } from '../../constructs/settings.ts';
import { OPERATOR_NAME } from '../../operator/api/names.ts';
import { KEYFERRY_VERSION as version } from '../../operator/api/version.ts';
import { assertChartCovers } from './coverage.ts';
import { extraResources, KEEP } from './extra-resources.ts';
import { helpers } from './helpers.ts';
import { DATA_CHART, READ_VALUES, TemplatePrinter, toYaml } from './printer.ts';
import { uninstallHook } from './uninstall-hook.ts';
import { validation } from './validation.ts';
import { valuesFile, valuesSchema } from './values.ts';

const GENERATED = "Generated from keyferry's constructs. Do not edit.";

const METADATA = {
  apiVersion: 'v2',
  name: OPERATOR_NAME,
  description: manifest.description,
  type: 'application',
  version,
  appVersion: version,
  dependencies: [{ name: DATA_CHART, version }],
};

const DATA_METADATA = {
  apiVersion: 'v2',
  name: DATA_CHART,
  description: "The operator's code and CRDs. Helm stores no subchart in a release's Secret, which holds 1 MiB.",
  type: 'library',
  version,
};

/** The Helm chart's files, by their paths from its root. It needs a build, and gives the same bytes each time. */
export function chartFiles(bundle: Bundle = readBundle()): Map<string, string | Buffer> {
  assertChartCovers(installSettings);
  const printer = new TemplatePrinter();
  const { crds = [], ...others } = operatorObjects(bundle);
  const groups = Object.entries({ crds: crds.map(keptOnUninstall), ...others });
  const templates = {
    ...Object.fromEntries(
      groups.map(([name, objects]) => [`${name}.yaml`, [READ_VALUES, ...printer.documents(objects)]]),
    ),
    'extra-resources.yaml': [READ_VALUES, ...extraResources()],
    'uninstall-hook.yaml': uninstallHook(printer),
    'validation.yaml': validation(printer),
    '_helpers.tpl': helpers(),
    'NOTES.txt': notes(),
  };
  const files: [string, string[]][] = [
    ['Chart.yaml', [toYaml(METADATA)]],
    ['values.yaml', [`# ${GENERATED}`, ...valuesFile()]],
    ['values.schema.json', [JSON.stringify(valuesSchema())]],
    ...Object.entries(templates).map(([name, lines]): [string, string[]] => [
      `templates/${name}`,
      [`{{- /* ${GENERATED} */}}`, ...lines],
    ]),
    [`charts/${DATA_CHART}/Chart.yaml`, [toYaml(DATA_METADATA)]],
  ];
  return new Map([
    ...files.map(([path, lines]) => [path, `${lines.join('\n')}\n`] as const),
    ...[...printer.dataFiles].map(([name, text]) => [`charts/${DATA_CHART}/${name}`, text] as const),
  ]);
}

/** CRDs are templates, since Helm never upgrades those in `crds/`. Deleting one would delete its resources. */
function keptOnUninstall(object: object): object {
  if (object instanceof Conditional)
    return new Conditional(object.parts.condition, keptOnUninstall(object.parts.value as object));
  const { metadata } = object as { metadata: { annotations: object } };
  return { ...object, metadata: { ...metadata, annotations: { ...metadata.annotations, ...KEEP } } };
}

function notes(): string[] {
  return [
    READ_VALUES,
    'keyferry {{ $.Chart.AppVersion }} is installed in the namespace {{ $.Release.Namespace }}.',
    `{{- if ${templateOf(needsHost)} }}`,
    '',
    `Its pods need the Pod Security level privileged there: ${POD_SECURITY_LABEL}=privileged.`,
    '{{- end }}',
    '',
    '{{ if $values.extraResources -}}',
    'Helm deletes nothing in extraResources. To withdraw a credential, take it out of the values, then use kubectl delete.',
    '{{- else -}}',
    'Now say what to deliver: apply a resource such as a RegistryCredential, or upgrade with it under extraResources.',
    '{{- end }}',
    '',
    'To see whether your resources are Ready:',
    '',
    `  kubectl get ${OPERATOR_NAME} --all-namespaces`,
  ];
}
