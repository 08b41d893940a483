import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { REPO } from './operator/synth.ts';

export const FENCED_BLOCK = /^( *)(`{3,}|~{3,})(.*)\n([^]*?)^ *\2$/gm;

export const readRepoFile = (page) => readFileSync(join(REPO, page), 'utf8');

/** Every fenced block of a Markdown text, with the line that it starts on. */
export function fencedBlocks(text) {
  return [...text.matchAll(FENCED_BLOCK)].map(({ 1: indent, 3: language, 4: code, index }) => ({
    language,
    code: code.replaceAll(new RegExp(`^${indent}`, 'gm'), ''),
    line: text.slice(0, index).split('\n').length,
  }));
}

/** The code blocks of a page in one language, from a heading on. */
export function codeBlocks(page, language, heading = '') {
  const text = readRepoFile(page);
  if (!text.includes(heading)) throw new Error(`${page} has no heading "${heading}"`);
  return fencedBlocks(text.slice(text.indexOf(heading)))
    .filter((block) => block.language === language)
    .map(({ code }) => code);
}
