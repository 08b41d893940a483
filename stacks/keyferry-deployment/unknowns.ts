// The constructs take plain values. For a preview they get a placeholder for each unknown one.
import { type Config, checkConfig, findConfigMistakes, type Manifest } from '../../constructs/config.ts';
import { type Manifests, synthesize } from '../../constructs/manifests.ts';
import type { Mistake, Path } from '../../constructs/mistakes.ts';
import type { Warn } from '../../constructs/warnings.ts';
import { KINDS } from '../../operator/api/features.ts';
import { mapTree, nodesOf, omit, startsWith } from '../tree.ts';
import { withFeaturesFor, withoutDependents, withCreateNamespace } from './preview-settings.ts';
import { UNKNOWN } from './resolve-inputs.ts';

const PLACEHOLDER = 'not-known-yet';

export interface Synthesis extends Manifests {
  /** Unknown values that decide which objects there are or what shape they have. They were left out. */
  readonly leftOut: readonly Path[];
}

export function hasPlaceholder(text: string): boolean {
  return text.includes(PLACEHOLDER);
}

/** A config's mistakes that do not depend on its unknown values. */
export function findKnownMistakes(config: unknown): Mistake[] {
  const unknowns = unknownPaths(config);
  // A rule about a whole list, such as the one on a cloud's hosts, depends on each of its entries.
  const isListOf = (path: Path, entry: Path): boolean =>
    typeof entry.at(-1) === 'number' && entry.length === path.length + 1 && startsWith(entry, path);
  return findConfigMistakes(withPlaceholders(config)).filter(
    ({ path }) => !unknowns.some((unknown) => startsWith(path, unknown) || isListOf(path, unknown)),
  );
}

/** Synthesizes a config that has no known mistake. With no unknown value, the result is that of `synthesize`. */
export function synthesizeKnown(config: unknown, subject: string, warn: Warn): Synthesis {
  if (unknownPaths(config).length === 0) return { ...synthesize(checkConfig(config, subject), warn), leftOut: [] };

  const { install, resources, leftOut } = knownPartOf(config);
  const complete = resources.filter((resource) => !isIncomplete(resource));
  // A warning might be about what was left out. The update gives the true ones.
  const warnUnlessGuessed = leftOut.length === 0 ? warn : (): void => {};
  const manifests = synthesize(checkConfig({ install, resources: complete }, subject), warnUnlessGuessed);
  // A construct would refuse a placeholder for a region or a key. It writes a resource as given, and so can we.
  const incomplete = resources.filter(isIncomplete).map(withoutClusterScopedNamespace);
  return { ...manifests, resources: [...manifests.resources, ...incomplete], leftOut };
}

/** What a preview shows of a config that has no known mistake. Its settings are valid, and serve its resources. */
export function knownPartOf(config: unknown): Config & Pick<Synthesis, 'leftOut'> {
  const leftOut = pathsToLeaveOut(config);
  const known = omit(withPlaceholders(config), leftOut) as Partial<Config>;
  const resources = known.resources ?? [];
  const install = withFeaturesFor(resources, known.install ?? {}, PLACEHOLDER);
  const isCreateNamespaceUnknown = leftOut.some((path) => startsWith(path, ['install', 'createNamespace']));
  return {
    install: withoutDependents(isCreateNamespaceUnknown ? withCreateNamespace(install) : install),
    resources,
    leftOut,
  };
}

function isIncomplete(resource: Manifest): boolean {
  return hasPlaceholder(JSON.stringify(resource));
}

function withoutClusterScopedNamespace(resource: Manifest): Manifest {
  const isNamespaced = KINDS.some(
    ({ declaration }) => declaration.kind === resource.kind && declaration.scope === 'Namespaced',
  );
  return isNamespaced ? resource : { ...resource, metadata: { ...resource.metadata, namespace: undefined } };
}

function withPlaceholders(config: unknown): unknown {
  return mapTree(config, (node, path) => {
    if (node !== UNKNOWN) return node;
    // Numbered, so that two resources with unknown names stay two.
    const text = [PLACEHOLDER, ...path.filter((step) => typeof step === 'number')].join('-');
    return path.at(-1) === 'roleArn' ? `arn:aws:iam::000000000000:role/${text}` : text;
  });
}

function unknownPaths(config: unknown): Path[] {
  return nodesOf(config).flatMap(({ node, path }) => (node === UNKNOWN ? [path] : []));
}

function pathsToLeaveOut(config: unknown): Path[] {
  const mistakes = findConfigMistakes(withPlaceholders(config));
  return unknownPaths(config).flatMap((unknown) => {
    // A placeholder is a string, so it does not do for a number, a switch or a whole object.
    if (!mistakes.some(({ path }) => startsWith(path, unknown))) return [];
    if (unknown[0] !== 'resources') return [unknown];
    // A resource stays in the preview as long as its identity is known.
    return unknown[2] === 'spec' || unknown.length > 3 ? [] : [unknown.slice(0, 2)];
  });
}
