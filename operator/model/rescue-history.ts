import * as z from 'zod';
import { parseJsonAs } from '../base/json.ts';
import { formatTime } from '../base/text.ts';

/** A controller that fails to create a pod tries again within 17 minutes. */
const SUCCESSOR_WINDOW_MS = 3_600_000;
/** The record is written again only once this much of its window has passed. */
const EXTEND_AFTER_MS = 600_000;
/** About 60 KB of an annotation. */
const MAX_RECORDS = 500;

const time = z.iso.datetime();
const storedHistory = z.record(z.string(), z.object({ from: time, until: time }));

/** Pods of the controller that were created within it count as successors of pods that we evicted. */
export interface RescueWindow {
  readonly from: string;
  readonly until: string;
}

export interface PendingSibling {
  readonly name: string;
  readonly createdAt: number;
  readonly pullSecrets: readonly string[];
}

export interface PlannedRescue {
  /** The account's annotation. A tenant who spoils it has only its own pods evicted once more. */
  readonly history: string | undefined;
  /** The window that this leader last stored. It counts even if something has removed it from the annotation. */
  readonly remembered?: RescueWindow | undefined;
  readonly controllerUid: string;
  readonly secret: string;
  /** The controller's Pending pods. */
  readonly pods: readonly PendingSibling[];
  readonly hasPendingPods: (controllerUid: string) => boolean;
  readonly now: number;
}

export type HistoryVerdict =
  /** A successor came without the Secret, so more evictions would not help. */
  | { readonly is: 'failed'; readonly successor: string }
  | { readonly is: 'wait'; readonly forMs: number }
  /** `history`, which holds the new `window`, must be stored before the eviction, unless it is undefined. */
  | { readonly is: 'proceed'; readonly history: string | undefined; readonly window?: RescueWindow };

/** Keeps rescue from looping where something unforeseen, such as another webhook, keeps the Secret off new pods. */
export function consultHistory(rescue: PlannedRescue): HistoryVerdict {
  const { controllerUid, secret, pods, hasPendingPods, now } = rescue;
  const windows = parseHistory(rescue.history);
  const key = `${controllerUid}/${secret}`;
  const known = rescue.remembered ?? windows.get(key);
  const lacking = pods.filter(({ pullSecrets }) => !pullSecrets.includes(secret));
  const successor = known && lacking.find(({ createdAt }) => covers(known, createdAt));
  if (successor) return { is: 'failed', successor: successor.name };

  const leftMs = known ? Date.parse(known.until) - now : 0;
  if (leftMs > SUCCESSOR_WINDOW_MS - EXTEND_AFTER_MS) return { is: 'proceed', history: undefined };
  // Creation times have whole seconds, and a successor must not share one with a pod that was there before.
  const forMs = Math.max(...lacking.map(({ createdAt }) => createdAt)) + 1000 - now;
  if (forMs > 0) return { is: 'wait', forMs };

  for (const [other, { until }] of windows)
    if (Date.parse(until) < now && !hasPendingPods(other.split('/')[0] ?? '')) windows.delete(other);
  const from = known && leftMs > 0 ? known.from : formatTime(now);
  const window = { from, until: formatTime(now + SUCCESSOR_WINDOW_MS) };
  windows.set(key, window);
  if (windows.size > MAX_RECORDS) return { is: 'wait', forMs: EXTEND_AFTER_MS };
  return { is: 'proceed', history: JSON.stringify(Object.fromEntries(windows)), window };
}

function parseHistory(annotation: string | undefined): Map<string, RescueWindow> {
  return new Map(Object.entries(parseJsonAs(storedHistory, annotation) ?? {}));
}

function covers({ from, until }: RescueWindow, at: number): boolean {
  return Date.parse(from) <= at && at <= Date.parse(until);
}
