// npm run soak [-- --minutes N] [--seed N] [--no-restarts]. It needs root, as the node tier does.
import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { rerunInsideNode } from '../support/node/start.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { buildRelease, FIRST_RELEASE } from '../support/release.ts';
import { Checks } from './checks.ts';
import { Churn } from './churn.ts';
import { faultsOf, scheduleOf } from './faults.ts';
import { startSetting } from './setting.ts';
import { Workloads } from './workloads.ts';

/** A shorter run has no flood and no upgrade: each would take much of its time, and most of its processor. */
const FULL_RUN_MINUTES = 10;
const PAUSE_MS = { churn: 3000, workloads: 20_000, checks: 2000, faults: 15_000 };

const { values } = parseArgs({
  options: {
    minutes: { type: 'string', default: '30' },
    seed: { type: 'string', default: '1' },
    'no-restarts': { type: 'boolean', default: false },
  },
});
const [minutes, seed] = [Number(values.minutes), Number(values.seed)];
const mode = { isFull: minutes >= FULL_RUN_MINUTES, hasRestarts: !values['no-restarts'] };
if (!(minutes > 0) || !Number.isInteger(seed) || !(mode.isFull || mode.hasRestarts)) {
  console.error(`--minutes takes a number above 0 (${FULL_RUN_MINUTES} or more with --no-restarts), --seed an integer`);
  process.exit(2);
}

const hasUpgrade = mode.isFull && mode.hasRestarts;
// Before the node starts, because the build may have packages to install, and the node has no network.
if (hasUpgrade && !process.env.KEYFERRY_FIRST_RELEASE_DIR) {
  process.env.KEYFERRY_FIRST_RELEASE_DIR = scratchDirectory('release').dir;
  await buildRelease(FIRST_RELEASE, process.env.KEYFERRY_FIRST_RELEASE_DIR);
}
await rerunInsideNode();

const setting = await startSetting({ firstRelease: hasUpgrade && process.env.KEYFERRY_FIRST_RELEASE_DIR });
const startedAt = Date.now();
const isOver = () => Date.now() > startedAt + minutes * 60_000;

/** The load helps to tell a starved machine from a fault of the operator. */
function say(text) {
  const seconds = String(Math.round((Date.now() - startedAt) / 1000));
  const line = `${seconds.padStart(5)} s  load ${loadavg()[0].toFixed(0).padStart(2)}  ${text}`;
  console.log(line);
  return line;
}
/** The line that first reported each. */
const problems = new Map();
function complain(text) {
  if (!problems.has(text)) problems.set(text, say(`PROBLEM: ${text}`));
}

/** Park and Miller's generator. Each user has its own, so that timing does not change what the seed chooses. */
function chooser(stream) {
  let state = (Math.abs(seed) * 7919 + stream * 104_729) % 2_147_483_646 || 1;
  return (items) => items[(state = (state * 48_271) % 2_147_483_647) % items.length];
}

/** How often each thing was tried. In a full run, none may stay at 0. */
const counts = {};
const report = { complain, counts };
const churn = new Churn(setting, chooser(1), report);
const workloads = new Workloads(setting, chooser(3), report);
const checks = new Checks(setting, churn, mode, report);
const schedule = scheduleOf(faultsOf(setting, chooser(4)), mode, chooser(2));

async function strike() {
  const { name, run, isHeavy } = schedule.next().value;
  say(name);
  counts.faults = (counts.faults ?? 0) + 1;
  checks.growth.isPaused = isHeavy;
  try {
    await run();
    await setting.untilServing();
  } catch (error) {
    // The other faults need the new release.
    if (!setting.isCurrent) throw error;
    complain(`${name}: ${error.message}`);
  }
  checks.growth.isPaused = false;
}

const steps = {
  faults: strike,
  churn: () => churn.step(),
  workloads: () => workloads.step(),
  checks: () => checks.sample(),
};
await Promise.all(
  Object.entries(steps).map(async ([name, step]) => {
    for (; !isOver(); await sleep(PAUSE_MS[name])) await step();
  }),
);
await checks.finish();
for (const [what, count] of Object.entries(counts)) {
  if (count === 0 && mode.isFull) complain(`the run had no ${what}`);
}
if (problems.size > 0) console.log(await setting.keyferry.log());

for (const [what, count] of Object.entries(counts)) say(`${String(count)} ${what}`);
for (const line of checks.summary()) say(line);
// Last, because whoever reads a failed run may have only the end of its output.
say(`seed ${seed}: ${problems.size} problems`);
for (const line of problems.values()) console.log(line);
process.exit(problems.size > 0 ? 1 : 0);
