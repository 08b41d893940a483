import { Ajv } from 'ajv';
import { parseAllDocuments } from 'yaml';
import { findConfigMistakes } from '../../../constructs/config.ts';
import { findMistakes, formatPath } from '../../../constructs/mistakes.ts';
import { pullCheckSpec } from '../../../operator/api/diagnostics.ts';
import { valuesSchema } from '../../../scripts/chart/values.ts';
import { GOOD_RESOURCES } from '../../cluster/validation/resources.ts';
import { ALL_FEATURES } from '../operator/everything.ts';

/** Parts of other projects' files, by their dotted keys. We have no schema for them. */
const FOREIGN_FRAGMENTS = [
  /^spec\.(ignoreDifferences|syncPolicy)\b/, // an Argo CD Application
  /^data\.resource\.customizations\./, // argocd-cm
  /^spec\.(dependsOn|healthChecks|healthCheckExprs)\b/, // a Flux Kustomization
  /^(connectors|staticClients)\b/, // Dex
];

const validateValues = new Ajv({ strict: false, allErrors: true }).compile(valuesSchema());
const explain = (mistakes) => mistakes.map(({ path, message }) => `${formatPath(path)}: ${message}`);

function valuesErrors(values) {
  if (validateValues(values)) return [];
  return validateValues.errors.map(({ instancePath, message }) => `Helm values${instancePath}: ${message}`);
}

const resourceErrors = (resource) =>
  explain(findConfigMistakes({ install: { clusterId: 'docs', features: ALL_FEATURES }, resources: [resource] }));

function manifestErrors(manifest) {
  const { apiVersion, kind, spec } = manifest;
  if (kind === 'PullCheck') return explain(findMistakes(pullCheckSpec, spec));
  if (kind in GOOD_RESOURCES || /keyferry|servicebinding/.test(apiVersion)) return resourceErrors(manifest);
  // Flux's HelmRelease, and Argo CD's Application.
  const values = spec?.values ?? spec?.source?.helm?.valuesObject;
  return values ? valuesErrors(values) : [];
}

/** A `Pulumi.<stack>.yaml`. Its role is only parsed. */
function stackConfigErrors({ 'keyferry:install': install, 'keyferry:resources': resources }) {
  return explain(findConfigMistakes({ install, resources }));
}

function isForeignFragment(example) {
  const keys = Object.entries(example).flatMap(([key, value]) =>
    Object.keys(value ?? {}).map((sub) => `${key}.${sub}`),
  );
  return keys.length > 0 && keys.every((key) => FOREIGN_FRAGMENTS.some((pattern) => pattern.test(key)));
}

/** A fragment must be Helm values, or fit into some kind's spec. If it is neither, the closest fit says why. */
function fragmentErrors(example) {
  const fields = Object.keys(example).join() === 'spec' ? example.spec : example;
  const asSpecs = Object.values(GOOD_RESOURCES).map((good) =>
    resourceErrors({ ...good, spec: { ...good.spec, ...fields } }),
  );
  return [...asSpecs, valuesErrors(example)].toSorted((a, b) => a.length - b.length)[0];
}

function exampleErrors(example) {
  if (example?.constructor !== Object) return ['an example must be a mapping'];
  if (example.apiVersion && example.kind) return manifestErrors(example);
  if ('install' in example) return explain(findConfigMistakes(example));
  if (example.config) return stackConfigErrors(example.config);
  if (Array.isArray(example.resources)) return example.resources.flatMap(resourceErrors);
  return isForeignFragment(example) ? [] : fragmentErrors(example);
}

export function yamlErrors(code) {
  return parseAllDocuments(code).flatMap((document) =>
    document.errors.length > 0 ? document.errors.map(({ message }) => message) : exampleErrors(document.toJS()),
  );
}
