import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type BundleContents, type BundledPackage, distinctPackages } from './bundled-packages.ts';

/** The licences of the packages whose code is in these bundles. */
export function noticesFor(contents: BundleContents): string {
  return distinctPackages([...contents.values()].flat())
    .map(noticeOf)
    .join('\n\n');
}

function noticeOf({ folder, name, version, license }: BundledPackage): string {
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const texts = files.toSorted().map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`===== ${name} ${version} (${license}) =====`, ...texts].join('\n\n');
}
