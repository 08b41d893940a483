// The operator's objects are written once, as plain data with expressions wherever a setting matters. The constructs
// evaluate them, and scripts/chart prints them as Helm templates. No builder sees a setting's value, so none can act
// on one in a way that the chart would miss.

/** The variables in reach, by their names in a template. `$values` holds the settings. */
export type Variables = Readonly<Record<string, unknown>>;

/** In any text that is not a user's, it stands for the operator's namespace. */
export const OWN_NAMESPACE = '<own-namespace>';

/** One value, said twice: as a function of the settings, and in Helm's template language. */
export class Expression<T> {
  readonly evaluate: (variables: Variables) => T;
  readonly template: () => string;
  /** Whether it may be undefined. A field or an item is then left out. */
  readonly isOptional: boolean;

  constructor(evaluate: (variables: Variables) => T, template: () => string, isOptional = false) {
    this.evaluate = evaluate;
    this.template = template;
    this.isOptional = isOptional;
  }
}

/** A `T` with expressions anywhere in it. */
export type Lazy<T> = Expression<T> | LazyParts<T>;
type LazyParts<T> = T extends readonly (infer Item)[]
  ? readonly (Lazy<Item | undefined> | Loop<readonly Item[]>)[]
  : T extends object
    ? { readonly [Key in keyof T]: Lazy<T[Key]> }
    : T;

export class Conditional<T> extends Expression<T> {
  readonly parts: { readonly condition: Lazy<boolean>; readonly value: unknown; readonly otherwise: unknown };

  constructor(condition: Lazy<boolean>, value: unknown, otherwise?: unknown) {
    super(
      (variables) => resolve(resolve(condition, variables) ? value : otherwise, variables) as T,
      () => `(ternary ${[value, otherwise, condition].map(templateOf).join(' ')})`,
      otherwise === undefined,
    );
    this.parts = { condition, value, otherwise };
  }
}

interface LoopParts {
  /** A list, or a map, which is taken in the order of its keys. */
  readonly source: Expression<object>;
  readonly keyVariable: string;
  readonly itemVariable: string;
  readonly body: unknown;
  readonly makes: 'list' | 'map';
}

/** Inside a list, its items take its place. */
export class Loop<T> extends Expression<T> {
  readonly parts: LoopParts;

  constructor(parts: LoopParts) {
    super(
      (variables) => runLoop(parts, variables) as T,
      () => {
        throw new Error(`failed to make a template of the loop over ${parts.itemVariable}: it cannot be an operand`);
      },
    );
    this.parts = parts;
  }
}

function runLoop({ source, keyVariable, itemVariable, body, makes }: LoopParts, variables: Variables): object {
  const items = source.evaluate(variables);
  const entries = (Array.isArray(items) ? [...items.entries()] : sortedEntries(items))
    .map(([key, item]) => [key, resolve(body, { ...variables, [keyVariable]: key, [itemVariable]: item })] as const)
    .filter(([, value]) => value !== undefined);
  return makes === 'map' ? Object.fromEntries(entries) : entries.map(([, value]) => value);
}

export function sortedEntries(map: object): [string, unknown][] {
  return Object.entries(map).toSorted(([a], [b]) => (a < b ? -1 : 1));
}

export function evaluate<T>(lazy: Lazy<T>, settings: object): T {
  return resolve(lazy, { $values: settings }) as T;
}

export function resolve(node: unknown, variables: Variables): unknown {
  if (node instanceof Expression) return node.evaluate(variables);
  if (typeof node === 'string')
    return node.replaceAll(OWN_NAMESPACE, () => (variables.$values as { namespace: string }).namespace);
  if (Array.isArray(node))
    return node
      .flatMap((item) => (item instanceof Loop ? resolve(item, variables) : [resolve(item, variables)]))
      .filter((item) => item !== undefined);
  if (typeof node !== 'object' || node === null) return node;
  const fields = Object.entries(node).map(([key, field]) => [key, resolve(field, variables)]);
  return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
}

/** The same as `resolve`, as one operand in a template. */
export function templateOf(node: unknown): string {
  if (node instanceof Expression) return node.template();
  if (node === undefined) return 'nil';
  if (node === OWN_NAMESPACE) return '$.Release.Namespace';
  if (typeof node === 'string' && node.includes(OWN_NAMESPACE))
    return `(print ${node.split(OWN_NAMESPACE).map(templateOf).join(' $.Release.Namespace ')})`;
  if (typeof node !== 'object' || node === null) return JSON.stringify(node);
  const hasGaps = Object.values(node).some((part) =>
    part instanceof Expression ? part.isOptional : part === undefined,
  );
  if (Array.isArray(node)) {
    const list = `(${['list', ...node.map(templateOf)].join(' ')})`;
    return hasGaps ? `(without ${list} nil)` : list;
  }
  const dict = `(${['dict', ...Object.entries(node).flat().map(templateOf)].join(' ')})`;
  return hasGaps ? `(include "keyferry.withoutNulls" ${dict} | fromJson)` : dict;
}
