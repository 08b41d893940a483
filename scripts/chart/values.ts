// values.schema.json and values.yaml, from the schema of the install settings.
import * as z from 'zod';
import { manifestSchema } from '../../constructs/config.ts';
import { commonSettings } from '../../constructs/settings.ts';
import { KINDS } from '../../operator/api/features.ts';
import { wrap } from '../wrap.ts';
import { isRe2 } from './coverage.ts';
import { DATA_CHART, toYaml } from './printer.ts';

type ValueSchema = z.core.JSONSchema.BaseSchema;

const EXTRA_RESOURCES =
  "Whole manifests of keyferry's kinds. Give them in an upgrade, once their CRDs are there. Helm never deletes them.";

function jsonSchemaOf(schema: z.ZodType): ValueSchema {
  const { $schema: _, ...result } = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    override: ({ jsonSchema }) => {
      for (const key of Object.keys(jsonSchema)) if (key.startsWith('x-')) delete jsonSchema[key];
      // Helm could not compile it, and a template checks the value.
      if (jsonSchema.pattern !== undefined && !isRe2(jsonSchema.pattern)) delete jsonSchema.pattern;
    },
  });
  return result;
}

export function valuesSchema(): object {
  const kinds = KINDS.map(({ declaration }) => declaration);
  const resource = {
    type: 'object',
    required: ['kind'],
    properties: { kind: { enum: kinds.map(({ kind }) => kind) } },
    // With `anyOf`, an error would list what each other kind lacks.
    allOf: kinds.map((declaration) => ({
      if: { not: { required: ['kind'], properties: { kind: { const: declaration.kind } } } },
      else: jsonSchemaOf(manifestSchema(declaration)),
    })),
  };
  const schema = withNulls(jsonSchemaOf(commonSettings));
  const properties = {
    ...schema.properties,
    extraResources: { description: EXTRA_RESOURCES, type: ['array', 'null'], items: resource },
    enabled: { description: "For a parent chart's condition. It does nothing here.", type: 'boolean' },
    global: { description: "A parent chart's values. None is read.", type: ['object', 'null'] },
    [DATA_CHART]: { type: 'object', properties: { global: {} }, additionalProperties: false },
  };
  return { $schema: 'http://json-schema.org/draft-07/schema#', ...schema, properties };
}

/** As in keyferry.yaml, a null outside a list is a setting that is left out. */
function withNulls(schema: ValueSchema): ValueSchema {
  const nullable = (field: unknown): ValueSchema => {
    const { type, anyOf, enum: choices, ...rest } = withNulls(field as ValueSchema);
    if (anyOf) return { ...rest, anyOf: [...anyOf, { type: 'null' }] };
    return { ...rest, type: [type, 'null'].flat() as never, ...(choices && { enum: [...choices, null] }) };
  };
  const { properties, additionalProperties } = schema;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, nullable(field)] as const);
  return {
    ...schema,
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(typeof additionalProperties === 'object' && { additionalProperties: nullable(additionalProperties) }),
  };
}

/** Each setting under its description. One with no default is commented out. */
export function valuesFile(): string[] {
  const extraResources = { description: EXTRA_RESOURCES, default: [] };
  const fields = Object.entries({ ...jsonSchemaOf(commonSettings).properties, extraResources });
  return fields.flatMap(([name, field]) => ['', ...linesFor(name, field as ValueSchema, commonSettings.parse({}))]);
}

function linesFor(name: string, field: ValueSchema, defaults: Record<string, unknown>): string[] {
  const value = name in defaults ? defaults[name] : field.default;
  const choices = field.enum ? ` One of ${field.enum.join(', ')}.` : '';
  const comment = wrap(`${field.description}${choices}`).map((line) => `# ${line}`);
  if (!field.properties) return [...comment, value === undefined ? `# ${name}:` : `${name}: ${toYaml(value)}`];
  const inner = Object.entries(field.properties).flatMap(([key, part]) =>
    linesFor(key, part as ValueSchema, (value ?? {}) as Record<string, unknown>).map((line) => `  ${line}`),
  );
  if (value === undefined) return [...comment, ...[`${name}:`, ...inner].map((line) => `# ${line}`)];
  return [...comment, Object.keys(value as object).length > 0 ? `${name}:` : `${name}: {}`, ...inner];
}
