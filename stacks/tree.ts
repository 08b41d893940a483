import type { Path } from '../constructs/mistakes.ts';
import { isPending } from './inputs.ts';

/** Copies objects and lists, from the root down, with each node replaced. One that becomes undefined is left out. */
export function mapTree(root: unknown, replace: (node: unknown, path: Path) => unknown, path: Path = []): unknown {
  const node = replace(root, path);
  if (typeof node !== 'object' || node === null || isPending(node)) return node;
  if (Array.isArray(node)) {
    return node.map((item, index) => mapTree(item, replace, [...path, index])).filter((item) => item !== undefined);
  }
  const entries = Object.entries(node).map(([key, entry]) => [key, mapTree(entry, replace, [...path, key])]);
  return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined));
}

export function nodesOf(root: unknown): { node: unknown; path: Path }[] {
  const nodes: { node: unknown; path: Path }[] = [];
  mapTree(root, (node, path) => {
    nodes.push({ node, path });
    return node;
  });
  return nodes;
}

export function omit(value: unknown, paths: readonly Path[]): unknown {
  return mapTree(value, (node, path) => (paths.some((other) => startsWith(path, other)) ? undefined : node));
}

export function startsWith(path: Path, start: Path): boolean {
  return start.every((step, index) => path[index] === step);
}
