import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { writeInto } from '../process/scratch.ts';

const WRITE_VERBS = ['create', 'update', 'patch', 'delete', 'deletecollection'];
/** Where each cluster of a test run leaves what keyferry asked of it. `npm test` sets it. */
export const USAGE_DIR = process.env.KEYFERRY_USAGE_DIR;

export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'Metadata', verbs: WRITE_VERBS },
    { level: 'Metadata', resources: [{ group: 'keyferry.io', resources: ['imagepullsecrets'] }] },
    {
      level: 'Metadata',
      users: ['keyferry', 'keyferry-node-trust'].map((name) => `system:serviceaccount:keyferry-system:${name}`),
    },
  ],
};

function readEvents(auditLog, text) {
  // What follows the last newline is still being written.
  const lines = readFileSync(auditLog, 'utf8').split('\n').slice(0, -1);
  return lines.filter((line) => line.includes(text)).map((line) => JSON.parse(line));
}

/**
 * Notes each kind of request that keyferry's accounts were allowed, as `account verb group/resource[/subresource]`, and
 * once more with ` elsewhere` if it was outside their namespace. What the role `edit` allowed anyone is noted under `edit`.
 */
export function recordUsage(auditLog) {
  if (!USAGE_DIR || !existsSync(auditLog)) return;
  const allowed = (text) =>
    readEvents(auditLog, text).filter(({ objectRef, responseStatus }) => objectRef && responseStatus?.code !== 403);
  const rightOf = ({ verb, objectRef: { apiGroup = '', resource, subresource } }) =>
    `${verb} ${apiGroup}/${resource}${subresource ? `/${subresource}` : ''}`;
  const ours = allowed('keyferry-system:').flatMap((event) => {
    const [namespace, account] = event.user.username.split(':').slice(-2);
    const use = `${account} ${rightOf(event)}`;
    return event.objectRef.namespace === namespace ? [use] : [use, `${use} elsewhere`];
  });
  const tenants = allowed(String.raw`of ClusterRole \"edit\"`).map((event) => `edit ${rightOf(event)}`);
  writeInto(USAGE_DIR, `${randomUUID()}.json`, [...new Set([...ours, ...tenants])]);
}

/** For each pod that was created in a namespace, oldest first: the webhooks that the API server could not call. */
export function readMissedWebhooks(auditLog, namespace) {
  return readEvents(auditLog, `"/api/v1/namespaces/${namespace}/pods"`)
    .filter(({ verb, responseStatus }) => verb === 'create' && responseStatus?.code === 201)
    .map(({ annotations = {} }) =>
      Object.entries(annotations).flatMap(([key, webhook]) => (key.startsWith('failed-open.') ? [webhook] : [])),
    );
}

/** Every write request that a user has made, oldest first, including those refused and those that changed nothing. */
export function readWrites(auditLog, username) {
  return readEvents(auditLog, username)
    .filter(({ user, verb }) => user.username === username && WRITE_VERBS.includes(verb))
    .map(({ verb, user, objectRef = {}, requestURI, responseStatus, requestReceivedTimestamp }) => ({
      pod: user.extra?.['authentication.kubernetes.io/pod-name']?.[0],
      verb,
      resource: objectRef.resource,
      subresource: objectRef.subresource,
      namespace: objectRef.namespace,
      name: objectRef.name,
      path: requestURI,
      status: responseStatus?.code,
      time: Date.parse(requestReceivedTimestamp),
    }));
}
