import { Command } from 'commander';
import { KEYFERRY_VERSION } from '../operator/api/version.ts';
import { addCheck } from './check/command.ts';
import { addCleanup } from './cleanup/command.ts';
import { addIdentity } from './identity/command.ts';
import { addOperator } from './operator.ts';
import { addPlan } from './plan/command.ts';
import { addRenew } from './renew.ts';
import { addStatus } from './status/command.ts';
import { addSuspendAndResume } from './suspend.ts';
import { addSynth } from './synth.ts';

export function createProgram(): Command {
  const program = new Command('keyferry')
    .description('Installs and manages keyferry, the operator that delivers credentials and keeps them fresh.')
    .version(KEYFERRY_VERSION)
    .exitOverride();
  for (const add of [
    addStatus,
    addCheck,
    addRenew,
    addSuspendAndResume,
    addIdentity,
    addSynth,
    addPlan,
    addCleanup,
    addOperator,
  ])
    add(program);
  return program;
}
