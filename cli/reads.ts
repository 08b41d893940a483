// Reads that the caller may lack the right for, or whose kind may not be installed.
import type { KindDeclaration } from '../operator/api/declaration.ts';
import type { ResourceType } from '../operator/api/resource-type.ts';
import type { ReadClient, Selection } from '../operator/kube/client/client.ts';
import { hasCode } from '../operator/kube/client/errors.ts';
import type { KubeObject } from '../operator/model/objects.ts';

export const FORBIDDEN = Symbol('forbidden');

export async function unlessForbidden<T>(reading: Promise<T>): Promise<T | typeof FORBIDDEN> {
  try {
    return await reading;
  } catch (error) {
    if (hasCode(error, 403)) return FORBIDDEN;
    throw error;
  }
}

/** Anybody may ask this. */
export async function isServed(client: ReadClient, type: ResourceType): Promise<boolean> {
  return (await client.discover(type))?.some(({ name }) => name === type.plural) ?? false;
}

/** A kind that is not installed has no objects. Another project's CRD may serve only one of its other versions. */
export async function* streamIfInstalled<T extends KubeObject>(
  client: ReadClient,
  type: ResourceType & Pick<KindDeclaration, 'otherVersions'>,
  selection: Selection,
): AsyncIterable<T> {
  for (const version of [type.version, ...(type.otherVersions ?? [])]) {
    try {
      return yield* client.stream<T>({ ...type, version }, selection);
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }
}
