import { parseEcrRegistry } from '../api/aws.ts';
import { hostOf, registryKeyOf } from '../api/registry-hosts.ts';

/** The scope of a token for ECR Public. Every other scope is a region, and covers every account there. */
export const PUBLIC_SCOPE = 'public';

/** The registries that one token is good for. */
export interface TokenScope {
  readonly name: string;
  /** Empty if only the issuer's answer tells. */
  readonly registries: readonly string[];
  /** True for a registry that serves anonymous pulls, and refuses those that bring an expired token. */
  readonly isPublic?: boolean;
  /** The same, for a registry that also has private images. */
  readonly isShared?: boolean;
}

/** With no registries, the one scope is the identity's own account in `ownRegion`. */
export function ecrScopesOf(ownRegion: string | undefined, registries: readonly string[] = []): TokenScope[] {
  if (registries.length === 0) return [{ name: ownRegion ?? '', registries: [] }];
  const parsed = registries.flatMap((text) => {
    const ecrHost = parseEcrRegistry(hostOf(text));
    return ecrHost ? { region: ecrHost.region, registry: registryKeyOf(text) } : [];
  });
  return Array.from(
    Map.groupBy(parsed, ({ region }) => region ?? PUBLIC_SCOPE),
    ([name, hosts]) => ({
      name,
      registries: [...new Set(hosts.map(({ registry }) => registry))],
      isPublic: name === PUBLIC_SCOPE,
    }),
  );
}
