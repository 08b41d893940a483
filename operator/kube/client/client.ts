import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { OPERATOR_NAME } from '../../api/names.ts';
import { apiVersionOf, type ResourceType } from '../../api/resource-type.ts';
import { asOperatorError, redact } from '../../base/errors.ts';
import { parseJsonAs } from '../../base/json.ts';
import { keyOf, type KubeObject, type Metadata, type Ref } from '../../model/objects.ts';
import { type ListMetadata, parseJson, readLines, readList } from './bodies.ts';
import { type Congestion, SLOW_MS } from './congestion.ts';
import type { ApiResponse, Sender } from './connection-pool.ts';
import { ApiError, credentialsIn, unlessMissing } from './errors.ts';
import { type Location, nameSelector, pathOf, type Query } from './paths.ts';

const DEFAULT_TIMEOUT_MS = 15_000;
/** The API server holds a page whole and gives it a minute, which this many of the largest objects fit into. */
const PAGE_SIZE = 200;
const PAGE_TIMEOUT_MS = 65_000;
const MAX_RETRY_AFTER_MS = 60_000;
const JSON_TYPE = 'application/json';
const METADATA_TYPE = `${JSON_TYPE};as=PartialObjectMetadata;g=meta.k8s.io;v=v1`;
const METADATA_LIST_TYPE = `${JSON_TYPE};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1`;

export interface ClientOptions {
  readonly timeoutMs?: number;
  /** The field manager of its writes. */
  readonly manager?: string;
  /** Called just before each write. It throws to stop it. */
  readonly guardWrite?: () => void;
  /** Asked for each request, which its signal aborts. */
  readonly signal?: () => AbortSignal | undefined;
  /** A page of a list up to this size is held whole: faster, for a program with memory to spare. */
  readonly wholePageBytes?: number;
  /** Hears how the API server is coping. */
  readonly congestion?: Congestion;
}

/** Which objects of a type to list or watch. */
export interface Selection {
  readonly namespace?: string;
  readonly name?: string;
  readonly labelSelector?: string;
  /** Not beside `name`, which is one too. */
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
}

export interface ListOptions {
  readonly signal?: AbortSignal;
  /** Gets the list's resourceVersion, after its last item. */
  readonly onVersion?: (resourceVersion: string) => void;
}

export interface WatchEvent<T> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: T;
}

export interface WatchOptions {
  readonly resourceVersion: string;
  /** The server ends the watch after this long. If it has not a little later, the watch has stalled and fails. */
  readonly seconds: number;
  readonly signal: AbortSignal;
}

export interface ApiResource {
  readonly name: string;
  readonly kind: string;
  readonly namespaced: boolean;
}

/** An object to create. Its type gives it `apiVersion` and `kind`. */
export interface Draft {
  readonly metadata?: Partial<Metadata> & { readonly generateName?: string };
  readonly [field: string]: unknown;
}

interface ApiCall {
  readonly verb: keyof typeof METHODS;
  readonly type: ResourceType;
  readonly at: Location;
  readonly query?: Query;
  readonly body?: object;
  readonly contentType?: string;
  readonly accept?: string;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal | undefined;
}

const refusalBody = z.object({ reason: z.string().optional(), message: z.string() });

const METHODS = {
  discover: 'GET',
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
};

/** The Kubernetes API as plain JSON: fields that we do not know pass through. */
export class Client {
  readonly #pool: Sender;
  readonly #options: ClientOptions;

  constructor(pool: Sender, options: ClientOptions = {}) {
    this.#pool = pool;
    this.#options = options;
  }

  /** Reads the live object. Undefined if there is none. */
  get<T extends KubeObject>(type: ResourceType, ref: Ref): Promise<T | undefined> {
    return unlessMissing(this.#call<T>({ verb: 'get', type, at: ref }));
  }

  /** The same, for its metadata alone. */
  getMetadata(type: ResourceType, ref: Ref): Promise<KubeObject | undefined> {
    return unlessMissing(this.#call({ verb: 'get', type, at: ref, accept: METADATA_TYPE }));
  }

  /** Lists live objects, and holds one at a time. */
  async *stream<T extends KubeObject>(
    type: ResourceType,
    selection: Selection = {},
    { signal, onVersion }: ListOptions = {},
  ): AsyncIterable<T> {
    const accept = selection.metadataOnly ? METADATA_LIST_TYPE : JSON_TYPE;
    const call: ApiCall = {
      verb: 'list',
      type,
      at: { namespace: selection.namespace },
      accept,
      signal,
      timeoutMs: PAGE_TIMEOUT_MS,
    };
    let page: ListMetadata | undefined;
    try {
      do {
        const query = { ...selectorsOf(selection), limit: String(PAGE_SIZE), continue: page?.continue };
        page = yield* readList<T>(await this.#open({ ...call, query }), this.#options.wholePageBytes);
      } while (page.continue);
    } catch (error) {
      throw asOperatorError(error, describe(call));
    }
    onVersion?.(page.resourceVersion);
  }

  /** Holds them all, so it is not for what tenants can write. */
  list<T extends KubeObject>(type: ResourceType, selection: Selection = {}): Promise<T[]> {
    return Array.fromAsync(this.stream<T>(type, selection));
  }

  /** Yields events until the server ends the watch. */
  async *watch<T extends KubeObject>(
    type: ResourceType,
    selection: Selection,
    { resourceVersion, seconds, signal }: WatchOptions,
  ): AsyncIterable<WatchEvent<T>> {
    const query = { watch: 'true', allowWatchBookmarks: 'true', timeoutSeconds: String(seconds), resourceVersion };
    const call: ApiCall = {
      verb: 'watch',
      type,
      at: { namespace: selection.namespace },
      query: { ...selectorsOf(selection), ...query },
      accept: selection.metadataOnly ? METADATA_TYPE : JSON_TYPE,
      timeoutMs: seconds * 1250 + 1000,
      signal,
    };
    let response: ApiResponse | undefined;
    try {
      response = await this.#open(call);
      for await (const line of readLines(response)) {
        const event = parseJson<WatchEvent<T> | { type: 'ERROR'; object: ApiError }>(line);
        if (event.type === 'ERROR') throw new ApiError(describe(call), event.object);
        yield event;
      }
    } catch (error) {
      throw asOperatorError(error, describe(call));
    } finally {
      response?.body.destroy();
    }
  }

  create<T>(type: ResourceType, draft: Draft): Promise<T> {
    const body = { apiVersion: apiVersionOf(type), kind: type.kind, ...draft };
    return this.#call({ verb: 'create', type, at: draft.metadata ?? {}, body });
  }

  /** Posts to a subresource, such as an account's `token`. */
  createBelow<T>(type: ResourceType, at: Required<Location>, body: object, query: Query = {}): Promise<T> {
    return this.#call({ verb: 'create', type, at, body, query });
  }

  /** Replaces the object, if it still has the same resourceVersion. */
  update<T extends KubeObject>(type: ResourceType, object: T): Promise<T> {
    const body = { apiVersion: apiVersionOf(type), kind: type.kind, ...object };
    return this.#call({ verb: 'update', type, at: object.metadata, body });
  }

  /** A JSON merge patch. With `metadata.resourceVersion` in it, it applies to that version alone. */
  patch<T extends KubeObject>(type: ResourceType, ref: Ref, patch: object): Promise<T> {
    return this.#call({ verb: 'patch', type, at: ref, body: patch, contentType: 'application/merge-patch+json' });
  }

  /** A JSON patch, for this very version of the object. */
  patchAt<T extends KubeObject>(
    type: ResourceType,
    metadata: Metadata,
    operations: readonly object[],
    { subresource, dryRun }: { readonly subresource?: string; readonly dryRun?: 'All' } = {},
  ): Promise<T> {
    const body = [{ op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion }, ...operations];
    const [at, contentType] = [{ ...metadata, subresource }, 'application/json-patch+json'];
    return this.#call({ verb: 'patch', type, at, query: { dryRun }, body, contentType });
  }

  /** The resources of a group and version. Undefined if it is not served. */
  async discover(api: Pick<ResourceType, 'group' | 'version'>): Promise<ApiResource[] | undefined> {
    const type = { ...api, kind: apiVersionOf(api), plural: '' };
    return (await unlessMissing(this.#call<{ resources: ApiResource[] }>({ verb: 'discover', type, at: {} })))
      ?.resources;
  }

  /** Deletes this very version of the object. One that is gone already is no error. */
  async delete(
    type: ResourceType,
    object: Ref & Pick<Metadata, 'uid'> & { readonly resourceVersion?: string },
  ): Promise<void> {
    const preconditions = { uid: object.uid, resourceVersion: object.resourceVersion };
    await unlessMissing(this.#call({ verb: 'delete', type, at: object, body: { preconditions } }));
  }

  async #call<T>(call: ApiCall): Promise<T> {
    try {
      return parseJson(await text((await this.#open(call)).body));
    } catch (error) {
      throw asOperatorError(error, describe(call));
    }
  }

  async #open(call: ApiCall): Promise<ApiResponse> {
    const method = METHODS[call.verb];
    const startedAt = performance.now();
    const response = await this.#pool.send({
      method,
      path: pathOf(
        call.type,
        call.verb === 'create' && !call.at.subresource ? { namespace: call.at.namespace } : call.at,
        call.query,
      ),
      // The API server takes the field manager's name from the user agent.
      headers: {
        'user-agent': this.#options.manager ?? OPERATOR_NAME,
        accept: call.accept ?? JSON_TYPE,
        'content-type': call.contentType ?? JSON_TYPE,
      },
      body: call.body && JSON.stringify(call.body),
      timeoutMs: call.timeoutMs ?? this.#options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      signal: call.signal ?? this.#options.signal?.(),
      guard: method === 'GET' ? undefined : this.#options.guardWrite,
    });
    if (response.status >= 300) throw await this.#refusal(call, response);
    this.#options.congestion?.onAnswer(performance.now() - startedAt);
    return response;
  }

  async #refusal(call: ApiCall, { status: code, retryAfter, body }: ApiResponse): Promise<ApiError> {
    // A proxy's own page says nothing that the code does not.
    const status = parseJsonAs(refusalBody, await text(body));
    const retryAfterMs = Math.min(MAX_RETRY_AFTER_MS, Number(retryAfter) * 1000) || undefined;
    // Flow control answers in plain text. A Status is about this request alone, such as a webhook's.
    if (code === 429 && !status) this.#options.congestion?.onThrottled(retryAfterMs ?? SLOW_MS);
    const message = redact(status?.message ?? `HTTP ${code}`, credentialsIn(call.type, call.body));
    return new ApiError(describe(call), { code, reason: status?.reason, message }, retryAfterMs);
  }
}

export type ReadClient = Pick<Client, 'get' | 'getMetadata' | 'stream' | 'list' | 'discover'>;

function selectorsOf({ name, labelSelector, fieldSelector }: Selection): Query {
  return { labelSelector, fieldSelector: name === undefined ? fieldSelector : nameSelector(name) };
}

function describe({ verb, type, at: { namespace, name } }: ApiCall): string {
  if (name !== undefined) return `${verb} ${type.kind} ${keyOf({ namespace, name })}`;
  return `${verb} ${type.plural || type.kind}${namespace === undefined ? '' : ` in ${namespace}`}`;
}
