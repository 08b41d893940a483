import { LIMIT_EXCEEDED, type LimitName } from '../../api/limits.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { NAMESPACE, type ResourceType } from '../../api/resource-type.ts';
import { MultiMap } from '../../base/multi-map.ts';
import { isJudged, readyOf, renewalRequestOf, type StatusResource } from '../../model/conditions.ts';
import { type KubeObject, olderFirst, type Ref } from '../../model/objects.ts';
import type { Quota } from '../cache/cache.ts';
import type { Informer } from '../cache/informer.ts';
import type { Runtime } from './runtime.ts';

/** Refusals that one namespace may have waiting for their status. A list finds the rest afterwards. */
const MAX_UNREPORTED = 2000;

export interface LimitedKind {
  readonly type: ResourceType;
  readonly limit: LimitName;
  readonly cache: () => Pick<
    Informer<KubeObject, unknown>,
    'get' | 'inNamespace' | 'hasSynced' | 'truncated' | 'refill'
  >;
}

/**
 * The limits of a namespaced kind, and the controller that tells a resource when it is past one. A resource that is
 * served says so in its status, so it goes on after a restart, and every replica agrees on that.
 */
export function resourceQuota(runtime: Runtime, { type, limit, cache }: LimitedKind): Quota<StatusResource> {
  const { [limit]: max, specBytes } = runtime.limits;
  const unreported = new MultiMap<string, string>();
  const needsList = new Set<string>();

  // An edit of the annotations leaves the status current, so being served excuses only the spec.
  const isOversized = (resource: StatusResource): boolean =>
    sizeOf(isServed(resource) && isJudged(resource) ? { ...resource, spec: undefined } : resource) > specBytes;
  const refusalOf = (resource: StatusResource): string =>
    isOversized(resource)
      ? `The spec and keyferry's annotations are larger than ${specBytes} bytes; shorten them, or ask an administrator to raise the setting limits.specBytes`
      : `This namespace has its limit of ${max} ${type.plural}; delete some, or ask an administrator to raise the setting limits.${limit}`;

  async function report(ref: Ref): Promise<void> {
    const live = await runtime.reader.get<StatusResource>(type, ref);
    if (!live || cache().get(ref) || isReported(live)) return;
    // An edit since the refusal may be on its way to the cache, and would be refused again if need be.
    if (!isOversized(live) && cache().inNamespace(ref.namespace ?? '').length < max) return;
    const ready = { type: 'Ready', status: 'False', reason: LIMIT_EXCEEDED, message: refusalOf(live) } as const;
    await runtime.status.write(type, live, { conditions: [ready] });
  }

  const queue = runtime.controller({
    name: `${type.kind.toLowerCase()}-limits`,
    kind: NAMESPACE.kind,
    concurrency: 4,
    allKeys: () => {
      // Only the leader notes refusals.
      unreported.clear();
      for (const namespace of cache().truncated) needsList.add(namespace);
      return needsList;
    },
    reconcile: async (namespace) => {
      for (const name of unreported.get(namespace)) {
        await report({ namespace, name });
        unreported.delete(namespace, name);
      }
      if (needsList.delete(namespace)) cache().refill(namespace);
      return 'done';
    },
  });

  return {
    max,
    // One that has lost its place, by growing too large, cannot take it back from a full namespace.
    isExempt: (resource) => isServed(resource) && (!cache().hasSynced || cache().get(resource.metadata) !== undefined),
    isOversized,
    order: olderFirst,
    onRefused(resource) {
      const { namespace = '', name } = resource.metadata;
      if (!queue.isOpen || isReported(resource)) return;
      if (unreported.get(namespace).size < MAX_UNREPORTED) unreported.add(namespace, name);
      else needsList.add(namespace);
      queue.add(namespace, 'bulk');
    },
  };
}

function isServed({ status }: StatusResource): boolean {
  const ready = readyOf(status);
  return ready !== undefined && ready.reason !== LIMIT_EXCEEDED;
}

function isReported(resource: StatusResource): boolean {
  return isJudged(resource) && !isServed(resource);
}

function sizeOf(resource: StatusResource): number {
  const { source, deliveredTo } = ANNOTATIONS;
  const { annotations = {} } = resource.metadata;
  return JSON.stringify([resource.spec, renewalRequestOf(resource), annotations[source], annotations[deliveredTo]])
    .length;
}
