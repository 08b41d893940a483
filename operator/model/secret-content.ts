import { LRUCache } from 'lru-cache';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { registryKeyOf } from '../api/registry-hosts.ts';
import { intern } from '../base/intern.ts';
import { parseJsonAs } from '../base/json.ts';
import { compareText, digestOf } from '../base/text.ts';
import { dockerConfigKeyFor } from '../registry/docker-config.ts';
import type { Login } from '../registry/logins.ts';
import { decodeData, encodeData, type StringMap } from './objects.ts';

export const PULL_SECRET_TYPE = 'kubernetes.io/dockerconfigjson';
const CONFIG_KEY = '.dockerconfigjson';

/** In `missing`: those of a login whose source cannot be read, which may be any that no other login serves. */
export const UNKNOWN_REGISTRIES = '';

const MAX_REGISTRY_LENGTH = 150;

const dockerConfig = z.object({ auths: z.record(z.string(), z.unknown()) });

/** Data is three times the size of its logins, and thousands of resources each need theirs only now and then. */
const recentData = new LRUCache<SecretContent, StringMap>({
  max: 32,
  memoMethod: ({ textOf, logins }) => encodeData(textOf(logins)),
});

/** A Secret's payload, shared by all its copies. */
export interface SecretContent {
  readonly type: string;
  readonly labels: StringMap;
  readonly textOf: (logins: readonly Login[]) => StringMap;
  readonly digest: string;
  readonly logins: readonly Login[];
  /** Registries that are wanted, and for which there is no valid login now. A copy keeps what it has for them. */
  readonly missing: readonly string[];
  readonly expiresAt: number | undefined;
}

export function secretContent(
  type: string,
  textOf: SecretContent['textOf'],
  logins: readonly Login[],
  { labels = {}, missing = [] }: Partial<Pick<SecretContent, 'labels' | 'missing'>> = {},
): SecretContent {
  const expiries = logins.flatMap(({ expiresAt }) => expiresAt ?? []);
  return {
    type,
    labels: intern(labels),
    textOf,
    digest: digestOf([textOf(logins), missing]),
    logins,
    missing: intern(missing),
    expiresAt: expiries.length > 0 ? Math.min(...expiries) : undefined,
  };
}

export function pullSecretContent(logins: readonly Login[], missing: readonly string[] = []): SecretContent {
  return secretContent(PULL_SECRET_TYPE, pullSecretText, logins, { missing });
}

/** Values are base64. */
export function dataOf(content: SecretContent): StringMap {
  return recentData.memo(content);
}

/**
 * The data for one copy. A lost master Secret must not cost a namespace a login that still works, so the copy keeps its
 * own entries for the missing registries. They go back where they came from, and nowhere else.
 */
export function dataFor(content: SecretContent, existing: StringMap | undefined): StringMap {
  const [data, { logins, missing }] = [dataOf(content), content];
  if (missing.length === 0 || !existing) return data;
  const { auths = {} } = parseJsonAs(dockerConfig, decodeData(existing)[CONFIG_KEY]) ?? {};
  const [absent, served] = [missing.map(registryKeyOf), logins.map(({ registry }) => registryKeyOf(registry))];
  const isKept = (registry: string): boolean =>
    absent.includes(registry) || (absent.includes(UNKNOWN_REGISTRIES) && !served.includes(registry));
  const kept = Object.entries(auths).filter(([key]) => isKept(registryKeyOf(key)));
  const keptRegistries = new Set(kept.map(([key]) => registryKeyOf(key)));
  const merged = {
    ...authsOf(logins.filter(({ registry }) => !keptRegistries.has(registryKeyOf(registry)))),
    ...Object.fromEntries(kept),
  };
  // The same entries in another order are no reason to write.
  if (isDeepStrictEqual(merged, auths)) return { [CONFIG_KEY]: existing[CONFIG_KEY] ?? data[CONFIG_KEY] ?? '' };
  return encodeData({ [CONFIG_KEY]: JSON.stringify({ auths: merged }) });
}

/** The registries that this data logs in to, and that the content neither serves nor keeps. */
export function registriesLostBy({ logins, missing }: SecretContent, existing: StringMap): string[] {
  const { auths = {} } = parseJsonAs(dockerConfig, decodeData(existing)[CONFIG_KEY]) ?? {};
  const served = logins.map(({ registry }) => registry);
  // Whatever stands before the host may be a password.
  return Object.keys(auths)
    .map((key) => registryKeyOf(key.replace(/^.*@/, '')).slice(0, MAX_REGISTRY_LENGTH))
    .filter((registry) => !missing.map(registryKeyOf).includes(registry))
    .filter((registry) => !served.some((ours) => `${registry}/`.startsWith(ours.replace(/\/?$/, '/'))));
}

function pullSecretText(logins: readonly Login[]): StringMap {
  return { [CONFIG_KEY]: JSON.stringify({ auths: authsOf(logins) }) };
}

function authsOf(logins: readonly Login[]): Record<string, unknown> {
  // Some readers know only `auth`, and others only the two fields.
  return Object.fromEntries(
    logins.map(({ registry, username, password }) => [
      dockerConfigKeyFor(registry),
      { username, password, auth: Buffer.from(`${username}:${password}`).toString('base64') },
    ]),
  );
}

export function digestOfData(data: StringMap): string {
  return digestOf(Object.entries(data).toSorted(([a], [b]) => compareText(a, b)));
}
