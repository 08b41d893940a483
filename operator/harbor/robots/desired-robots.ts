import { harborSecretName } from '../../api/harbor-syntax.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import { isEntitled, type Need, type Served } from '../../model/harbor/assignment.ts';
import type { RobotOwner } from '../../model/harbor/keyring.ts';
import { type HarborServer, proxyProjectsOf } from '../../model/harbor/server.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import { isSameResource } from '../../model/owner.ts';
import type { HarborSource } from '../source.ts';

/** The robots that one owner should have, by the caches. */
export interface DesiredRobots {
  readonly server: HarborServer | undefined;
  readonly namespace: NamespaceView | undefined;
  /** Undefined unless it is served. */
  readonly needs: readonly Need[] | undefined;
  readonly accounts?: readonly string[];
  /** A robot in any other project is revoked at once. */
  readonly mayHold: (project: string) => boolean;
}

export function desiredRobotsOf(robotOwner: RobotOwner, source: HarborSource, state: DeliveryState): DesiredRobots {
  const server = source.servers.cache.get({ name: robotOwner.server });
  const namespace =
    robotOwner.namespace === undefined ? undefined : state.namespaces.get({ name: robotOwner.namespace });
  if (server && robotOwner.namespace === undefined) {
    const projects = proxyProjectsOf(server.spec);
    const needs = projects.map((project) => ({ is: 'proxy', project }) as const);
    return { server, namespace, needs, mayHold: (project) => projects.includes(project) };
  }
  const served = namespace && source.servedBy(robotOwner.server, namespace);
  if (!server || !served) return { server, namespace, needs: undefined, mayHold: () => false };
  return {
    server,
    namespace,
    needs: needsOf(served, namespace, source),
    accounts: served.accounts,
    mayHold: (project) => isEntitled(namespace, server, project, source.clusterId),
  };
}

/** Until there is a login for what the annotations ask, the one before it is renewed too. */
function needsOf(served: Served, namespace: NamespaceView, source: HarborSource): Need[] {
  const needs = [served.need, source.needInUse(served, namespace)];
  return [...new Set(needs)].filter((need) => need !== undefined);
}

/** Whether the owner's newest logins have reached every Secret that they belong in. */
export function isDelivered({ server, namespace }: RobotOwner, { kind }: HarborSource, state: DeliveryState): boolean {
  const resource = { kind, name: server };
  const isCurrentIn = (name: string): boolean => {
    const secret =
      state.claims.in(name).find(({ owner }) => isSameResource(owner, resource)) ??
      state.formerSecret({ namespace: name, name: harborSecretName(server) });
    const ref = secret && { namespace: name, name: secret.name };
    // Where there is no copy, no old login is in use. A new one is on its way, or its failure is reported.
    if (!ref || state.secrets.cache.get(ref)?.is !== 'copy') return true;
    // A namespace that lacks its own login keeps no shared robot alive.
    if (!secret.content) return namespace === undefined;
    return state.secrets.observedAt(ref)?.digest === secret.content.digest;
  };
  return namespace === undefined
    ? state.claims.namespacesOf(resource).values().every(isCurrentIn)
    : isCurrentIn(namespace);
}
