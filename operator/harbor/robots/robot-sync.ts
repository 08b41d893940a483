import { asOperatorError, needsPerson, OperatorError } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { Need, SuppliedNeed } from '../../model/harbor/assignment.ts';
import {
  deletionTime,
  type Expectation,
  isDue,
  isSupplied,
  type Keyring,
  type RobotLogin,
  meets,
  overlapEnd,
  rejectionOf,
  retire,
  type Robot,
} from '../../model/harbor/keyring.ts';
import type { RobotMark } from '../../model/harbor/naming.ts';
import type { HarborClient } from '../client/client.ts';
import { type ProjectTrust, UNTRUSTED_PROJECT } from './project-trust.ts';
import { deleteOurRobot, findOurRobot, issueRobot, refuseIfDisabled } from './robots.ts';
import { verifySupplied } from './supplied.ts';

/** A tenant gets a new robot with each change of project. Beyond this many, old ones have no overlap. */
const MAX_RETIRED = 5;

export interface RobotSyncParts {
  readonly mark: RobotMark;
  readonly log: Log;
  readonly onIssued: () => void;
  readonly harbor: <T>(work: (client: HarborClient) => Promise<T>) => Promise<T>;
  /** Called as soon as there is a new password, which Harbor will not show again. */
  readonly save: (keyring: Keyring) => Promise<void>;
}

export interface RobotSyncOptions {
  readonly expectation: Expectation;
  readonly days: number;
  readonly trust: ProjectTrust;
  /** Whether to ask Harbor about logins that look fine, in case somebody changed them there. */
  readonly isAudit: boolean;
  readonly passwordFor: (need: SuppliedNeed) => Promise<string>;
}

/**
 * One reconcile of a keyring. A rotation is three steps, each stored before the next begins: a new robot into the
 * keyring, the keyring into the Secret, and after an overlap the old robot out of Harbor. So a crash costs nothing
 * but a robot that nobody uses, which the next rotation finds by its description.
 */
export class RobotSync {
  readonly errors: OperatorError[] = [];
  keyring: Keyring;
  readonly #parts: RobotSyncParts;

  constructor(keyring: Keyring, parts: RobotSyncParts) {
    this.keyring = keyring;
    this.#parts = parts;
  }

  /** Takes the logins out of use that are no longer wanted, and has robots in forbidden projects deleted at once. */
  drop(isUnwanted: (held: RobotLogin) => boolean, mayHold: (project: string) => boolean): void {
    const keyring = retire(this.keyring, isUnwanted);
    const retired = keyring.retired.map((robot, at, all) =>
      mayHold(robot.project) && all.length - at <= MAX_RETIRED ? robot : { ...robot, deleteAt: 0 },
    );
    this.keyring = { ...keyring, retired };
  }

  async provide(needs: readonly Need[], options: RobotSyncOptions): Promise<void> {
    if (!needs.some((need) => need.is === 'supplied' && rejectionOf(this.keyring, need))) {
      this.keyring = { ...this.keyring, rejection: undefined };
    }
    const { host, namespaceUid } = options.expectation;
    this.keyring = retire(this.keyring, (held) => isSupplied(held) && held.namespaceUid !== namespaceUid);
    this.#keepUntrusted((project) => needs.some((need) => need.project === project));
    for (const need of needs.filter(({ is }) => is !== 'retained')) {
      const held = this.keyring.logins.find((one) => meets(one, need));
      await this.#attempt(() =>
        need.is === 'supplied' ? this.#verify(need, held, options) : this.#renew(need, held, options),
      );
    }
    // Robots on a Harbor that is no longer named are out of reach, and on this one their ids are others'.
    this.keyring = { ...this.keyring, retired: this.keyring.retired.filter((robot) => (robot.host ?? host) === host) };
  }

  /** Call it once the newest logins are in the Secret. */
  startOverlaps(now: number): void {
    const retired = this.keyring.retired.map((robot) => ({
      ...robot,
      deleteAt: robot.deleteAt ?? overlapEnd(robot, now),
    }));
    this.keyring = { ...this.keyring, retired };
  }

  async deleteRetired(now: number): Promise<void> {
    const { harbor, mark, log } = this.#parts;
    for (const robot of this.keyring.retired.filter((one) => deletionTime(one) <= now)) {
      await this.#attempt(async () => {
        await harbor((client) => deleteOurRobot(client, robot, mark));
        this.keyring = { ...this.keyring, retired: this.keyring.retired.filter((one) => one !== robot) };
        log.info('deleted a robot', { robot: robot.name });
      });
    }
  }

  async #renew(
    need: Need,
    held: RobotLogin | undefined,
    { expectation, days, isAudit, trust }: RobotSyncOptions,
  ): Promise<void> {
    const { harbor, mark, log, save } = this.#parts;
    if (held && !isDue(held, expectation, Date.now()) && (!isAudit || (await this.#stillWorks(held)))) return;

    // An administrator chose a granted project, whoever owns it. A public cache that is in use has no login to show it.
    const isVouchedFor = need.is === 'granted' || this.keyring.publicProjects?.includes(need.project);
    const request = { need, mark, expectation, days, held, trust: isVouchedFor ? undefined : trust };
    const { login, predecessors } = await harbor((client) => issueRobot(client, request)).catch((error: unknown) => {
      if (error instanceof OperatorError && error.reason === UNTRUSTED_PROJECT) this.#noteUntrusted(need.project);
      throw error;
    });
    this.#keepUntrusted((project) => project !== need.project);
    const { logins, retired, ...rest } = retire(this.keyring, (one) => one === held);
    const isFormerTenants = held !== undefined && held.namespaceUid !== expectation.namespaceUid;
    const isNews = ({ id, name }: Robot): boolean => !retired.some((one) => one.id === id && one.name === name);
    this.keyring = {
      ...rest,
      logins: [...logins, ...(login ? [login] : [])],
      retired: [...retired, ...predecessors.filter(isNews)].map((robot) =>
        isFormerTenants ? { ...robot, deleteAt: 0 } : robot,
      ),
    };
    if (need.is === 'proxy') this.#notePublic(need.project, !login);
    if (!login) return;
    log.info('created a robot', { robot: login.name });
    this.#parts.onIssued();
    await save(this.keyring);
  }

  #noteUntrusted(project: string): void {
    this.keyring = { ...this.keyring, untrustedProjects: [...new Set(this.keyring.untrustedProjects).add(project)] };
  }

  #keepUntrusted(isKept: (project: string) => boolean): void {
    const kept = this.keyring.untrustedProjects?.filter(isKept);
    this.keyring = { ...this.keyring, untrustedProjects: kept?.length ? kept : undefined };
  }

  #notePublic(project: string, isPublic: boolean): void {
    const others = this.keyring.publicProjects?.filter((name) => name !== project) ?? [];
    this.keyring = { ...this.keyring, publicProjects: [...others, ...(isPublic ? [project] : [])].toSorted() };
  }

  #stillWorks(held: RobotLogin): Promise<boolean> {
    return this.#parts.harbor(async (client) => {
      const found = await findOurRobot(client, held);
      refuseIfDisabled(found);
      const isUnchanged = found?.name === held.name && (found.expires_at ?? Infinity) >= (held.expiresAt ?? 0);
      // Nothing but a login shows that somebody has refreshed its secret.
      return isUnchanged && client.acceptsLogin({ username: held.name, password: held.password });
    });
  }

  async #verify(
    need: SuppliedNeed,
    held: RobotLogin | undefined,
    { expectation, isAudit, passwordFor }: RobotSyncOptions,
  ): Promise<void> {
    const password = await passwordFor(need);
    const isSame = held?.password === password && held.host === expectation.host;
    if (isSame && !isAudit && Date.now() < (held.expiresAt ?? Infinity)) return;

    const verdict = await this.#parts.harbor((client) => verifySupplied(client, need, password, expectation.host));
    if (typeof verdict === 'string') {
      // A login that Harbor once accepted stays: the refusal may be Harbor's bad moment, or a typo in a new password.
      if (!held)
        this.keyring = {
          ...this.keyring,
          rejection: { project: need.project, robotId: need.robotId, message: verdict },
        };
      throw needsPerson('use the supplied robot', verdict, 'RobotRejected');
    }
    const login = {
      ...verdict,
      namespaceUid: expectation.namespaceUid,
      issuedAt: isSame ? held.issuedAt : verdict.issuedAt,
    };
    this.keyring = {
      ...this.keyring,
      rejection: undefined,
      logins: [...this.keyring.logins.filter((one) => !isSupplied(one)), login],
    };
  }

  /** One project's failure does not keep another from being served. */
  async #attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.errors.push(asOperatorError(error, 'reconcile a Harbor robot'));
    }
  }
}
