import type { LabelSelector } from '../api/fields.ts';
import { memoizeParser } from '../base/intern.ts';
import type { StringMap } from './objects.ts';

/** Kubernetes' rules: all parts must hold, so `{}` matches everything. */
export function matchesSelector(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: StringMap,
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
      if (operator === 'Exists' || operator === 'DoesNotExist')
        return (value !== undefined) === (operator === 'Exists');
      return (value !== undefined && values.includes(value)) === (operator === 'In');
    })
  );
}

/** Tests whole names against any of the globs. Plain names, of which there may be thousands, cost one look-up. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  const plain = new Set(globs);
  const patterns = globs.filter(isGlob).map(compileGlob);
  return (name) => plain.has(name) || patterns.some((matches) => matches(name));
}

const matcherFor = memoizeParser((text) => globMatcher(JSON.parse(text) as string[]));

/** The same, for lists that thousands of resources have alike. */
export function sharedGlobMatcher(globs: readonly string[]): (name: string) => boolean {
  return matcherFor(JSON.stringify(globs));
}

export function isGlob(text: string): boolean {
  return /[*?]/.test(text);
}

/**
 * Finds the pieces between the stars from left to right, and never goes back. One regular expression for the whole
 * glob could take exponential time on `*a*a*a…`.
 */
function compileGlob(glob: string): (name: string) => boolean {
  const pieces = glob.split('*').map((piece) => piece.replaceAll(/[^\w?]/g, '\\$&').replaceAll('?', '.'));
  const finders = pieces
    .map((piece, at) => `${at === 0 ? '^' : ''}${piece}${at === pieces.length - 1 ? '$' : ''}`)
    .filter((source) => !['', '^', '$'].includes(source))
    .map((source) => new RegExp(source, 'gs'));
  return (name) => {
    let from = 0;
    return finders.every((finder) => {
      finder.lastIndex = from;
      const isFound = finder.test(name);
      from = finder.lastIndex;
      return isFound;
    });
  };
}
