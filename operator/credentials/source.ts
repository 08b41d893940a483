import { wallClock } from '../base/clock.ts';
import { MultiMap } from '../base/multi-map.ts';
import type { Delivery } from '../delivery/delivery.ts';
import type { PullSecretSource } from '../delivery/source.ts';
import { Resources } from '../kube/controller/resources.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { type Master, Masters } from '../kube/store/masters.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { keyOf } from '../model/objects.ts';
import type { KnownRegistry } from '../registry/registries.ts';
import {
  type CredentialPlan,
  type CredentialSecrets,
  desiredSecretsOf,
  planCredential,
  secretNamesOf,
} from './desired-secrets.ts';
import type { CredentialKind, CredentialResource } from './kinds/kind.ts';
import { poolKey } from './renewal/token-pool.ts';
import { type Token, tokenMaster, type TokenMaster } from './renewal/tokens.ts';

/** The index key of resources that may select any namespace. No namespace has this name. */
const ANY = '*';

/** The resources of one kind and their tokens, as every replica knows them. It tells delivery of each change. */
export class CredentialSource<Spec> implements PullSecretSource {
  readonly kind: CredentialKind<Spec>;
  readonly resources: Resources<CredentialResource<Spec>>;
  /** One for each resource, under its name. */
  readonly masters: Masters<TokenMaster>;
  readonly #delivery: Delivery;
  readonly #plans = new Map<string, CredentialPlan>();
  readonly #secrets = new Map<string, CredentialSecrets>();
  readonly #byNamespace = new MultiMap<string, string>();
  readonly #byHost = new MultiMap<string, string>();
  readonly #mastersByToken: (key: string) => ReadonlySet<Master<TokenMaster>>;

  constructor(runtime: Runtime, kind: CredentialKind<Spec>, delivery: Delivery) {
    this.kind = kind;
    this.#delivery = delivery;
    this.resources = new Resources(runtime, kind.type);
    this.masters = new Masters(runtime, kind.type.kind, tokenMaster);
    this.#mastersByToken = this.masters.index(({ payload }) => payload?.tokens.map(poolKey) ?? []);

    this.resources.onRevision(({ name }, before, after) => {
      const isSameSpec =
        before?.metadata.uid === after?.metadata.uid && before?.metadata.generation === after?.metadata.generation;
      if (!isSameSpec) this.#setPlan(name, after && planCredential(kind, after));
    });
    this.masters.onChange((owner) => owner && this.#publish(owner.name, []));
    this.resources.crd.onChange(() => this.#plans.forEach((_, name) => this.#publish(name, [])));
    delivery.addSecretSource(this);
  }

  desiredIn(namespace: NamespaceView): DesiredSecret[] {
    const candidates = [...this.#byNamespace.get(namespace.name), ...this.#byNamespace.get(ANY)];
    return candidates.flatMap((name) => this.#secrets.get(name)?.desiredIn(namespace) ?? []);
  }

  planOf(name: string): CredentialPlan | undefined {
    return this.#plans.get(name);
  }

  registries(): KnownRegistry[] {
    const { kind } = this.resources.type;
    return [...this.#byHost.keys()].flatMap((host) =>
      Array.from(this.#byHost.get(host), (name) => ({
        host,
        trustsRealm: this.kind.listsLogins,
        loginSource: { kind, name },
      })),
    );
  }

  tokensOf(name: string): Token[] {
    return this.masters.get(name)?.payload?.tokens ?? [];
  }

  /** Every resource's tokens that have this `poolKey`. */
  tokensLike(key: string): Iterable<Token> {
    const masters = this.#mastersByToken(key).values();
    return masters.flatMap(({ payload }) => payload?.tokens.filter((token) => poolKey(token) === key) ?? []);
  }

  #setPlan(name: string, plan: CredentialPlan | undefined): void {
    for (const key of this.#plans.get(name)?.namespaces ?? [ANY]) this.#byNamespace.delete(key, name);
    if (plan) for (const key of plan.namespaces ?? [ANY]) this.#byNamespace.add(key, name);
    if (plan) this.#plans.set(name, plan);
    else this.#plans.delete(name);
    this.#publish(name, plan ? (plan.namespaces ?? this.#delivery.state.namespaces.all().map(keyOf)) : []);
  }

  #publish(name: string, candidates: Iterable<string>): void {
    const [plan, owner] = [this.#plans.get(name), this.resources.crd.ownerNamed(name)];
    this.#delivery.setNames(
      { kind: this.resources.type.kind, name },
      plan ? secretNamesOf(plan, this.tokensOf(name)) : [],
    );
    const secrets = plan && owner && desiredSecretsOf(plan, owner, this.tokensOf(name), wallClock.now());
    for (const host of this.#secrets.get(name)?.hosts ?? []) this.#byHost.delete(host, name);
    for (const host of secrets?.hosts ?? []) this.#byHost.add(host, name);
    if (secrets) this.#secrets.set(name, secrets);
    else this.#secrets.delete(name);
    this.#delivery.resourceChanged({
      owner: { kind: this.resources.type.kind, name },
      candidates,
      desiredIn: secrets?.desiredIn ?? (() => []),
    });
  }
}
