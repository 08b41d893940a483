// For the floor: objects like ours, which cost the API server as much and mean nothing to the operator.
import { collectionOf } from '../support/cluster/api.ts';
import { patiently } from './measure.ts';

export const FLOOR_GROUP = 'floor.example.com';

/** The fields of one of our Secrets, under other labels and annotations. */
export function unwatchedFields({ type, data, metadata }) {
  const renamed = (map) => Object.fromEntries(Object.entries(map).map(([key, value]) => [`floor.${key}`, value]));
  return { type, data, metadata: { labels: renamed(metadata.labels), annotations: renamed(metadata.annotations) } };
}

/** Installs a copy of a resource's kind in another group. Returns a function that turns a resource into one of those. */
export async function cloneKind({ api, keyferry }, { apiVersion, kind }) {
  const definition = keyferry.objects.find(({ spec }) => spec?.names?.kind === kind);
  const metadata = { name: `${definition.spec.names.plural}.${FLOOR_GROUP}` };
  await api.create({ ...definition, metadata, spec: { ...definition.spec, group: FLOOR_GROUP } });
  const clonedVersion = `${FLOOR_GROUP}/${apiVersion.split('/')[1]}`;
  await patiently(`the kind ${metadata.name}`, () => api.get(collectionOf({ apiVersion: clonedVersion, kind })));
  return (resource) => ({ ...resource, apiVersion: clonedVersion });
}

export const eventLike = (event, metadata) => ({
  ...event,
  apiVersion: 'v1',
  kind: 'Event',
  metadata,
  involvedObject: { ...event.involvedObject, ...(event.involvedObject.namespace && metadata) },
});
