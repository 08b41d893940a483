// The last step of `npm run release`: writes release/ from a build.
import { Yaml } from 'cdk8s';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { synthesize } from '../../constructs/manifests.ts';
import { KEYFERRY_VERSION } from '../../operator/api/version.ts';
import { chartFiles } from '../chart/index.ts';
import { SBOM_FILE, sha256Of } from '../sbom.ts';
import { archive } from './archive.ts';
import { CHECKOUT, npmTarball } from './npm-tarball.ts';
import { replaceFolder } from './replace-folder.ts';

const files = new Map<string, string | Buffer>([
  ['install.yaml', Yaml.stringify(...synthesize({ install: {}, resources: [] }).operator)],
  [`keyferry-${KEYFERRY_VERSION}.cdx.json`, readFileSync(join(CHECKOUT, SBOM_FILE))],
  [`keyferry-${KEYFERRY_VERSION}.tgz`, await npmTarball()],
  [`keyferry-chart-${KEYFERRY_VERSION}.tgz`, await archive('keyferry', chartFiles())],
]);
const sums = [...files].map(([name, contents]) => `${sha256Of(contents)}  ${name}\n`).join('');
replaceFolder(join(CHECKOUT, 'release'), files.set('SHA256SUMS', sums));
process.stdout.write(sums);
