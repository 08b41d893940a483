import type { Metafile } from 'esbuild';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface BundledPackage {
  readonly folder: string;
  readonly name: string;
  readonly version: string;
  readonly license?: string;
}

/** From each built file to the packages that have code in it. One that tree shaking left nothing of is not listed. */
export type BundleContents = ReadonlyMap<string, readonly BundledPackage[]>;

export function contentsOf(builds: readonly Metafile[]): BundleContents {
  const files = builds.flatMap(({ outputs }) => Object.entries(outputs));
  const contents = files.map(([file, { inputs }]) => [file, foldersOf(inputs).map(packageIn)] as const);
  return new Map(contents.filter(([, packages]) => packages.length > 0));
}

/** Each name and version once, in order, even if it is installed in several folders. */
export function distinctPackages(packages: readonly BundledPackage[]): BundledPackage[] {
  const byId = new Map(packages.map((one) => [`${one.name} ${one.version}`, one]));
  return [...byId].toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, one]) => one);
}

function foldersOf(inputs: Metafile['outputs'][string]['inputs']): string[] {
  const used = Object.entries(inputs).filter(([, { bytesInOutput }]) => bytesInOutput > 0);
  return [...new Set(used.flatMap(([file]) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []))];
}

function packageIn(folder: string): BundledPackage {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as BundledPackage;
  return { folder, name, version, license };
}
