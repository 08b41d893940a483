import { asOperatorError, OperatorError } from '../base/errors.ts';
import type { Result } from '../kube/controller/queue.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { readyOf } from '../model/conditions.ts';
import { refOf } from '../model/objects.ts';
import { type Binding, findSpecMistake, projectionOf } from './binding.ts';
import type { Planner } from './planner.ts';
import type { Services } from './services.ts';
import { type BindingFacts, decideStatus } from './status.ts';
import type { WorkloadController } from './workload-controller.ts';
import type { Workloads } from './workloads.ts';

export interface BindingControllerParts {
  readonly runtime: Runtime;
  readonly planner: Planner;
  readonly services: Services;
  readonly workloads: Workloads;
  readonly writer: WorkloadController;
}

/**
 * Resolves a binding and writes its status. It never writes a workload, and never puts its own write in the cache.
 * Projections follow the cached status alone, so none is made before the informer has returned the Secret's name.
 */
export class BindingController {
  readonly #parts: BindingControllerParts;
  /** The version that our last write made, until the informer brings it. */
  readonly #awaited = new Map<string, bigint>();

  constructor(parts: BindingControllerParts) {
    this.#parts = parts;
    parts.runtime.onTakeover(() => this.#awaited.clear());
  }

  async reconcile(key: string): Promise<Result> {
    const { runtime, planner, services } = this.#parts;
    const binding = planner.bindings.cache.get(refOf(key));
    if (binding && BigInt(binding.metadata.resourceVersion) < (this.#awaited.get(key) ?? 0n)) return 'done';
    this.#awaited.delete(key);
    const mistake = binding && findSpecMistake(binding);
    if (!binding || mistake) services.release(key);
    if (!binding || planner.bindings.crd.uid === undefined) return 'done';

    const facts = mistake
      ? { binding, specMistake: { reason: 'InvalidSpec', message: mistake } }
      : await this.#gather(binding);
    if (!isAwaitingWorkloads(facts, planner.bindings.crd.uid)) {
      const written = await runtime.status.write(planner.bindings.type, binding, decideStatus(facts));
      if (written !== binding) this.#awaited.set(key, BigInt(written.metadata.resourceVersion));
    }
    throwIfRetriable(facts);
    return 'done';
  }

  async #gather(binding: Binding): Promise<BindingFacts> {
    const { services, workloads, planner, writer } = this.#parts;
    const [service, selected] = await Promise.all([
      orProblem(services.secretNameOf(binding)),
      orProblem(workloads.select(binding)),
    ]);
    const secretProblem =
      typeof service === 'string'
        ? ((await orProblem(services.checkSecret(binding, service))) ?? undefined)
        : undefined;
    const facts = { binding, service, secretProblem };
    if (selected instanceof OperatorError) return { ...facts, workloads: selected };
    const mapping = planner.mappingOf(selected.type);
    if (mapping instanceof OperatorError) return { ...facts, workloads: mapping };

    const desired = projectionOf(binding, planner.bindings.crd.uid);
    const isProjectable = desired !== undefined && desired.secret === service;
    const states = selected.candidates.flatMap((workload) => {
      const state = isProjectable ? writer.stateOf(workload, desired.binding) : 'pending';
      return state ? [[workload.name, state] as const] : [];
    });
    return { ...facts, workloads: new Map(states), overLimit: selected.overLimit };
  }
}

/**
 * Whether the stored status should stand until the workloads have been read, as after a restart. A new spec, a new
 * Secret and the first failure are reported at once.
 */
function isAwaitingWorkloads(facts: BindingFacts, install: string): boolean {
  const { binding, service, secretProblem, workloads, overLimit } = facts;
  if (!workloads || 'reason' in workloads || secretProblem || overLimit) return false;
  const [desired, states] = [projectionOf(binding, install), [...workloads.values()]];
  if (!desired || desired.secret !== service || !states.includes('pending')) return false;
  return readyOf(binding.status)?.status === 'False' || states.every((state) => typeof state === 'string');
}

/** No watch tells when these are fixed, so the queue tries again with back-off. */
function throwIfRetriable(facts: BindingFacts): void {
  for (const fact of Object.values(facts)) if (fact instanceof OperatorError && fact.remedy !== 'person') throw fact;
}

/** A cache that is behind is no news for a status. */
async function orProblem<T>(work: Promise<T>): Promise<T | OperatorError> {
  try {
    return await work;
  } catch (cause) {
    const error = asOperatorError(cause, 'resolve the binding');
    if (['CacheBehind', 'Conflict', 'AlreadyExists', 'NotLeader'].includes(error.reason)) throw error;
    return error;
  }
}
