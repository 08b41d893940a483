import {
  type Document,
  isAlias,
  isCollection,
  isNode,
  isPair,
  isScalar,
  Lexer,
  LineCounter,
  type Node,
  parseAllDocuments,
  Parser,
  visit,
} from 'yaml';
import type { Path } from './mistakes.ts';

export const MAX_MIB = 4;
const MAX_DEPTH = 64;
const TOO_DEEP = `this is nested deeper than ${MAX_DEPTH} levels`;
/** A space or an invisible character that YAML takes for a letter, in a place where a space would separate. */
const FALSE_SPACE = /(?<=^-?|[:\s])(?! )[\p{Zs}\p{Cf}]|(?! )[\p{Zs}\p{Cf}]$/u;

interface YamlProblem {
  readonly offset: number;
  readonly message: string;
}

export interface ParsedYaml {
  readonly value: unknown;
  /** The line of the field at this path, or of the nearest one above it. */
  readonly lineOf: (path: Path) => number | undefined;
}

type Refuse = (...messages: string[]) => never;

interface YamlOptions {
  /** Where the text starts in its file. */
  readonly firstLine?: number;
  /** Without it, repeated keys, unknown tags and invisible characters pass. */
  readonly isStrict?: boolean;
}

/** Reads the documents of a file one at a time, so that the limits hold for each, and only one is in memory. */
export function* parseYamlStream(
  saved: string,
  refuse: Refuse,
  isStrict: (document: string) => boolean,
): Iterable<ParsedYaml & { readonly firstLine: number }> {
  let firstLine = 1;
  // YAML allows this marker nowhere else, not even in a block of text. A directive belongs to the document below it.
  for (const text of saved.replaceAll(/\r\n?/g, '\n').split(/(?<=\n)(?=---\s)(?<!^%.*\n)/m)) {
    if (text.length > MAX_MIB * 2 ** 20) refuse(`line ${firstLine}: this document is larger than ${MAX_MIB} MiB`);
    const parsed = parseYaml(text, refuse, { firstLine, isStrict: isStrict(text) });
    if (parsed) yield { ...parsed, firstLine };
    firstLine += text.split('\n').length - 1;
  }
}

/** Reads one YAML document of a bounded size. Undefined if there is none. No message quotes the text, which may hold a key. */
export function parseYaml(
  saved: string,
  refuse: Refuse,
  { firstLine = 1, isStrict = true }: YamlOptions = {},
): ParsedYaml | undefined {
  // In YAML a CR alone ends a line, but the library would read the rest of the file as part of a comment.
  const text = saved.replaceAll(/\r\n?/g, '\n');
  const lines = new LineCounter();
  for (const { index } of text.matchAll(/(?<=^|\n)/g)) lines.addNewLine(index);
  const refuseAny = (problems: readonly YamlProblem[]): void => {
    const messages = problems.map(({ offset, message }) => {
      const { line, col } = lines.linePos(offset);
      return `line ${firstLine + line - 1}, column ${col}: ${message}`;
    });
    if (messages.length > 0) refuse(...messages.slice(0, 100));
  };

  refuseAny(findDeepNesting(text));
  const documents = parseAllDocuments(text, {
    prettyErrors: false,
    merge: true,
    uniqueKeys: isStrict,
    logLevel: 'error',
  });
  const errors = documents.flatMap((document) => [...document.errors, ...(isStrict ? document.warnings : [])]);
  // Each of these derails the parser, so the errors that follow from it would only mislead.
  if (errors.length > 0) refuseAny(findFences(text));
  if (isStrict) refuseAny(documents.flatMap((document) => findFalseSpaces(document, text)));
  if (errors.length > 0) refuseAny(findTabIndents(text, Math.min(...errors.slice(0, 100).map(({ pos }) => pos[0]))));
  refuseAny(errors.map(({ pos, message }) => ({ offset: pos[0], message })));

  const [only, second] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (second) {
    refuseAny([
      { offset: second.range[0], message: 'a second document starts here; list manifests under "resources"' },
    ]);
  }
  if (!only) return undefined;
  expandAliases(only, (problem) => refuseAny([problem]));
  const lineOf = (path: Path): number | undefined => {
    const offset = offsetOf(only.contents, path);
    return offset === undefined ? undefined : firstLine + lines.linePos(offset).line - 1;
  };
  return { value: only.toJS(), lineOf };
}

/** Feeds the parser one token at a time, and stops before its recursion could overflow the stack. */
function findDeepNesting(text: string): YamlProblem[] {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    // The stack also holds the document and a scalar.
    if (parser.stack.length > MAX_DEPTH + 2) return [{ offset: parser.offset, message: TOO_DEEP }];
  }
  return [];
}

function findFences(text: string): YamlProblem[] {
  const message = 'this is a Markdown code fence, not YAML; delete the line';
  return Array.from(text.matchAll(/^(```|~~~)/gm), ({ index }) => ({ offset: index, message }));
}

/** Tabs in a block of text are valid, so this looks only from the line of the first error on. */
function findTabIndents(text: string, firstError: number): YamlProblem[] {
  const message = 'this line is indented with a tab; YAML takes only spaces';
  return Array.from(text.matchAll(/^ *\t[ \t]*[^\s#].*\n?/gm))
    .filter((line) => line.index + line[0].length >= firstError)
    .map((line) => ({ offset: line.index + line[0].indexOf('\t'), message }));
}

function findFalseSpaces(document: Document, text: string): YamlProblem[] {
  const problems: YamlProblem[] = [];
  visit(document, {
    Scalar(_, { type, range }) {
      const found = type === 'PLAIN' && range && FALSE_SPACE.exec(text.slice(range[0], range[1]));
      if (!found) return;
      const code = found[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0');
      const what = code === '00A0' ? 'a no-break space' : 'an invisible character';
      const message = `this is ${what} (U+${code}); type an ordinary space or delete it, or quote the text if it is meant`;
      problems.push({ offset: range[0] + found.index, message });
    },
  });
  return problems;
}

/** Puts each anchor's node in the place of its aliases. Any number is fine, while the result is within the limits. */
function expandAliases(document: Document, refuse: (problem: YamlProblem) => void): void {
  const anchors = new Map<string, { node: Node; size: number; height: number } | undefined>();
  let size = 0;
  let deepest = 0;

  function expand(node: unknown, depth: number): unknown {
    if (isPair(node)) return Object.assign(node, { key: expand(node.key, depth), value: expand(node.value, depth) });
    if (!isNode(node)) return node;
    const [offset = 0, end = 0] = node.range ?? [];
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (!target)
        return refuse({
          offset,
          message: 'this alias has no finished anchor above it; quote a text that starts with "*"',
        });
      size += target.size;
      deepest = Math.max(deepest, depth + target.height);
      if (size > MAX_MIB * 2 ** 20) {
        refuse({ offset, message: `with its aliases written out, the file is larger than ${MAX_MIB} MiB` });
      }
      if (deepest > MAX_DEPTH) refuse({ offset, message: TOO_DEEP });
      return target.node;
    }
    const before = { size, deepest };
    deepest = depth;
    if (node.anchor) anchors.set(node.anchor, undefined);
    size += isCollection(node) ? 1 : end - offset + 1;
    if (isCollection(node)) node.items = node.items.map((item) => expand(item, depth + 1));
    if (node.anchor) anchors.set(node.anchor, { node, size: size - before.size, height: deepest - depth });
    deepest = Math.max(deepest, before.deepest);
    return node;
  }
  expand(document.contents, 0);
}

function offsetOf(node: unknown, [step, ...rest]: Path): number | undefined {
  if (step === undefined || !isCollection(node)) return undefined;
  const item: unknown =
    typeof step === 'number'
      ? node.items[step]
      : node.items.find((pair) => isPair(pair) && isScalar(pair.key) && String(pair.key.value) === step);
  const [start, value] = isPair(item) ? [item.key, item.value] : [item, item];
  return offsetOf(value, rest) ?? (isNode(start) ? start.range?.[0] : undefined);
}
