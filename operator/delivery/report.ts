import { LIMIT_EXCEEDED } from '../api/limits.ts';
import type { Failure } from '../api/status.ts';
import type { OperatorError } from '../base/errors.ts';
import type { OutcomeReader } from '../kube/controller/outcomes.ts';
import { RIVAL_WRITER } from '../kube/controller/repair-limiter.ts';
import { belongsOn, type CachedAccount, isAttached } from '../model/accounts.ts';
import { decideCopy } from '../model/copies.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import { keyOf } from '../model/objects.ts';
import { isSameResource, type Owner } from '../model/owner.ts';
import { ownerKey, type OwnerRef } from './claims.ts';
import { FOREIGN_SECRET } from './copy-reconciler.ts';
import type { DeliveryState } from './state.ts';

/** How far one resource's Secrets have got. */
export interface DeliveryReport {
  /** Namespaces that should have its pull Secret, and those that do, on every chosen account. */
  readonly selected: number;
  readonly ready: number;
  /** Whether any write is still to come. */
  readonly isPending: boolean;
  /** Whether a new leader is still reading the copies, so that the counts are too low. */
  readonly isIncomplete: boolean;
  readonly failures: readonly Failure[];
  /** Of the copies that hold an older credential and cannot be written. */
  readonly outdated: readonly Lifetime[];
}

export interface Lifetime {
  readonly expiresAt?: number | undefined;
  readonly renewAt?: number | undefined;
}

export interface ReportSources {
  readonly state: DeliveryState;
  readonly copies: OutcomeReader;
  readonly accounts: OutcomeReader;
  readonly wasDelivered: (key: string, secret: DesiredSecret) => boolean;
  readonly accountLimit: number;
}

type SecretState = 'ready' | 'pending' | 'unread' | 'no credential' | Omit<Failure, 'target'>;

/** One resource's namespaces, by their state. */
class Tally {
  readonly selected = new Set<string>();
  readonly ready = new Set<string>();
  readonly pending = new Set<string>();
  readonly unread = new Set<string>();
  readonly failures = new Map<string, Failure[]>();
  readonly outdated = new Map<string, Lifetime[]>();
  /** Those that have to be counted again. */
  readonly stale: Set<string>;

  constructor(namespaces: Iterable<string>) {
    this.stale = new Set(namespaces);
  }

  count(namespace: string, { attachesTo }: DesiredSecret, state: SecretState): void {
    if (attachesTo) this.selected.add(namespace);
    if (attachesTo && state === 'ready') this.ready.add(namespace);
    if (state === 'pending' || state === 'unread') this[state].add(namespace);
    if (typeof state === 'object')
      this.failures.set(namespace, [...(this.failures.get(namespace) ?? []), { target: namespace, ...state }]);
  }

  forget(namespace: string): void {
    for (const names of [this.selected, this.ready, this.pending, this.unread, this.failures, this.outdated])
      names.delete(namespace);
  }
}

/** Only namespaces that changed are counted again: a renewal asks for reports all the way through. */
export class Reports {
  readonly #sources: ReportSources;
  readonly #tallies = new Map<string, Tally>();

  constructor(sources: ReportSources) {
    this.#sources = sources;
  }

  changed(owner: OwnerRef, namespace: string): void {
    if (!this.#hasSecrets(owner)) this.#tallies.delete(ownerKey(owner));
    this.#tallies.get(ownerKey(owner))?.stale.add(namespace);
  }

  clear(): void {
    this.#tallies.clear();
  }

  of(owner: OwnerRef): DeliveryReport {
    const tally = this.#tallies.get(ownerKey(owner)) ?? new Tally(this.#namespacesOf(owner));
    // One namespace is soon counted, and there may be thousands of such resources.
    if (owner.namespace === undefined && this.#hasSecrets(owner)) this.#tallies.set(ownerKey(owner), tally);
    for (const namespace of tally.stale) this.#recount(tally, owner, namespace);
    tally.stale.clear();
    return {
      selected: tally.selected.size,
      ready: tally.ready.size,
      isPending: tally.pending.size + tally.unread.size > 0,
      isIncomplete: tally.unread.size > 0,
      failures: [...tally.failures.values()].flat(),
      outdated: [...tally.outdated.values()].flat(),
    };
  }

  /** How one entry stands on one account. Of an account that is too large to cache, only its last reconcile tells. */
  entryState(account: CachedAccount, isListed: boolean): 'ready' | 'pending' | OperatorError {
    const [{ accounts }, key] = [this.#sources, keyOf(account)];
    const error = accounts.errorOf(key);
    if (error?.reason === RIVAL_WRITER) return error;
    if (account.isPartial) return error ?? (accounts.isPending(key) ? 'pending' : 'ready');
    return isListed ? 'ready' : (error ?? 'pending');
  }

  #hasSecrets(owner: OwnerRef): boolean {
    const { claims, secrets } = this.#sources.state;
    return claims.namespacesOf(owner).size + secrets.copiesOf(ownerKey(owner)).size > 0;
  }

  #namespacesOf(owner: OwnerRef): string[] {
    const { claims, secrets } = this.#sources.state;
    return [
      ...claims.namespacesOf(owner),
      ...[...secrets.copiesOf(ownerKey(owner))].map(({ namespace = '' }) => namespace),
    ];
  }

  #recount(tally: Tally, owner: OwnerRef, namespace: string): void {
    const { claims } = this.#sources.state;
    tally.forget(namespace);
    for (const secret of claims.in(namespace).filter((claim) => isSameResource(claim.owner, owner))) {
      const winner = claims.at({ namespace, name: secret.name }) ?? secret;
      const state = winner === secret ? this.#copyState(namespace, secret) : claimedBy(winner.owner, secret);
      if (winner === secret && typeof state === 'object') this.#countOutdated(tally, namespace, secret);
      tally.count(namespace, secret, state === 'ready' ? this.#accountsState(namespace, secret) : state);
    }
    this.#countFormerCopies(tally, owner, namespace);
  }

  /** Running pods still pull with them. */
  #countFormerCopies(tally: Tally, owner: OwnerRef, namespace: string): void {
    const { state, copies } = this.#sources;
    for (const copy of state.secrets.cache.inNamespace(namespace)) {
      const error = isSameResource(owner, copy.owner) && copies.errorOf(keyOf(copy));
      const former = error && state.formerSecret(copy);
      if (!former) continue;
      tally.ready.delete(namespace);
      tally.count(namespace, former, failureOf(error));
      this.#countOutdated(tally, namespace, former);
    }
  }

  #countOutdated(tally: Tally, namespace: string, { name, content }: DesiredSecret): void {
    const { is, expiresAt, writtenAt } = this.#sources.state.secrets.cache.get({ namespace, name }) ?? {};
    // The annotation has whole seconds.
    if (is !== 'copy' || expiresAt === undefined || expiresAt + 1000 > (content?.expiresAt ?? Infinity)) return;
    const renewAt = (Math.min(writtenAt ?? expiresAt, expiresAt) + expiresAt) / 2;
    tally.outdated.set(namespace, [...(tally.outdated.get(namespace) ?? []), { expiresAt, renewAt }]);
  }

  #copyState(namespace: string, secret: DesiredSecret): SecretState {
    const { state, copies, wasDelivered } = this.#sources;
    const { name, owner, content, adopts } = secret;
    const ref = { namespace, name };
    const existing = state.secrets.cache.get(ref);
    if (existing?.is === 'foreign' && !adopts) return foreign(secret);
    if (!content) return 'no credential';
    const error = copies.errorOf(keyOf(ref));
    if (error) return failureOf(error);
    if (existing && copies.isPending(keyOf(ref))) return 'unread';
    if (decideCopy(state.secrets.observedAt(ref), secret, content) === 'none') return 'ready';
    // A repair that is under way is no news. Otherwise a tenant that keeps touching its copy could hold the status back.
    if (wasDelivered(keyOf(ref), secret) && !state.isSuspended(owner, namespace)) return 'ready';
    return this.#unwrittenState(namespace, secret, existing?.owner);
  }

  #unwrittenState(namespace: string, secret: DesiredSecret, holder: Owner | undefined): SecretState {
    const isHeld = holder && this.#sources.state.isKeptOff(secret, holder, namespace);
    return isHeld ? claimedBy(this.#sources.state.ownerIn(namespace, holder), secret) : 'pending';
  }

  #accountsState(namespace: string, secret: DesiredSecret): SecretState {
    const { state, accountLimit } = this.#sources;
    if (secret.attachesTo && state.accounts.truncated.has(namespace)) {
      const message = `it has more than ${accountLimit} ServiceAccounts, and the entries on the rest are not managed; delete some, or raise the setting limits.serviceAccounts`;
      return { reason: LIMIT_EXCEEDED, message };
    }
    const states = state.accounts
      .inNamespace(namespace)
      .filter((account) => belongsOn(account, secret))
      .map((account) => this.entryState(account, isAttached(account, secret)));
    const error = states.find((one) => typeof one === 'object');
    return error ? failureOf(error) : states.includes('pending') ? 'pending' : 'ready';
  }
}

export function failureOf({ reason, message }: OperatorError): Omit<Failure, 'target'> {
  return { reason: [RIVAL_WRITER, FOREIGN_SECRET].includes(reason) ? reason : 'WriteFailed', message };
}

function foreign({ name, adopts }: DesiredSecret): SecretState {
  const remedies = `delete it, choose another name${adopts === false ? ', or set adopt' : ''}`;
  return { reason: FOREIGN_SECRET, message: `Secret ${name} is not keyferry's and is left alone; ${remedies}` };
}

function claimedBy({ kind, namespace, name }: OwnerRef, secret: DesiredSecret): SecretState {
  const why = namespace === secret.owner.namespace ? 'had it first' : 'takes precedence over any namespaced resource';
  return { reason: 'SecretClaimed', message: `Secret ${secret.name} belongs to ${kind} ${name}, which ${why}` };
}
