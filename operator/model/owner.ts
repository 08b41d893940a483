import { ANNOTATIONS } from '../api/names.ts';
import { keyOf, type Metadata, type Ref, type StringMap } from './objects.ts';

/** The resource that something is delivered for. A recreated resource has the same owner, and so takes over. */
export interface Owner {
  readonly kind: string;
  /** For a namespaced kind. A stamp leaves it out: it is that of the stamped object. */
  readonly namespace?: string | undefined;
  readonly name: string;
  /** The UID of the kind's CRD. It changes with a reinstall or a restore, and so protects what was there before. */
  readonly crdUid: string;
}

/** For owners in one namespace, or of a cluster-scoped kind. */
export function isSameResource(a: Pick<Owner, 'kind' | 'name'>, b: Pick<Owner, 'kind' | 'name'> | undefined): boolean {
  return a.name === b?.name && a.kind === b.kind;
}

/** An owner as it is stored on Secrets and ServiceAccounts. */
export function stampOf({ kind, name, crdUid }: Owner): string {
  return `${kind}/${name}/${crdUid}`;
}

export function ownerOf(stamp: string | undefined): Owner | undefined {
  const [kind, name, crdUid, ...rest] = stamp?.split('/') ?? [];
  return kind && name && crdUid && rest.length === 0 ? { kind, name, crdUid } : undefined;
}

/** The annotations of an object that we deliver to a namespace. */
export function stampsFor(ref: Ref, owner: Owner): StringMap {
  return { [ANNOTATIONS.source]: stampOf(owner), [ANNOTATIONS.deliveredTo]: keyOf(ref) };
}

export function isDeliveredHere(metadata: Metadata): boolean {
  return metadata.annotations?.[ANNOTATIONS.deliveredTo] === keyOf(metadata);
}

/** Undefined if the object has no stamp, or is a clone that somebody made of one elsewhere. */
export function stampedOn(metadata: Metadata): string | undefined {
  return isDeliveredHere(metadata) ? metadata.annotations?.[ANNOTATIONS.source] : undefined;
}
