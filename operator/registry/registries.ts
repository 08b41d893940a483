import { LRUCache } from 'lru-cache';
import { compareText, digestOf } from '../base/text.ts';
import { HttpClient } from '../http/client.ts';
import { tlsFor, type Trust } from '../http/tls.ts';
import type { LookupOptions } from './oci-client.ts';
import { canonicalHost } from './reference.ts';
import { registryOriginOf, transportFor } from './transport.ts';

/** A cluster-scoped resource that delivers logins. */
export interface LoginSource {
  readonly kind: string;
  readonly name: string;
}

/** A registry that an administrator named in a cluster-scoped resource. */
export interface KnownRegistry extends Trust {
  /** As images name it. */
  readonly host: string;
  /** By default, HTTPS on that host. */
  readonly url?: URL | undefined;
  /** Whether it may name a token service on another host. */
  readonly trustsRealm?: boolean | undefined;
  readonly loginSource?: LoginSource;
}

/** The registries that may have this host, which is in lower case. It may return others too. */
type RegistryFinder = (host: string) => readonly KnownRegistry[];

/** The only registries that keyferry contacts about an image. */
export class Registries {
  readonly #finders: RegistryFinder[] = [];
  readonly #transports = new LRUCache<string, HttpClient>({ max: 100 });

  add(finder: RegistryFinder): void {
    this.#finders.push(finder);
  }

  /** The resources that have logins for a host, whichever namespaces they serve. */
  loginSourcesFor(host: string): LoginSource[] {
    const wanted = canonicalHost(host);
    const known = this.#candidatesFor(host).filter((registry) => canonicalHost(registry.host) === wanted);
    const sources = known.flatMap(({ loginSource }) => loginSource ?? []);
    const byKey = new Map(sources.map((source) => [`${source.kind}/${source.name}`, source]));
    return [...byKey.values()].sort((a, b) => compareText(a.name, b.name));
  }

  /** Undefined for a host that no administrator named. */
  transportTo(host: string): HttpClient | undefined {
    const known = this.#find(host);
    const url = known && (known.url ?? URL.parse(registryOriginOf(known.host)));
    if (!url) return undefined;
    const key = digestOf(known);
    const transport = this.#transports.get(key) ?? new HttpClient(url, tlsFor(known));
    this.#transports.set(key, transport);
    return transport;
  }

  /** For `lookUpImage`. */
  realmTransportOf(host: string): LookupOptions['realmTransport'] {
    return this.#find(host)?.trustsRealm ? transportFor : undefined;
  }

  #candidatesFor(host: string): KnownRegistry[] {
    return this.#finders.flatMap((find) => find(host.toLowerCase()));
  }

  /** If several name one host, the first with a URL wins, or else the first of all. */
  #find(host: string): KnownRegistry | undefined {
    const known = this.#candidatesFor(host).filter((registry) => registry.host === host.toLowerCase());
    return known.find(({ url }) => url) ?? known[0];
  }
}
