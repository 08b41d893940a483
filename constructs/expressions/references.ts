import * as z from 'zod';
import { Expression, templateOf } from './expression.ts';

/** An expression for each field. One for an object with fixed fields has those as properties. */
export type FieldReferences<T> = {
  readonly [Key in keyof Required<T>]: Expression<T[Key]> & NestedReferences<NonNullable<T[Key]>>;
};
type NestedReferences<T> = T extends readonly unknown[] | string | number | boolean
  ? unknown
  : string extends keyof T
    ? unknown
    : FieldReferences<T>;

export function referencesTo<Schema extends z.ZodObject>(
  schema: Schema,
  parent: readonly string[] = [],
): FieldReferences<z.output<Schema>> {
  const fields = Object.entries<z.ZodType>(schema.shape).map(([name, field]) => {
    const path = [...parent, name];
    const byDefault: unknown = field.safeParse(undefined).data;
    const reference = new Expression(
      ({ $values }) => path.reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], $values),
      // zod fills in the defaults for the constructs. Helm's own are lost to a null, and to --reuse-values.
      () => `(dig ${[...path, byDefault].map(templateOf).join(' ')} $values)`,
      byDefault === undefined,
    );
    const inner = unwrapped(field);
    return [name, inner instanceof z.ZodObject ? Object.assign(reference, referencesTo(inner, path)) : reference];
  });
  return Object.fromEntries(fields) as FieldReferences<z.output<Schema>>;
}

function unwrapped(schema: z.core.$ZodType): z.core.$ZodType {
  const { def } = schema._zod;
  return 'innerType' in def ? unwrapped(def.innerType as z.core.$ZodType) : schema;
}
