import * as z from 'zod';
import { ANNOTATIONS, IDENTITY_ALLOWED, LABELS, OPERATOR_NAME } from '../api/names.ts';
import { intern, memoizeParser } from '../base/intern.ts';
import { parseJsonAs } from '../base/json.ts';
import type { DesiredEntry, DesiredSecret } from './desired-secret.ts';
import { type KubeObject, type Metadata, otherManagers } from './objects.ts';
import { type Owner, stampOf } from './owner.ts';

export interface ServiceAccount extends KubeObject {
  readonly imagePullSecrets?: readonly { readonly name?: string }[];
}

export interface Entries {
  readonly pullSecrets: readonly (string | undefined)[];
  /** The stamp of each entry that we added. An entry without one is somebody else's, and is never removed. */
  readonly attached: ReadonlyMap<string, string>;
}

export interface AccountView extends Entries {
  readonly namespace: string;
  readonly name: string;
  readonly isOptedOut: boolean;
  /** The API server then refuses a pod with a pull Secret that the account does not list. */
  readonly enforcesMountableSecrets: boolean;
}

/**
 * The field managers for an account that has none, as `default` has not. With none, a first server-side apply takes
 * every field for somebody else's, and conflicts with our entry.
 */
export const FIRST_MANAGERS = [
  {
    manager: OPERATOR_NAME,
    operation: 'Update',
    apiVersion: 'v1',
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:metadata': { 'f:annotations': { [`f:${ANNOTATIONS.attached}`]: {} } } },
  },
];

/** What Go's `strconv.ParseBool` reads as true. */
const GO_TRUE = /^(1|t|T|true|True|TRUE)$/;

const attachedRecord = z.record(z.string(), z.string());

/** A tenant can write anything here. Then we know of no entry of ours, and remove none. */
const parseAttached = memoizeParser<Entries['attached']>(
  (annotation) => new Map(Object.entries(parseJsonAs(attachedRecord, annotation) ?? {})),
);

export function viewAccount({ metadata, imagePullSecrets }: ServiceAccount): AccountView {
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    isOptedOut: metadata.labels?.[LABELS.attach] === 'disabled',
    enforcesMountableSecrets: GO_TRUE.test(metadata.annotations?.['kubernetes.io/enforce-mountable-secrets'] ?? ''),
    pullSecrets: imagePullSecrets?.map(({ name }) => name) ?? [],
    attached: parseAttached(metadata.annotations?.[ANNOTATIONS.attached] ?? '{}'),
  };
}

/** An account as the cache holds it. */
export interface CachedAccount extends AccountView {
  /** True if its entries are too many to hold. Then it has only the first of ours, and is read live when reconciled. */
  readonly isPartial: boolean;
  /** Whoever else set the list last. */
  readonly listManager: string | undefined;
  /** Its UID, if its label lets ImagePullSecrets act as it. */
  readonly identityUid: string | undefined;
}

/** Room for about 25 entries of ours. A tenant's account can hold a megabyte of them. */
const MAX_CACHED_BYTES = 4096;
const ENTRY_OVERHEAD_BYTES = 32;
const PARTIAL_ENTRIES = 8;
const MAX_NAME_LENGTH = 253;

export function viewCachedAccount(account: ServiceAccount): CachedAccount {
  const { metadata, imagePullSecrets = [] } = account;
  const { namespace, name, isOptedOut, enforcesMountableSecrets, pullSecrets, attached } = viewAccount(account);
  const bytes =
    (metadata.annotations?.[ANNOTATIONS.attached]?.length ?? 0) +
    ENTRY_OVERHEAD_BYTES * (attached.size + pullSecrets.length) +
    imagePullSecrets.reduce((sum, entry) => sum + (entry.name?.length ?? 0), 0);
  const isPartial = bytes > MAX_CACHED_BYTES;
  const isOurs = (entry = ''): boolean => attached.has(entry) && entry.length <= MAX_NAME_LENGTH;
  const kept = isPartial ? pullSecrets.filter(isOurs).slice(0, PARTIAL_ENTRIES) : pullSecrets;
  const listManager = otherManagers(metadata).find(({ fieldsV1 = {} }) => 'f:imagePullSecrets' in fieldsV1)?.manager;
  return {
    namespace,
    name,
    isOptedOut,
    enforcesMountableSecrets,
    pullSecrets: intern(kept.map((entry) => entry ?? '')),
    attached: isPartial ? parseAttached('{}') : attached,
    isPartial,
    listManager: intern(listManager),
    identityUid: metadata.labels?.[LABELS.identity] === IDENTITY_ALLOWED ? metadata.uid : undefined,
  };
}

/** The annotation's value, or null for none. */
export function formatAttached({ attached }: Entries): string | null {
  return attached.size > 0 ? JSON.stringify(Object.fromEntries(attached)) : null;
}

/** A merge patch that stores the entries, on this version of the account alone. */
export function entriesPatch({ resourceVersion }: Metadata, entries: Entries): object {
  // The record of rescues goes with our last entry.
  const rescues = entries.attached.size > 0 ? {} : { [ANNOTATIONS.rescues]: null };
  return {
    metadata: { resourceVersion, annotations: { [ANNOTATIONS.attached]: formatAttached(entries), ...rescues } },
    imagePullSecrets: entries.pullSecrets.length > 0 ? entries.pullSecrets.map((name) => ({ name })) : null,
  };
}

export function belongsOn(account: Pick<AccountView, 'name' | 'isOptedOut'>, { attachesTo }: DesiredSecret): boolean {
  return !account.isOptedOut && attachesTo !== undefined && attachesTo(account.name);
}

/** Whether the API server admits a pod of this account that lists the Secret. */
export function isMountable(
  account: Pick<AccountView, 'pullSecrets' | 'enforcesMountableSecrets'>,
  secret: string,
): boolean {
  return !account.enforcesMountableSecrets || account.pullSecrets.includes(secret);
}

export function isAttached(entries: Entries, { name, owner }: DesiredEntry): boolean {
  return entries.pullSecrets.includes(name) && hasStamp(entries, name, owner);
}

export function unattached(entries: Entries, desired: readonly DesiredEntry[]): DesiredEntry[] {
  const listed = new Set(entries.pullSecrets);
  return desired.filter(({ name, owner }) => !listed.has(name) || !hasStamp(entries, name, owner));
}

/** An entry with no stamp is somebody else's, and does the job too. */
function hasStamp({ attached }: Entries, name: string, owner: Owner): boolean {
  return !attached.has(name) || attached.get(name) === stampOf(owner);
}

/** Appends what is missing, and stamps what is ours. */
export function attach(entries: Entries, desired: readonly DesiredEntry[]): Entries {
  const listed = new Set(entries.pullSecrets);
  const ours = desired.filter(({ name }) => !listed.has(name) || entries.attached.has(name));
  return {
    pullSecrets: [...entries.pullSecrets, ...ours.map(({ name }) => name).filter((name) => !listed.has(name))],
    attached: new Map([...entries.attached, ...ours.map(({ name, owner }) => [name, stampOf(owner)] as const)]),
  };
}

/** Takes our stamps off these entries, and removes all but those that are `kept`. */
export function detach(entries: Entries, names: readonly string[], kept: readonly string[] = []): Entries {
  const gone = new Set<string | undefined>(names);
  return {
    pullSecrets: entries.pullSecrets.filter((name = '') => !gone.has(name) || kept.includes(name)),
    attached: new Map([...entries.attached].filter(([name]) => !gone.has(name))),
  };
}
