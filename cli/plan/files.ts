import { createReadStream, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InvalidInputError } from '../../constructs/mistakes.ts';
import { messageOf } from '../../operator/base/errors.ts';
import { plain } from '../output.ts';

const MAX_TOTAL_MIB = 32;
const MAX_FILES = 10_000;
const STDIN = '-';

export interface ManifestFile {
  readonly name: string;
  readonly text: string;
}

export function refuseFile(name: string, ...messages: string[]): never {
  throw new InvalidInputError(
    plain(name),
    messages.map((message) => ({ path: [], message: plain(message) })),
  );
}

/** Reads the files that `-f` names, all before any is parsed, so that too much is refused at once. */
export async function readFiles(paths: readonly string[], stdin: AsyncIterable<Buffer>): Promise<ManifestFile[]> {
  const names = new Map<string, string>();
  for (const path of paths) {
    const found = findFiles(path);
    if (found.length === 0) refuseFile(path, 'it holds no .yaml, .yml or .json file');
    for (const name of found) names.set(resolve(name), name);
    if (names.size > MAX_FILES) refuseFile(path, `with it there are more than ${MAX_FILES} files`);
  }

  const files: ManifestFile[] = [];
  let room = MAX_TOTAL_MIB * 2 ** 20;
  for (const path of names.values()) {
    const name = path === STDIN ? 'standard input' : path;
    try {
      const bytes = await readAtMost(path === STDIN ? stdin : createReadStream(path), room);
      room -= bytes.length;
      files.push({ name, text: decode(bytes) });
    } catch (error) {
      refuseFile(name, `it cannot be read: ${messageOf(error)}`);
    }
  }
  return files;
}

async function readAtMost(stream: AsyncIterable<Buffer>, room: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > room) throw new Error(`with it the input is larger than ${MAX_TOTAL_MIB} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function findFiles(path: string): string[] {
  try {
    return path === STDIN || !statSync(path).isDirectory() ? [path] : filesBelow(path);
  } catch (error) {
    return refuseFile(path, `it cannot be read: ${messageOf(error)}`);
  }
}

/** A link to a folder is not followed, since it could lead in a circle. */
function filesBelow(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith('.') && name !== 'node_modules')
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return filesBelow(path);
      return /\.(ya?ml|json)$/i.test(path) ? [path] : [];
    })
    .sort();
}

/** PowerShell's `>` writes UTF-16, and kubectl reads that. */
function decode(bytes: Buffer): string {
  return new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8', { fatal: true }).decode(bytes);
}
