import type { IncomingMessage } from 'node:http';
import { unescape } from 'node:querystring';
import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import type { AggregatedApiDeclaration } from '../api/declaration.ts';
import { apiVersionOf, definitionName, SUBJECT_ACCESS_REVIEW } from '../api/resource-type.ts';
import type { Client } from '../kube/client/client.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { describeGroup, describeGroups, describeVersion } from './discovery.ts';
import { authenticateFrontProxy, type Caller } from './front-proxy.ts';
import { bodyChunks, type Handler, parseBody, Refusal, type Reply } from './http.ts';
import { parseListFilter } from './list-filter.ts';
import { openApiDocument } from './openapi.ts';
import { present } from './presentation.ts';
import type { CreatedResource, ListedResource, ServedResource } from './served-resource.ts';
import type { Server } from './server.ts';

const MAX_BODY_BYTES = 64 * 1024;
const named = z.object({ metadata: z.object({ name: z.string() }) });

interface RequestContext {
  readonly request: IncomingMessage;
  readonly url: URL;
  readonly caller: Caller;
  readonly client: Client;
}

interface RequestTarget {
  readonly resource: ServedResource;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
}

/** Serves an API group behind the API server's aggregation layer. */
export function serveAggregatedApi(
  runtime: Runtime,
  server: Server,
  api: AggregatedApiDeclaration,
  resources: readonly ServedResource[],
): void {
  const authenticate = authenticateFrontProxy(runtime, server);
  const root = `/apis/${apiVersionOf(api)}`;
  // These need no review: the aggregator fetches some of them as a user with no rights at all.
  const documents = new Map<string, (request: IncomingMessage) => Reply>([
    ['/apis', ({ headers }) => describeGroups(api, resources, headers.accept)],
    [`/apis/${api.group}`, () => describeGroup(api)],
    [root, () => describeVersion(api, resources)],
    ['/openapi/v2', () => ({ body: openApiDocument(resources) })],
  ]);

  const handler: Handler = async (request, url) => {
    const caller = authenticate(request);
    const path = url.pathname.replace(/\/$/, '');
    const document = documents.get(path);
    const target = path.startsWith(`${root}/`) ? parseTarget(path.slice(root.length + 1), resources) : undefined;
    if (document && request.method === 'GET') return document(request);
    if (!target) throw new Refusal(404, 'the server could not find the requested resource');
    const { resource } = target;
    const context = { request, url, caller, client: runtime.leaderlessWriter };
    return 'list' in resource ? answerRead(resource, target, context) : answerCreate(resource, target, context);
  };
  server.route('/apis', handler);
  server.route('/openapi', handler);
}

async function answerRead(
  resource: ListedResource,
  target: RequestTarget,
  { request, url, caller, client }: RequestContext,
): Promise<Reply> {
  if (request.method !== 'GET' || !['false', '0'].includes(url.searchParams.get('watch') ?? 'false')) {
    throw new Refusal(405, `${resource.type.plural} support only get and list`);
  }
  const filter = parseListFilter(url.searchParams);
  await authorize(client, caller, target.name ? 'get' : 'list', { ...target, name: target.name ?? filter.name });
  const objects = await resource.list(target.namespace);
  const found = target.name
    ? objects.find(({ metadata }) => metadata.name === target.name)
    : objects.filter(filter.matches);
  if (!found) throw notFound(target);
  return present(resource, found, {
    accept: request.headers.accept,
    includeObject: url.searchParams.get('includeObject'),
  });
}

async function answerCreate(
  resource: CreatedResource,
  target: RequestTarget,
  { request, caller, client }: RequestContext,
): Promise<Reply> {
  const { type } = resource;
  const { namespace, name } = target;
  if (request.method !== 'POST' || namespace === undefined || name !== undefined) {
    throw new Refusal(405, `${type.plural} can only be created, in a namespace`);
  }
  await authorize(client, caller, 'create', target);
  const body = parseBody(await buffer(bodyChunks(request, MAX_BODY_BYTES)));
  const answer = await resource.create(namespace, body, caller.user);
  const metadata = { namespace, name: named.safeParse(body).data?.metadata.name };
  return { code: 201, body: { apiVersion: apiVersionOf(type), kind: type.kind, metadata, ...answer } };
}

function parseTarget(path: string, resources: readonly ServedResource[]): RequestTarget | undefined {
  const segments = path.split('/').map((segment) => unescape(segment));
  const namespace = segments[0] === 'namespaces' ? segments[1] : undefined;
  const [plural, name, ...rest] = namespace ? segments.slice(2) : segments;
  const resource = resources.find(({ type }) => type.plural === plural);
  const isWellFormed = rest.length === 0 && !segments.includes('') && (name === undefined || namespace !== undefined);
  return resource && isWellFormed ? { resource, namespace, name } : undefined;
}

/** Fails closed: an error from the review is an error to the caller. */
async function authorize(
  client: Client,
  caller: Caller,
  verb: string,
  { resource, namespace, name }: RequestTarget,
): Promise<void> {
  const { group, version, plural } = resource.type;
  const resourceAttributes = { group, version, resource: plural, verb, namespace, name };
  const review = await client.create<{ status?: { allowed?: boolean } }>(SUBJECT_ACCESS_REVIEW, {
    spec: { ...caller, resourceAttributes },
  });
  if (review.status?.allowed) return;
  const scope = namespace === undefined ? 'at the cluster scope' : `in the namespace ${JSON.stringify(namespace)}`;
  const message = `User ${JSON.stringify(caller.user)} cannot ${verb} ${definitionName(resource.type)} ${scope}`;
  throw new Refusal(403, message, { group, kind: plural, name });
}

function notFound({ resource: { type }, name }: RequestTarget): Refusal {
  const message = `${definitionName(type)} ${JSON.stringify(name)} not found`;
  return new Refusal(404, message, { group: type.group, kind: type.plural, name });
}
