import { LRUCache } from 'lru-cache';
import { isDeepStrictEqual } from 'node:util';
import { wallClock } from '../base/clock.ts';
import type { OperatorError } from '../base/errors.ts';
import { MultiMap } from '../base/multi-map.ts';
import type { OwnerRef } from '../delivery/claims.ts';
import type { Delivery } from '../delivery/delivery.ts';
import type { PullSecretSource } from '../delivery/source.ts';
import { Resources } from '../kube/controller/resources.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { type Master, Masters } from '../kube/store/masters.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { keyOf, refOf } from '../model/objects.ts';
import type { Owner } from '../model/owner.ts';
import { canonicalHost } from '../registry/reference.ts';
import type { KnownRegistry } from '../registry/registries.ts';
import {
  countExpired,
  type CredentialPlan,
  type CredentialSecrets,
  desiredSecretsOf,
  planCredential,
  secretNamesOf,
} from './desired-secrets.ts';
import type { CredentialKind, CredentialResource } from './kinds/kind.ts';
import { poolKey } from './renewal/token-pool.ts';
import { type Token, type TokenHolder, tokenMaster, type TokenMaster } from './renewal/tokens.ts';

/** The index key of resources that may select any namespace. No namespace has this name. */
const ANY = '*';
const MAX_PLANS = 500;

/** The resources of one kind and their tokens, as every replica knows them. It tells delivery of each change. */
export class CredentialSource<Spec> implements PullSecretSource {
  readonly kind: CredentialKind<Spec>;
  readonly resources: Resources<CredentialResource<Spec>>;
  /** One for each resource, under its key: its name, or `namespace/name`. */
  readonly masters: Masters<TokenMaster>;
  readonly #delivery: Delivery;
  /** Worked out again when needed, since there may be ten thousand resources. */
  readonly #plans = new LRUCache<string, CredentialPlan>({ max: MAX_PLANS });
  readonly #secrets = new Map<string, CredentialSecrets>();
  readonly #byNamespace = new MultiMap<string, string>();
  readonly #byHost = new MultiMap<string, string>();
  readonly #mastersByToken: (key: string) => ReadonlySet<Master<TokenMaster>>;
  readonly #holderListeners: ((key: string) => void)[] = [];
  /** What the boundary last said of each resource, for a namespaced kind. */
  readonly #holders = new Map<string, TokenHolder | OperatorError>();

  constructor(runtime: Runtime, kind: CredentialKind<Spec>, delivery: Delivery) {
    this.kind = kind;
    this.#delivery = delivery;
    this.resources = new Resources(runtime, kind.type);
    this.masters = new Masters(runtime, kind.type.kind, tokenMaster, kind.boundary ? 128 : 48);
    this.#mastersByToken = this.masters.index(({ payload }) => payload?.tokens.map(poolKey) ?? []);

    this.resources.onRevision((ref, before, after) => {
      const isSameSpec =
        before?.metadata.uid === after?.metadata.uid && before?.metadata.generation === after?.metadata.generation;
      if (isSameSpec) return;
      this.#updateHolder(keyOf(ref), after);
      this.#replan(keyOf(ref), before && planCredential(kind, before));
    });
    kind.boundary?.onChange((namespace) => {
      for (const resource of this.resources.cache.inNamespace(namespace)) {
        const key = keyOf(resource.metadata);
        if (!this.#updateHolder(key, resource)) continue;
        this.#publish(key, []);
        for (const listener of this.#holderListeners) listener(key);
      }
    });
    this.masters.onChange((owner) => owner && this.#publish(keyOf(owner), []));
    this.resources.crd.onChange(() => this.resources.keys().forEach((key) => this.#publish(key, [])));
    delivery.addSecretSource(this);
  }

  desiredIn(namespace: NamespaceView): DesiredSecret[] {
    const candidates = [...this.#byNamespace.get(namespace.name), ...this.#byNamespace.get(ANY)];
    return candidates.flatMap((key) => this.#secrets.get(key)?.desiredIn(namespace) ?? []);
  }

  noticeExpiry(owner: Owner): void {
    const key = keyOf(owner);
    // Fewer, if a clock that ran ahead was corrected.
    if (countExpired(this.tokensOf(key), wallClock.now()) !== this.#secrets.get(key)?.expiredTokens)
      this.#publish(key, []);
  }

  isUndecidedIn(namespace: string, { name }: Owner): boolean {
    const isArgos = this.planOf(name)?.targets.argoCD?.namespace === namespace;
    return isArgos && this.#secrets.get(name)?.hasUnknownHosts === true;
  }

  planOf(key: string): CredentialPlan | undefined {
    const resource = this.resources.cache.get(refOf(key));
    const plan = resource && (this.#plans.get(key) ?? planCredential(this.kind, resource));
    this.#plans.set(key, plan);
    return plan;
  }

  refOf(key: string): OwnerRef {
    return { kind: this.kind.type.kind, ...refOf(key) };
  }

  /** Undefined while the CRD is not installed. */
  ownerOf(key: string): Owner | undefined {
    const crdUid = this.resources.crd.uid;
    return crdUid === undefined ? undefined : { ...this.refOf(key), crdUid };
  }

  /** Undefined for a cluster-scoped resource. */
  holderOf(key: string): TokenHolder | OperatorError | undefined {
    return this.#holders.get(key);
  }

  /** Called when a resource's namespace or account has changed that. */
  onHolderChange(listener: (key: string) => void): void {
    this.#holderListeners.push(listener);
  }

  /** Where an administrator has named this host, in any spelling. Nothing is called because a tenant named it. */
  registriesAt(host: string): KnownRegistry[] {
    const wanted = canonicalHost(host);
    return [...this.#byHost.get(wanted)].flatMap((key) =>
      (this.#secrets.get(key)?.hosts ?? [])
        .filter((named) => canonicalHost(named) === wanted)
        .map((named) => ({ host: named, trustsRealm: this.kind.listsLogins, loginSource: this.refOf(key) })),
    );
  }

  /** Whether a tenant's master Secret is not the present holder's. Nothing is read from such a one. */
  hasForeignMaster(key: string): boolean {
    const master = this.kind.boundary && this.masters.get(key);
    return (
      master !== undefined && !(master.payload?.holder && isDeepStrictEqual(master.payload.holder, this.holderOf(key)))
    );
  }

  tokensOf(key: string): Token[] {
    return this.hasForeignMaster(key) ? [] : (this.masters.get(key)?.payload?.tokens ?? []);
  }

  /** Every resource's tokens that have this `poolKey`. */
  tokensLike(key: string): Iterable<Token> {
    const masters = this.#mastersByToken(key).values();
    return masters.flatMap(({ payload }) => payload?.tokens.filter((token) => poolKey(token) === key) ?? []);
  }

  /** Returns whether it changed. */
  #updateHolder(key: string, resource: CredentialResource<Spec> | undefined): boolean {
    const [before, holder] = [this.#holders.get(key), resource && this.kind.boundary?.holderOf(resource)];
    if (holder) this.#holders.set(key, holder);
    else this.#holders.delete(key);
    return !isDeepStrictEqual(before, holder);
  }

  #replan(key: string, before: CredentialPlan | undefined): void {
    this.#plans.delete(key);
    const plan = this.planOf(key);
    for (const namespace of before?.namespaces ?? [ANY]) this.#byNamespace.delete(namespace, key);
    if (plan) for (const namespace of plan.namespaces ?? [ANY]) this.#byNamespace.add(namespace, key);
    const selectable = plan ? (plan.namespaces ?? this.#delivery.state.namespaces.all().map(keyOf)) : [];
    this.#publish(key, [...selectable, ...argoNamespaceOf(before)]);
  }

  #publish(key: string, candidates: Iterable<string>): void {
    const [plan, owner, tokens] = [this.planOf(key), this.ownerOf(key), this.tokensOf(key)];
    this.#delivery.setNames(this.refOf(key), plan ? secretNamesOf(plan, tokens) : []);
    const secrets = plan && owner && desiredSecretsOf(plan, owner, tokens, wallClock.now());
    if (!this.kind.boundary) this.#setHosts(key, secrets?.hosts ?? []);
    if (secrets) this.#secrets.set(key, secrets);
    else this.#secrets.delete(key);
    this.#delivery.resourceChanged({
      owner: this.refOf(key),
      candidates: [...candidates, ...argoNamespaceOf(plan)],
      desiredIn: secrets?.desiredIn ?? (() => []),
    });
  }

  #setHosts(key: string, hosts: readonly string[]): void {
    for (const host of this.#secrets.get(key)?.hosts ?? []) this.#byHost.delete(canonicalHost(host), key);
    for (const host of hosts) this.#byHost.add(canonicalHost(host), key);
  }
}

/** What a resource wants there follows its tokens, so it may have no claim there yet, or Secrets that it does not claim. */
function argoNamespaceOf(plan: CredentialPlan | undefined): string[] {
  return plan?.targets.argoCD ? [plan.targets.argoCD.namespace] : [];
}
