import { isDeepStrictEqual } from 'node:util';
import { SECRET } from '../api/resource-type.ts';
import { needsPerson } from '../base/errors.ts';
import { cacheBehind } from '../kube/client/errors.ts';
import type { Result } from '../kube/controller/queue.ts';
import { changedOnAdmission, RepairLimiter } from '../kube/controller/repair-limiter.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import {
  type CopyAction,
  decideCopy,
  type ExistingSecret,
  isForeign,
  marksOf,
  type ObservedCopy,
  viewExistingSecret,
  whyNotAdoptable,
} from '../model/copies.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import { type Ref, refOf, type Secret } from '../model/objects.ts';
import { isSameResource, stampOf } from '../model/owner.ts';
import { dataFor, dataOf, type SecretContent } from '../model/secret-content.ts';
import type { CopyRemoval } from './copy-removal.ts';
import type { CopyReading } from './existing-secrets.ts';
import type { DeliveryState } from './state.ts';

export const FOREIGN_SECRET = 'ForeignSecret';

/** A Secret that has a credential to hold. */
interface Target {
  readonly ref: Ref;
  readonly secret: DesiredSecret;
  readonly content: SecretContent;
}

/** Gives a namespace one Secret that it should have. A former name stays fresh for as long as a pod lists it. */
export class CopyReconciler {
  readonly #runtime: Runtime;
  readonly #state: DeliveryState;
  readonly #removal: CopyRemoval;
  readonly #repairs = new RepairLimiter();
  /** What each copy last held. Writing that again is a repair. */
  readonly #delivered = new Map<string, DesiredSecret>();

  constructor(runtime: Runtime, state: DeliveryState, removal: CopyRemoval) {
    this.#runtime = runtime;
    this.#state = state;
    this.#removal = removal;
    runtime.onStepDown(() => this.#delivered.clear());
  }

  async reconcile(key: string): Promise<Result> {
    const ref = refOf(key);
    const former = this.#state.formerSecret(ref);
    const inUseForMs = former && (await this.#removal.stillInUseFor(ref));
    this.#state.noticeExpiry(ref);
    // Asked again, since looking at pods takes a while.
    const secret = this.#state.claims.at(ref) ?? (inUseForMs ? this.#state.formerSecret(ref) : undefined);
    if (secret?.content && this.#state.secrets.knows(ref)) {
      await this.#deliver(key, { ref, secret, content: secret.content });
      this.#repairs.assertSettled(key);
    } else if (!secret?.content) {
      this.#delivered.delete(key);
      if (!secret || !inUseForMs) await this.#removal.removeIfUnwanted(ref);
    }
    return inUseForMs ? { againAfterMs: inUseForMs } : 'done';
  }

  wasDelivered(key: string, secret: DesiredSecret): boolean {
    return isSameDelivery(this.#delivered.get(key), secret);
  }

  async #deliver(key: string, target: Target): Promise<void> {
    const [state, { ref, secret, content }] = [this.#state, target];
    const existing = state.secrets.cache.get(ref);
    if (existing?.is === 'foreign' && !secret.adopts) return;
    const { observed, live } = existing ? await this.#observe(target, existing) : {};
    const action = decideCopy(observed, secret, content);
    if (action === 'none') return void this.#delivered.set(key, secret);
    if (state.isHeldBy(secret.owner, ref.namespace))
      return isSameResource(secret.owner, existing?.owner) ? undefined : this.#removal.removeIfUnwanted(ref);
    if (state.isKeptOff(secret, existing?.owner, ref.namespace)) return;

    const write = async (): Promise<void> => {
      const stored = state.secrets.remember(await this.#write(target, action, { observed, live }), content);
      this.#delivered.set(key, secret);
      if (decideCopy(stored, secret, content) !== 'none') throw changedOnAdmission(`write Secret ${ref.name}`);
      this.#runtime.log.about({ kind: SECRET.kind, ...ref }).debug('delivered', { action, source: secret.owner.name });
    };
    if (!this.wasDelivered(key, secret)) return write();
    return this.#repairs.repair(key, { action: `keep Secret ${ref.name}`, conflict: conflictOver(observed) }, write);
  }

  /** A renewal needs no read if the copy has not changed since we last saw it, and a patch will do. */
  async #observe({ ref, secret, content }: Target, existing: ExistingSecret): Promise<Partial<CopyReading>> {
    const { secrets } = this.#state;
    const observed = existing.is === 'foreign' ? undefined : secrets.observedAt(ref);
    const action = observed && decideCopy(observed, secret, content);
    if (action === 'none' || (action === 'patch' && observed?.keys && content.missing.length === 0))
      return { observed };
    const reading = await secrets.read(ref, content);
    if (reading && isForeign(reading.live)) {
      const cause = secret.adopts && whyNotAdoptable(reading.live, content);
      if (cause) throw needsPerson(`adopt Secret ${ref.name}`, cause, FOREIGN_SECRET);
      if (!secret.adopts) throw cacheBehind(`write Secret ${ref.name}`);
    }
    return reading ?? {};
  }

  /** Then the administrator's access is withdrawn, and none of its logins stands in for one that is missing. */
  #takesFromAdministrator({ ref, secret }: Target): boolean {
    const holder = this.#state.secrets.cache.get(ref)?.owner;
    const isAdministrators = holder && this.#state.resourcesOf(holder)?.type.scope === 'Cluster';
    return isAdministrators === true && secret.owner.namespace !== undefined;
  }

  async #write(target: Target, action: CopyAction, { observed, live }: Partial<CopyReading>): Promise<Secret> {
    const [{ writer }, { ref, secret, content }] = [this.#runtime, target];
    const data = dataFor(content, this.#takesFromAdministrator(target) ? undefined : live?.data);
    const keepsLogins = !isDeepStrictEqual(data, dataOf(content));
    const { labels, annotations } = marksOf(
      ref,
      { ...secret, content, keepsLogins },
      live ? viewExistingSecret(live) : this.#state.secrets.cache.get(ref),
    );
    if (observed && action === 'patch') {
      const keys = observed.keys ?? Object.keys(live?.data ?? {});
      return writer.patch(SECRET, ref, {
        metadata: {
          resourceVersion: observed.resourceVersion,
          labels,
          annotations,
          // With its owner, removing the old tool would take the Secret along.
          ...(secret.adopts && { ownerReferences: null }),
        },
        data: { ...Object.fromEntries(keys.map((key) => [key, null])), ...data },
      });
    }
    // It was made immutable or given another type, which no patch can fix.
    if (live) await writer.delete(SECRET, live.metadata);
    const metadata = {
      ...ref,
      labels: { ...live?.metadata.labels, ...labels },
      annotations: Object.fromEntries(
        Object.entries({ ...live?.metadata.annotations, ...annotations }).filter(
          (entry): entry is [string, string] => entry[1] !== null,
        ),
      ),
    };
    return writer.create(SECRET, { metadata, type: content.type, data });
  }
}

function isSameDelivery(before: DesiredSecret | undefined, { owner, content }: DesiredSecret): boolean {
  return before !== undefined && before.content?.digest === content?.digest && stampOf(before.owner) === stampOf(owner);
}

function conflictOver(observed: ObservedCopy | undefined): string {
  // A deletion leaves no field manager behind.
  if (!observed) return "another client keeps deleting it; the API server's audit log shows which";
  return `${observed.rival ?? 'another client'} keeps rewriting it`;
}
