import type { ServiceBindingStatus } from '../api/service-binding.ts';
import { SELECTS_NOTHING } from '../api/status.ts';
import { judgeFailures } from '../kube/status/failures.ts';
import type { Readiness, StatusDraft, Verdict } from '../kube/status/writer.ts';
import type { Binding } from './binding.ts';
import type { Problem } from './project.ts';
import type { ProjectionState } from './projection-state.ts';

export interface BindingFacts {
  readonly binding: Binding;
  readonly specMistake?: Problem | undefined;
  /** The name of the service's Secret, or why there is none. */
  readonly service?: string | Problem | undefined;
  readonly secretProblem?: Problem | undefined;
  /** The state of each selected workload, or why none can be found. */
  readonly workloads?: ReadonlyMap<string, ProjectionState> | Problem | undefined;
  readonly overLimit?: Problem | undefined;
}

const failing = ({ reason, message }: Problem): Readiness => ({ status: 'False', reason, message });
const unknown: Readiness = { status: 'Unknown', reason: 'NotChecked', message: 'The Ready condition says why' };

/** The Secret's name changes only for one that can be projected, so workloads keep the last that could. */
export function decideStatus(facts: BindingFacts): StatusDraft<ServiceBindingStatus> {
  const { binding, service, secretProblem } = facts;
  const isUsable = typeof service === 'string' && !secretProblem;
  const conditions: Verdict[] = [
    { type: 'Ready', ...judgeReady(facts) },
    { type: 'ServiceAvailable', ...judgeService(facts) },
    { type: 'SecretUsable', ...judgeSecret(facts) },
  ];
  return { binding: isUsable ? { name: service } : binding.status?.binding, conditions };
}

function judgeService({ service }: BindingFacts): Readiness {
  if (service === undefined) return unknown;
  if (typeof service === 'object') return failing(service);
  return { status: 'True', reason: 'ResolvedBindingSecret', message: `The service's Secret is ${service}` };
}

function judgeSecret({ service, secretProblem }: BindingFacts): Readiness {
  if (secretProblem) return failing(secretProblem);
  if (typeof service !== 'string') return unknown;
  return { status: 'True', reason: 'Usable', message: 'The Secret has every entry that is needed' };
}

function judgeReady(facts: BindingFacts): Readiness {
  const {
    binding,
    specMistake,
    service,
    secretProblem,
    overLimit,
    workloads = new Map<string, ProjectionState>(),
  } = facts;
  const problem = specMistake ?? (typeof service === 'object' ? service : secretProblem) ?? overLimit;
  if (problem) return failing(problem);
  return 'reason' in workloads ? failing(workloads) : judgeWorkloads(binding, workloads);
}

function judgeWorkloads({ spec }: Binding, workloads: ReadonlyMap<string, ProjectionState>): Readiness {
  const { kind, name } = spec.workload;
  if (name !== undefined && workloads.size === 0)
    return failing({ reason: 'WorkloadNotFound', message: `${kind} ${name} does not exist` });

  if (workloads.size === 0)
    return {
      status: 'True',
      reason: SELECTS_NOTHING,
      message: `spec.workload.selector matches no ${kind} in this namespace`,
    };

  const states = [...workloads];
  if (states.every(([, state]) => state === 'unmounted'))
    return { status: 'True', reason: SELECTS_NOTHING, message: 'spec.workload.containers matches no container' };
  const failures = states.flatMap(([one, state]) =>
    typeof state === 'object' ? [{ target: `${kind} ${one}`, reason: state.reason, message: state.message }] : [],
  );
  const failure = judgeFailures(failures);
  if (failure) return failure;
  if (states.some(([, state]) => state === 'pending'))
    return { status: 'Unknown', reason: 'Progressing', message: 'Projecting the Secret' };
  const message = `Projected into ${workloads.size} ${workloads.size === 1 ? 'workload' : 'workloads'}`;
  return { status: 'True', reason: 'Projected', message };
}
