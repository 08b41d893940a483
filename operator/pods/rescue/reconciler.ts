import { LRUCache } from 'lru-cache';
import { ANNOTATIONS } from '../../api/names.ts';
import { POD, SERVICE_ACCOUNT } from '../../api/resource-type.ts';
import { compareText } from '../../base/text.ts';
import type { Result } from '../../kube/controller/queue.ts';
import { REMINDER_MS } from '../../kube/status/events.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import { refOf } from '../../model/objects.ts';
import { missingSecrets } from '../../model/pod-secrets.ts';
import { consultHistory, type RescueWindow } from '../../model/rescue-history.ts';
import { judgeRescue, type NoRescueReason, type Rescue } from '../../model/rescue.ts';
import { replacingControllerOf } from '../../model/stuck-pod.ts';
import { evict, isWebhookCalled } from './eviction.ts';
import { type LiveRescueFacts, readFacts, type RescueParts, usableSecrets } from './facts.ts';
import type { PendingPod } from './pending-pods.ts';

/** Between two evictions in one namespace. */
const EVICTION_INTERVAL_MS = 1000;
/** A pod on a lost node never finishes terminating, and must not hold up its siblings for good. */
const TERMINATION_PATIENCE_MS = 60_000;
const WEBHOOK_RETRY_MS = 5000;
/** Controllers are not watched, so one that would not help is read again this often. */
const REVIEW_MS = 300_000;
/** Any other reason to leave a pod holds for its siblings too. */
const OF_ONE_POD: readonly NoRescueReason[] = ['HasRun', 'NotStuckOnPull', 'NotOwned', 'TemplateChanged'];

/** Evicts at most one pod of a controller, whose key is `namespace/UID`. */
export class RescueReconciler {
  readonly #parts: RescueParts;
  readonly #podsOf: (key: string) => ReadonlySet<PendingPod>;
  readonly #recentNamespaces = new LRUCache<string, true>({ max: 10_000, ttl: EVICTION_INTERVAL_MS });
  /** By `namespace/UID/Secret`. A webhook or a deploy tool may keep removing the account's annotation. */
  readonly #windows = new LRUCache<string, RescueWindow>({ max: 10_000 });

  constructor(parts: RescueParts, podsOf: (key: string) => ReadonlySet<PendingPod>) {
    this.#parts = parts;
    this.#podsOf = podsOf;
    parts.runtime.onStepDown(() => this.#windows.clear());
  }

  async reconcile(key: string): Promise<Result> {
    const namespace = this.#parts.delivered.namespaces.get({ name: refOf(key).namespace ?? '' });
    const pods = [...this.#podsOf(key)];
    const candidates = namespace ? this.#candidatesAmong(pods, namespace) : [];
    if (!namespace || candidates.length === 0) return 'done';
    const terminatingMs = Math.max(...pods.map(({ goneBy = 0 }) => goneBy)) + TERMINATION_PATIENCE_MS - Date.now();
    const waitMs = Math.max(terminatingMs, this.#recentNamespaces.getRemainingTTL(namespace.name));
    if (waitMs > 0) return { againAfterMs: waitMs };

    for (const candidate of candidates) {
      const facts = await readFacts(this.#parts, candidate, namespace);
      const verdict = judgeRescue(facts);
      if (verdict.is === 'evict') return this.#rescue(facts, verdict);
      if (!OF_ONE_POD.includes(verdict.reason)) break;
    }
    return { againAfterMs: REVIEW_MS };
  }

  /** From the caches alone, so that a pod which lacks nothing of ours costs no request. The oldest comes first. */
  #candidatesAmong(pods: readonly PendingPod[], namespace: NamespaceView): PendingPod[] {
    const { delivered } = this.#parts;
    const stuck = pods.filter(({ stuckImages, goneBy }) => stuckImages.length > 0 && goneBy === undefined);
    return [...Map.groupBy(stuck, ({ account }) => account)]
      .flatMap(([name, ofAccount]) => {
        const account = delivered.accounts.get({ namespace: namespace.name, name }) ?? { name, isOptedOut: false };
        const secrets = usableSecrets(delivered, account, namespace);
        return ofAccount.filter(({ stuckImages, pullSecrets }) => missingSecrets(stuckImages, pullSecrets, secrets)[0]);
      })
      .sort((a, b) => a.createdAt - b.createdAt || compareText(a.name, b.name));
  }

  async #rescue({ pod, storedAccount }: LiveRescueFacts, { image, secret, needsWebhook }: Rescue): Promise<Result> {
    const { writer, events, metrics, log } = this.#parts.runtime;
    const { namespace = '', name } = pod.metadata;
    const controller = replacingControllerOf(pod);
    if (!controller || !storedAccount) return 'done';
    const { type, uid } = controller;
    const windowKey = `${namespace}/${uid}/${secret}`;
    const past = consultHistory({
      history: storedAccount.metadata.annotations?.[ANNOTATIONS.rescues],
      remembered: this.#windows.get(windowKey),
      controllerUid: uid,
      secret,
      pods: [...this.#podsOf(`${namespace}/${uid}`)],
      hasPendingPods: (other) => this.#podsOf(`${namespace}/${other}`).size > 0,
      now: Date.now(),
    });
    if (past.is === 'wait') return { againAfterMs: past.forMs };
    if (past.is === 'failed') {
      const message = `Pod ${past.successor} was created without the pull Secret ${secret} after an eviction, so no more pods are evicted. Look for a webhook that changes imagePullSecrets, then delete the Pending pods.`;
      await events.recordOnce(type, { ...controller, namespace }, { type: 'Warning', reason: 'RescueFailed', message });
      return { againAfterMs: REMINDER_MS };
    }
    if (needsWebhook && !(await isWebhookCalled(writer, pod))) return { againAfterMs: WEBHOOK_RETRY_MS };

    // Stored first, so that no crash can leave an eviction that the next leader does not know of.
    if (past.history !== undefined) {
      const { resourceVersion } = storedAccount.metadata;
      const metadata = { resourceVersion, annotations: { [ANNOTATIONS.rescues]: past.history } };
      await writer.patch(SERVICE_ACCOUNT, storedAccount.metadata, { metadata });
      this.#windows.set(windowKey, past.window);
    }
    await evict(writer, pod).finally(() => this.#recentNamespaces.set(namespace, true));
    const message = `Evicted pod ${name}: it lacks the pull Secret ${secret} for ${image}, which its successor will have.`;
    events.record(POD, pod.metadata, { type: 'Normal', reason: 'Rescued', message });
    metrics.count('podRescues', { kind: type.kind });
    log.about({ kind: POD.kind, namespace, name }).info('evicted a pod that lacks a pull Secret', { secret });
    return { againAfterMs: EVICTION_INTERVAL_MS };
  }
}
