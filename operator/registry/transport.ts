import { DOCKER_HUB, DOCKER_HUB_API } from '../api/registry-hosts.ts';
import { HttpClient } from '../http/client.ts';
import { tlsFor } from '../http/tls.ts';

/** Where the registry that images call by this name answers. */
export function registryOriginOf(host: string): string {
  return `https://${host === DOCKER_HUB ? DOCKER_HUB_API : host}`;
}

/** For a few requests to a host that has no settings of its own. */
export function transportFor(url: URL): HttpClient {
  return new HttpClient(new URL(url.origin), { ...tlsFor({}), keepAlive: false });
}
