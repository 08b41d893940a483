import { isDeepStrictEqual } from 'node:util';
import { NAMESPACE, SERVICE_ACCOUNT } from '../api/resource-type.ts';
import type { Informer } from '../kube/cache/informer.ts';
import { type Namespaces, watchNamespaces } from '../kube/cache/namespaces.ts';
import { cacheBehind } from '../kube/client/errors.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import {
  type AccountView,
  belongsOn,
  type CachedAccount,
  type ServiceAccount,
  viewCachedAccount,
} from '../model/accounts.ts';
import type { ExistingSecret } from '../model/copies.ts';
import {
  byPrecedence,
  type DesiredEntry,
  type DesiredSecret,
  firstOfEachName,
  overrules,
} from '../model/desired-secret.ts';
import { type NamespaceView, viewNamespace } from '../model/namespaces.ts';
import type { Ref } from '../model/objects.ts';
import { isSameResource, type Owner, stampOf } from '../model/owner.ts';
import { loginsFor } from '../registry/logins.ts';
import type { Reference } from '../registry/reference.ts';
import { accountQuota } from './account-quota.ts';
import { Claims, type OwnerRef } from './claims.ts';
import { ExistingSecrets } from './existing-secrets.ts';
import { Retentions } from './retention.ts';
import type { EntrySource, PullSecretSource, SourceResources } from './source.ts';

/** What is in the cluster and what the sources want there, on every replica. */
export class DeliveryState {
  readonly namespaces: Namespaces;
  readonly secrets: ExistingSecrets;
  readonly accounts: Informer<ServiceAccount, CachedAccount>;
  readonly retentions: Retentions;
  readonly claims = new Claims();
  readonly secretSources: PullSecretSource[] = [];
  readonly entrySources: EntrySource[] = [];
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.namespaces = watchNamespaces(runtime);
    // The sources are added in this same turn of the event loop.
    const sourcesSynced = Promise.resolve().then(() =>
      Promise.all(this.secretSources.map(({ resources }) => resources.cache.synced)),
    );
    this.secrets = new ExistingSecrets(runtime, sourcesSynced, (namespace, owner) => this.ownerIn(namespace, owner));
    this.retentions = new Retentions(runtime);
    this.accounts = runtime.informers.start({
      type: SERVICE_ACCOUNT,
      view: viewCachedAccount,
      quota: accountQuota(runtime.limits.serviceAccounts),
    });
    runtime.exportLimit('serviceAccounts', this.accounts);
  }

  /** Two clusters never share it, even if one was restored from the other's backup. */
  get clusterUid(): string {
    const uid = this.namespaces.get({ name: 'kube-system' })?.uid;
    if (uid === undefined) throw cacheBehind('identify the cluster');
    return uid;
  }

  /** Asks every source. `claims` has the answers for the namespaces in the cache. */
  findClaims(namespace: NamespaceView): DesiredSecret[] {
    return namespace.isTerminating ? [] : this.secretSources.flatMap((source) => source.desiredIn(namespace));
  }

  /** Which Secrets should this namespace have? It may be one that the cache has not seen yet. */
  desiredIn(namespace: NamespaceView): DesiredSecret[] {
    const isCached = this.namespaces.get({ name: namespace.name }) === namespace;
    return firstOfEachName(isCached ? this.claims.in(namespace.name) : this.findClaims(namespace).sort(byPrecedence));
  }

  /** Which of them would kubelet offer for this image? */
  secretsFor(image: Reference, namespace: NamespaceView): DesiredSecret[] {
    return this.desiredIn(namespace).filter(
      ({ attachesTo, content }) => attachesTo && loginsFor(image, content?.logins ?? []).length > 0,
    );
  }

  /** Which of them, and which other names, should this account list? */
  desiredOn(account: Pick<AccountView, 'name' | 'isOptedOut'>, namespace: NamespaceView): DesiredEntry[] {
    if (account.isOptedOut || namespace.isTerminating) return [];
    return firstOfEachName([
      ...this.desiredIn(namespace).filter((secret) => belongsOn(account, secret)),
      ...this.entrySources.flatMap((source) => source.entriesFor(namespace.name, account.name)),
    ]);
  }

  /** Whether a stranger's Secret has the name of one that we want to write. No more accounts get such a name. */
  isTaken(namespace: string, entry: DesiredEntry): boolean {
    return 'content' in entry && this.secrets.cache.get({ namespace, name: entry.name })?.is === 'foreign';
  }

  /**
   * A suspended resource delivers nothing new, but the Secrets that it has delivered go on serving. A name that is still
   * being looked up counts as free, since a pod born without its entry cannot pull. The entry stays if it proves taken.
   */
  mayAttach(namespace: string, entry: DesiredEntry): boolean {
    return this.isSuspended(entry.owner, namespace)
      ? this.secrets.cache.get({ namespace, name: entry.name })?.is === 'copy'
      : !this.isTaken(namespace, entry);
  }

  /** What a copy under a former name should hold. Undefined for any other Secret. It goes on no account. */
  formerSecret({ namespace: name = '', name: secretName }: Ref): DesiredSecret | undefined {
    const ref = { namespace: name, name: secretName };
    const [namespace, copy] = [this.namespaces.get({ name }), this.secrets.cache.get(ref)];
    const owner = copy?.is === 'copy' && !copy.isForArgo && !this.claims.at(ref) ? copy.owner : undefined;
    const source = this.#secretSourceOf(owner);
    if (!namespace || !owner || !source) return undefined;
    const successor = source.formerSecret?.(namespace, owner, secretName) ?? this.#pullSecretOf(owner, name);
    return (
      successor && { owner: successor.owner, since: successor.since, content: successor.content, name: secretName }
    );
  }

  /** For a copy under a former name: the Secret that is to replace it, until that one has been written. */
  awaitedSuccessor(ref: Ref): DesiredSecret | undefined {
    const { namespace = '' } = ref;
    const former = this.formerSecret(ref);
    const successor = former && this.#pullSecretOf(former.owner, namespace);
    const written = successor && this.secrets.cache.get({ namespace, name: successor.name });
    return successor && !isSameResource(successor.owner, written?.owner) ? successor : undefined;
  }

  /** Brings what is wanted under this name up to the present time. */
  noticeExpiry(ref: Ref): void {
    const owner = (this.claims.at(ref) ?? this.formerSecret(ref))?.owner;
    if (owner) this.#secretSourceOf(owner)?.noticeExpiry?.(owner);
  }

  /** Whether a copy that nobody claims may yet be claimed again, once its resource can read its source. */
  mayBeClaimedAgain({ namespace = '', owner, isForArgo }: ExistingSecret): boolean {
    const source = isForArgo ? this.#secretSourceOf(owner) : undefined;
    return (owner && source?.isUndecidedIn?.(namespace, owner)) ?? false;
  }

  #secretSourceOf(owner: OwnerRef | undefined): PullSecretSource | undefined {
    return this.secretSources.find(({ resources }) => resources.type.kind === owner?.kind);
  }

  #pullSecretOf(owner: Owner, namespace: string): DesiredSecret | undefined {
    return this.claims.in(namespace).find((claim) => claim.attachesTo && isSameResource(claim.owner, owner));
  }

  /** Whether a suspended resource keeps this claim off its copy. No tenant's keeps an administrator's off. */
  isKeptOff({ owner }: DesiredSecret, holder: Owner | undefined, namespace: string | undefined): boolean {
    if (!holder || isSameResource(holder, owner)) return false;
    return !overrules(owner, this.ownerIn(namespace, holder)) && this.isHeldBy(holder, namespace);
  }

  /** Whether the resource is there, and is suspended. */
  isHeldBy(owner: OwnerRef | undefined, namespace: string | undefined): boolean {
    return (owner && this.resourcesOf(owner)?.cache.get(this.ownerIn(namespace, owner))?.spec.suspend) ?? false;
  }

  /** True also for a resource that was deleted while it was suspended. */
  isSuspended(owner: OwnerRef | undefined, namespace: string | undefined): boolean {
    return (
      owner !== undefined && (this.isHeldBy(owner, namespace) || this.retentions.afterDeletionOf(owner) === 'Suspend')
    );
  }

  /** Whether this copy's resource is deleted, and the copy and its entries on accounts are to stay. */
  outlivesOwner(ref: Ref, owner: Owner | undefined): boolean {
    const resources = owner && this.resourcesOf(owner);
    if (!owner || !resources || resources.cache.get(this.ownerIn(ref.namespace, owner))) return false;
    const copy = this.secrets.cache.get(ref);
    const isAdopted = copy?.is === 'copy' && copy.isAdopted && isSameResource(owner, copy.owner);
    return isAdopted || this.retentions.afterDeletionOf(owner) === 'Retain';
  }

  /** The same for owners that `mayRemove` checks by the same live reads. */
  confirmationKey(owner: Owner): string {
    return this.resourcesOf(owner)?.type.scope === 'Namespaced' ? stampOf(owner) : stampOf({ ...owner, name: '' });
  }

  /** Whether something that was delivered for this owner may go. `isUnwanted` gets the namespace as it then is. */
  async mayRemove(
    owner: Owner | undefined,
    namespace: string | undefined,
    isUnwanted: (namespace: NamespaceView | undefined) => boolean,
  ): Promise<boolean> {
    const resources = owner && this.resourcesOf(owner);
    if (!resources) return false;
    const cached = (): NamespaceView | undefined =>
      namespace === undefined ? undefined : this.namespaces.get({ name: namespace });
    return resources.crd.mayRemove({
      crdUid: owner.crdUid,
      isUnwanted: () => !this.isSuspended(owner, namespace) && isUnwanted(cached()),
      confirm: async () => {
        const [isConfirmed, live] = await Promise.all([
          resources.confirm(this.ownerIn(namespace, owner)),
          namespace === undefined ? undefined : this.#runtime.reader.getMetadata(NAMESPACE, { name: namespace }),
        ]);
        if (isDeepStrictEqual(live && viewNamespace(live), cached())) return isConfirmed;
        throw cacheBehind(`clean up namespace ${namespace}`);
      },
    });
  }

  resourcesOf({ kind }: OwnerRef): SourceResources | undefined {
    return [...this.secretSources, ...this.entrySources].find(({ resources }) => resources.type.kind === kind)
      ?.resources;
  }

  /** The resource that a stamp in this namespace stands for. No stamp can name one in another. */
  ownerIn(namespace: string | undefined, { kind, name }: OwnerRef): OwnerRef {
    return {
      kind,
      name,
      namespace: this.resourcesOf({ kind, name })?.type.scope === 'Namespaced' ? namespace : undefined,
    };
  }
}
