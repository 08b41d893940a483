// npm run bench. Each suite runs in a process of its own, so one that fails leaves nothing behind and stops no other.
import { once } from 'node:events';
import { availableParallelism, cpus } from 'node:os';
import { spawnTethered } from '../support/process/tether.ts';
import { benchAdmission } from './admission.ts';
import { benchCommands } from './commands.ts';
import { benchEcr } from './ecr.ts';
import { benchFight } from './fight.ts';
import { benchFlood } from './flood.ts';
import { GROWTH_SUITES } from './growth.ts';
import { benchHandover } from './handover.ts';
import { benchHarbor } from './harbor.ts';
import { MEMORY_SUITES } from './memory.ts';
import { exitWithUsage, options, scaled } from './options.ts';
import { benchRegistries } from './registries.ts';
import { printHeading } from './report.ts';
import { benchResources } from './resources.ts';
import { benchSecretSync } from './secret-sync.ts';
import { benchServiceBinding } from './service-binding.ts';
import { benchTenants } from './tenants.ts';
import { benchTogether } from './together.ts';
import { benchWatches } from './watches.ts';

/** A suite with `namespaces` runs once for each of those sizes. One that `grows` compares two sizes, and has no floor. */
const SUITES = {
  ecr: { run: benchEcr, namespaces: [1000, 10_000] },
  registries: { run: benchRegistries, namespaces: [1000] },
  resources: { run: benchResources },
  flood: { run: benchFlood },
  fight: { run: benchFight },
  handover: { run: benchHandover },
  watches: { run: benchWatches },
  admission: { run: benchAdmission },
  'secret-sync': { run: benchSecretSync },
  'service-binding': { run: benchServiceBinding },
  harbor: { run: benchHarbor, grows: true },
  tenants: { run: benchTenants, namespaces: [10_000] },
  commands: { run: benchCommands, namespaces: [10_000] },
  ...MEMORY_SUITES,
  ...GROWTH_SUITES,
  together: { run: benchTogether, namespaces: [10_000] },
};

async function runSuite(name) {
  const { run, namespaces, grows } = SUITES[name];
  const sizes = namespaces && options.namespaces ? [options.namespaces] : namespaces?.map(scaled);
  for (const size of sizes ?? [undefined]) {
    const startedAt = performance.now();
    printHeading(size ? `${name}, ${size} namespaces` : name, grows ? ['Ten times the size', 'Usual size'] : undefined);
    await run(size);
    console.log(`Took ${Math.round((performance.now() - startedAt) / 1000)} s.`);
  }
}

async function runEachApart(names) {
  const machine = `Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0].model}`;
  console.log(`${machine}. A range follows the median of ${options.runs} runs.`);
  if (options.scale !== 1) console.log(`Sizes are multiplied by ${options.scale}. The budgets are for the full size.`);
  const failed = [];
  for (const name of names) {
    const env = { ...process.env, KEYFERRY_BENCH_SUITE: name };
    const [code] = await once(
      spawnTethered(process.execPath, process.argv.slice(1), { env, stdio: 'inherit' }),
      'exit',
    );
    if (code !== 0) failed.push(name);
  }
  if (failed.length === 0) return;
  console.error(`\nThese suites did not finish: ${failed.join(', ')}`);
  process.exitCode = 1;
}

const chosen = Object.keys(SUITES).filter((name) => [undefined, name, name.split('/')[0]].includes(options.only));
if (chosen.length === 0)
  exitWithUsage(`There is no suite ${options.only}. There are ${Object.keys(SUITES).join(', ')}.`);
await (process.env.KEYFERRY_BENCH_SUITE ? runSuite(process.env.KEYFERRY_BENCH_SUITE) : runEachApart(chosen));
