import type { KindDeclaration } from '../operator/api/declaration.ts';
import { KINDS } from '../operator/api/features.ts';

export const ALL_KINDS: readonly KindDeclaration[] = KINDS.map(({ declaration }) => declaration);

/** One of keyferry's kinds, with the feature that serves it. */
export function kindNamed(kind: string): (typeof KINDS)[number] | undefined {
  return KINDS.find(({ declaration }) => declaration.kind === kind);
}
