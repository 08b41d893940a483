import { median } from './measure.ts';

const WIDTHS = [72, 26, 26, 22, 9];
/** Ten times the job, and a tenth more for noise. */
export const GROWTH_BUDGET = 11;

function printRow(...cells) {
  const padded = cells.map((cell, column) => `${cell} `.padEnd(WIDTHS[column] ?? 0));
  console.log(padded.join('').trimEnd());
}

export function printHeading(suite, columns = ['Measured', 'Floor']) {
  console.log();
  printRow(suite, ...columns, 'Ratio', 'Budget');
}

const rounded = (number) => String(Number(number.toFixed(Math.abs(number) < 10 ? 2 : Number(Math.abs(number) < 100))));

/** The median, and the range if there are several samples. */
function summary(samples, unit) {
  if (samples.length === 0) return '';
  const range = samples.length > 1 ? `(${rounded(Math.min(...samples))}–${rounded(Math.max(...samples))})` : '';
  return [rounded(median(samples)), unit, range].filter(Boolean).join(' ');
}

/**
 * Prints one figure beside its budget. `value` and `floor` are each a number, or a list with one for each run.
 * With a `floor`, the budget is for the median of the runs' ratios.
 */
export function report(work, { value, floor = [], unit = '', budget }) {
  const [values, floors] = [[value].flat(), [floor].flat()];
  const ratios = floors.every((one) => one > 0) ? floors.map((one, run) => values[run] / one) : [];
  const [judged, budgetUnit] = floors.length > 0 ? [ratios, '×'] : [values, unit];
  const isJudged = budget !== undefined && judged.length > 0;
  const verdict = isJudged ? [summary([budget], budgetUnit), median(judged) <= budget ? 'met' : 'MISSED'] : [];
  printRow(work, summary(values, unit), summary(floors, unit), summary(ratios, '×'), ...verdict);
}

export const pluck = (items, field) => items.map((item) => item[field]);

/** Reports pairs of `timeWork` results, as `{ operator, floor }`: the time, and then what each side did for it. */
export function reportPairs(work, pairs, budget) {
  const both = (field) => ({
    value: pluck(pluck(pairs, 'operator'), field),
    floor: pluck(pluck(pairs, 'floor'), field),
  });
  report(work, { ...both('elapsed'), unit: 'ms', budget });
  report('  writes', both('writes'));
  report('  processor time of the API server', { ...both('serverCpu'), unit: 'ms' });
  report('  processor time of the replicas', { ...both('operatorCpu'), unit: 'ms' });
  report('  processor time of the bench', { ...both('benchCpu'), unit: 'ms' });
}

const compared = (field, usual, large) => ({ value: pluck(large, field), floor: pluck(usual, field) });

/** Reports the `timeWork` results of a job's runs at its usual size, and at ten times that. */
export function reportTimeGrowth(work, usual, large) {
  report(work, { ...compared('elapsed', usual, large), unit: 'ms', budget: GROWTH_BUDGET });
  const cpu = compared('operatorCpu', usual, large);
  report("  the operator's processor time", { ...cpu, unit: 'ms', budget: GROWTH_BUDGET });
}

/** Most of a replica's memory is there at any size, so only what the job added can show how it grows. */
export function reportMemoryGrowth(usual, large) {
  report('Peak resident memory', { ...compared('peak', usual, large), unit: 'MiB' });
  report('  more than with nothing to do', { ...compared('added', usual, large), unit: 'MiB', budget: GROWTH_BUDGET });
}

/** In MiB, for one replica. */
export const memoryBudget = (namespaces) => (namespaces > 1000 ? 140 : 115);
