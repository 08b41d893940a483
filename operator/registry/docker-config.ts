import { isUtf8 } from 'node:buffer';
import * as z from 'zod';
import { DOCKER_HUB, registryKeyOf } from '../api/registry-hosts.ts';
import type { BasicAuth } from '../base/basic-auth.ts';
import { parseJsonAs } from '../base/json.ts';
import { withoutLineEnd } from '../base/text.ts';

/** The key that every client knows Docker Hub by. Under `docker.io`, kubelet would prefer ours to a pod's own login. */
const DOCKER_HUB_KEY = 'https://index.docker.io/v1/';
/** `docker login` keeps the account's OAuth tokens under these. They are no logins, and must go nowhere. */
const DOCKER_ACCOUNT_KEYS = [`${DOCKER_HUB}/access-token`, `${DOCKER_HUB}/refresh-token`];
const MAX_KEY_LENGTH = 255;
/** A Google key file, the longest password in common use, has under 3 KiB. */
const MAX_LOGIN_KIB = 16;
/** A host, with at most one `*` in each label, and perhaps a port and a path. */
const KEY = /^([-\w]*(\*[-\w]*)?(\.[-\w]*(\*[-\w]*)?)*|\[[0-9a-f:]+\])(:\d{1,5})?(\/[-\w.]+)*$/;

/** Go reads a field's name in any case, and null as nothing. */
function goObject<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const fold = (fields: Record<string, unknown> | null): unknown =>
    Object.fromEntries(Object.entries(fields ?? {}).map(([name, value]) => [name.toLowerCase(), value ?? undefined]));
  return z.record(z.string(), z.unknown()).nullable().transform(fold).pipe(z.object(shape));
}

const text = z.string().optional();
const entry = goObject({ auth: text, username: text, password: text, identitytoken: text });
const entries = z.record(z.string(), z.unknown());
const config = goObject({ auths: entries.optional(), credsstore: text, credhelpers: entries.optional() });

export type ConfigEntry = {
  readonly registry: string;
  /** Whether its key has a path that ends in a slash. kubelet then offers `host/hub/` for no image of `host/hub-eu`. */
  readonly endsInSlash?: boolean;
} & (
  | { readonly is: 'login'; readonly login: BasicAuth }
  /** kubelet passes over an `unusable` entry. A `malformed` one costs a pod all of its pull Secrets. */
  | { readonly is: 'unusable' | 'malformed'; readonly flaw: string }
);

export interface DockerConfig {
  readonly entries: readonly ConfigEntry[];
  /** Whether it leaves logins to a program on the machine that wrote it. */
  readonly hasHelpers: boolean;
}

export function dockerConfigKeyFor(registry: string): string {
  return registry === DOCKER_HUB ? DOCKER_HUB_KEY : registry;
}

/** Reads `.dockerconfigjson`, or the legacy `.dockercfg`, as kubelet does. Undefined if it is neither. No flaw quotes it. */
export function parseDockerConfig(json: string, isLegacy: boolean): DockerConfig | undefined {
  const clean = withoutLineEnd(json);
  const { auths = {}, credsstore, credhelpers } = parseJsonAs(config, clean) ?? {};
  const all = parseJsonAs(entries, clean);
  if (!all) return undefined;
  const hasHelpers = Boolean(credsstore || credhelpers);
  return {
    hasHelpers,
    // Some versions of kubectl wrote the legacy type with the newer wrapper.
    entries: Object.entries(isLegacy && !('auths' in all) ? all : auths)
      .map(([key, value]) => {
        const registry = registryKeyOf(key.trim());
        return { ...readEntry(registry, value, hasHelpers), endsInSlash: registry.includes('/') && key.endsWith('/') };
      })
      .filter(({ registry }) => !DOCKER_ACCOUNT_KEYS.includes(registry)),
  };
}

/** Undefined if kubelet would hand this login on as it is. */
export function flawOfLogin({ username, password }: BasicAuth): string | undefined {
  if (!username || !password) return `has no ${username ? 'password' : 'user name'}`;
  if (username.length + password.length > MAX_LOGIN_KIB * 1024) return `has a login of more than ${MAX_LOGIN_KIB} KiB`;
  if (/[:\p{Cc}]/u.test(username)) return 'has a ":" or a control character in its user name';
  return `${username}${password}`.includes('\uFFFD') ? 'is not UTF-8' : undefined;
}

function readEntry(registry: string, value: unknown, hasHelpers: boolean): ConfigEntry {
  // Such a key may hold a password.
  if (registry === '' || registry.length > MAX_KEY_LENGTH || !KEY.test(registry))
    return { registry: 'one registry', is: 'unusable', flaw: 'is not under a host[:port][/path]' };
  const fields = entry.safeParse(value).data;
  if (!fields) return { registry, is: 'malformed', flaw: 'is not an object of strings' };
  const { auth, username = '', password = '', identitytoken } = fields;
  const given = auth ? decodeAuth(auth) : { username, password };
  if (!given) return { registry, is: 'malformed', flaw: 'has an auth that is not user:password in base64' };

  const login = { username: withoutLineEnd(given.username), password: withoutLineEnd(given.password) };
  const flaw = flawOfLogin(login);
  if (!flaw) return { registry, is: 'login', login };
  if (identitytoken)
    return { registry, is: 'unusable', flaw: 'has only an identitytoken, which kubelet does not read' };
  if (hasHelpers && !login.username)
    return { registry, is: 'unusable', flaw: 'is kept by a credsStore or credHelpers program, and is not in the file' };
  return { registry, is: 'unusable', flaw };
}

function decodeAuth(auth: string): BasicAuth | undefined {
  const encoded = auth.trim().replaceAll(/[\r\n]/g, '');
  const bytes = Buffer.from(encoded, 'base64');
  const isBase64 = /^[A-Za-z0-9+/]*={0,2}$/.test(encoded) && encoded.length % 4 !== 1;
  const [, username, password] = /^([^:]*):(.*)$/s.exec(bytes.toString()) ?? [];
  return isBase64 && isUtf8(bytes) && username !== undefined ? { username, password: password ?? '' } : undefined;
}
