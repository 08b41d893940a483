import { basename } from 'node:path';
import { BaseSequencer } from 'vitest/node';

/** The slowest files, slowest first. One of these that started late would run on alone, with the cores idle. */
const SLOWEST = [
  'secret-sync',
  'tenants',
  'commands',
  'harbor-rotation',
  'registry-credential',
  'harbor-servers',
  'rewriting',
  'every-kind',
  'watches',
  'restarts',
  'cleanup',
  'leadership',
  'installation',
  'service-binding',
  'binding-races',
  'adoption',
  'demo',
  'monitoring',
  'startup',
  'certificates',
  'renewal',
  'fuzz',
  'package',
  'synth',
].map((name) => `${name}.test.ts`);

function rankOf({ moduleId }) {
  const index = SLOWEST.indexOf(basename(moduleId));
  return index === -1 ? SLOWEST.length : index;
}

const groupOf = ({ project }) => project.config.sequence.groupOrder;

/** In a fresh checkout vitest knows no durations, and goes by the size of a file, which says little here. */
export class LongestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => groupOf(a) - groupOf(b) || rankOf(a) - rankOf(b));
  }
}
