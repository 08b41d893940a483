import { formatReference, parseReference } from '../registry/reference.ts';

const LITERAL_START = /^\^((?:[\w/:@-]|\\[./:@-])*)(.?)/;
const FLAGS_OR_RARE_ESCAPE = /\(\?[^:]|\\[^dw./:@-]/;
const CHARACTER_CLASS = /\\[dw]|\[\^?[^[\]^]+\]/g;
const GROUP = /\([^[\]()]*\)/g;
const COUNTED_REPEAT = /\{[\d,]*\}/g;
const REQUIRED_CHARACTERS = /(?:(?:[\w/:@-]|\\[./:@-])(?![*?]))+/g;
/** Between them, these turn the start of any normalised reference into a whole one. */
const ENDINGS = ['', 'a', '/a', 'a/a', '/a/a', 'a/a/a', '.io/a', 'a.io/a', '1/a', '1/a/a'];

/** The text that every match of an RE2 pattern starts with. Empty unless that is plain to see. */
export function literalPrefixOf(pattern: string): string {
  if (pattern.includes('|')) return '';
  const [, literal = '', next = ''] = LITERAL_START.exec(pattern) ?? [];
  const text = literal.replaceAll('\\', '');
  return ['*', '?', '{'].includes(next) ? text.slice(0, -1) : text;
}

/** The longest text that every match of an RE2 pattern contains. Empty unless that is plain to see. */
export function requiredTextOf(pattern: string): string {
  if (FLAGS_OR_RARE_ESCAPE.test(pattern)) return '';
  const flat = pattern.replaceAll(CHARACTER_CLASS, '.').replaceAll(GROUP, '.').replaceAll(COUNTED_REPEAT, '*');
  if (/[[\]()|]/.test(flat)) return '';
  const texts = Array.from(flat.matchAll(REQUIRED_CHARACTERS), ([text]) => text.replaceAll('\\', ''));
  return texts.toSorted((a, b) => b.length - a.length)[0] ?? '';
}

/** Why a rule's pattern can rewrite no image. Undefined if it can, or if that cannot be told from its start. */
export function whyPatternIsIdle(pattern: string, target: string, excludes: readonly string[]): string | undefined {
  if (excludes.includes(pattern)) return 'is also in excludes; remove one of them';
  const [prefix = ''] = literalPrefixOf(pattern).split('@');
  if (prefix === '') return undefined;

  const examples = ENDINGS.flatMap((ending) => parseReference(prefix + ending) ?? [])
    .map((reference) => ({ ...reference, host: reference.host.toLowerCase() }))
    .filter(({ host }) => host !== '');
  const matching = examples.filter((example) => formatReference(example).startsWith(prefix));
  if (matching.length === 0) {
    const example = examples[0] ? formatReference(examples[0]) : 'docker.io/library/redis:7';
    return `starts with ${prefix}, and no normalised reference does; write it for a name such as ${example}`;
  }
  if (prefix.startsWith(`${target}/`))
    return `matches only images that are under ${target} already; give replace another host or path`;
  return undefined;
}
