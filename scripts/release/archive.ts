import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';

/** Contents by path. */
export type FileTree = ReadonlyMap<string, string | Buffer>;

/** The date that npm gives every file. Some tools take 0 for none. */
const MTIME = new Date('1985-10-26T08:15:00Z');

/** A .tgz of these files in the folder `root`. Nothing of the machine goes in: no owner, umask, time or file order. */
export async function archive(root: string, files: FileTree, executables: readonly string[] = []): Promise<Buffer> {
  const tar = pack();
  for (const [path, contents] of [...files].toSorted(([a], [b]) => (a < b ? -1 : 1)))
    tar.entry({ name: `${root}/${path}`, mode: executables.includes(path) ? 0o755 : 0o644, mtime: MTIME }, contents);
  tar.finalize();
  return gzipSync(await buffer(tar));
}
