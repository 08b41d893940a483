import type { V1ManagedFieldsEntry } from '@kubernetes/client-node';
import { OPERATOR_NAME } from '../api/names.ts';
import { compareText } from '../base/text.ts';

export type StringMap = Readonly<Record<string, string>>;

/** Names an object. A cluster-scoped one has no namespace. */
export interface Ref {
  readonly name: string;
  readonly namespace?: string | undefined;
}

/** Metadata as it is on the wire. The client library's own type has Dates, which JSON does not. */
export interface Metadata extends Ref {
  readonly uid: string;
  readonly resourceVersion: string;
  readonly creationTimestamp: string;
  readonly generation?: number;
  readonly deletionTimestamp?: string;
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
  readonly ownerReferences?: readonly { readonly kind: string; readonly name: string; readonly controller?: boolean }[];
  readonly managedFields?: readonly V1ManagedFieldsEntry[];
}

export interface KubeObject {
  readonly metadata: Metadata;
}

export interface Secret extends KubeObject {
  readonly type: string;
  readonly immutable?: boolean;
  /** Values are base64. */
  readonly data?: StringMap;
}

export interface CustomResource<Spec, Status> extends KubeObject {
  readonly spec: Spec;
  readonly status?: Status;
}

/** `namespace/name`, or the name alone. Neither can hold a slash. */
export function keyOf({ namespace, name }: Ref): string {
  return namespace === undefined ? name : `${namespace}/${name}`;
}

export function refOf(key: string): Ref {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Orders rivals the same way on every replica. Creation times have whole seconds, so the name breaks ties. */
export function olderFirst({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return compareText(a.creationTimestamp, b.creationTimestamp) || compareText(a.name, b.name);
}

/** Whether this field manager holds a top-level field. For one that never changes, that is whoever created the object. */
export function managesField({ managedFields = [] }: Metadata, manager: string, field: string): boolean {
  return managedFields.some((entry) => entry.manager === manager && Object.hasOwn(entry.fieldsV1 ?? {}, `f:${field}`));
}

export function withoutManagedFields<T extends KubeObject>(object: T): T {
  const { managedFields: _, ...metadata } = object.metadata;
  return { ...object, metadata };
}

export function encodeData(text: StringMap): StringMap {
  return Object.fromEntries(Object.entries(text).map(([key, value]) => [key, Buffer.from(value).toString('base64')]));
}

export function decodeData(data: StringMap = {}): StringMap {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}

/** The field managers that are not keyferry. */
export function otherManagers({ managedFields = [] }: Metadata): V1ManagedFieldsEntry[] {
  return managedFields.filter(({ manager }) => manager !== OPERATOR_NAME);
}
