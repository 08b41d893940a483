// All that a builder can do with a setting. Each operator gives its meaning in TypeScript, then in a template.
import { Conditional, Expression, type Lazy, Loop, resolve, sortedEntries, templateOf } from './expression.ts';

type Operands<Values> = { [Index in keyof Values]: Lazy<Values[Index]> };
type Test = Lazy<boolean>;
type TextMap = Record<string, string>;

export function operator<Values extends unknown[], Result>(
  compute: (...values: Values) => Result,
  print: (...templates: string[]) => string,
): (...operands: Operands<Values>) => Expression<Result> {
  return (...operands) =>
    new Expression(
      (variables) => compute(...(operands.map((operand) => resolve(operand, variables)) as Values)),
      () => `(${print(...operands.map(templateOf))})`,
    );
}

/** With a false condition, the field or item is left out. */
export function when<const T>(condition: Test, value: Lazy<T>): Expression<T | undefined> {
  return new Conditional(condition, value);
}

export function ifElse<const T>(condition: Test, value: Lazy<T>, otherwise: Lazy<T>): Expression<T> {
  return new Conditional(condition, value, otherwise);
}

type LoopBody<Item, Result> = (item: Expression<Item>, key: Expression<string>) => Lazy<Result | undefined>;

/** `name` is the loop's variable in the template. */
export function each<Item, Result>(
  source: Expression<readonly Item[]> | Expression<Record<string, Item>>,
  name: string,
  body: LoopBody<Item, Result>,
): Loop<Result[]> {
  return loop('list', source, name, body);
}

export function mapValues<Item, Result>(
  source: Expression<Record<string, Item>>,
  name: string,
  body: LoopBody<Item, Result>,
): Loop<Record<string, Result>> {
  return loop('map', source, name, body);
}

function loop<Item, Result, T>(
  makes: 'list' | 'map',
  source: Expression<object>,
  name: string,
  body: LoopBody<Item, Result>,
): Loop<T> {
  const [keyVariable, itemVariable] = [`$${name}Key`, `$${name}`];
  return new Loop({
    source,
    keyVariable,
    itemVariable,
    makes,
    body: body(variable(itemVariable), variable(keyVariable)),
  });
}

function variable<T>(name: string): Expression<T> {
  return new Expression(
    (variables) => variables[name] as T,
    () => name,
  );
}

export const not = operator(
  (test: boolean) => !test,
  (test) => `not ${test}`,
);

export const all = operator(
  (...tests: boolean[]) => tests.every(Boolean),
  (...tests) => (tests.length === 1 ? tests.join('') : `and ${tests.join(' ')}`),
);

export const any = operator(
  (...tests: boolean[]) => tests.some(Boolean),
  (...tests) => (tests.length === 1 ? tests.join('') : `or ${tests.join(' ')}`),
);

/** Compared as JSON, since a template cannot compare a float from a values file with an integer. */
export const equals = operator(
  (a: unknown, b: unknown) => a === b,
  (a, b) => `eq (toJson ${a}) (toJson ${b})`,
);

export const isSet = operator(
  (value: unknown) => value !== undefined,
  (value) => `not (kindIs "invalid" ${value})`,
);

export const hasItems = operator(
  (items: object | undefined) => Object.keys(items ?? {}).length > 0,
  (items) => `not (empty ${items})`,
);

export function unlessEmpty<T extends object>(items: Expression<T>): Expression<T | undefined> {
  return when<T>(hasItems(items), items);
}

export function orElse<T>(value: Expression<T | undefined>, fallback: Lazy<T>): Expression<T> {
  return ifElse<T>(isSet(value), value as Expression<T>, fallback);
}

export function entryOr<T, Fallback extends T | undefined>(
  map: Lazy<Record<string, T>>,
  key: Lazy<string>,
  fallback: Lazy<Fallback>,
): Expression<T | Fallback> {
  const { evaluate, template } = operator(
    (entries: Record<string, unknown>, name: string, other: unknown) => (entries[name] ?? other) as T | Fallback,
    (entries, name, other) => `dig ${name} ${other} ${entries}`,
  )(map, key, fallback);
  return new Expression(
    evaluate,
    template,
    fallback instanceof Expression ? fallback.isOptional : fallback === undefined,
  );
}

/** A later map's entry replaces an earlier one's. */
export const merge = operator(
  (...maps: Record<string, unknown>[]) => Object.assign({}, ...maps) as Record<string, unknown>,
  (...maps) => `include "keyferry.merge" (list ${maps.join(' ')}) | fromJson`,
) as <T = string>(...maps: Lazy<Record<string, T>>[]) => Expression<Record<string, T>>;

export const omit = operator(
  (map: TextMap, ...keys: string[]) => Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key))),
  (map, ...keys) => `omit ${map} ${keys.join(' ')}`,
);

export const unique = operator(
  (items: readonly string[]) => [...new Set(items)],
  (items) => `uniq ${items}`,
);

export const join = operator(
  (items: readonly string[], separator: string) => items.join(separator),
  (items, separator) => `join ${separator} ${items}`,
);

/** A template would print a large number with an exponent. */
export const toText = operator(
  (value: string | number) => String(value),
  (value) => `toJson ${value} | trimAll "\\""`,
);

/** With its keys in order, as Go writes them. */
export const toJson = operator(
  (value: unknown) =>
    JSON.stringify(value, (_, part: unknown) =>
      typeof part === 'object' && part !== null && !Array.isArray(part)
        ? Object.fromEntries(sortedEntries(part))
        : part,
    ),
  (value) => `toRawJson ${value}`,
);

/** Replaces every match. The pattern must mean the same in RE2, and the replacement is plain text. */
export const replace = operator(
  (text: string, pattern: string, replacement: string) => text.replaceAll(new RegExp(pattern, 'g'), () => replacement),
  (text, pattern, replacement) => `regexReplaceAllLiteral ${pattern} ${text} ${replacement}`,
);
