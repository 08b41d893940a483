// zod's inferred types carry no descriptions or defaults, so the types that users see are generated from the schemas.
import * as z from 'zod';
import { installSettings } from '../constructs/install-settings.ts';
import { KINDS } from '../operator/api/features.ts';
import { wrap } from './wrap.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

interface DeclarationStyle {
  /** Props are readonly interfaces, with a default on every field. Specs are plain data that a program may build up. */
  readonly isProps: boolean;
  /** The types that are exported by name, by their path in the schema. */
  readonly names: Readonly<Record<string, string>>;
}

const HEADER = '// Generated from the zod schemas by `npm run docs`. Do not edit.';

const PROPS_NAMES = {
  install: 'KeyferryProps',
  'install.features': 'KeyferryFeatures',
  'install.aws': 'KeyferryAwsProps',
  'install.limits': 'KeyferryLimits',
  'install.monitoring': 'KeyferryMonitoringProps',
  'install.networkPolicy': 'KeyferryNetworkPolicyProps',
  'install.resources.requests': 'Quantities',
  'install.resources.limits': 'Quantities',
  'install.tenantRegistries[]': 'TenantRegistry',
  'install.tolerations[]': 'Toleration',
};

/** The source of `KeyferryProps` and its parts. */
export function propsDeclarations(): string {
  return declarationsOf({ install: installSettings }, { isProps: true, names: PROPS_NAMES });
}

/** The source of each kind's `Spec` type. */
export function specDeclarations(): string {
  const kinds = KINDS.map(({ declaration }) => declaration);
  const names = Object.fromEntries(kinds.map(({ kind }) => [kind, `${kind.replace('AWSECR', 'AwsEcr')}Spec`]));
  return declarationsOf(Object.fromEntries(kinds.map(({ kind, spec }) => [kind, spec])), { isProps: false, names });
}

function declarationsOf(roots: Record<string, z.ZodType>, { isProps, names }: DeclarationStyle): string {
  const declarations = new Map<string, string>();
  const modifier = isProps ? 'readonly ' : '';

  function typeAt(path: string, schema: JsonSchema): string {
    const [name, type] = [names[path], expand(path, schema)];
    if (name === undefined) return type;
    const isInterface = isProps && schema.properties !== undefined;
    declarations.set(name, isInterface ? `export interface ${name} ${type}` : `export type ${name} = ${type};`);
    return name;
  }

  function expand(path: string, schema: JsonSchema): string {
    const { anyOf, items, properties, additionalProperties } = schema;
    if (anyOf) return anyOf.map((choice) => typeAt(path, choice)).join(' | ');
    if (items) return `${modifier}(${typeAt(`${path}[]`, items as JsonSchema)})[]`;
    if (properties) return `{\n${fieldsOf(path, schema).join('\n')}\n}`;
    if (typeof additionalProperties !== 'object') return scalarOf(path, schema);
    const record = `Record<string, ${typeAt(`${path}[]`, additionalProperties)}>`;
    return isProps ? `Readonly<${record}>` : record;
  }

  function fieldsOf(path: string, { properties = {}, required = [] }: JsonSchema): string[] {
    return Object.entries(properties as Record<string, JsonSchema>).map(([name, field]) => {
      const type = typeAt(`${path}.${name}`, field);
      const rest = required.includes(name) ? `: ${type}` : `?: ${type}${isProps ? '' : ' | undefined'}`;
      return `${commentOf(field, isProps && !required.includes(name))}${modifier}${JSON.stringify(name)}${rest};`;
    });
  }

  for (const [path, schema] of Object.entries(roots)) typeAt(path, z.toJSONSchema(schema, { io: 'input' }));
  return [HEADER, ...declarations.values()].join('\n\n');
}

function scalarOf(path: string, schema: JsonSchema): string {
  const values = schema.const === undefined ? schema.enum : [schema.const];
  if (values) return values.map((value) => JSON.stringify(value)).join(' | ');
  const types = [schema.type].flat().map((type) => (type === 'integer' ? 'number' : String(type)));
  if (types.every((type) => ['string', 'number', 'boolean', 'null'].includes(type))) return types.join(' | ');
  throw new Error(`failed to generate a type for ${path}: its schema is of an unsupported sort`);
}

/** A description that ends in "By default, …" gives the `@default`, for a default that is not a plain value. */
function commentOf(field: JsonSchema, needsDefault: boolean): string {
  const [description = '', inWords] = (field.description ?? '').split(/ ?By default, (.*)\.$/);
  const value = field.default === undefined ? undefined : JSON.stringify(field.default).replaceAll('"', "'");
  const byDefault = inWords === undefined ? (value ?? (needsDefault ? '- none' : undefined)) : `- ${inWords}`;
  const lines = [
    ...wrap(description),
    ...(byDefault === undefined ? [] : [`@default ${byDefault}`]),
    // Editors render a comment as Markdown, in which `<name>` is a tag and `*` is emphasis.
  ].map((line) => (line.startsWith('@') ? line.replaceAll('*/', '*\\/') : line.replaceAll(/[<*]|(?<=\*)\//g, '\\$&')));
  if (lines.length <= 1) return lines.map((line) => `/** ${line} */\n`).join('');
  return `/**\n${lines.map((line) => ` * ${line}\n`).join('')} */\n`;
}
