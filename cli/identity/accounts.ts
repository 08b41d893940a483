// Which ServiceAccounts the logins act as.
import type { StoredTenantSpec } from '../../operator/api/image-pull-secret.ts';
import { DEFAULT_NAMESPACE, IDENTITY_ALLOWED, LABELS } from '../../operator/api/names.ts';
import { SERVICE_ACCOUNT } from '../../operator/api/resource-type.ts';
import type { Cluster } from '../cluster.ts';
import { findOperatorNamespace } from '../installation.ts';
import { FORBIDDEN, unlessForbidden } from '../reads.ts';
import type { Resource } from '../resource.ts';
import { operatorSubjects, type SubjectOf, tenantSubjects } from './subjects.ts';

interface FoundSubjects {
  readonly subjects: readonly SubjectOf[];
  readonly warnings: readonly string[];
}

const OPT_IN = `${LABELS.identity}=${IDENTITY_ALLOWED}`;

export async function findOperatorSubjects(
  { client }: Cluster,
  { operatorNamespace }: { readonly operatorNamespace?: string },
): Promise<FoundSubjects> {
  const assumed = (cause: string): FoundSubjects => ({
    subjects: [operatorSubjects(DEFAULT_NAMESPACE)],
    warnings: [
      `${cause}, so the subjects assume the namespace ${DEFAULT_NAMESPACE}. For another, pass --operator-namespace.`,
    ],
  });
  const namespace = operatorNamespace ?? (await unlessForbidden(findOperatorNamespace(client)));
  if (namespace === FORBIDDEN) return assumed('You may not read where keyferry is installed');
  if (namespace === undefined) return assumed('keyferry is not installed');
  return { subjects: [operatorSubjects(namespace)], warnings: [] };
}

/** An ImagePullSecret's account or, without one, each account of the namespace that has opted in. */
export async function findTenantSubjects(
  { client, namespace }: Cluster,
  resource: Resource | undefined,
): Promise<FoundSubjects> {
  const accounts = await client.list(SERVICE_ACCOUNT, { namespace, labelSelector: OPT_IN, metadataOnly: true });
  const allowed = accounts.map(({ metadata }) => metadata.name);
  const named = (resource?.spec as StoredTenantSpec | undefined)?.serviceAccountName;
  const names = resource ? [named ?? []].flat() : allowed;
  const remedy = (name: string): string => `kubectl -n ${namespace} label serviceaccount ${name} ${OPT_IN}`;
  const warnings = names
    .filter((name) => !allowed.includes(name))
    .map((name) => `ServiceAccount ${name} does not exist, or has not opted in: ${remedy(name)}`);
  if (!resource && allowed.length === 0)
    warnings.push(
      `No ServiceAccount in ${namespace} has opted in: ${remedy('NAME')}. For the operator's subjects, leave out -n.`,
    );
  return { subjects: names.map((name) => tenantSubjects(namespace, name)), warnings };
}
