import { SERVICE_ACCOUNT } from '../api/resource-type.ts';
import type { DeliveryState } from '../delivery/state.ts';
import type { ReadClient } from '../kube/client/client.ts';
import { type AccountView, isMountable, type ServiceAccount, viewAccount } from '../model/accounts.ts';
import type { PodContext } from '../model/image-rewriter.ts';
import type { Ref } from '../model/objects.ts';

/** Returns a filter for the pull Secrets that a pod lists, or can gain without the API server refusing it. */
export function allowedPullSecrets(
  reader: ReadClient,
  delivered: DeliveryState | undefined,
  pod: PodContext,
): (names: readonly string[]) => Promise<string[]> {
  const ref = { namespace: pod.namespace.name, name: pod.serviceAccount };
  let finding: Promise<AccountView | undefined> | undefined;
  return async (names) => {
    const listed = names.filter((name) => pod.pullSecrets.includes(name));
    if (pod.exists || listed.length === names.length) return listed;
    const account = await (finding ??= findAccount(reader, delivered, ref));
    return names.filter((name) => !account || isMountable(account, name));
  };
}

/** A pod's account, which may be too new for the cache. Its list is whole if it enforces mountable Secrets. */
export async function findAccount(
  reader: ReadClient,
  delivered: DeliveryState | undefined,
  ref: Ref,
): Promise<AccountView | undefined> {
  const cached = delivered?.accounts.get(ref);
  if (cached && !cached.enforcesMountableSecrets) return cached;
  // The cache may hold only a part of its list.
  const live = await reader.get<ServiceAccount>(SERVICE_ACCOUNT, ref);
  return live && viewAccount(live);
}
