// Prints data with expressions in it as a Helm template that gives YAML.
import { createHash } from 'node:crypto';
import { stringify } from 'yaml';
import {
  Conditional,
  Expression,
  Loop,
  OWN_NAMESPACE,
  resolve,
  templateOf,
} from '../../constructs/expressions/expression.ts';

/**
 * A release's Secret holds the chart and what it rendered, but no subchart. So large constants are files of this
 * subchart, and are stored once.
 */
export const DATA_CHART = 'data';
const MAX_INLINE_LENGTH = 4096;

export const READ_VALUES = '{{- $values := include "keyferry.values" . | fromJson }}';

/** False under `helm template`, which has no cluster to ask. */
export const HAS_CLUSTER = '(lookup "v1" "Namespace" "" "kube-system")';

export class TemplatePrinter {
  /** The subchart's files that the templates read. */
  readonly dataFiles = new Map<string, string>();

  documents(objects: readonly object[]): string[] {
    return objects.flatMap((object) => this.#entry('---', object, ''));
  }

  items(items: readonly unknown[], indent = ''): string[] {
    return items.flatMap((item) => this.#entry('-', item, indent));
  }

  /** `head` is a field's `name:`, an item's `-`, or a document's `---`. */
  #entry(head: string, node: unknown, indent: string): string[] {
    if (node === undefined) return [];
    if (node instanceof Expression) return this.#expression(head, node, indent);
    const inner = head === '---' ? indent : `${indent}  `;
    if (isConstant(node)) return this.#constant(`${indent}${head}`, node, inner);
    if (typeof node === 'string') return [`${indent}${head} {{ quote ${templateOf(node)} }}`];
    const lines = Array.isArray(node)
      ? this.items(node, inner)
      : Object.entries(node as object).flatMap(([name, field]) => this.#entry(`${toYaml(name)}:`, field, inner));
    return under(`${indent}${head}`, lines);
  }

  #expression(head: string, node: Expression<unknown>, indent: string): string[] {
    const block = (action: string, lines: string[]): string[] => [
      `${indent}{{- ${action} }}`,
      ...lines,
      `${indent}{{- end }}`,
    ];
    if (node instanceof Conditional) {
      const { condition, value, otherwise } = node.parts;
      const rest = otherwise === undefined ? [] : [`${indent}{{- else }}`, ...this.#entry(head, otherwise, indent)];
      return block(`if ${templateOf(condition)}`, [...this.#entry(head, value, indent), ...rest]);
    }
    if (node instanceof Loop) {
      const { source, keyVariable, itemVariable, body, makes } = node.parts;
      const range = `range ${keyVariable}, ${itemVariable} := ${source.template()}`;
      if (makes === 'list' && head === '-') return block(range, this.#entry(head, body, indent));
      const innerHead = makes === 'list' ? '-' : `{{ quote ${keyVariable} }}:`;
      return [`${indent}${head}`, ...block(range, this.#entry(innerHead, body, `${indent}  `))];
    }
    const line = `${indent}${head} {{ include "keyferry.json" ${node.template()} }}`;
    return node.isOptional ? block(`if not (kindIs "invalid" ${node.template()})`, [line]) : [line];
  }

  #constant(head: string, value: unknown, indent: string): string[] {
    const text = toYaml(resolve(value, {}));
    if (text.length > MAX_INLINE_LENGTH) {
      const name = `${createHash('sha256').update(text).digest('hex').slice(0, 12)}.yaml`;
      this.dataFiles.set(name, text);
      return [`${head} {{- $.Subcharts.${DATA_CHART}.Files.Get "${name}" | nindent ${indent.length} }}`];
    }
    const lines = text.replaceAll('{{', '{{ "{{" }}').split('\n');
    const isBlock = typeof value === 'object' && Object.keys(value ?? {}).length > 0;
    const indented = lines.map((line) => indent + line);
    return isBlock ? under(head, indented) : [`${head} ${lines.join('')}`];
  }
}

/** An item starts on the line of its dash, unless an action comes first. */
function under(head: string, [first = '', ...rest]: string[]): string[] {
  const isCompact = head.trim() === '-' && !first.trim().startsWith('{{');
  return isCompact ? [`${head} ${first.trim()}`, ...rest] : [head, first, ...rest];
}

function isConstant(node: unknown): boolean {
  if (typeof node === 'string') return !node.includes(OWN_NAMESPACE);
  return !(node instanceof Expression) && (typeof node !== 'object' || Object.values(node ?? {}).every(isConstant));
}

/** Helm reads YAML 1.1. Each scalar stays on one line. */
export function toYaml(value: unknown): string {
  return stringify(value, {
    version: '1.1',
    aliasDuplicateObjects: false,
    lineWidth: 0,
    blockQuote: false,
    doubleQuotedAsJSON: true,
  }).trimEnd();
}
