import type { LabelSelector } from '../api/fields.ts';
import { MIRROR_POD_ANNOTATION } from '../api/rewrite.ts';
import { type AccountView, isMountable } from './accounts.ts';
import type { KubeObject, StringMap } from './objects.ts';
import { type ImageField, imageFieldsOf, originalsOf, pullSecretsOf } from './pod-images.ts';
import { type AccountSecret, missingSecrets } from './pod-secrets.ts';
import { accountNameOf, type Pod } from './pod.ts';
import { matchesSelector } from './selectors.ts';
import { hasRun, type ObservedPod, replacingControllerOf, stuckImagesOf } from './stuck-pod.ts';

/** A ReplicaSet, StatefulSet, DaemonSet or ReplicationController. */
export interface PodController extends KubeObject {
  readonly spec: {
    readonly replicas?: number;
    /** A ReplicationController's is a plain map of labels. */
    readonly selector?: LabelSelector | StringMap;
    readonly template: Pod;
    readonly ordinals?: { readonly start?: number };
    readonly updateStrategy?: { readonly rollingUpdate?: { readonly partition?: number } };
  };
  readonly status?: {
    readonly observedGeneration?: number;
    readonly currentRevision?: string;
    readonly updateRevision?: string;
  };
}

export interface RescueFacts {
  readonly pod: ObservedPod;
  /** The object that `replacingControllerOf` names, if there is one. */
  readonly controller: PodController | undefined;
  readonly account: Pick<AccountView, 'pullSecrets' | 'enforcesMountableSecrets'> | undefined;
  /** The delivered Secrets that exist, and that the account should list, with their logins that are still valid. */
  readonly secrets: readonly AccountSecret[];
  /** Whether `features.podSecrets` is on. */
  readonly hasPodSecrets: boolean;
  /** What rewriting would now make of the template's images. By default, what it made of this pod's. */
  readonly rewrites?: ReadonlyMap<string, string>;
}

export type NoRescueReason =
  | 'MirrorPod'
  | 'Terminating'
  | 'HasRun'
  | 'NotStuckOnPull'
  /** No delivered Secret that the pod lacks has a login for the image. */
  | 'LacksNoSecret'
  /** A bare pod, a Job's, or one of a controller that keyferry does not know. */
  | 'NotReplaceable'
  /** The controller is gone, is going, or wants no pods. */
  | 'NoSuccessor'
  /** The controller is not that of the pod's reference, or does not select the pod. */
  | 'NotOwned'
  | 'TemplateChanged'
  | 'SuccessorWouldLackSecret';

export interface Rescue {
  readonly is: 'evict';
  readonly image: string;
  /** What the successor would get for that image, and this pod lacks. */
  readonly secret: string;
  /** True if it would get that only from the webhook of `podSecrets`, which must then be working. */
  readonly needsWebhook: boolean;
}

export type RescueVerdict = Rescue | { readonly is: 'leave'; readonly reason: NoRescueReason };

/** Whether evicting this pod would get its image pulled, and lose nothing. */
export function judgeRescue(facts: RescueFacts): RescueVerdict {
  const { pod, controller, secrets } = facts;
  const reason =
    whyNotEvictable(pod) ?? (needsOf(stuckImagesOf(pod), pod, secrets).length > 0 ? undefined : 'LacksNoSecret');
  if (reason) return leave(reason);
  const reference = replacingControllerOf(pod);
  if (!reference) return leave('NotReplaceable');
  if (!controller || controller.metadata.deletionTimestamp || controller.spec.replicas === 0)
    return leave('NoSuccessor');
  if (controller.metadata.uid !== reference.uid || !selects(controller, pod)) return leave('NotOwned');
  if (reference.type.kind === 'StatefulSet' && !isRemadeFromTemplate(controller, pod)) return leave('TemplateChanged');
  return judgeSuccessor(facts, controller.spec.template);
}

/** The list that the API server gives a new pod, before any webhook. Even an entry with no name hides the account's. */
export function pullSecretsAtBirth(template: Pod, account: Pick<AccountView, 'pullSecrets'>): string[] {
  return template.spec.imagePullSecrets?.length
    ? pullSecretsOf(template)
    : account.pullSecrets.flatMap((name) => name ?? []);
}

function judgeSuccessor({ pod, account, secrets, hasPodSecrets, rewrites }: RescueFacts, template: Pod): RescueVerdict {
  if (!account) return leave('NoSuccessor');
  const [written, originals] = [
    new Map(imageFieldsOf(template).map(({ key, image }) => [key, image])),
    originalsOf(pod),
  ];
  const isPulledAgain = ({ key, image }: ImageField): boolean => {
    const next = written.get(key);
    if (next === undefined) return false;
    return rewrites ? (rewrites.get(next) ?? next) === image : next === (originals.get(key) ?? image);
  };
  const needs = needsOf(stuckImagesOf(pod).filter(isPulledAgain), pod, secrets);
  if (needs.length === 0 || accountNameOf(template) !== accountNameOf(pod)) return leave('TemplateChanged');

  const atBirth = pullSecretsAtBirth(template, account);
  const certain = needs.find(({ secret }) => atBirth.includes(secret));
  if (certain) return { is: 'evict', ...certain, needsWebhook: false };
  const appended = needs.find(({ secret }) => isMountable(account, secret));
  return hasPodSecrets && appended
    ? { is: 'evict', ...appended, needsWebhook: true }
    : leave('SuccessorWouldLackSecret');
}

function whyNotEvictable(pod: ObservedPod): NoRescueReason | undefined {
  if (pod.metadata.annotations?.[MIRROR_POD_ANNOTATION] !== undefined) return 'MirrorPod';
  if (pod.metadata.deletionTimestamp) return 'Terminating';
  if (hasRun(pod)) return 'HasRun';
  return stuckImagesOf(pod).length > 0 ? undefined : 'NotStuckOnPull';
}

function needsOf(
  fields: readonly ImageField[],
  pod: Pod,
  secrets: readonly AccountSecret[],
): Pick<Rescue, 'image' | 'secret'>[] {
  const listed = pullSecretsOf(pod);
  return fields.flatMap(({ image }) => missingSecrets([image], listed, secrets).map((secret) => ({ image, secret })));
}

function selects({ spec: { selector = {} } }: PodController, { metadata: { labels = {} } }: Pod): boolean {
  const isPlain = Object.values(selector).every((value) => typeof value === 'string');
  return matchesSelector(isPlain ? { matchLabels: selector as StringMap } : selector, labels);
}

/** During a rollout, a StatefulSet remakes some pods from its former revision, which its template does not show. */
function isRemadeFromTemplate({ metadata, spec, status = {} }: PodController, pod: ObservedPod): boolean {
  const { observedGeneration, currentRevision, updateRevision } = status;
  if (observedGeneration !== metadata.generation) return false;
  if (pod.metadata.labels?.['controller-revision-hash'] !== updateRevision) return false;
  const index = Number(pod.metadata.name.split('-').at(-1)) - (spec.ordinals?.start ?? 0);
  return currentRevision === updateRevision || index >= (spec.updateStrategy?.rollingUpdate?.partition ?? 0);
}

function leave(reason: NoRescueReason): RescueVerdict {
  return { is: 'leave', reason };
}
