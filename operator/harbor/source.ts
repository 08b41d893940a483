import { isDeepStrictEqual } from 'node:util';
import { harborSecretName } from '../api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION, type HarborAccess } from '../api/harbor.ts';
import type { PullSecretSource, SourceResources } from '../delivery/source.ts';
import type { DeliveryState } from '../delivery/state.ts';
import type { CrdWatcher } from '../kube/cache/crd-watcher.ts';
import { Resources } from '../kube/controller/resources.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { type Master, Masters } from '../kube/store/masters.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import {
  assign,
  type Assignment,
  isOwnMistake,
  namesServer,
  type Need,
  type Served,
} from '../model/harbor/assignment.ts';
import { desiredSecretsFor } from '../model/harbor/desired-secrets.ts';
import { heldNeed, lastServed } from '../model/harbor/holdings.ts';
import { loginOf, type RobotOwner, type Keyring, keyringKey, keyringSchema } from '../model/harbor/keyring.ts';
import { defaultOf, type HarborServer } from '../model/harbor/server.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { olderFirst } from '../model/objects.ts';
import { isSameResource, type Owner } from '../model/owner.ts';

interface NamespaceMemo {
  /** By its annotations alone. */
  readonly requested: Assignment;
  /** What it last went on with despite a mistake, so that no change gives the same object. */
  kept?: Served;
  /** With what it was made from. */
  desired?: {
    readonly served: Served;
    readonly own: Keyring | undefined;
    readonly shared: Keyring | undefined;
    readonly secrets: DesiredSecret[];
  };
}

/** The Harbor servers, who they serve, and the robots' logins, as every replica knows them. */
export class HarborSource implements PullSecretSource {
  readonly kind = HARBOR_SERVER_CONFIGURATION.kind;
  readonly crd: CrdWatcher;
  readonly clusterId: string;
  readonly servers: Resources<HarborServer>;
  readonly masters: Masters<Keyring>;
  /** By the server's name, also of one that is gone. */
  readonly keyringsOn: (server: string) => ReadonlySet<Master<Keyring>>;
  readonly #operatorNamespace: string;
  readonly #state: DeliveryState;
  /** A changed namespace has a new view, and so no entry. A changed server drops them all. */
  #memos = new WeakMap<NamespaceView, NamespaceMemo>();

  constructor(runtime: Runtime, state: DeliveryState, clusterId: string) {
    this.#state = state;
    this.clusterId = clusterId;
    this.#operatorNamespace = runtime.namespace;
    this.servers = new Resources(runtime, HARBOR_SERVER_CONFIGURATION);
    this.crd = this.servers.crd;
    this.masters = new Masters(runtime, this.kind, keyringSchema);
    this.keyringsOn = this.masters.index(({ owner, payload }) => (owner && payload ? [owner.name] : []));
    const forget = (): void => void (this.#memos = new WeakMap());
    this.crd.onChange(forget);
    this.servers.onRevision(forget);
  }

  get resources(): SourceResources {
    return this.servers;
  }

  /** With a mistake in its annotations, a namespace goes on with what it has. */
  assignmentOf(namespace: NamespaceView): Assignment {
    const memo = this.#memoOf(namespace);
    const { requested } = memo;
    if (requested.is !== 'invalid' || !isOwnMistake(requested, namespace)) return requested;
    const { reason, message } = requested;
    const candidates = this.servers.cache
      .all()
      .toSorted(olderFirst)
      .flatMap((server) => this.#lastServed(server, namespace) ?? []);
    // After a move it may still have a former server's Secret, which is on no account.
    const kept = (candidates.length > 1 && candidates.find((one) => this.#isAttached(one, namespace))) || candidates[0];
    if (!kept) return requested;
    const served = { ...kept, mistake: { reason, message } };
    if (!isDeepStrictEqual(memo.kept, served)) memo.kept = served;
    return memo.kept ?? served;
  }

  /** How this server serves the namespace: as its server, or for the pods that still list a former one's Secret. */
  servedBy(name: string, namespace: NamespaceView): Served | undefined {
    const assignment = this.assignmentOf(namespace);
    if (assignment.is === 'served' && assignment.server.metadata.name === name) return assignment;
    const server = this.servers.cache.get({ name });
    if (!server || !this.#hasCopy(name, namespace.name)) return undefined;
    const isMoving = assignment.is === 'served' || this.#isBetweenDefaults(name, namespace);
    return isMoving ? this.#lastServed(server, namespace) : undefined;
  }

  /** The need whose login belongs in the Secret: the one before, until there is a login for the new one. */
  needInUse({ server, need }: Served, namespace: NamespaceView): Need | undefined {
    const keyring = this.keyringOf({ server: server.metadata.name, namespace: namespace.name });
    if (!need || loginOf(keyring, need, namespace.uid)) return need;
    return heldNeed({ namespace, server, keyring, clusterId: this.clusterId }) ?? need;
  }

  desiredIn(namespace: NamespaceView): DesiredSecret[] {
    const served = this.assignmentOf(namespace);
    if (served.is !== 'served') return [];
    const memo = this.#memoOf(namespace);
    const [own, shared] = this.#keyringsFor(served, namespace);
    if (memo.desired?.served !== served || memo.desired.own !== own || memo.desired.shared !== shared)
      memo.desired = { served, own, shared, secrets: this.#secretsFor(served, namespace) };
    return memo.desired.secrets;
  }

  /** Running pods name the former server's images, so its Secret keeps that server's own logins. */
  formerSecret(namespace: NamespaceView, owner: Owner, name: string): DesiredSecret | undefined {
    const served = this.servedBy(owner.name, namespace);
    return served && this.#secretsFor(served, namespace).find((secret) => secret.name === name);
  }

  /** Called when a copy comes or goes in a namespace whose annotations do not lead to that copy's server. */
  onLeftoverChange(listener: (namespace: string) => void): void {
    this.#state.secrets.cache.onChange(({ namespace: name = '' }, before, after) => {
      const { owner } = before ?? after ?? {};
      const namespace = owner?.kind === this.kind && before?.is !== after?.is && this.#state.namespaces.get({ name });
      if (!namespace) return;
      const { requested } = this.#memoOf(namespace);
      if (requested.is !== 'served' || requested.server.metadata.name !== owner.name) listener(name);
    });
  }

  keyringOf(robotOwner: RobotOwner): Keyring | undefined {
    return this.masters.get(keyringKey(robotOwner))?.payload;
  }

  /** How to reach a server that exists, or that still has robots of ours. */
  accessOf(server: string): HarborAccess | undefined {
    return this.servers.cache.get({ name: server })?.spec ?? this.keyringOf({ server, namespace: undefined })?.access;
  }

  #secretsFor(served: Served, namespace: NamespaceView): DesiredSecret[] {
    const owner = this.crd.ownerNamed(served.server.metadata.name);
    if (!owner) return [];
    const [own, shared] = this.#keyringsFor(served, namespace);
    return desiredSecretsFor(owner, { ...served, need: this.needInUse(served, namespace) }, own, shared);
  }

  #keyringsFor({ server: { metadata } }: Served, { name }: NamespaceView): (Keyring | undefined)[] {
    return [name, undefined].map((namespace) => this.keyringOf({ server: metadata.name, namespace }));
  }

  #lastServed(server: HarborServer, namespace: NamespaceView): Served | undefined {
    const { name } = server.metadata;
    const keyring = this.keyringOf({ server: name, namespace: namespace.name });
    const hasCopy = this.#hasCopy(name, namespace.name);
    return lastServed({ namespace, server, keyring, hasCopy, clusterId: this.clusterId });
  }

  #hasCopy(server: string, namespace: string): boolean {
    const secret = this.#state.secrets.cache.get({ namespace, name: harborSecretName(server) });
    return secret?.is === 'copy' && isSameResource({ kind: this.kind, name: server }, secret.owner);
  }

  #isAttached({ server }: Served, { name }: NamespaceView): boolean {
    const secret = harborSecretName(server.metadata.name);
    return this.#state.accounts.inNamespace(name).some(({ pullSecrets }) => pullSecrets.includes(secret));
  }

  /** The default is moved in two steps, with none between them. */
  #isBetweenDefaults(server: string, namespace: NamespaceView): boolean {
    const wasDefault = this.keyringOf({ server, namespace: undefined })?.wasDefault ?? false;
    return wasDefault && !namesServer(namespace) && !defaultOf(this.servers.cache.all());
  }

  #memoOf(namespace: NamespaceView): NamespaceMemo {
    let memo = this.#memos.get(namespace);
    if (!memo) {
      const setting = {
        servers: this.servers.cache.all(),
        clusterId: this.clusterId,
        operatorNamespace: this.#operatorNamespace,
      };
      memo = { requested: assign(namespace, setting) };
      this.#memos.set(namespace, memo);
    }
    return memo;
  }
}
