import { hostsOf, parseProxyRule, parseServerUrl } from '../../api/harbor-syntax.ts';
import type { HarborAccess, HarborServerConfigurationStatus, StoredServerSpec } from '../../api/harbor.ts';
import type { KnownRegistry } from '../../registry/registries.ts';
import { type CustomResource, olderFirst, type Ref } from '../objects.ts';

export type HarborServer = CustomResource<StoredServerSpec, HarborServerConfigurationStatus>;

/** If a second default got past admission, the older one wins. */
export function defaultOf(servers: readonly HarborServer[]): HarborServer | undefined {
  return servers.filter(({ spec }) => spec.default).toSorted(olderFirst)[0];
}

export function accessSecretOf({ accessCredential }: HarborAccess): Ref {
  return { namespace: accessCredential.namespace, name: accessCredential.accessSecretRef };
}

export function registriesOf({ spec }: HarborServer): KnownRegistry[] {
  const { serverURL, caBundle, inSecure } = spec;
  return hostsOf(spec).map((host) => ({ host, url: parseServerUrl(serverURL), caBundle, inSecure }));
}

export function proxyProjectsOf({ rules = [] }: StoredServerSpec): string[] {
  return [...new Set(rules.flatMap((rule) => parseProxyRule(rule)?.project ?? []))];
}
