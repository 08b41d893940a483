import type { LimitName, NamespaceLimits } from '../../api/limits.ts';
import { NAMESPACE } from '../../api/resource-type.ts';
import type { OperatorEnvironment } from '../../api/settings.ts';
import { aborted, type CallOptions } from '../../base/async.ts';
import { onClockJump } from '../../base/clock.ts';
import type { LogContext, RootLog } from '../../base/log.ts';
import { refOf } from '../../model/objects.ts';
import { Informers } from '../cache/informers.ts';
import { Client, type ReadClient } from '../client/client.ts';
import { Congestion } from '../client/congestion.ts';
import { ConnectionPool } from '../client/connection-pool.ts';
import type { Endpoint } from '../client/endpoint.ts';
import { Events } from '../status/events.ts';
import { StatusWriter } from '../status/writer.ts';
import { LeaderElection, type Term } from './leader-election.ts';
import { Metrics } from './metrics.ts';
import { Queue, type QueueOptions, type Result } from './queue.ts';

export interface RuntimeOptions {
  readonly endpoint: Endpoint;
  readonly log: RootLog;
  readonly settings: OperatorEnvironment;
}

export interface ControllerOptions extends Omit<QueueOptions, 'logFor' | 'congestion'> {
  /** Its own name in logs and metrics. */
  readonly name: string;
  /** The kind that its keys name. */
  readonly kind: string;
  /** The object of a key that is neither `namespace/name` nor a name. */
  readonly objectOf?: (key: string) => LogContext;
  /** Ends the controller for good. */
  readonly until?: AbortSignal;
}

interface Controller {
  readonly labels: { readonly controller: string; readonly kind: string };
  readonly queue: Queue;
  readonly until: AbortSignal | undefined;
}

/** What every feature is built on. Caches run on all replicas, and controllers on the leader alone. */
export class Runtime {
  /** The operator's own namespace. */
  readonly namespace: string;
  readonly log: RootLog;
  readonly limits: NamespaceLimits;
  /** For live reads. */
  readonly reader: ReadClient;
  /** For controllers. It refuses to write unless this replica holds the Lease, and gives up when the term is lost. */
  readonly writer: Client;
  /** For the few writes that any replica may make. */
  readonly leaderlessWriter: Client;
  readonly informers: Informers;
  readonly events: Events;
  readonly status: StatusWriter;
  readonly metrics = new Metrics();
  readonly #timeoutMs: number;
  readonly #congestion: Congestion;
  readonly #election: LeaderElection;
  readonly #controllers = new Set<Controller>();
  readonly #runs = new Set<Promise<void>>();
  readonly #takeoverSteps: (() => Promise<void> | void)[] = [];
  readonly #stepDownSteps: (() => void)[] = [];
  #term: Term | undefined;
  #areControllersRunning = false;

  constructor({ endpoint, log, settings }: RuntimeOptions) {
    const { KEYFERRY_NAMESPACE: namespace, KEYFERRY_LEASE_SECONDS: leaseSeconds } = settings;
    this.namespace = namespace;
    this.log = log;
    this.limits = settings.KEYFERRY_LIMITS;
    this.#timeoutMs = settings.KEYFERRY_TIMEOUT_SECONDS * 1000;
    this.#congestion = new Congestion(() => this.reader.getMetadata(NAMESPACE, { name: namespace }));
    this.#election = new LeaderElection(new ConnectionPool(endpoint), { namespace, leaseSeconds, log });

    const requests = new ConnectionPool(endpoint);
    const options = { timeoutMs: this.#timeoutMs * 1.5, congestion: this.#congestion };
    this.reader = this.leaderlessWriter = new Client(requests, options);
    this.writer = new Client(requests, {
      ...options,
      guardWrite: () => this.assertLeading(),
      signal: () => this.#term?.cancelled,
    });
    const watchClient = new Client(new ConnectionPool(endpoint), { timeoutMs: options.timeoutMs });
    this.informers = new Informers(watchClient, log, settings.KEYFERRY_WATCH_SECONDS);
    this.events = new Events(this.writer, log);
    this.status = new StatusWriter(this.writer, this.events);

    // What falls due by the wall clock waits on a timer, which is then wrong.
    onClockJump(() => this.#controllers.forEach(({ queue }) => queue.addAll()));

    this.metrics.gauge('leader', (add) => add({}, Number(this.#election.isLeading)));
    this.metrics.gauge('watches', (add) => add({}, this.informers.watches));
    this.metrics.gauge('queueDepth', (add) =>
      this.#controllers.forEach(({ labels, queue }) => add(labels, queue.depth)),
    );
  }

  /** For a call to another system. A leader's call is aborted when its term is lost. */
  get callOptions(): CallOptions {
    return { timeoutMs: this.#timeoutMs, signal: this.#term?.cancelled };
  }

  /** Throws unless this replica holds the Lease. For writes to other systems; `writer` checks by itself. */
  assertLeading(): void {
    this.#election.assertLeading();
  }

  /** Shows in a metric how many namespaces have more objects than this cache holds. */
  exportLimit(limit: LimitName, cache: { readonly truncated: ReadonlySet<string> }): void {
    this.metrics.gauge('namespacesOverLimit', (add) => add({ limit }, cache.truncated.size));
  }

  /** Adds a controller, at any time, and returns the queue that feeds it. Keys are `namespace/name` or a name. */
  controller({ name, kind, reconcile, objectOf = refOf, until, ...options }: ControllerOptions): Queue {
    const labels = { controller: name, kind };
    const timed = async (key: string): Promise<Result> => {
      const startedAt = performance.now();
      let result = 'error';
      try {
        const outcome = await reconcile(key);
        result = 'ok';
        return outcome;
      } finally {
        this.metrics.timeSince('reconcileTime', { ...labels, result }, startedAt);
      }
    };
    const queue = new Queue({
      ...options,
      reconcile: timed,
      congestion: this.#congestion,
      logFor: (key) => this.log.about({ ...labels, ...objectOf(key) }),
    });
    const controller = { labels, queue, until };
    this.#controllers.add(controller);
    until?.addEventListener('abort', () => this.#controllers.delete(controller));
    // Later, so that whoever asked for the queue holds it before its first key is reconciled.
    if (this.#areControllersRunning) queueMicrotask(() => this.#start(controller));
    return queue;
  }

  /** Adds a step that a new leader finishes before any controller starts. */
  onTakeover(step: () => Promise<void> | void): void {
    this.#takeoverSteps.push(step);
  }

  /** Adds a step for when the last controller of a term has stopped: to let go of what only a leader needs. */
  onStepDown(step: () => void): void {
    this.#stepDownSteps.push(step);
  }

  /** Campaigns and leads until `stop` aborts. Call it once the caches have synced. */
  run(stop: AbortSignal): Promise<void> {
    return this.#election.run(async (term) => {
      this.#term = term;
      await Promise.race([Promise.all(this.#takeoverSteps.map(async (step) => step())), aborted(term.ended)]);
      this.#areControllersRunning = true;
      for (const controller of this.#controllers) this.#start(controller);
      await aborted(term.ended);
      this.#areControllersRunning = false;
      await Promise.all(this.#runs);
      for (const step of this.#stepDownSteps) step();
    }, stop);
  }

  #start({ queue, until }: Controller): void {
    const ended = this.#term?.ended ?? AbortSignal.abort();
    const run = queue.run(until ? AbortSignal.any([ended, until]) : ended).then(() => void this.#runs.delete(run));
    this.#runs.add(run);
  }
}
