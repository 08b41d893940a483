import { isDeepStrictEqual } from 'node:util';
import type * as z from 'zod';
import { ANNOTATIONS, LABELS, labelsForRole, selectorForRole } from '../../api/names.ts';
import { SECRET } from '../../api/resource-type.ts';
import { OperatorError } from '../../base/errors.ts';
import { intern } from '../../base/intern.ts';
import { parseJsonAs } from '../../base/json.ts';
import { digestOf } from '../../base/text.ts';
import { decodeData, encodeData, type Metadata, type Ref, type Secret } from '../../model/objects.ts';
import { type Owner, ownerOf, stampOf } from '../../model/owner.ts';
import type { Informer } from '../cache/informer.ts';
import { hasCode } from '../client/errors.ts';
import type { Runtime } from '../controller/runtime.ts';

const TYPE = 'keyferry.io/master';
const DATA_KEY = 'credentials.json';

export interface Master<Payload> extends Pick<Metadata, 'name' | 'namespace' | 'uid' | 'resourceVersion'> {
  readonly owner: Owner | undefined;
  /** Undefined if the Secret is damaged. The source then issues anew. */
  readonly payload: Payload | undefined;
}

/**
 * One kind's master Secrets, in the operator's namespace: the only place from which a credential is read back.
 * The source chooses each one's key and payload, which may also be a record that tenants must not be able to write.
 */
export class Masters<Payload> {
  readonly #runtime: Runtime;
  readonly #kind: string;
  readonly #hashBits: number;
  readonly #secrets: Informer<Secret, Master<Payload>>;

  /** Tenants choose their own keys, and could look for one with another's name, so theirs take more `hashBits`. */
  constructor(runtime: Runtime, kind: string, schema: z.ZodType<Payload>, hashBits: 48 | 128 = 48) {
    this.#hashBits = hashBits;
    this.#runtime = runtime;
    this.#kind = kind;
    this.#secrets = runtime.informers.start({
      type: SECRET,
      namespace: runtime.namespace,
      labelSelector: `${selectorForRole('master')},${LABELS.sourceKind}=${kind}`,
      view: (secret: Secret) => viewMaster(secret, schema),
    });
    // A follower's watch may have lagged. As leader, it would mint again, or deliver an old token over a newer one.
    runtime.onTakeover(() => this.#secrets.refresh());
  }

  get synced(): Promise<void> {
    return this.#secrets.synced;
  }

  get(key: string): Master<Payload> | undefined {
    return this.#secrets.get(this.#refOf(key));
  }

  all(): Master<Payload>[] {
    return this.#secrets.all();
  }

  /** Looks masters up by other keys than their own. */
  index(keysOf: (master: Master<Payload>) => Iterable<string>): (key: string) => ReadonlySet<Master<Payload>> {
    return this.#secrets.index(keysOf);
  }

  /** For a master that went or was damaged, the listener gets what it last held. */
  onChange(listener: (owner: Owner | undefined, payload: Payload | undefined) => void): void {
    this.#secrets.onChange((_, before, after) =>
      listener(after?.owner ?? before?.owner, after?.payload ?? before?.payload),
    );
  }

  /** Writes only a change. */
  async write(key: string, owner: Owner, payload: Payload): Promise<void> {
    const before = this.get(key);
    const text = JSON.stringify(payload);
    if (isDeepStrictEqual([before?.owner, before?.payload], [owner, JSON.parse(text)])) return;
    const { reader, writer } = this.#runtime;
    const ref = this.#refOf(key);
    const metadata = {
      labels: { ...labelsForRole('master'), [LABELS.sourceKind]: this.#kind },
      annotations: {
        [ANNOTATIONS.source]: stampOf(owner),
        ...(owner.namespace && { [ANNOTATIONS.sourceNamespace]: owner.namespace }),
      },
    };
    const data = encodeData({ [DATA_KEY]: text });
    const patch = (resourceVersion: string): Promise<Secret> =>
      writer.patch(SECRET, ref, { metadata: { ...metadata, resourceVersion }, data });
    const create = async (): Promise<Secret> => {
      try {
        return await writer.create(SECRET, { metadata: { ...ref, ...metadata }, type: TYPE, data });
      } catch (error) {
        // A master that lost its labels is out of our watch's sight, and would be in the way for ever.
        const live = hasCode(error, 409) ? await reader.get<Secret>(SECRET, ref) : undefined;
        const isInSight = Object.entries(metadata.labels).every(
          ([label, value]) => live?.metadata.labels?.[label] === value,
        );
        if (live?.type !== TYPE || isInSight) throw error;
        return patch(live.metadata.resourceVersion);
      }
    };

    this.#secrets.remember(await (before ? patch(before.resourceVersion) : create()).catch(blameMaster));
  }

  /** Removes a master if the guard, which is `CrdWatcher.mayRemove` for its owner, lets it. */
  async remove(key: string, mayRemove: (owner: Owner) => Promise<boolean>): Promise<void> {
    const master = this.get(key);
    if (master?.owner && (await mayRemove(master.owner))) await this.#runtime.writer.delete(SECRET, master);
  }

  #refOf(key: string): Ref {
    const readable = key
      .toLowerCase()
      .replaceAll(/[^a-z0-9]+/g, '-')
      .slice(0, 40);
    return {
      namespace: this.#runtime.namespace,
      name: `master-${readable}-${digestOf([this.#kind, key]).slice(0, this.#hashBits / 4)}`,
    };
  }
}

/** The API server's own reason, such as Forbidden, would not say in a status what was forbidden. */
function blameMaster(error: unknown): never {
  if (!(error instanceof OperatorError) || error.remedy === 'waiting') throw error;
  throw new OperatorError('store the credential', error.message, {
    remedy: error.remedy,
    reason: 'MasterWriteFailed',
    retryAfterMs: error.retryAfterMs,
  });
}

function viewMaster<Payload>({ metadata, data }: Secret, schema: z.ZodType<Payload>): Master<Payload> {
  const { name, namespace, uid, resourceVersion, annotations } = metadata;
  const [stamped, home] = [
    intern(ownerOf(annotations?.[ANNOTATIONS.source])),
    annotations?.[ANNOTATIONS.sourceNamespace],
  ];
  const owner = stamped && home ? { ...stamped, namespace: home } : stamped;
  return { name, namespace, uid, resourceVersion, owner, payload: parseJsonAs(schema, decodeData(data)[DATA_KEY]) };
}
