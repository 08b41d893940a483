import { aborted } from '../../base/async.ts';
import { asOperatorError, type OperatorError } from '../../base/errors.ts';
import { FairQueue, type Tenant } from '../../base/fair-queue.ts';
import type { Log } from '../../base/log.ts';
import { MultiMap } from '../../base/multi-map.ts';
import { refOf } from '../../model/objects.ts';
import { type Congestion, SLOW_MS } from '../client/congestion.ts';
import { type OutcomeReader, Outcomes } from './outcomes.ts';

export type Result = 'done' | { readonly againAfterMs: number };

/** `fresh` is for something that just happened, and overtakes `bulk` work such as a renewal or a retry. */
export type Priority = 'fresh' | 'bulk';

export interface QueueOptions {
  /** Gets a key and never an event. It runs for one key at most once at a time, and throws to be retried. */
  readonly reconcile: (key: string) => Promise<Result>;
  /** Every key there is, for the first pass of a new leader. */
  readonly allKeys: () => Iterable<string>;
  readonly logFor: (key: string) => Log;
  readonly concurrency: number;
  /** How many of one namespace's keys may run at once, slow ones included. By default, a quarter of `concurrency`. */
  readonly perNamespace?: number;
  /** By default, the part of the key before its first slash. A key with no namespace is an administrator's. */
  readonly namespaceOf?: (key: string) => Tenant;
  /** Whether the key's bulk work waits until no other bulk work does. */
  readonly isLowPriority?: (key: string, isFirstPass: boolean) => boolean;
  /** The longest wait after a failure, if that is less than the back-off would reach. */
  readonly maxRetryMs?: (key: string) => number;
  readonly congestion?: Pick<Congestion, 'share' | 'pausedForMs' | 'isResponsive'>;
}

interface Running {
  readonly priority: Priority;
  done?: Promise<void>;
  /** False once it has proved slow, and another key runs in its stead. */
  holdsSlot: boolean;
  slowTimer?: NodeJS.Timeout | undefined;
  /** Set if the key was added again meanwhile. */
  again?: Priority;
  /** Set if it was restarted meanwhile, which makes this result of no interest. */
  isOutdated?: boolean;
}

/** With slow reconciles counted, at most this many times `concurrency` run. */
const SLOW_HEADROOM = 8;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** A set of keys to reconcile, fair between namespaces, with back-off for each. It takes keys only while `run` lasts. */
export class Queue {
  readonly #options: QueueOptions;
  readonly #waiting = { fresh: new FairQueue<string>(), bulk: new FairQueue<string>(), low: new FairQueue<string>() };
  readonly #running = new Map<string, Running>();
  readonly #runningIn = new MultiMap<Tenant, string>();
  readonly #slotsTaken: Record<Priority, number> = { fresh: 0, bulk: 0 };
  readonly #timers = new Map<string, { readonly timer: NodeJS.Timeout; readonly dueAt: number }>();
  readonly #outcomes = new Outcomes();
  #isOpen = false;
  #isDispatchDue = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  get outcomes(): OutcomeReader {
    return this.#outcomes;
  }

  /** Whether this replica leads, and so takes keys. */
  get isOpen(): boolean {
    return this.#isOpen;
  }

  get depth(): number {
    return this.#waiting.fresh.size + this.#waiting.bulk.size + this.#waiting.low.size;
  }

  add(key: string, priority: Priority = 'fresh'): void {
    if (!this.#isOpen) return;
    const running = this.#running.get(key);
    if (running) {
      if (running.again !== 'fresh') running.again = priority;
      return;
    }
    this.#enqueue(key, priority, false);
  }

  /** Adds a key that asks for something new, and forgets its last outcome and its back-off. */
  restart(key: string, priority: Priority = 'fresh'): void {
    if (!this.#isOpen) return;
    const running = this.#running.get(key);
    if (running) running.isOutdated = true;
    this.#outcomes.expect(key);
    this.add(key, priority);
  }

  /** Adds the key after a delay, unless it is due sooner. Gathers a burst of changes into one reconcile. */
  addAfter(key: string, delayMs: number): void {
    const dueAt = performance.now() + delayMs;
    const earlier = this.#timers.get(key);
    if (!this.#isOpen || (earlier && earlier.dueAt <= dueAt)) return;
    clearTimeout(earlier?.timer);
    const due = (): void => {
      this.#timers.delete(key);
      this.add(key, 'bulk');
    };
    this.#timers.set(key, { timer: setTimeout(due, Math.min(delayMs, MAX_TIMER_MS)), dueAt });
  }

  addAll(): void {
    if (this.#isOpen) for (const key of this.#options.allKeys()) this.add(key, 'bulk');
  }

  /** Works until the signal aborts, then waits for the reconciles under way and forgets the rest. */
  async run(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#isOpen = true;
    for (const key of this.#options.allKeys()) {
      this.#outcomes.expect(key);
      this.#enqueue(key, 'bulk', true);
    }
    await aborted(signal);
    this.#isOpen = false;
    for (const { timer } of this.#timers.values()) clearTimeout(timer);
    for (const keys of [...Object.values(this.#waiting), this.#timers]) keys.clear();
    await Promise.all(this.#running.values().flatMap(({ done }) => (done ? [done] : [])));
    this.#outcomes.clear();
  }

  #enqueue(key: string, priority: Priority, isFirstPass: boolean): void {
    const namespace = this.#namespaceOf(key);
    if (this.#waiting.fresh.has(namespace, key)) return;
    const lane = priority === 'bulk' && this.#options.isLowPriority?.(key, isFirstPass) ? 'low' : priority;
    for (const other of ['bulk', 'low'] as const) if (other !== lane) this.#waiting[other].delete(namespace, key);
    this.#waiting[lane].add(namespace, key);
    this.#dispatchSoon();
  }

  #namespaceOf(key: string): Tenant {
    return this.#options.namespaceOf ? this.#options.namespaceOf(key) : refOf(key).namespace;
  }

  /** Later, so that every listener of a cache has heard of a change before anything acts on it. */
  #dispatchSoon(): void {
    if (this.#isDispatchDue) return;
    this.#isDispatchDue = true;
    const dispatch = (): void => {
      const pausedForMs = this.#options.congestion?.pausedForMs ?? 0;
      if (pausedForMs > 0) return void setTimeout(dispatch, pausedForMs);
      this.#isDispatchDue = false;
      while (this.#startNext());
    };
    queueMicrotask(dispatch);
  }

  #startNext(): boolean {
    const { concurrency, congestion, perNamespace = Math.max(2, concurrency / 4) } = this.#options;
    const slots = concurrency * (congestion?.share ?? 1);
    const { fresh, bulk } = this.#slotsTaken;
    // Fresh keys have a few slots of their own. Past half of all they yield, so that they cannot starve a renewal.
    const limits = { fresh: slots * 1.25, bulk: slots };
    for (const priority of fresh < slots / 2 + 1 ? (['fresh', 'bulk'] as const) : (['bulk', 'fresh'] as const)) {
      if (fresh + bulk >= limits[priority] || this.#running.size >= limits[priority] * SLOW_HEADROOM) continue;
      const next = this.#take(priority, (namespace) => this.#runningIn.get(namespace).size < perNamespace);
      if (!next) continue;
      this.#start(next.item, next.tenant, priority);
      return true;
    }
    return false;
  }

  #take(priority: Priority, hasQuota: (namespace: string) => boolean): ReturnType<FairQueue<string>['take']> {
    return (
      this.#waiting[priority].take(hasQuota) ?? (priority === 'bulk' ? this.#waiting.low.take(hasQuota) : undefined)
    );
  }

  #start(key: string, namespace: Tenant, priority: Priority): void {
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
    const running: Running = { priority, holdsSlot: true };
    this.#running.set(key, running);
    this.#runningIn.add(namespace, key);
    this.#slotsTaken[priority] += 1;
    this.#freeSlotWhenSlow(running);
    running.done = this.#reconcile(key, running).then((result) => {
      clearTimeout(running.slowTimer);
      running.slowTimer = undefined;
      this.#running.delete(key);
      this.#runningIn.delete(namespace, key);
      if (result !== 'done') this.addAfter(key, result.againAfterMs);
      if (running.again) this.add(key, running.again);
      // Without a turn of the event loop, thousands of keys with nothing to do would hold up the webhooks.
      setImmediate(() => this.#freeSlot(running));
    });
  }

  /** Keys that hang must not hold back the rest. But if the API server is what is slow, more keys would add to that. */
  #freeSlotWhenSlow(running: Running): void {
    const onSlow = async (): Promise<void> => {
      if ((await this.#options.congestion?.isResponsive()) ?? true) this.#freeSlot(running);
      else if (running.slowTimer) this.#freeSlotWhenSlow(running);
    };
    running.slowTimer = setTimeout(() => void onSlow(), SLOW_MS);
  }

  #freeSlot(running: Running): void {
    if (running.holdsSlot) this.#slotsTaken[running.priority] -= 1;
    running.holdsSlot = false;
    this.#dispatchSoon();
  }

  async #reconcile(key: string, running: Running): Promise<Result> {
    // Lets the dispatch finish before a reconciler can add keys.
    await Promise.resolve();
    try {
      const result = await this.#options.reconcile(key);
      if (!running.isOutdated) this.#outcomes.succeed(key);
      return result;
    } catch (error) {
      return running.isOutdated ? 'done' : this.#retry(key, asOperatorError(error, `reconcile ${key}`));
    }
  }

  #retry(key: string, error: OperatorError): Result {
    const { delayMs, failures, isNews } = this.#outcomes.fail(key, error);
    const againAfterMs = error.retryAfterMs ?? Math.min(delayMs, this.#options.maxRetryMs?.(key) ?? Infinity);
    const level = isNews && this.#isOpen && !error.isLogged ? 'warn' : 'debug';
    this.#options.logFor(key)[level]('reconcile failed', { error: error.message, failures, againAfterMs });
    return { againAfterMs };
  }
}
