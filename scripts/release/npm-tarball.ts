import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import manifest from '../../package.json' with { type: 'json' };
import { archive } from './archive.ts';

export const CHECKOUT = join(import.meta.dirname, '../..');

/** The files that `npm pack` chooses. Its own tarball has their modes, which follow the umask. */
export async function npmTarball(): Promise<Buffer> {
  const args = ['pack', '--dry-run', '--ignore-scripts', '--json'];
  const { stdout } = await promisify(execFile)('npm', args, { cwd: CHECKOUT });
  const [{ files }] = JSON.parse(stdout) as [{ files: { path: string }[] }];
  const contents = new Map(files.map(({ path }) => [path, readFileSync(join(CHECKOUT, path))]));
  return archive('package', contents, Object.values(manifest.bin));
}
