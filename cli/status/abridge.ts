import { ROWS_ON_A_SCREEN } from '../table.ts';
import { isHealthy, type StatusRow } from './rows.ts';

/**
 * Of a kind with many resources in several namespaces, only the first that need attention are listed. Namespaces take
 * turns, so that one tenant's failures hide nobody else's.
 */
export function abridge(rows: readonly StatusRow[]): { listed: StatusRow[]; counted: StatusRow[] } {
  const kept = new Set(
    [...Map.groupBy(rows, ({ kind }) => kind).values()].flatMap((all) => {
      const namespaces = [...Map.groupBy(all, ({ namespace }) => namespace).values()];
      if (all.length <= ROWS_ON_A_SCREEN || namespaces.length === 1) return all;
      return namespaces
        .flatMap((own) => own.filter(needsAttention).map((row, turn) => ({ row, turn })))
        .sort((a, b) => Number(isHealthy(a.row)) - Number(isHealthy(b.row)) || a.turn - b.turn)
        .slice(0, ROWS_ON_A_SCREEN)
        .map(({ row }) => row);
    }),
  );
  return { listed: rows.filter((row) => kept.has(row)), counted: rows.filter((row) => !kept.has(row)) };
}

function needsAttention(row: StatusRow): boolean {
  return !isHealthy(row) || row.warnings.length > 0;
}

/** One line for each kind. */
export function formatCounts(counted: readonly StatusRow[]): string[] {
  return [...Map.groupBy(counted, ({ kind }) => kind)].map(([kind, all]) => {
    const verdicts = Map.groupBy(all, (row) => (row.ready === 'True' ? 'Ready' : row.reason));
    const counts = [...verdicts].map(([verdict, rows]) => `${rows.length} ${verdict}`).join(', ');
    return `${kind}, not listed: ${counts}. Use -n NAMESPACE or -o json to see them.`;
  });
}
