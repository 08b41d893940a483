import { OPERATOR_NAME } from '../api/names.ts';
import { SERVICE_ACCOUNT } from '../api/resource-type.ts';
import { hasCode } from '../kube/client/errors.ts';
import type { Result } from '../kube/controller/queue.ts';
import { changedOnAdmission, RepairLimiter } from '../kube/controller/repair-limiter.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import {
  type AccountView,
  attach,
  belongsOn,
  type CachedAccount,
  detach,
  type Entries,
  entriesPatch,
  FIRST_MANAGERS,
  type ServiceAccount,
  unattached,
  viewAccount,
} from '../model/accounts.ts';
import type { DesiredEntry } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { keyOf, managesField, type Metadata, otherManagers, type Ref, refOf } from '../model/objects.ts';
import { ownerOf } from '../model/owner.ts';
import type { DeliveryState } from './state.ts';

/** Brings one ServiceAccount's pull Secrets in line: for accounts that were there first, or missed the webhook. */
export class AccountReconciler {
  readonly #runtime: Runtime;
  readonly #state: DeliveryState;
  readonly #repairs = new RepairLimiter();
  /** Accounts that have lost an entry since we last looked. Adding to them is a repair. */
  readonly #shortened = new Set<string>();

  constructor(runtime: Runtime, state: DeliveryState) {
    this.#runtime = runtime;
    this.#state = state;
    runtime.onTakeover(() => this.#shortened.clear());
    state.accounts.onChange((ref, before, after) => {
      if (!after) this.#shortened.delete(keyOf(ref));
      else if (before?.pullSecrets.some((name) => !after.pullSecrets.includes(name))) this.#shortened.add(keyOf(ref));
    });
  }

  async reconcile(key: string): Promise<Result> {
    const ref = refOf(key);
    const namespace = this.#state.namespaces.get({ name: ref.namespace ?? '' });
    const cached = this.#state.accounts.get(ref);
    if (!cached || !namespace || namespace.isTerminating) return 'done';
    const account = cached.isPartial ? await this.#read(ref).then((live) => live && viewAccount(live)) : cached;
    if (!account) return 'done';
    const isRepair = this.#shortened.delete(key);
    if (this.#missingFrom(account, namespace).length > 0) {
      const attaching = (): Promise<void> => this.#attach(account, namespace);
      await (isRepair ? this.#repair(key, cached, attaching) : attaching());
    }
    await this.#detach(account, namespace);
    this.#repairs.assertSettled(key);
    return 'done';
  }

  async #repair(key: string, { name, listManager }: CachedAccount, write: () => Promise<void>): Promise<void> {
    const conflict = `${listManager ?? 'another client'} keeps removing keyferry's entry`;
    try {
      await this.#repairs.repair(key, { action: `keep the pull Secrets of ServiceAccount ${name}`, conflict }, write);
    } catch (error) {
      this.#shortened.add(key);
      throw error;
    }
  }

  #missingFrom(account: AccountView, namespace: NamespaceView): DesiredEntry[] {
    const state = this.#state;
    return unattached(account, state.desiredOn(account, namespace)).filter(
      (entry) =>
        state.secrets.knows({ namespace: namespace.name, name: entry.name }) &&
        !state.isSuspended(entry.owner, namespace.name) &&
        !state.isTaken(namespace.name, entry),
    );
  }

  /** An empty patch runs our webhook, and what a webhook adds takes the list from nobody. */
  async #attach(account: AccountView, namespace: NamespaceView): Promise<void> {
    const live = await this.#patch(account, {});
    const touched = viewAccount(live);
    const missing = this.#missingFrom(touched, namespace);
    if (missing.length === 0) return;
    const stored = viewAccount(await this.#write(live, attach(touched, missing)));
    if (unattached(stored, missing).length > 0) throw changedOnAdmission(`add to ServiceAccount ${account.name}`);
  }

  async #detach(account: AccountView, namespace: NamespaceView): Promise<void> {
    const state = this.#state;
    const desired = this.#namesToKeep(account, namespace);
    const unwanted = [...account.attached].flatMap(([name, stamp]) => {
      const owner = ownerOf(stamp);
      return owner && !desired.has(name) && !state.isSuspended(owner, namespace.name) ? [{ name, owner }] : [];
    });
    const removable: string[] = [];
    // A tenant can forge thousands of stamps, so those that one live read covers share it.
    for (const entries of Map.groupBy(unwanted, ({ owner }) => state.confirmationKey(owner)).values()) {
      if (await state.mayRemove(entries[0]?.owner, namespace.name, (current) => current !== undefined))
        removable.push(
          ...entries.filter(({ owner }) => !state.isSuspended(owner, namespace.name)).map(({ name }) => name),
        );
    }
    const live = removable.length > 0 && (await this.#read(account));
    const current = state.namespaces.get({ name: namespace.name });
    if (!live || !current) return;
    const latest = viewAccount(live);
    const stillDesired = this.#namesToKeep(latest, current);
    const names = removable.filter(
      (name) => latest.attached.get(name) === account.attached.get(name) && !stillDesired.has(name),
    );
    const kept = names.filter((name) =>
      state.outlivesOwner({ namespace: namespace.name, name }, ownerOf(latest.attached.get(name))),
    );
    if (names.length > 0) await this.#write(live, detach(latest, names, kept));
  }

  /** A former name stays until its successor is there to pull with. */
  #namesToKeep(account: AccountView, namespace: NamespaceView): Set<string> {
    const former = [...account.attached.keys()].filter((name) => {
      const successor = this.#state.awaitedSuccessor({ namespace: namespace.name, name });
      return successor && belongsOn(account, successor);
    });
    // A suspended resource takes no entry over from another, and keeps its own anyway.
    const desired = this.#state
      .desiredOn(account, namespace)
      .filter(({ owner }) => !this.#state.isSuspended(owner, namespace.name));
    return new Set([...desired.map(({ name }) => name), ...former]);
  }

  #read(ref: Ref): Promise<ServiceAccount | undefined> {
    return this.#runtime.reader.get<ServiceAccount>(SERVICE_ACCOUNT, ref);
  }

  async #write({ metadata }: ServiceAccount, entries: Entries): Promise<ServiceAccount> {
    const written = await this.#patch(metadata, entriesPatch(metadata, entries));
    await this.#handListBack(metadata, written.metadata);
    return written;
  }

  /**
   * The list is atomic, so writing it made us its field manager, and its owner's next server-side apply would
   * conflict. This restores the managers from before our write.
   */
  async #handListBack(before: Metadata, after: Metadata): Promise<void> {
    if (!managesField(after, OPERATOR_NAME, 'imagePullSecrets')) return;
    const others = otherManagers(before);
    const managedFields = others.length > 0 ? others : FIRST_MANAGERS;
    try {
      await this.#patch(after, { metadata: { resourceVersion: after.resourceVersion, managedFields } });
    } catch (error) {
      // Somebody wrote in between, and what we would restore is out of date.
      if (!hasCode(error, 409)) throw error;
    }
  }

  async #patch({ namespace, name }: Pick<Metadata, 'namespace' | 'name'>, patch: object): Promise<ServiceAccount> {
    const written = await this.#runtime.writer.patch<ServiceAccount>(SERVICE_ACCOUNT, { namespace, name }, patch);
    this.#state.accounts.remember(written);
    return written;
  }
}
