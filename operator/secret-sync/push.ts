import { NAMESPACE, SECRET } from '../api/resource-type.ts';
import { needsPerson } from '../base/errors.ts';
import type { Client } from '../kube/client/client.ts';
import { cacheBehind, hasCode } from '../kube/client/errors.ts';
import { keyOf, type Ref, type Secret } from '../model/objects.ts';
import { decideAction, desiredCopy, type Payload, writerOf } from './payload.ts';

export interface Push {
  readonly target: Ref & { readonly namespace: string };
  readonly syncKey: string;
  /** Asked after the leaf has answered, so that a slow leaf is not given what is old by then. */
  readonly payload: () => Promise<Payload>;
  /** Whether a copy that another SecretSync wrote is free to take over. */
  readonly isAbandonedBy: (syncKey: string) => Promise<boolean>;
}

/** Brings one copy in line, and says what that took and which version it now has. */
export async function push(
  leaf: Client,
  { target, syncKey, payload: current, isAbandonedBy }: Push,
): Promise<{ action: string; version: string }> {
  const copy = await leaf.get<Secret>(SECRET, target);
  const payload = await current();
  const { type, data, version } = payload;
  // The leaf is the management cluster, and this is the source itself.
  if (copy?.metadata.uid === payload.uid) {
    if (copy.metadata.resourceVersion !== version) throw cacheBehind(`read Secret ${target.name}`);
    return { action: 'none', version };
  }
  const writer = copy ? writerOf(copy) : syncKey;
  const doing = `write Secret ${keyOf(target)}`;
  if (writer === undefined)
    throw needsPerson(
      doing,
      "it is not keyferry's and is left alone; delete it, or choose another target",
      'ForeignSecret',
    );
  if (![syncKey, 'unknown'].includes(writer) && !(await isAbandonedBy(writer))) {
    throw needsPerson(doing, `it belongs to SecretSync ${writer.slice(0, 320)}, which had it first`, 'SecretClaimed');
  }

  const action = decideAction(payload, syncKey, copy);
  const marks = desiredCopy(payload, syncKey, copy);
  if (copy && action === 'update')
    await leaf.update(SECRET, { ...copy, metadata: { ...copy.metadata, ...marks }, data });
  if (copy && action === 'replace') await deleteCopy(leaf, copy);
  if (action === 'create' || action === 'replace') {
    const create = (): Promise<unknown> => leaf.create(SECRET, { metadata: { ...target, ...marks }, type, data });
    // The Secret first, so that a login which may not create namespaces works where this one exists.
    await create().catch(async (error: unknown) => {
      if (!hasCode(error, 404)) throw error;
      await createNamespace(leaf, target.namespace);
      await create();
    });
  }
  return { action, version };
}

function deleteCopy(leaf: Client, { metadata: { namespace, name, uid, resourceVersion } }: Secret): Promise<void> {
  return leaf.delete(SECRET, { namespace, name, uid, resourceVersion });
}

async function createNamespace(leaf: Client, name: string): Promise<void> {
  try {
    await leaf.create(NAMESPACE, { metadata: { name } });
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
  }
}

/** Deletes the copy only if this SecretSync wrote it, and never a source, whatever its marks. Its namespace stays. */
export async function removeCopy(
  leaf: Client,
  target: Ref,
  syncKey: string,
  sourceUid: string | undefined,
): Promise<boolean> {
  const copy = await leaf.get<Secret>(SECRET, target);
  if (!copy || copy.metadata.uid === sourceUid || ![syncKey, 'unknown'].includes(writerOf(copy) ?? '')) return false;
  await deleteCopy(leaf, copy);
  return true;
}
