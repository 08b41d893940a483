// Rewrites the docs' generated tables and constructs/generated. With --check, it only fails if one is out of date.
import { existsSync, globSync, readFileSync, writeFileSync } from 'node:fs';
import { format, type FormatConfig } from 'oxfmt';
import type * as z from 'zod';
import { installSettings } from '../constructs/install-settings.ts';
import { pullCheckSpec, pullCheckStatus, pullCredentialStatus } from '../operator/api/diagnostics.ts';
import { KINDS } from '../operator/api/features.ts';
import { METRICS } from '../operator/api/metrics.ts';
import { fieldTable } from './field-reference.ts';
import { propsDeclarations, specDeclarations } from './type-declarations.ts';

const SCHEMAS = new Map<string, z.ZodType>([
  ['Keyferry props', installSettings],
  ['PullCredential status', pullCredentialStatus],
  ['PullCheck spec', pullCheckSpec],
  ['PullCheck status', pullCheckStatus],
  ...KINDS.flatMap(({ declaration: { kind, spec, status } }) => [
    [`${kind} spec`, spec] as const,
    ...(status ? [[`${kind} status`, status] as const] : []),
  ]),
]);
const STYLE = JSON.parse(readFileSync('.oxfmtrc.json', 'utf8')) as FormatConfig;
const GENERATED = /<!-- generated: (.+?) -->[^]*?<!-- end -->/g;

function metricTable(): string {
  const rows = Object.values(METRICS).map(
    ({ name, type, labels, help }) => `| \`${name}\` | ${type} | ${labels.join(', ')} | ${help} |`,
  );
  return ['| Metric | Type | Labels | Meaning |', '|---|---|---|---|', ...rows].join('\n');
}

function generate(_: string, name: string): string {
  const schema = SCHEMAS.get(name);
  if (!schema && name !== 'metrics') throw new Error(`failed to generate "${name}": there is no such schema`);
  return `<!-- generated: ${name} -->\n\n${schema ? fieldTable(schema) : metricTable()}\n\n<!-- end -->`;
}

async function update(file: string, text: string): Promise<void> {
  const { code: formatted, errors } = await format(file, text, STYLE);
  if (errors[0]) throw new Error(`failed to format ${file}: ${errors[0].message}`);
  if (existsSync(file) && formatted === readFileSync(file, 'utf8')) return;
  if (process.argv.includes('--check')) {
    console.error(`${file} is out of date: run npm run docs`);
    process.exitCode = 1;
  } else {
    writeFileSync(file, formatted);
  }
}

for (const file of globSync('docs/**/*.md')) {
  await update(file, readFileSync(file, 'utf8').replaceAll(GENERATED, generate));
}
await update('constructs/generated/props.ts', propsDeclarations());
await update('constructs/generated/specs.ts', specDeclarations());
