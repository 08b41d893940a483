import { hash } from 'node:crypto';

/** The same order on every replica, whatever its locale. */
export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

/** A time as Kubernetes writes it, in whole seconds. */
export function formatTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** A SHA-256 in hex, for names and comparisons. */
export function digestOf(value: unknown): string {
  return hash('sha256', JSON.stringify(value));
}

/** A value as it was meant, less what `echo` or an editor put around it. */
export function withoutLineEnd(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/(\r?\n){1,4}$/, '');
}

/** Half a character would be stored as another, so that a status with one would be written again and again. */
export function truncate(text: string, length: number): string {
  return text.slice(0, length).toWellFormed();
}
