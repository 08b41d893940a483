import { isDeepStrictEqual } from 'node:util';
import { ANNOTATIONS, ARGO_SECRET_TYPE, LABELS, labelsForRole, OPERATOR_NAME, SECRET_ROLES } from '../api/names.ts';
import { intern } from '../base/intern.ts';
import { formatTime } from '../base/text.ts';
import type { DesiredSecret } from './desired-secret.ts';
import {
  type KubeObject,
  managesField,
  type Metadata,
  otherManagers,
  type Ref,
  type Secret,
  type StringMap,
} from './objects.ts';
import { isDeliveredHere, type Owner, ownerOf, stampedOn, stampOf, stampsFor } from './owner.ts';
import { dataFor, dataOf, PULL_SECRET_TYPE, registriesLostBy, type SecretContent } from './secret-content.ts';

/** Longer than any stamp that we write. */
const MAX_STAMP_LENGTH = 400;
/** More than any Secret that we write has. */
const MAX_KEYS = 16;
const MAX_NAMED_LOSSES = 5;

/** A copy, or another Secret with a name that we deliver under, as its metadata shows it. */
export interface ExistingSecret extends Pick<
  Metadata,
  'name' | 'namespace' | 'uid' | 'resourceVersion' | 'creationTimestamp'
> {
  readonly is: 'copy' | 'unlabelled copy' | 'foreign';
  /** Of a copy, unless it is a clone that somebody made of one elsewhere. */
  readonly owner: Owner | undefined;
  readonly isAdopted: boolean;
  readonly isForArgo: boolean;
  /** As its annotation says. A tenant can change that for its own copy. */
  readonly expiresAt: number | undefined;
  /** When we last wrote to it. */
  readonly writtenAt: number | undefined;
}

export function viewExistingSecret({ metadata }: KubeObject): ExistingSecret {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  const is = classify(metadata);
  const stamp = is === 'foreign' ? undefined : stampedOn(metadata);
  const owner = stamp !== undefined && stamp.length <= MAX_STAMP_LENGTH ? intern(ownerOf(stamp)) : undefined;
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    creationTimestamp,
    is,
    owner,
    isAdopted: isAdopted(metadata),
    isForArgo: metadata.labels?.[ARGO_SECRET_TYPE] !== undefined,
    expiresAt: Date.parse(metadata.annotations?.[ANNOTATIONS.expiresAt] ?? '') || undefined,
    writtenAt:
      Date.parse(String(metadata.managedFields?.find(({ manager }) => manager === OPERATOR_NAME)?.time)) || undefined,
  };
}

/** By its metadata alone, which has the expiry in whole seconds. Only a read can tell for certain. */
export function looksCurrent(existing: ExistingSecret | undefined, content: SecretContent | undefined): boolean {
  return existing?.is === 'copy' && Math.abs((content?.expiresAt ?? 0) - (existing.expiresAt ?? 0)) < 1000;
}

/** A Secret that was adopted before there was an annotation for it still shows who created it. */
export function isAdopted(metadata: Metadata): boolean {
  const isCreatedByOther =
    metadata.managedFields?.some(({ fieldsV1 = {} }) => 'f:type' in fieldsV1) &&
    !managesField(metadata, OPERATOR_NAME, 'type');
  return metadata.annotations?.[ANNOTATIONS.adopted] === 'true' || isCreatedByOther === true;
}

export function isLabelledCopy({ labels }: Metadata): boolean {
  return labels?.[LABELS.role] === 'copy';
}

function classify(metadata: Metadata): ExistingSecret['is'] {
  if (isLabelledCopy(metadata)) return 'copy';
  if (isInternal(metadata)) return 'foreign';
  // Whoever created a Secret manages its type, even after `kubectl replace`.
  return managesField(metadata, OPERATOR_NAME, 'type') || isDeliveredHere(metadata) ? 'unlabelled copy' : 'foreign';
}

function isInternal({ labels }: Metadata): boolean {
  return SECRET_ROLES.some((role) => role !== 'copy' && role === labels?.[LABELS.role]);
}

export function isForeign({ metadata }: KubeObject): boolean {
  return classify(metadata) === 'foreign';
}

/** Undefined if a stranger's Secret can be taken over with nothing lost. */
export function whyNotAdoptable({ metadata, type, data = {} }: Secret, content: SecretContent): string | undefined {
  if (type !== PULL_SECRET_TYPE || isInternal(metadata))
    return 'it is not a pull Secret, and is left alone; delete it, or choose another name';
  const keys = Object.keys(data).filter((key) => !Object.hasOwn(dataOf(content), key));
  const lost = [
    ...registriesLostBy(content, data).map((registry) => `its login for ${registry}`),
    ...keys.map((key) => `its key ${key}`),
  ];
  if (lost.length === 0) return undefined;
  const listed = lost.slice(0, MAX_NAMED_LOSSES).join(', ') + (lost.length > MAX_NAMED_LOSSES ? ', and more' : '');
  return `that would erase ${listed}; have this resource log in there too, or move that to another Secret`;
}

/** What a read of a whole copy showed. Tenants can write to it, so its data is only compared, and is not kept. */
export interface ObservedCopy extends Pick<Metadata, 'uid' | 'resourceVersion'> {
  readonly type: string;
  readonly isImmutable: boolean;
  readonly hasLabels: boolean;
  readonly hasOwners: boolean;
  readonly stamp: string | undefined;
  /** Undefined if there are too many to keep. */
  readonly keys: readonly string[] | undefined;
  /** That of the content that it was compared with, if it holds that. */
  readonly digest: string | undefined;
  /** Whoever else owns it, or wrote its data last. */
  readonly rival: string | undefined;
}

export function observeCopy(live: Secret, content: SecretContent): ObservedCopy {
  const { metadata, type, immutable = false, data = {} } = live;
  const keys = Object.keys(data);
  const isSmall = keys.length <= MAX_KEYS;
  return {
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    type: intern(type.slice(0, MAX_STAMP_LENGTH)),
    isImmutable: immutable,
    hasLabels: Object.entries(labelsOf(content)).every(([key, value]) => metadata.labels?.[key] === value),
    hasOwners: Boolean(metadata.ownerReferences?.length),
    stamp: intern(stampedOn(metadata)?.slice(0, MAX_STAMP_LENGTH)),
    keys: isSmall ? intern(keys) : undefined,
    digest: isDeepStrictEqual(data, dataFor(content, data)) ? content.digest : undefined,
    rival: intern(rivalOf(metadata)),
  };
}

function rivalOf(metadata: Metadata): string | undefined {
  const [owner] = metadata.ownerReferences ?? [];
  const others = otherManagers(metadata);
  const writesData = ({ fieldsV1 }: (typeof others)[number]): boolean =>
    Object.keys((fieldsV1 as Record<string, object> | undefined)?.['f:data'] ?? {}).some((key) => key !== '.');
  const writer = others.find(writesData) ?? others.at(-1);
  const parts = [writer?.manager, owner && `for ${owner.kind} ${owner.name}`];
  return parts.filter(Boolean).join(' ').slice(0, MAX_STAMP_LENGTH) || undefined;
}

export type CopyAction = 'none' | 'create' | 'patch' | 'replace';

export function decideCopy(
  copy: ObservedCopy | undefined,
  { owner, adopts }: DesiredSecret,
  content: SecretContent,
): CopyAction {
  if (!copy) return 'create';
  const hasData = copy.digest === content.digest;
  if (copy.type !== content.type || (copy.isImmutable && !hasData)) return 'replace';
  return hasData && copy.hasLabels && copy.stamp === stampOf(owner) && !(adopts && copy.hasOwners) ? 'none' : 'patch';
}

/** Our labels and annotations on a copy. Any others are somebody else's. */
export function marksOf(
  ref: Ref,
  {
    owner,
    content,
    keepsLogins,
  }: { readonly owner: Owner; readonly content: SecretContent; readonly keepsLogins: boolean },
  existing: ExistingSecret | undefined,
): { labels: StringMap; annotations: Record<string, string | null> } {
  // The logins that a copy keeps expire when they did before.
  const kept = keepsLogins ? existing?.expiresAt : undefined;
  const expiresAt = Math.min(content.expiresAt ?? Infinity, kept ?? Infinity);
  return {
    labels: labelsOf(content),
    annotations: {
      ...stampsFor(ref, owner),
      [ANNOTATIONS.expiresAt]: expiresAt === Infinity ? null : formatTime(expiresAt),
      ...((existing?.isAdopted || existing?.is === 'foreign') && { [ANNOTATIONS.adopted]: 'true' }),
    },
  };
}

/** The merge patch that takes our marks off this version of a copy, and leaves the Secret to its namespace. */
export function releasePatch(metadata: Metadata): object {
  const others = otherManagers(metadata);
  const annotations = [ANNOTATIONS.source, ANNOTATIONS.deliveredTo, ANNOTATIONS.expiresAt, ANNOTATIONS.adopted];
  return {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: { [LABELS.managedBy]: null, [LABELS.role]: null },
      annotations: Object.fromEntries(annotations.map((key) => [key, null])),
      // While we manage its type it counts as ours, and any later resource could overwrite it unasked.
      // The API server ignores an empty list.
      managedFields: others.length > 0 ? others : [{}],
    },
  };
}

function labelsOf(content: SecretContent): StringMap {
  return { ...content.labels, ...labelsForRole('copy') };
}
