import { parseArgs } from 'node:util';

const USAGE = `npm run bench -- [options]
  --only NAME     a suite, or a group of them such as growth
  --namespaces N  the size of ecr, registries, tenants, commands and together
  --runs N        how many runs or pairs a median is taken of (5)
  --scale X       multiplies every other size, for a quick try (1)
  --heap MIB      the replicas' heap limit, in place of the manifests'`;

export function exitWithUsage(problem) {
  console.error(`${problem}\n\n${USAGE}`);
  process.exit(2);
}

function parse() {
  const text = { type: 'string' };
  try {
    return parseArgs({ options: { only: text, namespaces: text, runs: text, scale: text, heap: text } }).values;
  } catch (error) {
    return exitWithUsage(error.message);
  }
}

const values = parse();

function positive(name, isValid, sort) {
  if (values[name] === undefined) return undefined;
  const value = Number(values[name]);
  return isValid(value) && value > 0 ? value : exitWithUsage(`--${name} takes a ${sort} above 0`);
}
const count = (name) => positive(name, Number.isInteger, 'whole number');

export const options = {
  only: values.only,
  namespaces: count('namespaces'),
  runs: count('runs') ?? 5,
  scale: positive('scale', Number.isFinite, 'number') ?? 1,
  heap: count('heap'),
};

export const scaled = (size) => Math.max(1, Math.round(size * options.scale));

/** Calls `measure` with the number of each run, one after another, and returns the results. */
export async function eachRun(measure) {
  const results = [];
  for (let run = 0; run < options.runs; run += 1) results.push(await measure(run));
  return results;
}
