import type { Failure } from '../../api/status.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import type { Queue } from '../../kube/controller/queue.ts';
import { renewalRequestOf } from '../../model/conditions.ts';
import { isSupplied, loginOf, missingProxyProjects, type RobotLogin } from '../../model/harbor/keyring.ts';
import { proxyProjectsOf } from '../../model/harbor/server.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import { Outage } from '../client/errors.ts';
import type { HarborSource } from '../source.ts';
import { splitErrors } from './errors.ts';
import { SHARED } from './server-robots.ts';

/** How one server's robots are doing. Times and the renewal request are about our own robots, and no supplied one. */
export interface RobotReport {
  readonly failures: readonly Failure[];
  /** Whether any keyring still waits for its first reconcile or its first robot. */
  readonly isPending: boolean;
  /** Whether a new leader has yet to look at some keyring, so that failures may be missing. */
  readonly isIncomplete: boolean;
  /** Whether every robot was created for the server's current renewal request. */
  readonly isRenewedAsRequested: boolean;
  readonly expiresAt: number | undefined;
  readonly renewAt: number | undefined;
}

export interface RobotReportParts {
  readonly source: Pick<HarborSource, 'servers' | 'assignmentOf' | 'servedBy' | 'keyringOf'>;
  readonly state: Pick<DeliveryState, 'namespaces'>;
  readonly queue: Pick<Queue, 'isOpen' | 'outcomes'>;
  readonly onChange: () => void;
}

interface KeyringProgress {
  readonly failures: readonly Failure[];
  readonly logins: readonly RobotLogin[];
  readonly lacksLogin: boolean;
}

/** Keeps one server's report. Only the keys of its queue that have changed are looked at again. */
export class RobotReports {
  readonly #server: string;
  readonly #parts: RobotReportParts;
  readonly #failures = new Map<string, readonly Failure[]>();
  readonly #pending = new Set<string>();
  readonly #unvisited = new Set<string>();
  readonly #notRenewed = new Set<string>();
  readonly #expiries = new EarliestTime();
  readonly #renewals = new EarliestTime();
  #stale: Set<string> | 'all' = 'all';

  constructor(server: string, parts: RobotReportParts) {
    this.#server = server;
    this.#parts = parts;
    parts.queue.outcomes.onChange((key) => this.changed(key));
  }

  changed(key: string): void {
    // A follower asks for no report, and must not gather names for ever.
    if (!this.#parts.queue.isOpen) this.#stale = 'all';
    if (this.#stale !== 'all') this.#stale.add(key);
    this.#parts.onChange();
  }

  allChanged(): void {
    this.#stale = 'all';
    this.#parts.onChange();
  }

  current(): RobotReport {
    const { queue, state } = this.#parts;
    const stale = this.#stale;
    if (stale === 'all') for (const tally of this.#tallies) tally.clear();
    for (const key of stale === 'all' ? [SHARED, ...state.namespaces.all().map(({ name }) => name)] : stale)
      this.#recount(key);
    this.#stale = queue.isOpen ? new Set() : 'all';
    return {
      failures: [...this.#failures.values()].flat(),
      isPending: !queue.isOpen || this.#pending.size + this.#unvisited.size > 0,
      isIncomplete: !queue.isOpen || this.#unvisited.size > 0,
      isRenewedAsRequested: this.#notRenewed.size === 0,
      expiresAt: this.#expiries.value,
      renewAt: this.#renewals.value,
    };
  }

  get #tallies(): Pick<Set<string>, 'delete' | 'clear'>[] {
    return [this.#failures, this.#pending, this.#unvisited, this.#notRenewed, this.#expiries, this.#renewals];
  }

  #recount(key: string): void {
    const { source, state, queue } = this.#parts;
    for (const tally of this.#tallies) tally.delete(key);
    const server = source.servers.cache.get({ name: this.#server });
    if (!server) return;
    const progress =
      key === SHARED
        ? this.#sharedProgress(proxyProjectsOf(server.spec))
        : this.#namespaceProgress(state.namespaces.get({ name: key }));
    if (!progress) return;

    const { failures, logins, lacksLogin } = progress;
    if (failures.length > 0) this.#failures.set(key, failures);
    // A robot that is missing with no failure to explain it is on its way.
    else if (lacksLogin) this.#pending.add(key);
    if (queue.outcomes.isPending(key)) this.#unvisited.add(key);
    for (const { request, expiresAt, renewAt } of logins.filter((login) => !isSupplied(login))) {
      if (request !== renewalRequestOf(server)) this.#notRenewed.add(key);
      this.#expiries.add(key, expiresAt);
      this.#renewals.add(key, renewAt);
    }
  }

  #sharedProgress(projects: readonly string[]): KeyringProgress {
    const keyring = this.#parts.source.keyringOf({ server: this.#server, namespace: undefined });
    return {
      failures: this.#failuresOf(SHARED, 'spec.rules'),
      logins: keyring?.logins ?? [],
      lacksLogin: missingProxyProjects(keyring, projects).length > 0,
    };
  }

  #namespaceProgress(namespace: NamespaceView | undefined): KeyringProgress | undefined {
    const { source } = this.#parts;
    if (!namespace) return undefined;
    const { name, uid } = namespace;
    const served = source.servedBy(this.#server, namespace);
    if (!served) {
      const assignment = source.assignmentOf(namespace);
      if (assignment.is !== 'invalid' || assignment.server?.metadata.name !== this.#server) return undefined;
      const { reason, message } = assignment;
      return { failures: [{ target: name, reason, message }], logins: [], lacksLogin: false };
    }
    const { need, mistake } = served;
    const keyring = source.keyringOf({ server: this.#server, namespace: name });
    return {
      failures: [...(mistake ? [{ target: name, ...mistake }] : []), ...this.#failuresOf(name, name).slice(0, 1)],
      logins: keyring?.logins ?? [],
      lacksLogin: need !== undefined && !loginOf(keyring, need, uid),
    };
  }

  #failuresOf(key: string, target: string): Failure[] {
    const all = splitErrors(this.#parts.queue.outcomes.errorOf(key)).map((error) => ({
      target,
      reason: error.reason,
      message: error instanceof Outage ? 'waits for Harbor; the Ready condition says why' : error.message,
    }));
    return [...new Map(all.map((failure) => [failure.message, failure])).values()];
  }
}

/** The earliest of many keys' times. It looks through them only after the earliest has gone. */
class EarliestTime {
  readonly #times = new Map<string, number>();
  #earliest: number | undefined;

  get value(): number | undefined {
    this.#earliest ??= this.#times.values().reduce((a, b) => Math.min(a, b), Infinity);
    return this.#earliest === Infinity ? undefined : this.#earliest;
  }

  add(key: string, time = Infinity): void {
    this.#times.set(key, Math.min(time, this.#times.get(key) ?? Infinity));
    this.#earliest &&= Math.min(this.#earliest, time);
  }

  delete(key: string): boolean {
    if (this.#times.get(key) === this.#earliest) this.#earliest = undefined;
    return this.#times.delete(key);
  }

  clear(): void {
    this.#times.clear();
    this.#earliest = undefined;
  }
}
