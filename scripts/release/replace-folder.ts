import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { FileTree } from './archive.ts';

/** Makes these files all that `folder` holds. Wherever it fails or is killed, `folder` is never half written. */
export function replaceFolder(folder: string, files: FileTree): void {
  const work = `${folder}.tmp`;
  const draft = join(work, 'new');
  rmSync(work, { recursive: true, force: true });
  try {
    mkdirSync(draft, { recursive: true });
    for (const [name, contents] of files) writeFileSync(join(draft, name), contents);
    if (existsSync(folder)) renameSync(folder, join(work, 'old'));
    renameSync(draft, folder);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
