import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { OPERATOR_NAME } from '../operator/api/names.ts';
import { KEYFERRY_VERSION } from '../operator/api/version.ts';
import { type BundleContents, type BundledPackage, distinctPackages } from './bundled-packages.ts';

export const SBOM_FILE = 'build/keyferry.cdx.json';

/** A CycloneDX document, in which keyferry depends on its bundles, and each bundle on the packages in it. */
export function sbomFor(contents: BundleContents): object {
  const libraries = distinctPackages([...contents.values()].flat());
  const body = {
    metadata: {
      component: { type: 'application', 'bom-ref': OPERATOR_NAME, name: OPERATOR_NAME, version: KEYFERRY_VERSION },
    },
    components: [...[...contents.keys()].map(fileComponent), ...libraries.map(libraryComponent)],
    dependencies: [
      { ref: OPERATOR_NAME, dependsOn: [...contents.keys()] },
      ...[...contents].map(([ref, packages]) => ({ ref, dependsOn: distinctPackages(packages).map(purlOf) })),
    ],
  };
  return { bomFormat: 'CycloneDX', specVersion: '1.6', serialNumber: serialNumberOf(body), version: 1, ...body };
}

export function sha256Of(data: string | Buffer): string {
  return createHash('sha256').update(data).digest('hex');
}

function fileComponent(file: string): object {
  const hashes = [{ alg: 'SHA-256', content: sha256Of(readFileSync(file)) }];
  return { type: 'file', 'bom-ref': file, name: file, hashes };
}

function libraryComponent(library: BundledPackage): object {
  const { name, version, license } = library;
  const purl = purlOf(library);
  return { type: 'library', 'bom-ref': purl, name, version, purl, licenses: license && [{ expression: license }] };
}

function purlOf({ name, version }: BundledPackage): string {
  return `pkg:npm/${name.replace('@', '%40')}@${encodeURIComponent(version)}`;
}

/** A version 8 UUID from the contents, since a random one would differ between builds. */
function serialNumberOf(body: object): string {
  return sha256Of(JSON.stringify(body)).replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, 'urn:uuid:$1-$2-8$3-8$4-$5');
}
