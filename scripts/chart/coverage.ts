// Finds the code in the settings' schema, which Helm cannot run.
import { RE2JS } from 're2js';
import type * as z from 'zod';
import { SETTINGS_RULES } from '../../constructs/settings.ts';
import { REFINEMENTS } from './refinements.ts';

/** The rules about `namespace` and `createNamespace`, which the chart does not have. */
const NAMESPACE_RULES = 2;
const PLAIN_TYPES = /^(string|number|boolean|enum|object|array|record|union|optional)$/;
const PLAIN_CHECKS = /^(min_length|max_length|greater_than|less_than|number_format)$/;

/** Fails if the constructs would refuse or change a value that the chart lets through. */
export function assertChartCovers(schema: z.ZodType): void {
  const left = pathsWithCode(schema, '');
  for (const path of [
    ...Object.keys(REFINEMENTS),
    ...Array<string>(SETTINGS_RULES.length + NAMESPACE_RULES).fill(''),
  ]) {
    if (!left.includes(path))
      throw new Error(`failed to make the chart: "${path}" has no refinement left for a template to repeat`);
    left.splice(left.indexOf(path), 1);
  }
  if (left.length === 0) return;
  throw new Error(
    `failed to make the chart: Helm cannot run the check, transform or default of ${left.map((path) => path || 'the settings').join(', ')}. ` +
      'Write it as a pattern, as a rule in constructs/settings.ts, or again for Helm in scripts/chart/refinements.ts',
  );
}

interface ZodCheckDefinition {
  readonly check?: string;
  readonly format?: string;
  readonly pattern?: RegExp;
}

interface SchemaParts {
  readonly type: string;
  readonly checks?: readonly z.core.$ZodCheck[];
  readonly shape?: Readonly<Record<string, z.ZodType>>;
  readonly options?: readonly z.ZodType[];
  readonly innerType?: z.ZodType;
  readonly element?: z.ZodType;
  readonly keyType?: z.ZodType;
  readonly valueType?: z.ZodType;
}

/** A path once for each piece of code. */
function pathsWithCode(schema: z.ZodType, path: string): string[] {
  const {
    type,
    checks = [],
    shape = {},
    options = [],
    innerType,
    element,
    keyType,
    valueType,
  }: SchemaParts = schema.def;
  // A schema such as `z.email()` is its own first check.
  const ownCheck = 'check' in schema.def ? [schema.def as ZodCheckDefinition] : [];
  // A template fills in the default of a setting, and not one inside a list or a map.
  const isPlain = PLAIN_TYPES.test(type) || (/^(de|pre)fault$/.test(type) && !path.includes('[]'));
  const within = (parts: readonly (z.ZodType | undefined)[], at: string): string[] =>
    parts.flatMap((part) => (part ? pathsWithCode(part, at) : []));
  return [
    ...(isPlain ? [] : [path]),
    ...[...ownCheck, ...checks.map((check) => check._zod.def)].filter((check) => !isPlainCheck(check)).map(() => path),
    ...Object.entries(shape).flatMap(([name, field]) => pathsWithCode(field, path ? `${path}.${name}` : name)),
    ...within([innerType, ...options], path),
    ...within([element, keyType, valueType], `${path}[]`),
  ];
}

/** Of the string formats, only a plain pattern is sure to mean the same to zod and to Helm. */
function isPlainCheck({ check = '', format, pattern }: ZodCheckDefinition): boolean {
  return format === 'regex' ? pattern?.flags === '' && isRe2(pattern.source) : PLAIN_CHECKS.test(check);
}

export function isRe2(pattern: string): boolean {
  try {
    RE2JS.compile(pattern);
    return true;
  } catch {
    return false;
  }
}
