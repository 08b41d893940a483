const WIDTH = 110;

/** Breaks text into the lines of a generated comment. */
export function wrap(text: string): string[] {
  return text.match(new RegExp(`\\S.{0,${WIDTH}}(?= |$)|\\S+`, 'g')) ?? [];
}
