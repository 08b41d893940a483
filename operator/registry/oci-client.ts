import * as z from 'zod';
import type { CallOptions } from '../base/async.ts';
import { type BasicAuth, basicAuthorization } from '../base/basic-auth.ts';
import { parseJsonAs } from '../base/json.ts';
import type { HttpClient, HttpResponse } from '../http/client.ts';
import type { Reference } from './reference.ts';

const MAX_REDIRECTS = 3;
const INDEX_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
];
const IMAGE_TYPES = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
];
const ACCEPT = [...INDEX_TYPES, ...IMAGE_TYPES].join(', ');

const platform = z.object({ os: z.string(), architecture: z.string(), variant: z.string().optional() });
const manifest = z.object({
  schemaVersion: z.number(),
  manifests: z.array(z.object({ platform: platform.optional() })).optional(),
});
const tokenAnswer = z.object({ token: z.string().optional(), access_token: z.string().optional() });

export type Lookup =
  /** `platforms` is undefined for a single manifest, which does not name its own, and where they were not asked for. */
  | { readonly is: 'found'; readonly platforms: readonly string[] | undefined }
  | { readonly is: 'missing' }
  | { readonly is: 'refused'; readonly status: number }
  /** It has the image, and a policy forbids the pull: in Harbor, one on vulnerabilities or signatures. */
  | { readonly is: 'blocked' }
  | { readonly is: 'throttled'; readonly retryAfterMs: number | undefined };

export interface LookupOptions extends CallOptions {
  /** Lets the registry name an HTTPS token service on another host, as Docker Hub does. It throws to refuse one. */
  readonly realmTransport?: ((realm: URL) => HttpClient) | undefined;
  /** Within the same host. By default, true. */
  readonly followsRedirects?: boolean;
  /** Asks for an index's platforms. They are kept here by digest, so that each index is read once. */
  readonly platformCache?: {
    get(key: string): readonly string[] | undefined;
    set(key: string, platforms: readonly string[]): unknown;
  };
}

/**
 * Asks one registry for an image's manifest, as a container runtime would. It throws if there is no clear answer.
 * It uses HEAD wherever that can answer, since Docker Hub counts each GET as a pull, also through a cache.
 * It contacts no other host unless `realmTransport` lets it, and it quotes nothing that the registry sent.
 */
export async function lookUpImage(
  transport: HttpClient,
  image: Reference,
  login: BasicAuth | undefined,
  { platformCache, ...options }: LookupOptions,
): Promise<Lookup> {
  const session = new ManifestSession(transport, image, login, options);
  const head = await session.request('HEAD');
  if (![200, 405, 501].includes(head.status)) return lookupFrom(head);
  if (hasType(head, platformCache ? IMAGE_TYPES : [...IMAGE_TYPES, ...INDEX_TYPES]))
    return { is: 'found', platforms: undefined };
  const knownKey = platformKeyOf(image, head);
  const known = knownKey && platformCache?.get(knownKey);
  if (known) return { is: 'found', platforms: known };

  const answer = await session.request('GET');
  const [lookup, key] = [lookupFrom(answer), platformKeyOf(image, answer)];
  if (key && lookup.is === 'found' && lookup.platforms) platformCache?.set(key, lookup.platforms);
  return lookup;
}

/** The requests for one manifest, which share a login. */
class ManifestSession {
  readonly #transport: HttpClient;
  readonly #image: Reference;
  readonly #login: BasicAuth | undefined;
  readonly #options: LookupOptions;
  #authorization: string | undefined;

  constructor(transport: HttpClient, image: Reference, login: BasicAuth | undefined, options: LookupOptions) {
    this.#transport = transport;
    this.#image = image;
    this.#login = login;
    this.#options = options;
  }

  /** Answers a challenge once. Returns the token service's own answer if that turns the login down. */
  async request(method: 'HEAD' | 'GET'): Promise<HttpResponse> {
    const image = this.#image;
    const path = `/v2/${image.path}/manifests/${image.digest ?? image.tag ?? 'latest'}`;
    const first = await this.#send(method, path);
    if (first.status !== 401 || this.#authorization) return first;

    this.#authorization = this.#login && basicAuthorization(this.#login);
    const tokenUrl = tokenUrlOf(first.headers['www-authenticate'] ?? '', image);
    if (tokenUrl === undefined) return this.#authorization ? this.#send(method, path) : first;
    return (await this.#logIn(tokenUrl)) ?? this.#send(method, path);
  }

  /** Returns a refusal, or nothing. */
  async #logIn(realm: URL): Promise<HttpResponse | undefined> {
    const isElsewhere = realm.protocol === 'https:' && realm.origin !== this.#transport.url.origin;
    const granted = await this.#send(
      'GET',
      realm.href,
      isElsewhere ? this.#options.realmTransport?.(realm) : undefined,
    );
    if ([401, 403, 429].includes(granted.status)) return granted;
    const { token, access_token: accessToken } = parseJsonAs(tokenAnswer, granted.text) ?? {};
    if (!token && !accessToken) throw new Error(`its token service answered HTTP ${granted.status} with no token`);
    this.#authorization = `Bearer ${token || accessToken}`;
    return undefined;
  }

  async #send(method: string, location: string, via = this.#transport, hops = 0): Promise<HttpResponse> {
    const { followsRedirects = true, timeoutMs, signal } = this.#options;
    const url = URL.parse(location, via.url.href);
    if (url?.origin !== via.url.origin) throw new Error('it points to another host, which keyferry does not contact');
    const headers = { accept: ACCEPT, ...(this.#authorization && { authorization: this.#authorization }) };
    const answer = await via.send({ method, path: url.pathname + url.search, headers, timeoutMs, signal });
    const isRedirect = answer.status >= 300 && answer.status < 400;
    const next = isRedirect && followsRedirects && hops < MAX_REDIRECTS && answer.headers.location;
    return next ? this.#send(method, next, via, hops + 1) : answer;
  }
}

function hasType({ headers }: HttpResponse, types: readonly string[]): boolean {
  return types.includes(headers['content-type']?.split(';')[0] ?? '');
}

/** With the host, since a digest is only that registry's word. */
function platformKeyOf({ host }: Reference, { headers }: HttpResponse): string | undefined {
  const digest = String(headers['docker-content-digest']);
  return /^sha\d{3}:[a-f0-9]{64,128}$/.test(digest) ? `${host}@${digest}` : undefined;
}

function tokenUrlOf(challenge: string, { path }: Reference): URL | undefined {
  if (!/^Bearer /i.test(challenge)) return undefined;
  const parameter = (name: string): string | undefined => new RegExp(`[ ,]${name}="([^"]*)"`, 'i').exec(challenge)?.[1];
  const url = URL.parse(parameter('realm') ?? '');
  if (!url) throw new Error('its challenge names no token service');
  url.searchParams.set('service', parameter('service') ?? '');
  url.searchParams.set('scope', `repository:${path}:pull`);
  return url;
}

function lookupFrom({ status, headers, text }: HttpResponse): Lookup {
  if (status === 404) return { is: 'missing' };
  if (status === 412) return { is: 'blocked' };
  if (status === 429) return { is: 'throttled', retryAfterMs: Number(headers['retry-after']) * 1000 || undefined };
  // ECR says 400 to a token from another region.
  if ([400, 401, 403].includes(status)) return { is: 'refused', status };
  const found = status === 200 && parseJsonAs(manifest, text);
  if (!found) throw new Error(`it answered HTTP ${status} with no manifest`);
  const platforms = found.manifests?.flatMap(({ platform: one }) =>
    one ? [`${one.os}/${one.architecture}`, `${one.os}/${one.architecture}/${one.variant}`] : [],
  );
  return { is: 'found', platforms };
}
