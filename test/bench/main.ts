// npm run bench [-- --namespaces N] [--megabytes N] [--only SUITE]. Each suite gets a cluster of its own.
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startControlPlane } from '../support/cluster/control-plane.ts';
import { benchCommands } from './commands.ts';
import { benchEcr } from './ecr.ts';
import { benchFight } from './fight.ts';
import { benchFlood } from './flood.ts';
import { benchHarbor } from './harbor.ts';
import { MEMORY_SUITES } from './memory.ts';
import { benchRegistries } from './registries.ts';
import { benchResources } from './resources.ts';
import { benchRewrite } from './rewrite.ts';
import { benchSecretSync } from './secret-sync.ts';
import { benchServiceBinding } from './service-binding.ts';
import { benchTenants } from './tenants.ts';
import { benchWatches } from './watches.ts';

/** The audit log slows the API server, so only the suites that read it have it. */
const SUITES = {
  ecr: { run: benchEcr },
  registries: { run: benchRegistries },
  tenants: { run: benchTenants, withControllers: false },
  resources: { run: benchResources },
  flood: { run: benchFlood },
  fight: { run: benchFight, withAudit: true },
  watches: { run: benchWatches, withControllers: false },
  ...MEMORY_SUITES,
  harbor: { run: benchHarbor },
  rewrite: { run: benchRewrite },
  'secret-sync': { run: benchSecretSync },
  'service-binding': { run: benchServiceBinding, withAudit: true },
  commands: { run: benchCommands, withControllers: false },
};

const { values } = parseArgs({
  options: {
    namespaces: { type: 'string', default: '1000' },
    megabytes: { type: 'string', default: '500' },
    only: { type: 'string' },
  },
});
const [namespaces, megabytes] = [Number(values.namespaces), Number(values.megabytes)];
const chosen = Object.keys(SUITES).filter((name) => [undefined, name, name.split('/')[0]].includes(values.only));
if (![namespaces, megabytes].every((size) => Number.isInteger(size) && size > 0) || chosen.length === 0) {
  const suites = Object.keys(SUITES).join(', ');
  console.error(`--namespaces and --megabytes take a whole number above 0, and --only memory or one of ${suites}`);
  process.exit(2);
}

const WIDTHS = [68, 22, 10, 12];
const printRow = (...cells) => console.log(cells.map((cell, column) => cell.padEnd(WIDTHS[column] ?? 0)).join(''));

/** Prints one figure beside its budget. With a `floor`, the budget is a multiple of that. */
function report(work, { value, unit = '', floor, ratio = value / floor, budget }) {
  const amount = (number) => `${Number(number.toFixed(number < 10 ? 1 : 0))} ${unit}`.trim();
  if (budget === undefined) return printRow(work, amount(value), floor === undefined ? '' : amount(floor));
  if (floor === undefined) return printRow(work, amount(value), '', amount(budget), value <= budget ? 'met' : 'MISSED');
  return printRow(
    work,
    `${amount(value)} (${ratio.toFixed(2)} ×)`,
    amount(floor),
    `${budget} ×`,
    ratio <= budget ? 'met' : 'MISSED',
  );
}

console.log(
  `${namespaces} namespaces, Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0].model}`,
);
for (const name of chosen) {
  console.log();
  printRow(name, 'Measured', 'Floor', 'Budget', '');
  const { run, ...controlPlane } = SUITES[name];
  const cluster = await startControlPlane({ withAudit: false, ...controlPlane });
  try {
    await run({ cluster, namespaces, megabytes, report });
  } finally {
    await cluster.stop();
  }
}
