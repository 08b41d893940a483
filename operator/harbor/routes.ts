import { routesToHarbor } from '../model/harbor/routes.ts';
import type { RouteSource } from '../model/image-rewriter.ts';
import { NO_ROUTES } from '../model/image-routes.ts';
import { projectGate } from './project-gate.ts';
import type { HarborSource } from './source.ts';

/** Each namespace's routes to Harbor, from the caches. */
export function harborRoutes(source: HarborSource): RouteSource {
  const refusalOf = projectGate(source);
  return (namespace) => {
    const assignment = source.assignmentOf(namespace);
    if (assignment.is !== 'served') return NO_ROUTES;
    const { server } = assignment;
    return routesToHarbor(assignment, namespace, {
      hasSecret: source.desiredIn(namespace).length > 0,
      shared: source.keyringOf({ server: server.metadata.name, namespace: undefined }),
      refusalOf: (need) => refusalOf(server, namespace, need),
    });
  };
}
