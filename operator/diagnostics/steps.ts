import type { Step, StepReason } from '../api/diagnostics.ts';

export function passed(name: string, message: string): Step {
  return { name, ok: true, message };
}

export function failed(name: string, reason: StepReason, message: string): Step {
  return { name, ok: false, reason, message };
}

export function undetermined(name: string, reason: StepReason, message: string): Step {
  return { ...failed(name, reason, message), unknown: true };
}
