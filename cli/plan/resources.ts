import { isDeepStrictEqual } from 'node:util';
import type { KindDeclaration } from '../../operator/api/declaration.ts';
import { kindNamed } from '../../operator/api/features.ts';
import { PULL_SECRET_BINDING } from '../../operator/api/harbor.ts';
import { encodeRawKeys } from '../../operator/api/inline-keys.ts';
import type { LoginsStatus } from '../../operator/api/logins.ts';
import { OPERATOR_NAME } from '../../operator/api/names.ts';
import { type CustomResource, keyOf, type Metadata, type Ref } from '../../operator/model/objects.ts';
import { type Owner, stampedOn } from '../../operator/model/owner.ts';
import type { PlanReader } from './reader.ts';
import type { PlannedResource } from './report.ts';

/** The creation time of a resource that does not exist yet, which is younger than all that do. */
export const NOT_CREATED = '9999';

interface CommonSpec {
  readonly suspend?: boolean;
  readonly deletionPolicy?: string;
}

export interface HeldLogin {
  readonly registries: readonly string[];
  readonly hasToken: boolean;
}

/** One of keyferry's resources, with the defaults that the API server gives it. */
export interface KnownResource<Spec = CommonSpec> extends CustomResource<Spec, never> {
  readonly type: KindDeclaration;
  /** What the operator has made of the one in the cluster, if there is one. */
  readonly live?: { readonly spec: Spec; readonly logins: readonly HeldLogin[] };
}

export interface DeclaredResource extends KnownResource {
  readonly setsSuspend: boolean;
}

export interface LiveResource extends KnownResource {
  readonly isSuspendedByCommand: boolean;
  /** False for one that keyferry generated, or that the selector leaves out. */
  readonly isPrunable: boolean;
}

export function resourceOf(type: KindDeclaration, ref: Ref & Partial<Metadata>, spec: unknown): KnownResource {
  const { name, uid = '', creationTimestamp = NOT_CREATED } = ref;
  const namespace = type.scope === 'Namespaced' ? ref.namespace : undefined;
  return { type, metadata: { name, namespace, uid, creationTimestamp, resourceVersion: '' }, spec: spec as CommonSpec };
}

export function nameOf({ type, metadata }: KnownResource<unknown>): string {
  return `${type.kind}/${keyOf(metadata)}`;
}

/** The same, for the owner of a Secret in this namespace. */
export function nameOfOwner(owner: Pick<Owner, 'kind' | 'name'>, namespace: string): string {
  return `${owner.kind}/${keyOf(refOfOwner(owner, namespace))}`;
}

export function refOfOwner({ kind, name }: Pick<Owner, 'kind' | 'name'>, namespace: string): Ref {
  return { name, namespace: kindNamed(kind)?.declaration.scope === 'Namespaced' ? namespace : undefined };
}

export function ofKind<Spec>(resources: Iterable<KnownResource>, type: KindDeclaration): KnownResource<Spec>[] {
  return [...resources].filter((resource) => resource.type === type) as KnownResource<Spec>[];
}

export async function readResources(
  reader: PlanReader,
  types: readonly KindDeclaration[],
  labelSelector: string | undefined,
): Promise<Map<string, LiveResource>> {
  const resources = new Map<string, LiveResource>();
  const consequence = 'those in the cluster, and what they deliver, are left out';
  const lists = types.map(async (type) => {
    const selected = new Set<string>();
    if (labelSelector !== undefined)
      await reader.list(type, { labelSelector, metadataOnly: true, consequence }, ({ metadata }) =>
        selected.add(metadata.uid),
      );
    await reader.list<CustomResource<CommonSpec, LoginsStatus>>(type, { consequence }, ({ metadata, spec, status }) => {
      const isGenerated = type === PULL_SECRET_BINDING && stampedOn(metadata) !== undefined;
      const resource = {
        ...resourceOf(type, metadata, withDefaults(type, spec)),
        live: { spec, logins: heldLoginsOf(status) },
        isSuspendedByCommand: spec.suspend === true && suspendManagerOf(metadata) === OPERATOR_NAME,
        isPrunable: !isGenerated && (labelSelector === undefined || selected.has(metadata.uid)),
      };
      resources.set(nameOf(resource), resource);
    });
  });
  await Promise.all(lists);
  return resources;
}

/** Before an upgrade, the cluster's CRD lacks the new fields. Their defaults are no change to the resource. */
function withDefaults(type: KindDeclaration, spec: CommonSpec): CommonSpec {
  return { ...(type.spec.safeParse(spec).data as CommonSpec | undefined), ...spec };
}

/** The tokens are in master Secrets, which are not read. A copied login has no expiry to show that it is held. */
function heldLoginsOf({ logins, expiresAt, readyNamespaces = 0 }: LoginsStatus = {}): HeldLogin[] {
  if (!logins) return [{ registries: [], hasToken: expiresAt !== undefined }];
  return logins.map(({ registries, issuer, ready, expiresAt: ownExpiry }) => {
    const isCopied = issuer === 'secretRef' && registries.length > 0 && readyNamespaces > 0;
    return { registries, hasToken: ready || ownExpiry !== undefined || isCopied };
  });
}

function suspendManagerOf({ managedFields = [] }: Metadata): string | undefined {
  return managedFields.find(
    ({ fieldsV1 }) => (fieldsV1 as { 'f:spec'?: Record<string, object> })?.['f:spec']?.['f:suspend'],
  )?.manager;
}

/** The resource as an apply leaves it. That does not undo `keyferry suspend`, unless the file sets the field. */
export function applied(declared: DeclaredResource, live: LiveResource | undefined): KnownResource {
  if (!live) return declared;
  const spec = live.isSuspendedByCommand && !declared.setsSuspend ? { ...declared.spec, suspend: true } : declared.spec;
  return changedFields(live.spec, spec).length > 0 ? { ...live, spec } : live;
}

export function describeChange(
  after: KnownResource,
  before: KnownResource | undefined,
  reader: PlanReader,
): PlannedResource[] {
  const resource = nameOf(after);
  if (before === after) return [];
  if (before) return [{ resource, action: 'update', fields: changedFields(before.spec, after.spec) }];
  return [{ resource, action: reader.hasSeen(after.type, after.metadata.namespace) ? 'create' : 'unknown' }];
}

export function changedFields(before: object, after: object): string[] {
  const [old, next] = [asStored(before), asStored(after)];
  return Object.keys({ ...old, ...next }).filter((field) => !isDeepStrictEqual(old[field], next[field]));
}

/** The operator encodes inline keys on their way in. */
function asStored(fields: { readonly awsAccess?: object }): Record<string, unknown> {
  const { awsAccess } = fields;
  return awsAccess ? { ...fields, awsAccess: { ...awsAccess, ...encodeRawKeys(awsAccess) } } : fields;
}
