import { dirname, join } from 'node:path';
import { attempt } from '../process/run.ts';
import { writeInto } from '../process/scratch.ts';

export const HELM_VERSIONS = [3, 4];

/** With it, `helm` is that version, and keeps its files in `dir`. */
export function helmEnvironment(version, dir, kubeconfig = join(dir, 'no-cluster')) {
  const program = process.env[`KEYFERRY_HELM${version}`];
  if (!program) throw new Error('Helm is missing: run the tests with npm test');
  const homes = ['CACHE', 'CONFIG', 'DATA'].map((home) => [`HELM_${home}_HOME`, join(dir, 'helm')]);
  return { PATH: `${dirname(program)}:${process.env.PATH}`, KUBECONFIG: kubeconfig, ...Object.fromEntries(homes) };
}

/** Runs Helm in `dir`, with no cluster. */
export const tryHelm = (version, dir, ...args) =>
  attempt('helm', args, { cwd: dir, env: helmEnvironment(version, dir) });

export function writeChart(dir, files) {
  for (const [path, content] of files) writeInto(dir, path, content);
  return dir;
}

/** A parent chart that has the chart once for each of the values, as `case0` and so on. So one start renders many. */
export function writeParentChart(dir, files, cases) {
  const aliases = cases.map((_, index) => `case${index}`);
  const dependencies = aliases.map((alias) => ({
    name: 'keyferry',
    version: '*',
    alias,
    condition: `${alias}.enabled`,
  }));
  writeInto(dir, 'Chart.yaml', { apiVersion: 'v2', name: 'parent', version: '1.0.0', dependencies });
  const values = cases.map((one, index) => [aliases[index], { enabled: true, ...one }]);
  // Helm would refuse some characters of the texts, unless they are escaped.
  const json = JSON.stringify({ global: { team: 'platform' }, ...Object.fromEntries(values) });
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  writeInto(dir, 'cases.json', json.replaceAll(/[\u007f-\u009f\u2028\ufeff-\uffff]/g, escape));
  writeChart(join(dir, 'charts/keyferry'), files);
  return [dir, '--values', join(dir, 'cases.json')];
}
