import type { KindDeclaration } from '../../operator/api/declaration.ts';
import type { ResourceType } from '../../operator/api/resource-type.ts';
import type { ReadClient, Selection } from '../../operator/kube/client/client.ts';
import type { KubeObject } from '../../operator/model/objects.ts';
import type { ReadProgress } from '../progress.ts';
import { FORBIDDEN, streamIfInstalled, unlessForbidden } from '../reads.ts';
import type { Unseen } from './report.ts';

type ListedType = ResourceType & Partial<Pick<KindDeclaration, 'scope' | 'otherVersions'>>;

/** Reads with the caller's rights, and notes each refusal. It has no way to write. */
export class PlanReader {
  /** Where a caller who may not read the whole cluster may yet be allowed to. */
  readonly ownNamespaces: readonly string[];
  readonly #client: ReadClient;
  readonly #progress: ReadProgress;
  readonly #unseen = new Map<string, Unseen>();

  constructor(client: ReadClient, progress: ReadProgress, ownNamespaces: readonly string[]) {
    this.#client = client;
    this.#progress = progress;
    this.ownNamespaces = [...new Set(ownNamespaces)];
  }

  get unseen(): Unseen[] {
    return [...this.#unseen.keys()].sort().flatMap((request) => this.#unseen.get(request) ?? []);
  }

  /** After a list: whether it covered this namespace or, with none, the cluster. */
  hasSeen({ plural }: ResourceType, namespace?: string): boolean {
    const unseen = this.#unseen.get(`list ${plural}`);
    return !unseen || (namespace !== undefined && unseen.except.includes(namespace));
  }

  async attempt<T>(
    request: string,
    consequence: string,
    read: (client: ReadClient) => Promise<T>,
  ): Promise<T | typeof FORBIDDEN> {
    const result = await unlessForbidden(read(this.#client));
    if (result === FORBIDDEN) this.#unseen.set(request, { request, except: [], consequence });
    return result;
  }

  /** Hands on each object that the caller may list. A kind that is not installed has none. */
  async list<T extends KubeObject>(
    type: ListedType,
    { consequence, ...selection }: Selection & { readonly consequence: string },
    take: (object: T) => void,
  ): Promise<void> {
    const listIn = async (namespace: string | undefined): Promise<void> => {
      const objects = streamIfInstalled<T>(this.#client, type, { ...selection, namespace });
      for await (const object of this.#progress.count(type.plural, objects)) take(object);
    };
    if ((await unlessForbidden(listIn(selection.namespace))) !== FORBIDDEN) return;
    const except: string[] = [];
    for (const namespace of type.scope === 'Cluster' || selection.namespace ? [] : this.ownNamespaces)
      if ((await unlessForbidden(listIn(namespace))) !== FORBIDDEN) except.push(namespace);
    const request = `list ${type.plural}`;
    if (!this.#unseen.has(request)) this.#unseen.set(request, { request, except, consequence });
  }
}
