#!/usr/bin/env node
import { CommanderError } from 'commander';
import { setFlagsFromString } from 'node:v8';
import { InvalidInputError } from '../constructs/mistakes.ts';
import { messageOf } from '../operator/base/errors.ts';
import { EXIT } from './exit-codes.ts';
import { plain } from './output.ts';
import { createProgram } from './program.ts';

function exitCodeFor(error: unknown): number {
  // Commander has printed the help, the version or the error.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const lines = error instanceof InvalidInputError ? error.message.split('\n') : [messageOf(error)];
  console.error(`keyferry: ${lines.map(plain).join('\n')}`);
  return EXIT.failed;
}

// Reading a large cluster makes much short-lived garbage, for which V8 would set aside up to 128 MiB.
setFlagsFromString('--semi-space-growth-factor=1');
// A reader such as `head` may close the pipe early.
process.stdout.on('error', () => process.exit());
createProgram()
  .parseAsync()
  .catch((error: unknown) => (process.exitCode = exitCodeFor(error)));
