import { harborSecretName, hostsOf } from '../../operator/api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../../operator/api/harbor.ts';
import {
  assign,
  type AssignmentContext,
  isOwnMistake,
  namesServer,
  type Need,
  type Served,
} from '../../operator/model/harbor/assignment.ts';
import { desiredSecretsFor } from '../../operator/model/harbor/desired-secrets.ts';
import { lastServed } from '../../operator/model/harbor/holdings.ts';
import type { Keyring } from '../../operator/model/harbor/keyring.ts';
import { ownProjectName } from '../../operator/model/harbor/naming.ts';
import { accessSecretOf, defaultOf, type HarborServer, proxyProjectsOf } from '../../operator/model/harbor/server.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import { keyOf, olderFirst } from '../../operator/model/objects.ts';
import { isSameResource } from '../../operator/model/owner.ts';
import { blankContent, type SecretClaim } from './claims.ts';
import type { HeldSecrets } from './observed.ts';
import type { LoginSources } from './sources.ts';

const { kind } = HARBOR_SERVER_CONFIGURATION;

/** What a namespace has from Harbor before a change. */
export interface HarborHistory {
  readonly context: AssignmentContext;
  readonly secrets: HeldSecrets;
}

/** How Harbor would serve one namespace. */
export interface HarborService {
  readonly served: Served | undefined;
  /** What is wrong with its annotations. */
  readonly mistake: string | undefined;
  /** The other servers, whose Secrets stay fresh for the pods that list them. */
  readonly formerServers: readonly string[];
}

export function foreseeHarbor(
  namespace: NamespaceView,
  context: AssignmentContext,
  history: HarborHistory,
): HarborService {
  const requested = assign(namespace, context);
  const holdings = context.servers
    .filter((server) => hasCopy(server, history.secrets))
    .toSorted(olderFirst)
    .flatMap((server) => {
      const keyring = presumedKeyring(namespace, server, history.context);
      return lastServed({ namespace, server, keyring, hasCopy: true, clusterId: context.clusterId }) ?? [];
    });
  const before = assign(namespace, history.context).server?.metadata.name;
  const kept = holdings.find(({ server }) => server.metadata.name === before) ?? holdings[0];
  const isMistaken = requested.is === 'invalid' && isOwnMistake(requested, namespace);
  const served = requested.is === 'served' ? requested : isMistaken ? kept : undefined;

  const isBetweenDefaults = !namesServer(namespace) && !defaultOf(context.servers);
  const formerServers = served || isBetweenDefaults ? holdings.map(({ server }) => server.metadata.name) : [];
  return { served, mistake: requested.is === 'invalid' ? requested.message : undefined, formerServers };
}

export function hasCopy({ metadata: { name } }: HarborServer, secrets: HeldSecrets): boolean {
  const secret = secrets.get(harborSecretName(name));
  return secret?.is === 'copy' && isSameResource({ kind, name }, secret.owner);
}

/** The real one holds passwords, and is not read. A namespace with a copy has a robot for what it asked of that server. */
function presumedKeyring(namespace: NamespaceView, server: HarborServer, context: AssignmentContext): Keyring {
  const before = assign(namespace, context);
  const own: Need = { is: 'own', project: ownProjectName(context.clusterId, namespace.name) };
  const need = before.is === 'served' && before.server.metadata.name === server.metadata.name ? before.need : own;
  const blank = { id: 0, name: '', host: '', projectId: 0, password: '', issuedAt: 0, namespaceUid: namespace.uid };
  const logins = need ? [{ ...blank, project: need.project, renewAt: 'robotId' in need ? undefined : 0 }] : [];
  return { version: 1, logins, retired: [] };
}

export function harborClaimsOf(served: Served, secrets: HeldSecrets, sources: LoginSources): SecretClaim[] {
  const { server, need } = served;
  const projects = [...(need ? [need.project] : []), ...proxyProjectsOf(server.spec)];
  const registries = hostsOf(server.spec).flatMap((host) => projects.map((project) => `${host}/${project}/`));
  const access = keyOf(accessSecretOf(server.spec));
  const isStuck = sources.secrets.get(access) === 'missing' && !hasCopy(server, secrets);
  return desiredSecretsFor({ kind, name: server.metadata.name, crdUid: '' }, served, undefined, undefined).map(
    (secret) => ({
      ...secret,
      content: isStuck ? undefined : blankContent(registries),
      registries,
      obstacle: `Secret ${access} does not exist`,
    }),
  );
}
