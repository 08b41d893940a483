import { posix } from 'node:path';
import { compareText } from '../base/text.ts';
import { filledAmong, findEmptyPlaces } from '../model/projection/empty-places.ts';
import { canHold, listAt, readAt, type Tree, writeAt } from '../model/projection/fixed-path.ts';
import {
  annotationsOf,
  covers,
  DEFAULT_ROOT,
  ROOT_VARIABLE,
  variablesOf,
  volumeName,
  volumeOf,
} from '../model/projection/fragments.ts';
import {
  MAX_PROJECTIONS,
  type Projection,
  type ProjectionRecord,
  recordOf,
  type Workload,
} from '../model/projection/record.ts';
import { setEntries, strip, writeRecord } from '../model/projection/unproject.ts';
import type { ContainerLayout, Mapping } from './mapping.ts';

export interface Problem {
  readonly reason: string;
  readonly message: string;
}

export const TOO_MANY_BINDINGS: Problem = {
  reason: 'TooManyBindings',
  message: `it has ${MAX_PROJECTIONS} bindings already`,
};

export interface ProjectOptions {
  readonly kind: string;
  readonly mapping: Mapping;
  /** All that the workload should have. */
  readonly projections: readonly Projection[];
  /** The record of the stored workload, for an update that drops the annotation and keeps the rest. */
  readonly stored?: ProjectionRecord | undefined;
}

interface MappedContainer extends ContainerLayout {
  readonly node: Tree;
  /** Undefined if the mapping does not say where it is. */
  readonly name: string | undefined;
}

/**
 * The workload with these projections and no others. It is pure, and the controller and the webhook both use it.
 * A projection that cannot be made is left out, with its problem under its binding's name.
 */
export function project<T extends Workload>(
  original: T,
  { kind, mapping, projections, stored }: ProjectOptions,
): { workload: T; problems: Map<string, Problem> } {
  const problems = new Map<string, Problem>();
  const records = [recordOf(original, kind), stored].flatMap((record) => record ?? []);
  if (records.length + projections.length === 0) return { workload: original, problems };
  const workload = structuredClone(original);
  // Somebody may have copied a bound pod template, and not the record.
  const removed = [...records, { layout: mapping, projections }].flatMap((traces) => strip(workload, traces));
  const asStored = (piece: Tree): Tree => structuredClone(removed.find((one) => covers(one, piece)) ?? piece);
  const emptyPlaces = [...records.flatMap(({ wereEmpty = [] }) => wereEmpty), ...findEmptyPlaces(workload)];

  const containers = containersOf(workload, mapping);
  const accepted: Projection[] = [];
  for (const projection of projections.toSorted(
    (a, b) => compareText(a.since, b.since) || compareText(a.binding, b.binding),
  )) {
    const problem = findMisfit(workload, mapping, containers) ?? findCollision(projection, containers, accepted);
    if (problem) problems.set(projection.binding, problem);
    else accepted.push(projection);
  }
  accepted.sort((a, b) => compareText(a.binding, b.binding));

  for (const container of containers)
    bind(
      container,
      accepted.filter((projection) => chooses(projection, container)),
      asStored,
    );
  const mounted = accepted.filter((projection) => containers.some((container) => chooses(projection, container)));
  if (mounted.length > 0)
    writeAt(workload, mapping.volumes, [...listAt(workload, mapping.volumes), ...mounted.map(volumeOf).map(asStored)]);
  setEntries(
    workload,
    mapping.annotations,
    Object.fromEntries(mounted.flatMap((projection) => Object.entries(annotationsOf(projection)))),
  );
  const wereEmpty = filledAmong(workload, emptyPlaces);
  writeRecord(workload, {
    version: 1,
    kind,
    layout: mapping,
    projections: accepted,
    ...(wereEmpty.length > 0 && { wereEmpty }),
  });
  return { workload, problems };
}

function containersOf(workload: Workload, mapping: Mapping): MappedContainer[] {
  const all = mapping.containers.flatMap(({ find, name, env, volumeMounts }) =>
    find(workload).map((node) => ({ node, env, volumeMounts, name: name && String(readAt(node, name)) })),
  );
  // Two paths may find one container.
  return [...new Map(all.map((container) => [container.node, container])).values()];
}

function chooses({ containers }: Projection, { name }: MappedContainer): boolean {
  return containers === undefined || name === undefined || containers.includes(name);
}

/** Undefined if the root is set to something that is known only when the pod starts. */
function rootOf({ node, env }: MappedContainer): string | undefined {
  const { value } = listAt(node, env).findLast(({ name }) => name === ROOT_VARIABLE) ?? { value: DEFAULT_ROOT };
  return typeof value === 'string' && value !== '' && !value.includes('$(') ? value : undefined;
}

function findMisfit(workload: Workload, mapping: Mapping, containers: readonly MappedContainer[]): Problem | undefined {
  const fits =
    containers.length > 0 &&
    canHold(workload, mapping.volumes, 'list') &&
    canHold(workload, mapping.annotations, 'map') &&
    containers.every(
      ({ node, env, volumeMounts }) => canHold(node, env, 'list') && canHold(node, volumeMounts, 'list'),
    );
  return fits
    ? undefined
    : {
        reason: 'NoPodTemplate',
        message: 'it has no pod template at the expected path; add or correct its ClusterWorkloadResourceMapping',
      };
}

function findCollision(
  projection: Projection,
  containers: readonly MappedContainer[],
  accepted: readonly Projection[],
): Problem | undefined {
  const collision = (message: string): Problem => ({ reason: 'NameCollision', message });
  if (accepted.length >= MAX_PROJECTIONS) return TOO_MANY_BINDINGS;
  for (const container of containers.filter((one) => chooses(projection, one))) {
    const root = rootOf(container);
    if (root === undefined)
      return {
        reason: 'RootUnknown',
        message: `${ROOT_VARIABLE} must be a plain value, for the files to be mounted there`,
      };
    const path = posix.join(root, projection.directory);
    if (
      listAt(container.node, container.volumeMounts).some(
        ({ mountPath }) => typeof mountPath === 'string' && posix.resolve('/', mountPath) === posix.resolve('/', path),
      )
    ) {
      return collision(`it has a mount of its own at ${path}; set another spec.name`);
    }
    for (const other of accepted.filter((one) => chooses(one, container))) {
      if (other.directory === projection.directory)
        return collision(`ServiceBinding ${other.binding} is mounted at ${path}; set another spec.name`);
      const shared = projection.env.find(({ name }) => other.env.some((theirs) => theirs.name === name));
      if (shared) return collision(`ServiceBinding ${other.binding} sets the variable ${shared.name} already`);
    }
  }
  return undefined;
}

function bind(container: MappedContainer, projections: readonly Projection[], asStored: (piece: Tree) => Tree): void {
  if (projections.length === 0) return;
  const { node, env, volumeMounts } = container;
  const root = rootOf(container) ?? DEFAULT_ROOT;
  const mounts = projections.map((projection) => ({
    name: volumeName(projection),
    mountPath: posix.join(root, projection.directory),
    readOnly: true,
  }));
  writeAt(node, volumeMounts, [...listAt(node, volumeMounts), ...mounts.map(asStored)]);

  const variables = [...listAt(node, env)];
  if (!variables.some(({ name }) => name === ROOT_VARIABLE))
    variables.unshift({ name: ROOT_VARIABLE, value: DEFAULT_ROOT });
  // First, so that the user's `$(NAME)` expands. But after a variable of the same name, since the last one counts.
  const theirs = new Set(variables.map(({ name }) => name));
  const ours = projections.flatMap(variablesOf).map(asStored);
  for (const variable of ours.filter(({ name }) => theirs.has(name))) {
    variables.splice(variables.findLastIndex(({ name }) => name === variable.name) + 1, 0, variable);
  }
  writeAt(node, env, [...ours.filter(({ name }) => !theirs.has(name)), ...variables]);
}
