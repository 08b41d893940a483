import { isDeepStrictEqual } from 'node:util';
import { hostOf } from '../../api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../../api/harbor.ts';
import { asOperatorError, type OperatorError } from '../../base/errors.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import type { Result } from '../../kube/controller/queue.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { renewalRequestOf } from '../../model/conditions.ts';
import { DEFAULT_ACCOUNTS, type Need, type SuppliedNeed } from '../../model/harbor/assignment.ts';
import {
  emptyKeyring,
  type RobotOwner,
  type Keyring,
  keyringKey,
  type RobotLogin,
  meets,
} from '../../model/harbor/keyring.ts';
import type { HarborServer } from '../../model/harbor/server.ts';
import type { Owner } from '../../model/owner.ts';
import { type HarborConnections, NO_ACCESS } from '../client/connections.ts';
import type { HarborSource } from '../source.ts';
import { deliveredLogins } from './delivered-logins.ts';
import { isDelivered, type DesiredRobots, desiredRobotsOf } from './desired-robots.ts';
import { joinErrors } from './errors.ts';
import { RobotSync, type RobotSyncParts } from './robot-sync.ts';
import { auditInterval, nextReconcile } from './schedule.ts';

export interface RobotReconcilerParts {
  readonly runtime: Runtime;
  readonly source: HarborSource;
  readonly state: DeliveryState;
  readonly connections: HarborConnections;
  readonly passwordFor: (namespace: string, need: SuppliedNeed) => Promise<string>;
}

/** What a leader remembers of a keyring between reconciles. */
interface KeyringState {
  auditAt: number;
  /** A keyring with a password that is not stored yet. Without this, each retry would create another robot. */
  unsaved?: Keyring | undefined;
}

/** Reconciles a namespace's Harbor robots, or the shared ones. It alone creates projects and robots. */
export class RobotReconciler {
  readonly #parts: RobotReconcilerParts;
  readonly #states = new Map<string, KeyringState>();

  constructor(parts: RobotReconcilerParts) {
    this.#parts = parts;
  }

  hasStateFor(robotOwner: RobotOwner): boolean {
    return this.#states.has(keyringKey(robotOwner));
  }

  reset(): void {
    this.#states.clear();
  }

  async reconcile(robotOwner: RobotOwner, lastErrors: readonly OperatorError[]): Promise<Result> {
    const { source, state } = this.#parts;
    const key = keyringKey(robotOwner);
    const desired = desiredRobotsOf(robotOwner, source, state);
    const owner = source.crd.ownerNamed(robotOwner.server);
    const keyring =
      this.#states.get(key)?.unsaved ?? source.keyringOf(robotOwner) ?? (desired.needs && emptyKeyring(robotOwner));
    if (!keyring) this.#states.delete(key);
    if (!keyring || !owner || desired.server?.spec.suspend) return 'done';

    // Spread out, so that a new leader does not ask Harbor about every robot at once.
    const kept = this.#states.get(key) ?? { auditAt: Date.now() + Math.random() * auditInterval(keyring) };
    this.#states.set(key, kept);
    const sync = new RobotSync(keyring, this.#syncParts(robotOwner, owner, kept, lastErrors));
    try {
      if (!(await this.#dropUnwanted(robotOwner, sync, desired))) return 'done';
      await this.#provide(robotOwner, sync, desired, kept);
      await this.#deleteRetired(robotOwner, owner, sync, desired);
      await this.#store(robotOwner, owner, sync.keyring, desired);
      kept.unsaved = undefined;
    } catch (error) {
      sync.errors.push(asOperatorError(error, 'reconcile a Harbor robot'));
    }
    return resultOf(sync, desired, kept);
  }

  #syncParts(
    robotOwner: RobotOwner,
    owner: Owner,
    kept: KeyringState,
    lastErrors: readonly OperatorError[],
  ): RobotSyncParts {
    const { runtime, source, state, connections } = this.#parts;
    return {
      mark: { ...robotOwner, clusterUid: state.clusterUid, crdUid: owner.crdUid },
      log: runtime.log.about({ kind: HARBOR_SERVER_CONFIGURATION.kind, name: robotOwner.server }),
      onIssued: () => runtime.metrics.count('renewals', { kind: source.kind, name: robotOwner.server }),
      harbor: async (work) =>
        (await connections.to(robotOwner.server)).use({ tenant: robotOwner.namespace, lastErrors }, work),
      save: async (changed) => {
        kept.unsaved = changed;
        await source.masters.write(keyringKey(robotOwner), owner, changed);
      },
    };
  }

  /** Returns false if the keyring has to be left as it is: it is from before a reinstall, or one is under way. */
  async #dropUnwanted(robotOwner: RobotOwner, sync: RobotSync, desired: DesiredRobots): Promise<boolean> {
    const { source, state } = this.#parts;
    const { needs, mayHold, namespace, server } = desired;
    const isUnwanted = (held: RobotLogin): boolean => !needs?.some((need) => meets(held, need));
    const { logins, retired } = sync.keyring;
    const isLoss =
      logins.some(isUnwanted) || retired.some(({ project, deleteAt }) => deleteAt !== 0 && !mayHold(project));
    if (!isLoss && needs) return true;

    // A keyring that is still served is ours whatever its stamp says.
    const stamped = source.masters.get(keyringKey(robotOwner))?.owner;
    const owner = needs || !stamped ? source.crd.ownerNamed(robotOwner.server) : stamped;
    const isUnchanged = (): boolean => {
      const now = desiredRobotsOf(robotOwner, source, state);
      const isSameServer = now.server?.metadata.generation === server?.metadata.generation;
      return now.namespace === namespace && isSameServer && isDeepStrictEqual(now.needs, needs);
    };
    if (!(await state.mayRemove(owner, robotOwner.namespace, isUnchanged))) return false;
    sync.drop(isUnwanted, mayHold);
    return true;
  }

  async #provide(robotOwner: RobotOwner, sync: RobotSync, desired: DesiredRobots, kept: KeyringState): Promise<void> {
    const { server, namespace, needs, accounts } = desired;
    if (!server || !needs) return;
    sync.keyring = namespace
      ? { ...sync.keyring, accounts: isDeepStrictEqual(accounts, DEFAULT_ACCOUNTS) ? undefined : accounts }
      : { ...sync.keyring, access: accessOf(server), wasDefault: server.spec.default || sync.keyring.wasDefault };
    if (!namespace) await this.#storeAccess(robotOwner, sync.keyring);
    const isAudit = Date.now() >= kept.auditAt;
    await sync.provide(needs, {
      expectation: { host: hostOf(server.spec), request: renewalRequestOf(server), namespaceUid: namespace?.uid },
      days: server.spec.robotDurationDays,
      trust: {
        trustedOwners: server.spec.trustedOwners ?? [],
        deliveredLogins: () => deliveredLogins(this.#parts.runtime.reader, robotOwner),
      },
      isAudit,
      passwordFor: (need) => this.#parts.passwordFor(namespace?.name ?? '', need),
    });
    const next = Date.now() + auditInterval(sync.keyring);
    if (sync.errors.length === 0) kept.auditAt = isAudit ? next : Math.min(kept.auditAt, next);
  }

  /** Before any call: namespaces' robots are being created meanwhile, and could not be deleted without it. */
  async #storeAccess(robotOwner: RobotOwner, keyring: Keyring): Promise<void> {
    const { source } = this.#parts;
    const owner = source.crd.ownerNamed(robotOwner.server);
    if (owner && !source.keyringOf(robotOwner)?.access)
      await source.masters.write(keyringKey(robotOwner), owner, keyring);
  }

  async #deleteRetired(
    robotOwner: RobotOwner,
    owner: Owner,
    sync: RobotSync,
    { server, needs }: DesiredRobots,
  ): Promise<void> {
    const { source, state, runtime } = this.#parts;
    if (sync.keyring.retired.length === 0) return;
    // The Secret follows the stored keyring, so that has to be this one before we look at the Secret.
    if (needs) await source.masters.write(keyringKey(robotOwner), owner, sync.keyring);
    const isWaiting = sync.keyring.retired.some(({ deleteAt }) => deleteAt === undefined);
    if (isWaiting && isDelivered(robotOwner, source, state)) sync.startOverlaps(Date.now());
    await sync.deleteRetired(Date.now());

    if (server || sync.errors.length === 0 || !isHopeless(sync)) return;
    const error = sync.errors.splice(0)[0]?.message;
    runtime.log.about({ kind: source.kind, name: robotOwner.server }).warn('left robots to expire', { error });
    sync.keyring = { ...sync.keyring, retired: [] };
  }

  async #store(
    robotOwner: RobotOwner,
    owner: Owner,
    keyring: Keyring,
    { server, needs }: DesiredRobots,
  ): Promise<void> {
    const { source } = this.#parts;
    const isInUse = (): boolean =>
      source
        .keyringsOn(robotOwner.server)
        .values()
        .some(({ payload }) => payload?.namespace !== undefined);
    // The shared keyring goes last, since it says how to reach Harbor.
    const hasUse = robotOwner.namespace === undefined ? server || isInUse() : needs && hasNotes(keyring, needs);
    if (hasUse || keyring.logins.length + keyring.retired.length > 0)
      await source.masters.write(keyringKey(robotOwner), owner, keyring);
    else
      await source.masters.remove(keyringKey(robotOwner), ({ crdUid }) =>
        source.crd.mayRemove({
          crdUid,
          isUnwanted: () => true,
          confirm: () => source.servers.confirm({ name: robotOwner.server }),
        }),
      );
  }
}

function resultOf({ errors, keyring }: RobotSync, { needs }: DesiredRobots, { auditAt }: KeyringState): Result {
  const error = joinErrors(errors);
  if (error) throw error;
  return nextReconcile(keyring, needs ?? [], auditAt, Date.now());
}

/** Whether a namespace's keyring is worth storing with no robot in it. */
function hasNotes({ rejection, untrustedProjects, accounts }: Keyring, needs: readonly Need[]): boolean {
  return Boolean(rejection ?? untrustedProjects ?? (needs.length === 0 && accounts));
}

function accessOf({ spec: { serverURL, caBundle, inSecure, accessCredential } }: HarborServer): Keyring['access'] {
  return { serverURL, caBundle, inSecure, accessCredential };
}

/** For a server that was deleted: its access Secret went with it, or its robots have expired anyway. */
function isHopeless({ errors, keyring }: RobotSync): boolean {
  return (
    errors.some(({ reason }) => reason === NO_ACCESS) ||
    keyring.retired.every(({ expiresAt = 0 }) => expiresAt < Date.now())
  );
}
