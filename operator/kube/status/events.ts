import { OPERATOR_NAME } from '../../api/names.ts';
import { apiVersionOf, EVENT, type ResourceType } from '../../api/resource-type.ts';
import { messageOf } from '../../base/errors.ts';
import type { RootLog } from '../../base/log.ts';
import { digestOf, formatTime, truncate } from '../../base/text.ts';
import type { Metadata } from '../../model/objects.ts';
import type { Client } from '../client/client.ts';

const MAX_MESSAGE_LENGTH = 1024;
/** Events last an hour, so a warning that still holds is looked for, and recorded again, this often. */
export const REMINDER_MS = 600_000;

type Involved = Pick<Metadata, 'name' | 'namespace' | 'uid'>;

export interface Occurrence {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** Records Events. Callers report changes and not states, so nothing repeats. */
export class Events {
  readonly #client: Client;
  readonly #log: RootLog;

  constructor(client: Client, log: RootLog) {
    this.#client = client;
    this.#log = log;
  }

  /** Does not wait and does not fail: an Event is a courtesy. */
  record(type: ResourceType, object: Involved, occurrence: Occurrence): void {
    const { namespace, prefix } = placeFor(object);
    this.#client
      .create(EVENT, { metadata: { namespace, generateName: prefix }, ...eventOf(type, object, occurrence) })
      .catch((error: unknown) => {
        const about = { kind: type.kind, namespace: object.namespace, name: object.name };
        this.#log.about(about).warn('could not record an Event', { error: messageOf(error) });
      });
  }

  /** For a state that no status holds. Nothing is written while the same Event is there, whoever recorded it. */
  async recordOnce(type: ResourceType, object: Involved, occurrence: Occurrence): Promise<void> {
    const { namespace, prefix } = placeFor(object);
    const metadata = { namespace, name: prefix + digestOf([object.uid, occurrence]).slice(0, 12) };
    if (!(await this.#client.get(EVENT, metadata)))
      await this.#client.create(EVENT, { metadata, ...eventOf(type, object, occurrence) });
  }
}

function placeFor({ namespace, name }: Involved): { namespace: string; prefix: string } {
  // Kubernetes keeps the Events of cluster-scoped objects in `default`.
  return { namespace: namespace ?? 'default', prefix: `${name.slice(0, 50).replace(/[.-]+$/, '')}-` };
}

function eventOf(type: ResourceType, { namespace, name, uid }: Involved, occurrence: Occurrence): object {
  const now = formatTime(Date.now());
  return {
    involvedObject: { apiVersion: apiVersionOf(type), kind: type.kind, namespace, name, uid },
    ...occurrence,
    message: truncate(occurrence.message, MAX_MESSAGE_LENGTH),
    source: { component: OPERATOR_NAME },
    reportingComponent: OPERATOR_NAME,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}
