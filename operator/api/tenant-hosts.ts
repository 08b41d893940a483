// Which hosts of a login must be in the setting tenantRegistries.
import { hostOf } from './registry-hosts.ts';

interface AddressedLogin {
  readonly registries?: readonly string[] | undefined;
  readonly quay?: object | undefined;
  readonly artifactory?: { readonly url?: string | undefined } | undefined;
  readonly tokenExchange?: { readonly url: string } | undefined;
  readonly serviceAccountToken?: object | undefined;
}

/** The hosts that get a login's ServiceAccount token, unless a cloud's fixed addresses do. */
export function recipientsOf(login: AddressedLogin): string[] {
  const { registries = [], quay, artifactory, tokenExchange, serviceAccountToken } = login;
  const url = (tokenExchange ?? artifactory)?.url;
  if (url !== undefined) return [URL.parse(url)?.host ?? url];
  if (artifactory) return registries.slice(0, 1).map(hostOf);
  return quay || serviceAccountToken ? registries.map(hostOf) : [];
}
