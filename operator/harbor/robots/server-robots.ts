import { NAMESPACE } from '../../api/resource-type.ts';
import type { OperatorError } from '../../base/errors.ts';
import type { Queue } from '../../kube/controller/queue.ts';
import type { RobotOwner } from '../../model/harbor/keyring.ts';
import { splitErrors } from './errors.ts';
import { RobotReconciler, type RobotReconcilerParts } from './robot-reconciler.ts';

/** The shared keyring's key in a queue. No namespace has this name. */
export const SHARED = '*';

export interface ServerRobotsParts extends RobotReconcilerParts {
  /** Called after each reconcile of a namespace, and when its outcome changes. */
  readonly onReconciled: (namespace: string) => void;
}

/** One server's robot queue. Each server has its own, so that a Harbor that hangs takes no slot from another. */
export class ServerRobots {
  readonly queue: Queue;
  readonly #server: string;
  readonly #parts: ServerRobotsParts;
  readonly #reconciler: RobotReconciler;
  readonly #stopped = new AbortController();

  constructor(server: string, parts: ServerRobotsParts) {
    this.#server = server;
    this.#parts = parts;
    this.#reconciler = new RobotReconciler(parts);
    this.queue = parts.runtime.controller({
      name: 'harbor-robots',
      kind: NAMESPACE.kind,
      concurrency: 8,
      until: this.#stopped.signal,
      namespaceOf: (key) => this.#ownerOf(key).namespace,
      objectOf: (key) => (key === SHARED ? { kind: parts.source.kind, name: server } : { name: key }),
      allKeys: () => this.#allKeys(),
      reconcile: (key) =>
        this.#reconciler.reconcile(this.#ownerOf(key), this.errorsOf(key)).finally(() => this.#reconciled(key)),
    });
    this.queue.outcomes.onChange((key) => this.#reconciled(key));
  }

  errorsOf(key: string): readonly OperatorError[] {
    return splitErrors(this.queue.outcomes.errorOf(key));
  }

  /** Whether the namespace is assigned to this server, or has something there to clean up. */
  concerns(name: string): boolean {
    const { source, state } = this.#parts;
    const namespace = state.namespaces.get({ name });
    const isAssigned = namespace && source.assignmentOf(namespace).server?.metadata.name === this.#server;
    const owner = this.#ownerOf(name);
    return isAssigned || source.keyringOf(owner) !== undefined || this.#reconciler.hasStateFor(owner);
  }

  /** For a new term: another leader may have changed any keyring meanwhile. */
  reset(): void {
    this.#reconciler.reset();
  }

  stop(): void {
    this.#stopped.abort();
  }

  #allKeys(): string[] {
    const { source, state } = this.#parts;
    // Keyrings count too: that is how a namespace is found that was deleted while no operator ran.
    const stored = [...source.keyringsOn(this.#server)].flatMap(({ payload }) => payload?.namespace ?? []);
    const names = new Set([...state.namespaces.all().map(({ name }) => name), ...stored]);
    return [SHARED, ...[...names].filter((name) => this.concerns(name))];
  }

  #reconciled(key: string): void {
    if (key !== SHARED) this.#parts.onReconciled(key);
  }

  #ownerOf(key: string): RobotOwner {
    return { server: this.#server, namespace: key === SHARED ? undefined : key };
  }
}
