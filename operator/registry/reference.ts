import { DOCKER_HUB, DOCKER_HUB_API, withoutDefaultPort } from '../api/registry-hosts.ts';

const DOCKER_HUB_ALIASES = ['index.docker.io', DOCKER_HUB_API, 'registry.hub.docker.com'];
const MAX_PATH_LENGTH = 255;
/** Go's library puts no limit on a host. This is far above any that resolves. */
const MAX_LENGTH = 2048;
const DIGEST_LENGTHS: Readonly<Record<string, number>> = { sha256: 64, sha384: 96, sha512: 128 };

// Each is matched against one piece and has one way to read it, so none takes more than linear time.
const SEGMENT = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;
const HOST_LABEL = /^[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*$/;
const HOST = /^(?:\[[a-fA-F0-9:]+\]|([^:[]+))(?::[0-9]+)?$/;
const TAG = /^\w[\w.-]{0,127}$/;

/** An image reference, normalised as by Go's distribution/reference. */
export interface Reference {
  /** With its port. Empty in one oddity: a first part that is no host name, and yet is a path segment. */
  readonly host: string;
  readonly path: string;
  readonly tag: string | undefined;
  readonly digest: string | undefined;
  /** Whether the host was written, and is not Docker Hub by default. */
  readonly hasHost: boolean;
}

/** Undefined if the text is not a reference. */
export function parseReference(text: string): Reference | undefined {
  if (text.length > MAX_LENGTH || /^[a-f0-9]{64}$/.test(text)) return undefined;
  const [first, remainder] = cut(text, '/');
  const hasHost = remainder !== undefined && (first === 'localhost' || /[.:A-Z]/.test(first));
  const written = hasHost && first !== 'index.docker.io' ? first : DOCKER_HUB;
  const [tagged, digest] = cut(hasHost ? remainder : text, '@');
  const [name, tag] = cut(tagged, ':');
  const { host, path } = locate(written, name);
  const isValid = isPath(path) && (tag === undefined || TAG.test(tag)) && (digest === undefined || isDigest(digest));
  return isValid ? { host, path, tag, digest, hasHost } : undefined;
}

export function formatReference({ host, path, tag, digest }: Omit<Reference, 'hasHost'>): string {
  return `${host && `${host}/`}${path}${tag === undefined ? '' : `:${tag}`}${digest === undefined ? '' : `@${digest}`}`;
}

/** The one name for a registry that has several. kubelet does not know them, so this is not for matching logins. */
export function canonicalHost(host: string): string {
  const name = withoutDefaultPort(host.toLowerCase());
  return DOCKER_HUB_ALIASES.includes(name) ? DOCKER_HUB : name;
}

export function canonicalReference(reference: Reference): Reference {
  const host = canonicalHost(reference.host);
  return host === reference.host ? reference : { ...reference, ...locate(host, reference.path) };
}

function locate(host: string, name: string): Pick<Reference, 'host' | 'path'> {
  if (host === DOCKER_HUB) return { host, path: name.includes('/') ? name : `library/${name}` };
  return isHost(host) ? { host, path: name } : { host: '', path: `${host}/${name}` };
}

function isHost(text: string): boolean {
  const [whole, name] = HOST.exec(text) ?? [];
  return whole !== undefined && (name?.split('.').every((label) => HOST_LABEL.test(label)) ?? true);
}

function isPath(path: string): boolean {
  return path.length <= MAX_PATH_LENGTH && path.split('/').every((segment) => SEGMENT.test(segment));
}

function isDigest(digest: string): boolean {
  const [algorithm, hex = ''] = cut(digest, ':');
  return hex.length === DIGEST_LENGTHS[algorithm] && /^[a-f0-9]+$/.test(hex);
}

function cut(text: string, separator: string): [before: string, after: string | undefined] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)];
}
