import type { RootLog } from '../../base/log.ts';
import type { KubeObject } from '../../model/objects.ts';
import type { Client } from '../client/client.ts';
import { pathOf } from '../client/paths.ts';
import { Informer, type InformerOptions } from './informer.ts';
import { Reflector } from './reflector.ts';

/** After this many watch lengths with no sign of life, a restart is the better hope. */
const STALE_AFTER_WATCHES = 5;

/** Starts informers, and knows how all of them are doing. Those that select the same objects share one watch. */
export class Informers {
  readonly #client: Client;
  readonly #log: RootLog;
  readonly #watchSeconds: number;
  readonly #reflectors = new Map<string, Reflector<KubeObject>>();
  readonly #running = new Set<Pick<Informer<KubeObject, unknown>, 'synced' | 'stop' | 'isStopped'>>();

  constructor(client: Client, log: RootLog, watchSeconds: number) {
    this.#client = client;
    this.#log = log;
    this.#watchSeconds = watchSeconds;
  }

  /** Joining a watch that is running already makes it list again, so start shared informers with the process. */
  start<Wire extends KubeObject, View>(options: InformerOptions<Wire, View>): Informer<Wire, View> {
    const { type, namespace, name, labelSelector, fieldSelector, metadataOnly = false, isOptional = false } = options;
    const log = this.#log.about({ kind: type.kind, namespace, name });
    const deps = { client: this.#client, log, watchSeconds: this.#watchSeconds };
    const key = JSON.stringify([
      pathOf(type, { namespace }),
      name,
      labelSelector,
      fieldSelector,
      metadataOnly,
      isOptional,
    ]);
    const known = this.#reflectors.get(key);
    const reflector = known?.isInUse ? known : this.#addReflector(key, new Reflector(options, deps));
    const informer = new Informer(options, reflector as Reflector<Wire>, deps);
    this.#running.add(informer);
    return informer;
  }

  /** Resolves when every informer has its first list, also those that were started because of what others listed. */
  async synced(): Promise<void> {
    // A Set's iterator also reaches what is added meanwhile.
    for (const informer of this.#running) await informer.synced;
  }

  get watches(): number {
    return this.#reflectors.size;
  }

  get areLive(): boolean {
    const limitMs = STALE_AFTER_WATCHES * this.#watchSeconds * 1000;
    return this.#reflectors.values().every(({ silentForMs }) => silentForMs < limitMs);
  }

  stop(): void {
    for (const informer of this.#running) informer.stop();
  }

  #addReflector(key: string, reflector: Reflector<KubeObject>): Reflector<KubeObject> {
    this.#reflectors.set(key, reflector);
    void reflector.ended.then(() => {
      if (this.#reflectors.get(key) === reflector) this.#reflectors.delete(key);
      for (const informer of this.#running) if (informer.isStopped) this.#running.delete(informer);
    });
    return reflector;
  }
}
