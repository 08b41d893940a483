import type { StatusWarning } from '../api/status.ts';
import type { BasicAuth } from '../base/basic-auth.ts';
import { needsPerson, type OperatorError } from '../base/errors.ts';
import { withoutLineEnd } from '../base/text.ts';
import { type ConfigEntry, flawOfLogin, parseDockerConfig } from './docker-config.ts';
import { loginsFor } from './logins.ts';
import { canonicalHost } from './reference.ts';

const MAX_ENTRIES = 256;
const MAX_FLAWS_NAMED = 10;
const CONFIG_KEYS = ['.dockerconfigjson', '.dockercfg', 'config.json'];

export interface CopyConfig {
  readonly secretRef: SecretName;
  /** Empty for all that the Secret has. */
  readonly registries: readonly string[];
}

export interface RegistryAuth extends BasicAuth {
  readonly registry: string;
}

/** Logins that are taken as they are. Nobody says when they expire. */
export interface CopiedLogins {
  readonly entries: RegistryAuth[];
  /** Registries that the source lists, and has no login for. */
  readonly skipped?: string[];
  readonly warning?: StatusWarning;
}

export interface SecretName {
  readonly namespace: string;
  readonly name: string;
}

export type SecretText = Readonly<Record<string, string>>;

export function sourceInvalid({ namespace, name }: SecretName, cause: string): OperatorError {
  return needsPerson(`read Secret ${namespace}/${name}`, cause, 'SourceInvalid');
}

/** The logins that a source Secret gives. It throws if they cannot be used. */
export function loginsIn(text: SecretText, config: CopyConfig): CopiedLogins {
  const key = CONFIG_KEYS.find((name) => Object.hasOwn(text, name));
  if (key === undefined) return fromPlainKeys(text, config);
  const refuse = (cause: string): Error => sourceInvalid(config.secretRef, cause);

  const parsed = parseDockerConfig(text[key] ?? '', key === '.dockercfg');
  if (!parsed) throw refuse(`its ${key} is not a JSON object`);
  if (parsed.entries.length > MAX_ENTRIES) throw refuse(`it has more than ${MAX_ENTRIES} logins`);
  const chosen = config.registries.flatMap((registry) => {
    const found = entriesFor(registry, parsed.entries);
    if (found.length === 0) throw refuse(`it has no login for ${registry}${helperNote(parsed.hasHelpers)}`);
    return found;
  });
  const wanted = onePerRegistry(config.registries.length > 0 ? chosen : parsed.entries);
  const entries = wanted.flatMap((entry) => (entry.is === 'login' ? { registry: entry.registry, ...entry.login } : []));
  const flawed = wanted.filter((entry) => entry.is !== 'login');
  const named = flawed.slice(0, MAX_FLAWS_NAMED).map(({ registry, flaw }) => `the entry for ${registry} ${flaw}`);
  const flaws = named.join('; ') + (flawed.length > named.length ? `; and ${flawed.length - named.length} more` : '');

  // A file that `docker login` wrote may well list registries for which it holds nothing.
  const maySkip = config.registries.length === 0 && flawed.every(({ is }) => is === 'unusable');
  if (flawed.length > 0 && (entries.length === 0 || !maySkip)) throw refuse(flaws);
  if (entries.length === 0) throw refuse(`it has no logins under auths${helperNote(parsed.hasHelpers)}`);
  if (flawed.length === 0) return { entries };
  const { namespace, name } = config.secretRef;
  return {
    entries,
    skipped: flawed.map(({ registry }) => registry),
    warning: { reason: 'LoginSkipped', message: `In Secret ${namespace}/${name}, ${flaws}` },
  };
}

function fromPlainKeys({ username, password }: SecretText, { secretRef: ref, registries }: CopyConfig): CopiedLogins {
  if (username === undefined || password === undefined)
    throw sourceInvalid(ref, 'it needs the key .dockerconfigjson or .dockercfg, or the keys username and password');
  if (registries.length === 0) throw sourceInvalid(ref, 'it names no registry, so the login needs registries');
  const login = { username: withoutLineEnd(username), password: withoutLineEnd(password) };
  const flaw = flawOfLogin(login);
  if (flaw) throw sourceInvalid(ref, `it ${flaw}`);
  return { entries: registries.map((registry) => ({ registry, ...login })) };
}

/** Several keys can name one registry, as `docker.io` and `https://index.docker.io/v1/` do. A login goes first. */
function onePerRegistry(entries: readonly ConfigEntry[]): ConfigEntry[] {
  return [...Map.groupBy(entries, ({ registry }) => registry).values()].flatMap(
    (group) => group.find(({ is }) => is === 'login') ?? group.slice(0, 1),
  );
}

/**
 * The entry that is meant for the whole of this registry, and those for paths within it.
 * A wider login never stands in for an invalid one, since it may have more rights.
 */
function entriesFor(registry: string, entries: readonly ConfigEntry[]): ConfigEntry[] {
  const [host = '', ...segments] = registry.split('/');
  const sameHost = entries.filter((entry) => canonicalHost(entry.registry) === canonicalHost(host));
  const [whole] = onePerRegistry([...loginsFor({ host, path: segments.join('/') }, entries), ...sameHost]);
  const within = entries.filter((entry) => entry.registry.startsWith(`${registry}/`));
  return whole ? [{ ...whole, registry }, ...within] : within;
}

function helperNote(hasHelpers: boolean): string {
  return hasHelpers ? ': it leaves them to a credsStore or credHelpers program, which only its own machine has' : '';
}
