import { type Command, Option } from 'commander';
import { stripVTControlCharacters, styleText } from 'node:util';
import { stringify } from 'yaml';

export interface OutputOptions {
  readonly output?: 'json' | 'yaml';
}

const MARKS = { good: ['green', '✓'], bad: ['red', '✗'], unknown: ['yellow', '?'] } as const;
export type Tone = keyof typeof MARKS;

export function withOutputOption(command: Command): Command {
  return command.addOption(new Option('-o, --output <format>', 'print data instead of text').choices(['json', 'yaml']));
}

export function print({ output }: OutputOptions, data: object, text: () => string): void {
  if (!output) return console.log(text());
  const written = output === 'json' ? JSON.stringify(data, undefined, 2) : stringify(data).trimEnd();
  // Both formats quote a string with these control characters, and neither escapes them. Terminals obey them.
  console.log(written.replaceAll(/[\u007F-\u009F]/g, (one) => `\\u00${one.charCodeAt(0).toString(16)}`));
}

/** Uses colour only if the terminal supports it. */
export function colored(tone: Tone, text: string = MARKS[tone][1]): string {
  return styleText(MARKS[tone][0], text, { stream: process.stdout });
}

/** Text from the cluster, which a tenant may have written, on one line and without control characters. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replaceAll(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]+/gu, ' ');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
