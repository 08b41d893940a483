import { randomBytes } from 'node:crypto';
import { digestOf } from '../../base/text.ts';

/** Long enough that nobody can search the spellings of `team--a` for one that gets the project of `team-a`. */
const HASH_LENGTH = 12;
const OWN_PROJECT = new RegExp(`_[0-9a-f]{${HASH_LENGTH}}$`);

/** Harbor allows no run of dashes, and a namespace no underscore. The hash keeps clusters and spellings apart. */
export function ownProjectName(clusterId: string, namespace: string): string {
  return `${collapseDashes(namespace)}_${digestOf([clusterId, namespace]).slice(0, HASH_LENGTH)}`;
}

/** Whether this could be the own project of some namespace, in any cluster. */
export function looksLikeOwnProject(project: string): boolean {
  return OWN_PROJECT.test(project);
}

/** Random, so that a robot which a crash left behind is never in the way of the next. */
export function newRobotName(namespace: string | undefined): string {
  return robotNamePrefix(namespace) + randomBytes(4).toString('hex');
}

export function robotNamePrefix(namespace: string | undefined): string {
  return `keyferry-${collapseDashes(namespace ?? 'shared')}-`;
}

function collapseDashes(name: string): string {
  return name.replaceAll(/-+/g, '-');
}

/** Whose a robot is. It is written in the robot's description, and nothing without it is ever deleted. */
export interface RobotMark {
  /** The UID of `kube-system`. Two clusters may share a clusterId, and never this. */
  readonly clusterUid: string;
  readonly server: string;
  readonly crdUid: string;
  /** Undefined for a robot that all namespaces share. */
  readonly namespace: string | undefined;
}

export function describeRobot({ clusterUid, server, crdUid, namespace = '*' }: RobotMark): string {
  return `Managed by keyferry. cluster=${clusterUid} server=${server} install=${crdUid} namespace=${namespace}`;
}

export function markOf(description: string | undefined): RobotMark | undefined {
  const [, clusterUid, server, crdUid, namespace] =
    /^Managed by keyferry\. cluster=(\S+) server=(\S+) install=(\S+) namespace=(\S+)/.exec(description ?? '') ?? [];
  if (!clusterUid || !server || !crdUid) return undefined;
  return { clusterUid, server, crdUid, namespace: namespace === '*' ? undefined : namespace };
}
