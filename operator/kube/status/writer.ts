import { isDeepStrictEqual } from 'node:util';
import type { ResourceType } from '../../api/resource-type.ts';
import {
  type CommonStatus,
  type Condition,
  MAX_FAILURES,
  SELECTS_NOTHING,
  type StatusWarning,
} from '../../api/status.ts';
import { formatTime, truncate } from '../../base/text.ts';
import { readyOf, type StatusResource } from '../../model/conditions.ts';
import type { Client } from '../client/client.ts';
import { hasCode } from '../client/errors.ts';
import type { Events } from './events.ts';

const ATTEMPTS = 5;
const MAX_MESSAGE_LENGTH = 2048;

export type Verdict = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

/** The verdict for Ready. */
export type Readiness = Omit<Verdict, 'type'>;

export const SUSPENDED: Readiness = {
  status: 'Unknown',
  reason: 'Suspended',
  message: 'Nothing is renewed, repaired or removed while suspended',
};

/** A status as a controller decides it: whole, but without generations and transition times. */
export type StatusDraft<Status> = Omit<Status, keyof CommonStatus> & {
  readonly conditions: readonly Verdict[];
  /** Each new one is also an Event. */
  readonly warnings?: readonly StatusWarning[] | undefined;
};

/** The one way that status gets written. */
export class StatusWriter {
  readonly #client: Client;
  readonly #events: Events;

  constructor(client: Client, events: Events) {
    this.#client = client;
    this.#events = events;
  }

  /** Writes only a change, retries on conflict, and records an Event when Ready has news. Returns what is stored. */
  async write<Resource extends StatusResource>(
    type: ResourceType,
    judged: Resource,
    draft: StatusDraft<NonNullable<Resource['status']>>,
  ): Promise<Resource> {
    let current = judged;
    for (let attempt = 1; ; attempt += 1) {
      const status = completeStatus(draft, current.status, judged.metadata.generation, Date.now());
      if (isDeepStrictEqual(status, current.status)) return current;
      try {
        const patch = [{ op: 'add', path: '/status', value: status }];
        const stored = await this.#client.patchAt<Resource>(type, current.metadata, patch, { subresource: 'status' });
        this.#announce(type, stored, current.status);
        return stored;
      } catch (error) {
        const live =
          hasCode(error, 409) && attempt < ATTEMPTS && (await this.#client.get<Resource>(type, judged.metadata));
        if (!live || live.metadata.uid !== judged.metadata.uid) throw error;
        current = live;
      }
    }
  }

  #announce(type: ResourceType, { metadata, status }: StatusResource, previous: CommonStatus | undefined): void {
    for (const warning of status?.warnings ?? []) {
      const isNews = !previous?.warnings?.some(({ message }) => message === warning.message);
      if (isNews) this.#events.record(type, metadata, { type: 'Warning', ...warning });
    }
    const [ready, before] = [readyOf(status), readyOf(previous)];
    if (!ready || ready.status === 'Unknown') return;
    if (ready.status === before?.status && ready.reason === before.reason) return;
    const { reason, message } = ready;
    const isFine = ready.status === 'True' && reason !== SELECTS_NOTHING;
    this.#events.record(type, metadata, { type: isFine ? 'Normal' : 'Warning', reason, message });
  }
}

/** Stamps the generation, and moves a condition's transition time only when its status changes. */
export function completeStatus(
  draft: StatusDraft<CommonStatus>,
  previous: CommonStatus | undefined,
  observedGeneration: number | undefined,
  now: number,
): CommonStatus {
  const conditions = draft.conditions.map((verdict) => {
    const before = previous?.conditions?.find(({ type, status }) => type === verdict.type && status === verdict.status);
    const lastTransitionTime = before?.lastTransitionTime ?? formatTime(now);
    return {
      ...verdict,
      message: truncate(verdict.message, MAX_MESSAGE_LENGTH),
      observedGeneration,
      lastTransitionTime,
    };
  });
  const warnings = draft.warnings?.length
    ? draft.warnings
        .slice(0, MAX_FAILURES)
        .map(({ reason, message }) => ({ reason, message: truncate(message, MAX_MESSAGE_LENGTH) }))
    : undefined;
  // Through JSON, so that an undefined field compares as it will be stored: absent.
  return JSON.parse(JSON.stringify({ ...draft, observedGeneration, conditions, warnings })) as CommonStatus;
}
