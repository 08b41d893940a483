import { MultiMap } from '../base/multi-map.ts';
import { byPrecedence, type DesiredSecret } from '../model/desired-secret.ts';
import { keyOf, type Ref, refOf } from '../model/objects.ts';
import { isSameResource, type Owner } from '../model/owner.ts';

/** Names a resource among those of all kinds. */
export type OwnerRef = Pick<Owner, 'kind' | 'namespace' | 'name'>;

export function ownerKey(owner: OwnerRef): string {
  return `${owner.kind}/${keyOf(owner)}`;
}

export function parseOwnerKey(key: string): OwnerRef {
  const slash = key.indexOf('/');
  return { kind: key.slice(0, slash), ...refOf(key.slice(slash + 1)) };
}

/** Which resources want which Secrets in which namespace, also those that lose a name to an older one. */
export class Claims {
  readonly #byNamespace = new Map<string, readonly DesiredSecret[]>();
  readonly #namespacesByOwner = new MultiMap<string, string>();

  /** In order of precedence. */
  in(namespace: string): readonly DesiredSecret[] {
    return this.#byNamespace.get(namespace) ?? [];
  }

  /** The claim that has this name. */
  at({ namespace = '', name }: Ref): DesiredSecret | undefined {
    return this.in(namespace).find((claim) => claim.name === name);
  }

  namespacesOf(owner: OwnerRef): ReadonlySet<string> {
    return this.#namespacesByOwner.get(ownerKey(owner));
  }

  /** Returns the claims that went, and those that came. */
  set(namespace: string, claims: readonly DesiredSecret[]): { gone: DesiredSecret[]; added: DesiredSecret[] } {
    const before = this.in(namespace);
    const [gone, added] = [without(before, claims), without(claims, before)];
    if (claims.length > 0) this.#byNamespace.set(namespace, claims.toSorted(byPrecedence));
    else this.#byNamespace.delete(namespace);
    for (const { owner } of added) this.#namespacesByOwner.add(ownerKey(owner), namespace);
    for (const { owner } of gone) {
      if (!claims.some((claim) => isSameResource(claim.owner, owner)))
        this.#namespacesByOwner.delete(ownerKey(owner), namespace);
    }
    return { gone, added };
  }
}

function without(claims: readonly DesiredSecret[], others: readonly DesiredSecret[]): DesiredSecret[] {
  const excluded = new Set(others);
  return claims.filter((claim) => !excluded.has(claim));
}
