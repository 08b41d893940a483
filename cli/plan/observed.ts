import type { KindDeclaration } from '../../operator/api/declaration.ts';
import { PULL_SECRET_BINDING } from '../../operator/api/harbor.ts';
import {
  CUSTOM_RESOURCE_DEFINITION,
  definitionName,
  NAMESPACE,
  POD,
  SECRET,
  SERVICE_ACCOUNT,
} from '../../operator/api/resource-type.ts';
import { NOT_OPTED_OUT } from '../../operator/api/rewrite.ts';
import { intern } from '../../operator/base/intern.ts';
import { type ServiceAccount, viewAccount } from '../../operator/model/accounts.ts';
import { type ExistingSecret, isLabelledCopy, viewExistingSecret } from '../../operator/model/copies.ts';
import { type NamespaceView, viewNamespace } from '../../operator/model/namespaces.ts';
import { keyOf, type KubeObject, type StringMap } from '../../operator/model/objects.ts';
import { ownerOf } from '../../operator/model/owner.ts';
import { imageFieldsOf, originalsOf, pullSecretsOf } from '../../operator/model/pod-images.ts';
import { hasEnded, type Pod } from '../../operator/model/pod.ts';
import { FORBIDDEN } from '../reads.ts';
import type { PlanReader } from './reader.ts';

export type HeldSecret = Pick<ExistingSecret, 'is' | 'owner' | 'isAdopted' | 'isForArgo'>;
/** One namespace's, by name. */
export type HeldSecrets = ReadonlyMap<string, HeldSecret>;

/** A pod that has not ended. */
export interface RunningPod {
  readonly name: string;
  /** Only those that opt out of rewriting. */
  readonly labels: StringMap;
  readonly pullSecrets: readonly string[];
  readonly images: readonly { readonly written: string; readonly pulled: string }[];
}

export async function readNamespaces(reader: PlanReader): Promise<NamespaceView[]> {
  const objects: NamespaceView[] = [];
  const consequence = 'only those that the files or the context name are planned for';
  await reader.list({ ...NAMESPACE, scope: 'Cluster' }, { metadataOnly: true, consequence }, (namespace) =>
    objects.push(viewNamespace(namespace)),
  );
  for (const name of reader.hasSeen(NAMESPACE) ? [] : reader.ownNamespaces) {
    const own = await reader.attempt(`get namespace ${name}`, 'nothing is planned for it', (client) =>
      client.getMetadata(NAMESPACE, { name }),
    );
    if (own && own !== FORBIDDEN) objects.push(viewNamespace(own));
  }
  return objects.filter(({ isTerminating }) => !isTerminating);
}

/** By namespace: keyferry's copies, and the other Secrets whose name is wanted. */
export async function readSecrets(
  reader: PlanReader,
  isWanted: (name: string) => boolean,
): Promise<ReadonlyMap<string, HeldSecrets>> {
  const secrets = new Map<string, Map<string, HeldSecret>>();
  const consequence = "they are assumed to match the cluster's resources, with no name conflicts";
  await reader.list(SECRET, { metadataOnly: true, consequence }, (secret) => {
    if (!isLabelledCopy(secret.metadata) && !isWanted(secret.metadata.name)) return;
    const { namespace = '', name, is, owner, isAdopted, isForArgo } = viewExistingSecret(secret);
    secrets.set(
      namespace,
      (secrets.get(namespace) ?? new Map<string, HeldSecret>()).set(name, { is, owner, isAdopted, isForArgo }),
    );
  });
  return secrets;
}

/** By namespace. */
export async function readPods(reader: PlanReader): Promise<ReadonlyMap<string, readonly RunningPod[]>> {
  const pods = new Map<string, RunningPod[]>();
  const consequence = 'which pods rely on a Secret, and which images would be rewritten, is not known';
  await reader.list<Pod & KubeObject>(POD, { consequence }, (pod) => {
    if (hasEnded(pod)) return;
    const [{ namespace = '', name, labels = {} }, originals] = [pod.metadata, originalsOf(pod)];
    const optOuts = Object.entries(labels).filter(([label]) => NOT_OPTED_OUT.some(({ key }) => key === label));
    const own = pods.get(namespace) ?? [];
    pods.set(namespace, own);
    own.push({
      name,
      labels: intern(Object.fromEntries(optOuts)),
      pullSecrets: pullSecretsOf(pod),
      images: imageFieldsOf(pod).map(({ key, image }) => ({ written: originals.get(key) ?? image, pulled: image })),
    });
  });
  return pods;
}

/** As `namespace/name`: the Secrets that an account lists, and would go on listing when their resource lets go. */
export async function readLastingEntries(reader: PlanReader): Promise<ReadonlySet<string>> {
  const entries = new Set<string>();
  const consequence = 'a Secret under a former name may stay longer than is shown';
  await reader.list<ServiceAccount>(SERVICE_ACCOUNT, { consequence }, (account) => {
    const { namespace, pullSecrets, attached } = viewAccount(account);
    for (const name of pullSecrets.filter((one) => one !== undefined)) {
      if (!attached.has(name) || ownerOf(attached.get(name))?.kind === PULL_SECRET_BINDING.kind)
        entries.add(keyOf({ namespace, name }));
    }
  });
  return entries;
}

/** Undefined if it is not installed. */
export function readCrdUid(reader: PlanReader, type: KindDeclaration): Promise<string | undefined | typeof FORBIDDEN> {
  const consequence = 'a Secret from an earlier install may be shown as deleted, though it would stay';
  return reader.attempt('get customresourcedefinitions', consequence, async (client) => {
    return (await client.getMetadata(CUSTOM_RESOURCE_DEFINITION, { name: definitionName(type) }))?.metadata.uid;
  });
}
