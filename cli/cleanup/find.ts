import { ALL_KINDS, FEATURE_NAMES, planInstallation } from '../../operator/api/features.ts';
import { PULL_SECRET_BINDING } from '../../operator/api/harbor.ts';
import { ANNOTATIONS, DEFAULT_NAMESPACE, LABELS, OPERATOR_NAME } from '../../operator/api/names.ts';
import { LEASE, type ResourceType, SECRET, SERVICE_ACCOUNT } from '../../operator/api/resource-type.ts';
import { SERVICE_BINDING } from '../../operator/api/service-binding.ts';
import type { Client } from '../../operator/kube/client/client.ts';
import { detach, entriesPatch, type ServiceAccount, viewAccount } from '../../operator/model/accounts.ts';
import { isAdopted, releasePatch } from '../../operator/model/copies.ts';
import { keyOf, type KubeObject, type Metadata, type Ref, type StringMap } from '../../operator/model/objects.ts';
import { ownerOf, stampedOn } from '../../operator/model/owner.ts';
import { findOperators, leaderOf, type LeaderLease } from '../installation.ts';
import { streamIfInstalled } from '../reads.ts';
import type { OrphanPredicate, Orphan } from './orphan.ts';
import { listBoundWorkloads, orphanedProjections } from './projections.ts';

const OURS = { labelSelector: `${LABELS.managedBy}=${OPERATOR_NAME}`, metadataOnly: true };

interface LabelledSecret extends KubeObject {
  readonly isAdopted: boolean;
}

/** Finds all that keyferry wrote if it is uninstalled, and otherwise only objects whose owner is gone. */
export async function findOrphans(client: Client): Promise<{ isInstalled: boolean; orphans: Orphan[] }> {
  const leases = await client.list<LeaderLease>(LEASE, { ...OURS, metadataOnly: false });
  const isInstalled = (await findOperators(client)).length > 0 || leases.some(leaderOf);
  // Objects before resources, so that nothing delivered meanwhile is taken for an orphan.
  const secrets = await listLabelledSecrets(client);
  const accounts = await listAnnotatedAccounts(client);
  const bindings = await Array.fromAsync(streamIfInstalled(client, PULL_SECRET_BINDING, OURS));
  const bound = await listBoundWorkloads(client);
  const isOrphan = isInstalled
    ? await orphanPredicateFor(client)
    : (stamp: string | undefined): boolean => ownerOf(stamp) !== undefined;

  const delivered = (type: ResourceType, objects: readonly KubeObject[]): Orphan[] =>
    objects
      .filter(({ metadata }) => isOrphan(stampedOn(metadata), metadata.namespace))
      .map(({ metadata }) => orphanedObject(client, type, metadata, `delivered for ${describe(stampedOn(metadata))}`));
  const internal = secrets.filter(({ metadata: { labels = {}, annotations = {}, namespace } }) => {
    const isInternal = labels[LABELS.role] !== 'copy' && labels[LABELS.managedBy] === OPERATOR_NAME;
    // The record of bound kinds belongs to no one binding.
    const isOrphaned =
      labels[LABELS.sourceKind] !== SERVICE_BINDING.kind &&
      isOrphan(annotations[ANNOTATIONS.source], annotations[ANNOTATIONS.sourceNamespace] ?? namespace);
    return isInternal && (!isInstalled || isOrphaned);
  });
  // As for the operator, a Secret that was the user's own stays, and so do its entries on accounts.
  const adopted = secrets.filter((one) => one.isAdopted && isOrphan(stampedOn(one.metadata), one.metadata.namespace));
  const adoptedKeys = new Set(adopted.map(({ metadata }) => keyOf(metadata)));
  const stays = (secret: Ref): boolean => adoptedKeys.has(keyOf(secret));
  const orphans = [
    ...(isInstalled ? [] : await findRuntimeObjects(client, leases)),
    ...accounts.flatMap(
      (account) =>
        orphanedEntries(client, account, isOrphan, stays) ?? (isInstalled ? [] : orphanedRescues(client, account)),
    ),
    ...bound.flatMap((workload) => orphanedProjections(client, workload, isOrphan)),
    ...delivered(PULL_SECRET_BINDING, bindings),
    ...delivered(SECRET, secrets).filter(({ ref }) => !stays(ref)),
    ...adopted.map(({ metadata }) => orphanedMarks(client, metadata)),
    ...internal.map(({ metadata }) =>
      orphanedObject(client, SECRET, metadata, `keyferry's own (${metadata.labels?.[LABELS.role]})`),
    ),
  ];
  return { isInstalled, orphans };
}

/** Tenants can make Secrets and their metadata large, so only the labels and annotations that are used here are kept. */
async function listLabelledSecrets(client: Client): Promise<LabelledSecret[]> {
  const secrets: LabelledSecret[] = [];
  for await (const { metadata } of client.stream(SECRET, { labelSelector: LABELS.role, metadataOnly: true }))
    secrets.push({
      metadata: trimmed(metadata, [ANNOTATIONS.source, ANNOTATIONS.sourceNamespace, ANNOTATIONS.deliveredTo]),
      isAdopted: isAdopted(metadata),
    });
  return secrets;
}

/** The accounts that have entries of ours, or a record of rescues. The entries are read when they are removed. */
async function listAnnotatedAccounts(client: Client): Promise<KubeObject[]> {
  const accounts: KubeObject[] = [];
  const keys = [ANNOTATIONS.attached, ANNOTATIONS.rescues];
  for await (const { metadata } of client.stream(SERVICE_ACCOUNT, { metadataOnly: true })) {
    if (keys.some((key) => metadata.annotations?.[key] !== undefined))
      accounts.push({ metadata: trimmed(metadata, keys) });
  }
  return accounts;
}

function trimmed(metadata: Metadata, annotationKeys: readonly string[]): Metadata {
  const { namespace, name, uid, resourceVersion, creationTimestamp } = metadata;
  const pick = (map: StringMap | undefined, keys: readonly string[]): StringMap =>
    Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => keys.includes(key)));
  const labels = pick(metadata.labels, Object.values(LABELS));
  const annotations = pick(metadata.annotations, annotationKeys);
  return { namespace, name, uid, resourceVersion, creationTimestamp, labels, annotations };
}

async function orphanPredicateFor(client: Client): Promise<OrphanPredicate> {
  const existing = new Set<string>();
  for (const type of ALL_KINDS) {
    for await (const { metadata } of streamIfInstalled(client, type, { metadataOnly: true })) {
      existing.add(`${type.kind}/${keyOf(metadata)}`);
      // As a ledger in the operator's namespace names it.
      if (metadata.namespace) existing.add(`${type.kind}/${metadata.namespace}.${metadata.name}`);
    }
  }
  return (stamp, namespace) => {
    const owner = ownerOf(stamp);
    return (
      owner !== undefined &&
      ![owner.name, `${namespace}/${owner.name}`].some((key) => existing.has(`${owner.kind}/${key}`))
    );
  };
}

async function findRuntimeObjects(client: Client, leases: readonly LeaderLease[]): Promise<Orphan[]> {
  const found = leases.map(({ metadata }) => orphanedObject(client, LEASE, metadata, "keyferry's own"));
  for (const { type, name } of planInstallation(FEATURE_NAMES, DEFAULT_NAMESPACE).registrations) {
    const live = await client.get(type, { name });
    // An APIService's status changes all the time, so its version is no precondition.
    if (live)
      found.push({
        type,
        ref: { name },
        note: 'points to no operator',
        remove: () => client.delete(type, { name, uid: live.metadata.uid }),
      });
  }
  return found;
}

function orphanedObject(client: Client, type: ResourceType, metadata: Metadata, note: string): Orphan {
  return { type, ref: metadata, note, remove: () => client.delete(type, metadata) };
}

function orphanedMarks(client: Client, metadata: Metadata): Orphan {
  async function remove(): Promise<void> {
    const live = await client.getMetadata(SECRET, metadata);
    const { resourceVersion } = metadata;
    if (live) await client.patch(SECRET, metadata, releasePatch({ ...live.metadata, resourceVersion }));
  }
  return { type: SECRET, ref: metadata, note: "only keyferry's labels and annotations, since it was adopted", remove };
}

function orphanedEntries(
  client: Client,
  account: KubeObject,
  isOrphan: OrphanPredicate,
  stays: (secret: Ref) => boolean,
): Orphan | undefined {
  const { metadata } = account;
  const view = viewAccount(account);
  const names = [...view.attached].filter(([, stamp]) => isOrphan(stamp, metadata.namespace)).map(([name]) => name);
  if (names.length === 0) return undefined;
  const kept = names.filter((name) => stays({ namespace: metadata.namespace, name }));
  const gone = names.filter((name) => !kept.includes(name));
  const note =
    gone.length > 0
      ? `only its pull Secret entries: ${gone.join(', ')}`
      : `only its annotation ${ANNOTATIONS.attached}`;
  async function remove(): Promise<void> {
    const live = await client.get<ServiceAccount>(SERVICE_ACCOUNT, metadata);
    if (live)
      await client.patch(SERVICE_ACCOUNT, metadata, entriesPatch(metadata, detach(viewAccount(live), names, kept)));
  }
  return { type: SERVICE_ACCOUNT, ref: metadata, note, remove };
}

/** The record goes with our last entry, but an account that lists the Secret by itself has none. */
function orphanedRescues(client: Client, { metadata }: KubeObject): Orphan[] {
  if (metadata.annotations?.[ANNOTATIONS.rescues] === undefined) return [];
  const remove = (): Promise<unknown> =>
    client.patch(SERVICE_ACCOUNT, metadata, { metadata: { annotations: { [ANNOTATIONS.rescues]: null } } });
  return [{ type: SERVICE_ACCOUNT, ref: metadata, note: `only its annotation ${ANNOTATIONS.rescues}`, remove }];
}

function describe(stamp: string | undefined): string {
  const { kind, name } = ownerOf(stamp) ?? {};
  return `${kind}/${name}`;
}
