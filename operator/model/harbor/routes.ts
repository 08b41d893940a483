import { RE2JS } from 're2js';
import { HARBOR_ANNOTATIONS, harborSecretName, hostOf, parseProxyRule } from '../../api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../../api/harbor.ts';
import { canonicalHost } from '../../registry/reference.ts';
import type { Routes } from '../image-routes.ts';
import type { NamespaceView } from '../namespaces.ts';
import type { Need, Served } from './assignment.ts';
import { isUntrusted, type Keyring } from './keyring.ts';
import type { HarborServer } from './server.ts';

interface ProxyCache {
  readonly project: string;
  readonly serves: (host: string) => boolean;
}

/** What Harbor has answered so far. */
export interface HarborAnswers {
  /** With no Secret to come, as for a robot that Harbor rejected, a cache could not be pulled from. */
  readonly hasSecret: boolean;
  readonly shared?: Keyring | undefined;
  readonly refusalOf?: (need: Need) => Promise<string | undefined>;
}

const compiledCaches = new WeakMap<HarborServer, ProxyCache[]>();

/** Where Harbor sends a namespace's images: to its project, and through the server's proxy caches. */
export function routesToHarbor(
  { server, need }: Served,
  namespace: NamespaceView,
  { hasSecret, shared, refusalOf }: HarborAnswers,
): Routes {
  const caches = compiledCaches.get(server) ?? proxyCachesOf(server);
  compiledCaches.set(server, caches);

  const [host, { name }] = [hostOf(server.spec), server.metadata];
  const secret = harborSecretName(name);
  const route = { source: { kind: HARBOR_SERVER_CONFIGURATION.kind, name }, pullSecret: secret };
  return {
    project:
      need && sendsToProject(server, namespace)
        ? { ...route, target: `${host}/${need.project}`, refusal: async () => refusalOf?.(need) }
        : undefined,
    others: caches
      .filter(({ project }) => hasSecret && !isUntrusted(shared, project))
      .map(({ project, serves }) => ({
        ...route,
        target: `${host}/${project}`,
        pullSecret: shared?.publicProjects?.includes(project) ? null : secret,
        matches: ({ hosts }) => hosts.some(serves),
      })),
  };
}

function sendsToProject({ spec: { projectRewrite } }: HarborServer, { annotations }: NamespaceView): boolean {
  return (
    projectRewrite === 'All' ||
    (projectRewrite === 'Annotated' && Boolean(annotations[HARBOR_ANNOTATIONS.project]?.trim()))
  );
}

function proxyCachesOf({ spec }: HarborServer): ProxyCache[] {
  const ownHost = canonicalHost(hostOf(spec));
  return (spec.rules ?? [])
    .flatMap((rule) => parseProxyRule(rule) ?? [])
    .map(({ pattern, project }) => {
      const compiled = pattern === '*' ? undefined : RE2JS.compile(pattern);
      return { project, serves: (host) => canonicalHost(host) !== ownHost && (compiled?.test(host) ?? true) };
    });
}
