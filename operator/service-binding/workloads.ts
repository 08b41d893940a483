import type * as z from 'zod';
import { GROUP } from '../api/names.ts';
import type { ResourceType } from '../api/resource-type.ts';
import { BUILT_IN_WORKLOADS, SERVICE_BINDING } from '../api/service-binding.ts';
import { needsPerson } from '../base/errors.ts';
import { cacheBehind, hasCode } from '../kube/client/errors.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { Masters } from '../kube/store/masters.ts';
import type { Ref } from '../model/objects.ts';
import { boundKinds } from '../model/projection/record.ts';
import { scopeOf, type WorkloadScope } from './binding-index.ts';
import type { Binding } from './binding.ts';
import { type Discovery, explainFailure } from './discovery.ts';
import { builtInAs, mappingName } from './mapping.ts';
import type { Planner } from './planner.ts';
import type { Problem } from './project.ts';
import { WorkloadCache } from './workload-cache.ts';
import type { WorkloadRef, WorkloadView } from './workload-view.ts';

const RECORD = 'workload-kinds';

export interface WorkloadsParts {
  readonly runtime: Runtime;
  readonly discovery: Discovery;
  readonly planner: Planner;
  /** Not called for a change of status alone. */
  readonly onChange: (before: WorkloadView | undefined, after: WorkloadView | undefined) => void;
  /** Called when a namespace goes over the limit or is back within it. */
  readonly onLimitChange: (scope: WorkloadScope, workloads: readonly WorkloadView[]) => void;
  /** Called when a kind can no longer be listed, or can be again. */
  readonly onFailureChange: () => void;
}

export interface WorkloadSelection {
  readonly type: ResourceType;
  readonly candidates: readonly WorkloadView[];
  /** Set if the limit may hide workloads from the binding's selector. */
  readonly overLimit: Problem | undefined;
}

/**
 * The workloads of every kind. A custom kind is recorded in the operator's namespace before the first of its workloads
 * is bound, so that those are found also when no binding is left to name the kind.
 */
export class Workloads {
  readonly #parts: WorkloadsParts;
  readonly #record: Masters<z.output<typeof boundKinds>>;
  readonly #caches = new Map<string, WorkloadCache>();

  constructor(parts: WorkloadsParts) {
    const { runtime, planner } = parts;
    const { cache: bindings } = planner.bindings;
    this.#parts = parts;
    this.#record = new Masters(runtime, SERVICE_BINDING.kind, boundKinds);
    const watchAll = (): void => {
      for (const type of [...BUILT_IN_WORKLOADS, ...this.#recordedKinds()]) this.#watch(type);
    };
    // After the bindings, which decide what to keep of the first list.
    void bindings.synced.then(() => bindings.isStopped || watchAll());
    this.#record.onChange(() => bindings.hasSynced && watchAll());
    planner.index.onScopeChange((scope, hasBindings) =>
      this.#cacheOf(scope)?.onScopeChange(scope.namespace, hasBindings),
    );
    const truncated = (): Set<string> =>
      new Set(this.#caches.values().flatMap(({ informer }) => informer.truncated.values()));
    runtime.exportLimit('workloads', {
      get truncated() {
        return truncated();
      },
    });
  }

  get(ref: WorkloadRef): WorkloadView | undefined {
    const cache = this.#caches.get(mappingName(ref.type));
    return cache?.type.version === ref.type.version ? cache.informer.get(ref) : undefined;
  }

  /** Past the limit it is chance which unbound workloads are cached, so selectors take none of them. */
  isOverLimit({ type, namespace, name, isBound }: WorkloadView): boolean {
    const isTruncated = this.#caches.get(mappingName(type))?.informer.truncated.has(namespace) ?? false;
    return isTruncated && !isBound && this.#parts.planner.index.naming({ ...type, namespace }, name).size === 0;
  }

  all(): WorkloadView[] {
    return [...this.#caches.values()].flatMap(({ informer }) => informer.all());
  }

  /** What the binding may select, of what is cached now. */
  candidates(binding: Binding): WorkloadView[] {
    const scope = scopeOf(binding);
    return (scope && this.#cacheOf(scope)?.candidates(binding)) ?? [];
  }

  /** A superset of the workloads that have a projection of this binding. */
  recording({ namespace = '', name }: Ref): WorkloadView[] {
    return [...this.#caches.values()].flatMap((cache) => cache.recording(namespace, name));
  }

  /** Throws if the kind is unknown or not opted in. */
  async select(binding: Binding): Promise<WorkloadSelection> {
    const { discovery, runtime } = this.#parts;
    const named = await discovery.resolve(binding.spec.workload);
    refuseOurOwn(named);
    const cache = this.#watch(await this.#register(named));
    const { type, informer } = cache;
    await informer.synced;
    if (informer.failure) throw explainFailure(informer.failure, type, 'Workload');
    await cache.load(binding);

    const { name } = binding.spec.workload;
    const candidates = cache.candidates(binding);
    if (candidates.some(({ isOwned }) => isOwned))
      throw needsPerson(`bind ${type.kind} ${name}`, 'a controller owns it; bind that one', 'WorkloadOwned');
    const isOverLimit = name === undefined && informer.truncated.has(binding.metadata.namespace ?? '');
    const message = `This namespace has more than its limit of ${runtime.limits.workloads} ${type.plural}, so the selector binds no more of them; delete some, or ask an administrator to raise the setting limits.workloads`;
    return { type, candidates, overLimit: isOverLimit ? { reason: 'TooManyWorkloads', message } : undefined };
  }

  /** Returns the version in which this kind is read and written: one for all bindings, whichever each names. */
  async #register(type: ResourceType): Promise<ResourceType> {
    const { discovery, planner } = this.#parts;
    const name = mappingName(type);
    const served = (): ResourceType[] =>
      this.#recordedKinds().filter((one) => !hasCode(this.#caches.get(mappingName(one))?.informer.failure, 404));
    const known = (): ResourceType | undefined => builtInAs(type) ?? served().find((one) => mappingName(one) === name);
    if (!known()) await discovery.assertOptedIn(type, 'Workload');
    // Another binding may have recorded it meanwhile.
    const recorded = known();
    if (recorded) return recorded;
    const owner = planner.bindings.crd.ownerNamed(RECORD);
    if (!owner) throw cacheBehind(`record the kind ${name}`);
    await this.#record.write(RECORD, owner, { version: 1, kinds: [...served(), type] });
    return type;
  }

  #recordedKinds(): readonly ResourceType[] {
    return this.#record.get(RECORD)?.payload?.kinds ?? [];
  }

  #cacheOf({ group, kind }: WorkloadScope): WorkloadCache | undefined {
    return this.#caches.values().find(({ type }) => type.group === group && type.kind === kind);
  }

  #watch(type: ResourceType): WorkloadCache {
    const { runtime, planner, onChange, onLimitChange, onFailureChange } = this.#parts;
    const running = this.#caches.get(mappingName(type));
    if (running?.type.version === type.version) return running;
    running?.informer.stop();
    const cache = new WorkloadCache(type, { runtime, index: planner.index, onFailureChange });
    cache.informer.onChange(
      (_, before, after) => before?.fingerprint !== after?.fingerprint && onChange(before, after),
    );
    cache.informer.onTruncationChange((namespace) =>
      onLimitChange({ ...type, namespace }, cache.informer.inNamespace(namespace)),
    );
    this.#caches.set(mappingName(type), cache);
    return cache;
  }
}

/** The operator may write some kinds for its own purposes. That does not opt them in. */
function refuseOurOwn(type: ResourceType): void {
  const isOurs = ['', GROUP, SERVICE_BINDING.group].includes(type.group) || type.group.endsWith('.k8s.io');
  if (isOurs && !builtInAs(type)) {
    throw needsPerson(`bind the kind ${type.kind}`, 'it is not a workload', 'KindNotAllowed');
  }
}
