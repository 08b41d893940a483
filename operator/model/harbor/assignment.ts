import { nameGlob, objectName } from '../../api/fields.ts';
import { HARBOR_ANNOTATIONS as KEYS, isProjectName } from '../../api/harbor-syntax.ts';
import type { NamespaceView } from '../namespaces.ts';
import { globMatcher, matchesSelector } from '../selectors.ts';
import { looksLikeOwnProject, ownProjectName } from './naming.ts';
import { defaultOf, type HarborServer } from './server.ts';

const MAX_ACCOUNTS = 100;
export const DEFAULT_ACCOUNTS: readonly string[] = ['default'];

/** A project to pull from, and how to come by a robot there. */
export type Need =
  /** `own` is created if it is missing. `proxy` needs no robot if it is public. */
  | { readonly is: 'own' | 'granted' | 'proxy'; readonly project: string }
  | SuppliedNeed
  /** A supplied robot that the annotations no longer name. Its login is kept as it is. */
  | { readonly is: 'retained'; readonly project: string; readonly robotId: number };

export interface SuppliedNeed {
  readonly is: 'supplied';
  readonly project: string;
  readonly robotId: number;
  readonly secretName: string;
}

export interface Served {
  readonly is: 'served';
  readonly server: HarborServer;
  /** Undefined for a namespace that only uses the proxy caches. */
  readonly need: Need | undefined;
  readonly namespaceUid: string;
  /** Names or globs. */
  readonly accounts: readonly string[];
  /** What is wrong with the annotations, if the namespace only keeps what it had before. */
  readonly mistake?: Pick<Invalid, 'reason' | 'message'>;
}

interface Invalid {
  readonly is: 'invalid';
  /** The server in whose status this belongs. */
  readonly server: HarborServer | undefined;
  readonly reason: string;
  readonly message: string;
}

export type Assignment = Served | Invalid | { readonly is: 'none'; readonly server?: never };

export interface AssignmentContext {
  readonly servers: readonly HarborServer[];
  readonly clusterId: string;
  readonly operatorNamespace: string;
}

type Annotations = { readonly [Key in keyof typeof KEYS]?: string };

/** Decides from a namespace's annotations which server and project it gets. */
export function assign(namespace: NamespaceView, context: AssignmentContext): Assignment {
  const annotations = readAnnotations(namespace);
  const choice = chooseServer(namespace, annotations, context);
  if (choice.is !== 'chosen') return choice;

  const { server } = choice;
  const need = findNeed(namespace.name, annotations, server, context.clusterId);
  if (need?.is === 'invalid') return { ...need, server };
  const listed = annotations.serviceAccount?.split(',').map((name) => name.trim());
  const accounts = listed ? [...new Set(listed)].filter(Boolean) : DEFAULT_ACCOUNTS;
  if (accounts.length > MAX_ACCOUNTS || !accounts.every((name) => nameGlob.safeParse(name).success)) {
    return {
      ...mistake(`${KEYS.serviceAccount} must be "*", or at most ${MAX_ACCOUNTS} names with commas between them`),
      server,
    };
  }
  return need || server.spec.rules?.length
    ? { is: 'served', server, need, accounts, namespaceUid: namespace.uid }
    : { is: 'none' };
}

/** Whether an administrator lets this namespace have a robot of ours in the project. */
export function isEntitled(
  namespace: NamespaceView,
  server: HarborServer,
  project: string,
  clusterId: string,
): boolean {
  return mayUse(namespace, server) && grantOf(namespace.name, server, project, clusterId) !== undefined;
}

export function namesServer(namespace: NamespaceView): boolean {
  const { server, serverAlias } = readAnnotations(namespace);
  return (server ?? serverAlias) !== undefined;
}

/** With no server chosen or named, the default is gone, which is no mistake of the namespace's. */
export function isOwnMistake({ server }: Invalid, namespace: NamespaceView): boolean {
  return server !== undefined || namesServer(namespace);
}

function readAnnotations({ annotations }: NamespaceView): Annotations {
  // A template leaves an empty value for "not set", and a YAML block a newline.
  return Object.fromEntries(Object.entries(KEYS).map(([field, key]) => [field, annotations[key]?.trim() || undefined]));
}

export function mayUse({ labels }: NamespaceView, { spec }: HarborServer): boolean {
  return matchesSelector(spec.namespaceSelector ?? {}, labels);
}

function chooseServer(
  namespace: NamespaceView,
  { server: named, serverAlias, project, robot }: Annotations,
  { servers, operatorNamespace }: AssignmentContext,
): { is: 'chosen'; server: HarborServer } | Exclude<Assignment, Served> {
  const name = named ?? serverAlias;
  const fallback = defaultOf(servers);
  const isReserved = namespace.name.startsWith('kube-') || namespace.name === operatorNamespace;
  const implied = isReserved ? undefined : fallback;
  const server = name === undefined ? implied : servers.find(({ metadata }) => metadata.name === name);
  if (namespace.isTerminating) return { is: 'none' };
  if (server && mayUse(namespace, server)) return { is: 'chosen', server };

  // A namespace that asked for nothing has made no mistake.
  if ((name ?? project ?? robot) === undefined) return { is: 'none' };
  if (server) {
    const message = `the namespaceSelector of HarborServerConfiguration ${server.metadata.name} does not match this namespace's labels`;
    return { is: 'invalid', server, reason: 'NamespaceNotAllowed', message };
  }
  const message =
    name === undefined
      ? `no default server serves this namespace; name a HarborServerConfiguration in ${KEYS.server}`
      : `${named ? KEYS.server : KEYS.serverAlias} names ${quote(name)}, and there is no such HarborServerConfiguration`;
  return { is: 'invalid', server: fallback, reason: 'UnknownServer', message };
}

type AnnotationMistake = Omit<Invalid, 'server'>;

function findNeed(
  namespace: string,
  annotations: Annotations,
  server: HarborServer,
  clusterId: string,
): Need | AnnotationMistake | undefined {
  const { project = '*', robot } = annotations;
  if (project === '*') {
    if (robot !== undefined) return mistake(`${KEYS.robot} is set, so ${KEYS.project} must name the robot's project`);
    return server.spec.createProjects ? { is: 'own', project: ownProjectName(clusterId, namespace) } : undefined;
  }
  if (!isProjectName(project))
    return mistake(`${KEYS.project} must be the name of a Harbor project, and ${quote(project)} cannot be one`);
  if (robot !== undefined) return suppliedNeed(project, robot, annotations.robotSecret);

  const grant = grantOf(namespace, server, project, clusterId);
  if (grant) return { is: grant, project };
  const message =
    `${KEYS.robot} is missing: set it and ${KEYS.robotSecret}, or have project ${project} added to ` +
    `allowedProjects of HarborServerConfiguration ${server.metadata.name}`;
  return { is: 'invalid', reason: 'ProjectNotGranted', message };
}

function suppliedNeed(
  project: string,
  robot: string,
  secretName: string | undefined,
): SuppliedNeed | AnnotationMistake {
  if (!/^[1-9][0-9]{0,14}$/.test(robot))
    return mistake(`${KEYS.robot} must be the robot's numeric id, and not its name`);
  if (secretName === undefined || !objectName.safeParse(secretName).success) {
    return mistake(
      `${KEYS.robotSecret} must name a Secret in this namespace whose key accessSecret is the robot's password`,
    );
  }
  return { is: 'supplied', project, robotId: Number(robot), secretName };
}

export function grantOf(
  namespace: string,
  { spec }: HarborServer,
  project: string,
  clusterId: string,
): 'own' | 'granted' | undefined {
  if (spec.createProjects && project === ownProjectName(clusterId, namespace)) return 'own';
  const allowed = (spec.allowedProjects ?? []).map((entry) => entry.replaceAll('{namespace}', namespace));
  // `{namespace}-*` would otherwise open the own project of `shop-eu` to `shop`.
  return (looksLikeOwnProject(project) ? allowed.includes(project) : globMatcher(allowed)(project))
    ? 'granted'
    : undefined;
}

function mistake(message: string): AnnotationMistake {
  return { is: 'invalid', reason: 'InvalidAnnotation', message };
}

function quote(text: string): string {
  return JSON.stringify(text.slice(0, 80));
}
