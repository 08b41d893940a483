import { ANNOTATIONS } from '../api/names.ts';
import { findNamespace } from '../kube/cache/namespaces.ts';
import type { ReadClient } from '../kube/client/client.ts';
import { attach, FIRST_MANAGERS, formatAttached, type ServiceAccount, viewAccount } from '../model/accounts.ts';
import type { DesiredEntry } from '../model/desired-secret.ts';
import { appendPullSecrets, type PatchOperation, setAnnotation } from '../model/json-patch.ts';
import type { Mutator } from '../serving/admission.ts';
import type { DeliveryState } from './state.ts';

/**
 * A pod takes its account's pull Secrets only when it is created, so an account has to be born with them.
 * This only ever adds. Removal needs live reads, and is the controller's.
 */
export function accountWebhook(state: DeliveryState, reader: ReadClient): Mutator<ServiceAccount> {
  return async ({ namespace: name, object, oldObject }) => {
    const namespace = name ? await findNamespace(state.namespaces, reader, name) : undefined;
    if (!namespace) return [];
    // With `generateName`, there is no name yet.
    const account = { ...viewAccount(object), name: object.metadata.name ?? '' };
    const secrets = state.desiredOn(account, namespace).filter((entry) => state.mayAttach(namespace.name, entry));
    return attachmentPatch(object, oldObject ?? undefined, secrets);
  };
}

function attachmentPatch(
  object: ServiceAccount,
  oldObject: ServiceAccount | undefined,
  wanted: readonly DesiredEntry[],
): PatchOperation[] {
  const account = viewAccount(object);
  // A writer that keeps our entry and drops our annotation does not make the entry its own.
  const names = new Set(wanted.map(({ name }) => name));
  const forgotten = [...(oldObject ? viewAccount(oldObject).attached : [])].filter(([name]) => names.has(name));
  const result = attach({ ...account, attached: new Map([...account.attached, ...forgotten]) }, wanted);

  const patch = appendPullSecrets('', object.imagePullSecrets, result.pullSecrets.slice(account.pullSecrets.length));
  const annotation = formatAttached(result);
  if (annotation !== null && annotation !== formatAttached(account)) {
    patch.push(setAnnotation(object.metadata, ANNOTATIONS.attached, annotation));
  }
  if (patch.length > 0 && !object.metadata.managedFields?.length) {
    patch.push({ op: 'add', path: '/metadata/managedFields', value: FIRST_MANAGERS });
  }
  return patch;
}
