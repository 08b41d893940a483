import { DOCKER_HUB } from '../api/registry-hosts.ts';
import type { BasicAuth } from '../base/basic-auth.ts';
import type { Reference } from './reference.ts';

export interface Login extends BasicAuth {
  /** A host, perhaps with a port and a path. */
  readonly registry: string;
  readonly expiresAt: number | undefined;
}

/** The logins that kubelet offers for an image, the most specific first. */
export function loginsFor<T extends Pick<Login, 'registry'>>(
  { host, path }: Pick<Reference, 'host' | 'path'>,
  logins: readonly T[],
): T[] {
  const matching = logins.filter(({ registry }) => covers(registry, host, path));
  // Docker Hub's usual key is only kubelet's last resort.
  const preferred = matching.filter(({ registry }) => registry !== DOCKER_HUB);
  return (preferred.length > 0 ? preferred : matching).sort((a, b) => b.registry.length - a.registry.length);
}

/** Ports must be equal as text, and the path is a plain prefix. */
function covers(registry: string, host: string, path: string): boolean {
  const slash = registry.indexOf('/');
  const [ownHost, prefix] = slash < 0 ? [registry, ''] : [registry.slice(0, slash), registry.slice(slash + 1)];
  return path.startsWith(prefix) && (ownHost === host || (ownHost.includes('*') && matchesGlob(ownHost, host)));
}

/** A `*` stays within one label. */
function matchesGlob(glob: string, host: string): boolean {
  const [patterns, labels] = [glob.split(/(?=[.:])/), host.split(/(?=[.:])/)];
  const matches = (pattern: string, at: number): boolean => {
    const [[start = '', end], label = ''] = [pattern.split('*'), labels[at]];
    return end === undefined ? label === start : label.startsWith(start) && label.slice(start.length).endsWith(end);
  };
  return patterns.length === labels.length && patterns.every(matches);
}
