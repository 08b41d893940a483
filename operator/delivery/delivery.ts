import { SERVICE_ACCOUNT_WEBHOOK } from '../api/delivery.ts';
import { SECRET, SERVICE_ACCOUNT } from '../api/resource-type.ts';
import type { Priority, Queue } from '../kube/controller/queue.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { looksCurrent } from '../model/copies.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { keyOf, type Ref, refOf } from '../model/objects.ts';
import { isSameResource, stampOf } from '../model/owner.ts';
import { serveMutation } from '../serving/admission.ts';
import type { Server } from '../serving/server.ts';
import { AccountReconciler } from './account-reconciler.ts';
import { accountWebhook } from './account-webhook.ts';
import type { OwnerRef } from './claims.ts';
import { CopyReconciler } from './copy-reconciler.ts';
import { CopyRemoval } from './copy-removal.ts';
import { Deselections } from './deselections.ts';
import { Reports } from './report.ts';
import type { EntrySource, PullSecretSource, SourceResources } from './source.ts';
import { DeliveryState } from './state.ts';

/** More writes in flight do not make the API server faster. */
const WRITES_IN_FLIGHT = 32;

/** What one resource wants now. */
export interface ResourceChange {
  readonly owner: OwnerRef;
  /** The namespaces to look at, beside those that it has served so far. */
  readonly candidates: Iterable<string>;
  readonly desiredIn: (namespace: NamespaceView) => readonly DesiredSecret[];
}

/** The only writer of copies and ServiceAccount entries. Sources say what they want, and hear how it went. */
export class Delivery {
  readonly state: DeliveryState;
  readonly reports: Reports;
  /** Two queues, so that a renewal never waits for a ServiceAccount write, which passes through a webhook. */
  readonly #copies: Queue;
  readonly #accounts: Queue;
  readonly #deselections: Deselections;
  readonly #progressListeners: ((owner: OwnerRef, namespace: string) => void)[] = [];
  readonly #accountListeners: ((account: Ref) => void)[] = [];

  constructor(runtime: Runtime, server: Server) {
    const state = (this.state = new DeliveryState(runtime));
    const copies = new CopyReconciler(runtime, state, new CopyRemoval(runtime, state, () => this.#accounts.outcomes));
    const accounts = new AccountReconciler(runtime, state);
    this.#copies = runtime.controller({
      name: 'copies',
      kind: SECRET.kind,
      concurrency: WRITES_IN_FLIGHT,
      allKeys: () => [
        ...state.namespaces.all().flatMap(({ name }) => state.claims.in(name).map((claim) => `${name}/${claim.name}`)),
        ...state.secrets.cache.all().map(keyOf),
      ],
      isLowPriority: (key, isFirstPass) => this.#canWait(refOf(key), isFirstPass),
      reconcile: (key) => copies.reconcile(key),
    });
    this.#accounts = runtime.controller({
      name: 'account-entries',
      kind: SERVICE_ACCOUNT.kind,
      concurrency: WRITES_IN_FLIGHT / 2,
      allKeys: () => state.accounts.all().map(keyOf),
      reconcile: (key) => accounts.reconcile(key),
    });
    this.#deselections = new Deselections(runtime, state);
    this.reports = new Reports({
      state,
      copies: this.#copies.outcomes,
      accounts: this.#accounts.outcomes,
      wasDelivered: (key, secret) => copies.wasDelivered(key, secret),
      accountLimit: runtime.limits.serviceAccounts,
    });
    runtime.onStepDown(() => this.reports.clear());
    this.#followSecrets();
    this.#followAccounts();
    state.namespaces.onChange(({ name }) => this.namespaceChanged(name));
    serveMutation(server, runtime, SERVICE_ACCOUNT_WEBHOOK, accountWebhook(state, runtime.reader));
  }

  /** Add it after its own listeners, so that it has heard of a new CRD before it is asked. */
  addSecretSource(source: PullSecretSource): void {
    this.state.secretSources.push(source);
    if (source.resources.type.scope === 'Cluster') this.state.retentions.follow(source.resources);
    source.resources.crd.onChange(() => this.allNamespacesChanged());
    this.#followResources(source.resources);
  }

  addEntrySource(source: EntrySource): void {
    this.state.entrySources.push(source);
    this.#followResources(source.resources);
  }

  /** The resource now delivers under these names and no others. Say so before it wants them anywhere. */
  setNames(owner: OwnerRef, names: readonly string[]): void {
    this.state.secrets.setNames(owner, names);
  }

  /** For a source to call when one resource, or its credential, has changed. No other resource is asked. */
  resourceChanged({ owner, candidates, desiredIn }: ResourceChange): void {
    const { claims, namespaces } = this.state;
    for (const name of new Set([...claims.namespacesOf(owner), ...candidates])) {
      const namespace = namespaces.get({ name });
      if (!namespace || namespace.isTerminating) continue;
      const others = claims.in(name).filter((claim) => !isSameResource(claim.owner, owner));
      this.#setClaims(name, [...others, ...desiredIn(namespace)], 'bulk');
    }
  }

  /** For a source to call when anything has changed for one namespace. */
  namespaceChanged(name: string, priority: Priority = 'fresh'): void {
    const namespace = this.state.namespaces.get({ name });
    this.#setClaims(name, namespace ? this.state.findClaims(namespace) : [], priority);
  }

  allNamespacesChanged(): void {
    for (const { name } of this.state.namespaces.all()) this.namespaceChanged(name, 'bulk');
  }

  /** For an entry source to call when it wants something else on one account or, with no name, on any. */
  entriesChanged(namespace: string, name?: string): void {
    if (!this.#accounts.isOpen) return;
    for (const account of name === undefined ? this.state.accounts.inNamespace(namespace) : [{ namespace, name }])
      this.#accounts.add(keyOf(account));
  }

  /** Called on the leader whenever a resource's report may have changed, which is often. */
  onProgress(listener: (owner: OwnerRef, namespace: string) => void): void {
    this.#progressListeners.push(listener);
  }

  /** Called on the leader when an account, or how its last reconcile went, has changed. */
  onAccountProgress(listener: (account: Ref) => void): void {
    this.#accountListeners.push(listener);
  }

  /** An administrator's renewal waits neither for a turn of each tenant, nor for a new leader to read every copy. */
  #canWait(ref: Ref, isFirstPass: boolean): boolean {
    const claim = this.state.claims.at(ref);
    if (claim?.owner.namespace !== undefined) return true;
    return isFirstPass && looksCurrent(this.state.secrets.cache.get(ref), claim?.content);
  }

  #setClaims(namespace: string, claims: readonly DesiredSecret[], priority: Priority): void {
    const { gone, added } = this.state.claims.set(namespace, claims);
    if (!this.#copies.isOpen) return;
    for (const { name } of [...gone, ...added]) this.#visitCopy({ namespace, name }, priority);
    this.#visitUnclaimed(namespace, priority);
    for (const { owner } of gone) {
      this.#progressed(owner, namespace);
      const isThere = this.state.namespaces.get({ name: namespace })?.isTerminating === false;
      if (isThere && owner.namespace === undefined && !this.state.claims.namespacesOf(owner).has(namespace))
        this.#deselections.note(owner, namespace);
    }
    const isRenewal =
      gone.length === added.length && added.every((claim) => gone.some((before) => hasSameEntries(before, claim)));
    if (!isRenewal) this.#claimedEntriesChanged(namespace, priority);
  }

  /** A copy under a former name follows the claims on other names, or its source's `formerSecret`. */
  #visitUnclaimed(namespace: string, priority: Priority): void {
    for (const copy of this.#unclaimedIn(namespace)) this.#copies.add(keyOf(copy), priority);
  }

  #unclaimedIn(namespace: string): Ref[] {
    const claimed = new Set(this.state.claims.in(namespace).map(({ name }) => name));
    return this.state.secrets.cache.inNamespace(namespace).filter(({ owner, name }) => owner && !claimed.has(name));
  }

  #visitCopy(ref: Ref, priority: Priority): void {
    this.#copies.add(keyOf(ref), priority);
    this.#copyProgressed(ref);
  }

  /** An account that is too large to cache counts as pending until it has been read. No tenant can cause this. */
  #claimedEntriesChanged(namespace: string, priority: Priority): void {
    for (const account of this.state.accounts.inNamespace(namespace)) {
      if (account.isPartial) this.#accounts.restart(keyOf(account), priority);
      else this.#accounts.add(keyOf(account), priority);
    }
  }

  #followResources(resources: SourceResources): void {
    // Neither of these shows in the claims: what may be removed is known only by its stamp.
    const sweep = (namespace?: string): void => {
      if (namespace === undefined) for (const queue of [this.#copies, this.#accounts]) queue.addAll();
      else this.entriesChanged(namespace);
    };
    resources.crd.onChange(() => sweep());
    // What was delivered for a resource stays while that is past a limit, and goes when it is deleted.
    resources.cache.onRefilled((namespace) => {
      this.#visitUnclaimed(namespace, 'bulk');
      this.entriesChanged(namespace);
    });
    resources.onRevision(
      ({ namespace }, before, after) => before?.spec.suspend && !after?.spec.suspend && sweep(namespace),
    );
  }

  #followSecrets(): void {
    const { secrets, claims } = this.state;
    secrets.cache.onChange((ref, before, after) => {
      this.#visitCopy(ref, 'fresh');
      if (before?.owner !== after?.owner) this.#ownerChanged(ref, before?.owner);
      const isFreed = before?.is === 'foreign' && after?.is !== 'foreign';
      if (isFreed && claims.at(ref)) this.entriesChanged(ref.namespace ?? '');
    });
    secrets.onLoaded((owner) => {
      for (const namespace of claims.namespacesOf(owner)) {
        for (const claim of claims.in(namespace))
          if (isSameResource(claim.owner, owner)) this.#visitCopy({ namespace, name: claim.name }, 'bulk');
        this.#claimedEntriesChanged(namespace, 'bulk');
      }
    });
    this.#copies.outcomes.onChange((key) => this.#copyProgressed(refOf(key)));
    secrets.onObserved((ref) => this.#copyProgressed(ref));
  }

  #ownerChanged({ namespace = '', name }: Ref, before: OwnerRef | undefined): void {
    if (before) this.#progressed(this.state.ownerIn(namespace, before), namespace);
    // Accounts keep a former name until its successor is there.
    if (this.state.claims.at({ namespace, name }) && this.#unclaimedIn(namespace).length > 0)
      this.entriesChanged(namespace);
  }

  #followAccounts(): void {
    const { accounts } = this.state;
    const progressed = (ref: Ref): void => {
      if (!this.#accounts.isOpen) return;
      this.#namespaceProgressed(ref.namespace ?? '');
      for (const listener of this.#accountListeners) listener(ref);
    };
    accounts.onChange((ref, _, account) => {
      if (account) this.#accounts.add(keyOf(ref));
      progressed(ref);
    });
    accounts.onTruncationChange((namespace) => this.#namespaceProgressed(namespace));
    this.#accounts.outcomes.onChange((key) => progressed(refOf(key)));
  }

  #copyProgressed({ namespace = '', name }: Ref): void {
    for (const claim of this.state.claims.in(namespace))
      if (claim.name === name) this.#progressed(claim.owner, namespace);
    const former = this.state.formerSecret({ namespace, name });
    if (former) this.#progressed(former.owner, namespace);
  }

  #namespaceProgressed(namespace: string): void {
    for (const { owner } of this.state.claims.in(namespace)) this.#progressed(owner, namespace);
  }

  #progressed(owner: OwnerRef, namespace: string): void {
    if (!this.#copies.isOpen) return;
    this.reports.changed(owner, namespace);
    for (const listener of this.#progressListeners) listener(owner, namespace);
  }
}

function hasSameEntries(a: DesiredSecret, b: DesiredSecret): boolean {
  return a.name === b.name && a.attachesTo === b.attachesTo && stampOf(a.owner) === stampOf(b.owner);
}
