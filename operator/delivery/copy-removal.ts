import { POD, SECRET } from '../api/resource-type.ts';
import { Backoff } from '../base/backoff.ts';
import { messageOf } from '../base/errors.ts';
import { cacheBehind } from '../kube/client/errors.ts';
import type { OutcomeReader } from '../kube/controller/outcomes.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import type { CachedAccount } from '../model/accounts.ts';
import { type ExistingSecret, releasePatch } from '../model/copies.ts';
import { isUnclaimed } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { keyOf, type KubeObject, type Ref } from '../model/objects.ts';
import { type Owner, stampOf } from '../model/owner.ts';
import { hasEnded, type Pod } from '../model/pod.ts';
import type { DeliveryState } from './state.ts';

/** How often pods are looked at for a Secret's former name: soon after the change, and then ever less. */
const POD_CHECK = { firstMs: 2000, maxMs: 300_000 };

/** Ends our part in copies that no resource claims: by deleting them, or by leaving them to the namespace. */
export class CopyRemoval {
  readonly #runtime: Runtime;
  readonly #state: DeliveryState;
  readonly #accounts: () => OutcomeReader;
  /** For each copy under a former name that is still in use. */
  readonly #podChecks = new Map<string, Backoff>();

  constructor(runtime: Runtime, state: DeliveryState, accounts: () => OutcomeReader) {
    this.#runtime = runtime;
    this.#state = state;
    this.#accounts = accounts;
    runtime.onStepDown(() => this.#podChecks.clear());
  }

  /** For a copy under a former name: how long until it is looked at again, or undefined once nothing lists it. */
  async stillInUseFor(ref: Ref): Promise<number | undefined> {
    const [key, { namespace = '', name }] = [keyOf(ref), ref];
    const backoff = this.#podChecks.get(key) ?? new Backoff();
    if (backoff.remainingMs > 0) return backoff.remainingMs;
    this.#podChecks.set(key, backoff);
    // Accounts first: until they have let go of the name, a pod may yet be created with it.
    const accounts = this.#state.accounts.inNamespace(namespace);
    const isListed = accounts.some(({ pullSecrets }) => pullSecrets.includes(name));
    if (isListed || this.#state.awaitedSuccessor(ref) || (await this.#mayBeListedByPod(ref)))
      return backoff.fail(POD_CHECK);
    this.#podChecks.delete(key);
    return undefined;
  }

  async removeIfUnwanted(ref: Ref): Promise<void> {
    const state = this.#state;
    const copy = state.secrets.cache.get(ref);
    this.#podChecks.delete(keyOf(ref));
    if (copy?.is !== 'copy' || !copy.owner) return;
    const isUnwanted = (namespace: NamespaceView | undefined): boolean => {
      // Kubernetes empties a namespace that is being deleted.
      if (!namespace || namespace.isTerminating || state.mayBeClaimedAgain(copy)) return false;
      const claims = state.claims.in(namespace.name).filter(({ name }) => name === ref.name);
      return isUnclaimed(copy.owner, claims, (owner) => state.isHeldBy(owner, namespace.name));
    };
    if (!(await state.mayRemove(copy.owner, ref.namespace, isUnwanted))) return;
    const staysWithUser = copy.isAdopted && state.formerSecret(ref);
    if (staysWithUser || state.outlivesOwner(ref, copy.owner)) return this.#release(copy, copy.owner);
    await this.#runtime.writer.delete(SECRET, copy);
    this.#runtime.log.about({ kind: SECRET.kind, ...ref }).info('removed');
  }

  async #release(copy: ExistingSecret, owner: Owner): Promise<void> {
    const { namespace = '', name, resourceVersion } = copy;
    // The accounts go first, since they keep their entries only while the copy shows that it is to stay.
    const isStamped = (account: CachedAccount): boolean =>
      account.isPartial ? this.#accounts().isPending(keyOf(account)) : account.attached.get(name) === stampOf(owner);
    if (this.#state.accounts.inNamespace(namespace).some(isStamped)) throw cacheBehind(`release Secret ${name}`);
    const live = await this.#runtime.reader.getMetadata(SECRET, copy);
    if (!live) return;
    await this.#runtime.writer.patch(SECRET, copy, releasePatch({ ...live.metadata, resourceVersion }));
    this.#runtime.log.about({ kind: SECRET.kind, namespace, name }).info('released');
  }

  /** True if pods cannot be listed, so that the copy is still renewed. */
  async #mayBeListedByPod({ namespace, name }: Ref): Promise<boolean> {
    try {
      for await (const pod of this.#runtime.reader.stream<Pod & KubeObject>(POD, { namespace })) {
        if (!hasEnded(pod) && pod.spec.imagePullSecrets?.some((entry) => entry.name === name)) return true;
      }
    } catch (error) {
      const log = this.#runtime.log.about({ kind: SECRET.kind, namespace, name });
      log.warn('could not look for pods that list it', { error: messageOf(error) });
      return true;
    }
    return false;
  }
}
