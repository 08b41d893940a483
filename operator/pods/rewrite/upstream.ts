import { LRUCache } from 'lru-cache';
import { pause } from '../../base/async.ts';
import type { BasicAuth } from '../../base/basic-auth.ts';
import { asOperatorError, OperatorError } from '../../base/errors.ts';
import { digestOf } from '../../base/text.ts';
import type { Rewrite } from '../../model/image-routes.ts';
import { type Lookup, lookUpImage } from '../../registry/oci-client.ts';
import type { Registries } from '../../registry/registries.ts';
import { InFlightLimiter } from '../../serving/in-flight-limiter.ts';

const MAX_ENTRIES = 5000;
const MAX_ENTRIES_PER_NAMESPACE = 250;
const MAX_IN_FLIGHT_PER_NAMESPACE = 64;
const TTL_MS = { found: 300_000, missing: 30_000, blocked: 30_000, failed: 10_000 };

type UpstreamResult =
  | Exclude<Lookup, { is: 'refused' | 'throttled' }>
  | { readonly is: 'failed'; readonly error: OperatorError };

interface CachedCheck {
  /** The namespace that started the check. Others with the same login share its result. */
  readonly namespace: string;
  readonly result: Promise<UpstreamResult>;
}

/** Checks whether a registry has an image. A check continues after its caller's deadline, and its result is cached. */
export class UpstreamChecks {
  readonly #registries: Registries;
  readonly #timeoutMs: number;
  readonly #platformCache = new LRUCache<string, readonly string[]>({ max: MAX_ENTRIES });
  readonly #inFlight = new InFlightLimiter(MAX_IN_FLIGHT_PER_NAMESPACE);
  /** Each namespace's keys in the cache, oldest first. */
  readonly #keysByNamespace = new Map<string, Set<string>>();
  readonly #cache = new LRUCache<string, CachedCheck>({
    max: MAX_ENTRIES,
    ttl: TTL_MS.found,
    dispose: ({ namespace }, key) => {
      const keys = this.#keysByNamespace.get(namespace);
      keys?.delete(key);
      if (keys?.size === 0) this.#keysByNamespace.delete(namespace);
    },
  });

  constructor(registries: Registries, timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
    this.#registries = registries;
  }

  /** Throws if there is no clear answer by the deadline, which is from `performance.now()`. */
  async check(
    namespace: string,
    rewrite: Rewrite,
    account: BasicAuth | undefined,
    deadline: number,
  ): Promise<'found' | 'missing' | 'blocked'> {
    const waiting = new AbortController();
    const result = await Promise.race([
      this.#resultOf(namespace, rewrite, account),
      pause(Math.max(0, deadline - performance.now()), waiting.signal),
    ]);
    waiting.abort();
    if (!result) throw failure(rewrite, 'the registry has not answered in time');
    if (result.is === 'failed') throw result.error;
    if (result.is !== 'found') return result.is;
    const hasAll = (rewrite.route.platforms ?? []).every((platform) => result.platforms?.includes(platform) ?? true);
    return hasAll ? 'found' : 'missing';
  }

  clearCache(): void {
    this.#cache.clear();
  }

  #resultOf(namespace: string, rewrite: Rewrite, account: BasicAuth | undefined): Promise<UpstreamResult> {
    // The login is part of the key, since another login may see other images.
    const key = digestOf([rewrite.image, needsPlatforms(rewrite), account?.username, account?.password]);
    const cached = this.#cache.get(key);
    if (cached) return cached.result;
    const result = this.#inFlight.tryRun(namespace, 1, () => this.#lookUp(rewrite, account));
    if (!result) throw failure(rewrite, 'too many checks are under way for this namespace');
    this.#store(key, { namespace, result });
    return result;
  }

  /** A namespace at its limit evicts its own oldest entry, so it cannot flush the cache. */
  #store(key: string, check: CachedCheck): void {
    const keys = this.#keysByNamespace.get(check.namespace) ?? new Set();
    const [oldest] = keys;
    if (oldest !== undefined && keys.size >= MAX_ENTRIES_PER_NAMESPACE) this.#cache.delete(oldest);
    this.#cache.set(key, check);
    this.#keysByNamespace.set(check.namespace, keys.add(key));
    void check.result.then((result) => {
      if (this.#cache.peek(key) === check) this.#cache.set(key, check, { ttl: ttlOf(result) });
    });
  }

  async #lookUp(rewrite: Rewrite, account: BasicAuth | undefined): Promise<UpstreamResult> {
    try {
      const transport = this.#registries.transportTo(rewrite.reference.host);
      if (!transport) throw failure(rewrite, 'its host is not an address');
      const lookup = await lookUpImage(transport, rewrite.reference, account, {
        timeoutMs: this.#timeoutMs,
        realmTransport: this.#registries.realmTransportOf(rewrite.reference.host),
        ...(needsPlatforms(rewrite) && { platformCache: this.#platformCache }),
      });
      if (lookup.is === 'throttled') throw rateLimited(rewrite, lookup.retryAfterMs);
      if (lookup.is === 'refused') throw failure(rewrite, `the registry refuses the login with HTTP ${lookup.status}`);
      return lookup;
    } catch (error) {
      return { is: 'failed', error: asOperatorError(error, `check ${rewrite.image}`) };
    }
  }
}

function needsPlatforms({ route }: Rewrite): boolean {
  return Boolean(route.platforms?.length);
}

/** A failure is remembered for as long as the registry asks, within bounds. */
function ttlOf(result: UpstreamResult): number {
  const askedMs = result.is === 'failed' ? (result.error.retryAfterMs ?? 0) : 0;
  return Math.max(TTL_MS[result.is], Math.min(askedMs, TTL_MS.found));
}

function rateLimited({ image }: Rewrite, retryAfterMs: number | undefined): OperatorError {
  const cause = 'the registry limits the rate of requests (HTTP 429)';
  return new OperatorError(`check ${image}`, cause, { remedy: 'retry', reason: 'RateLimited', retryAfterMs });
}

function failure({ image }: Rewrite, cause: string): OperatorError {
  return new OperatorError(`check ${image}`, cause, { remedy: 'retry', reason: 'UpstreamCheckFailed' });
}
