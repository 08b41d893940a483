import { stripVTControlCharacters } from 'node:util';

export const ROWS_ON_A_SCREEN = 50;

/** Columns as kubectl prints them. Cells may be coloured. */
export function formatTable(rows: readonly (readonly string[])[]): string {
  const widthOf = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = rows[0]?.map((_, column) => rows.reduce((most, row) => Math.max(most, widthOf(row[column])), 0)) ?? [];
  const padded = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell));
  return rows.map((row) => row.map(padded).join('   ').trimEnd()).join('\n');
}
