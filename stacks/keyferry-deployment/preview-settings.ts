import { findConfigMistakes, fieldOf, type Manifest } from '../../constructs/config.ts';
import type { KeyferryProps } from '../../constructs/generated/props.ts';
import { switchOf } from '../../constructs/install-settings.ts';
import { KINDS } from '../../operator/api/features.ts';
import { omit } from '../tree.ts';

/** The settings without those that need one that was left out, as `nodeTrust` needs `harbor`. */
export function withoutDependents(install: KeyferryProps): KeyferryProps {
  const config = { install };
  const [mistake] = findConfigMistakes(config);
  if (!mistake) return install;
  // If a required field is missing, drop the object that requires it.
  const path =
    mistake.path.reduce<unknown>((node, step) => fieldOf(node, String(step)), config) === undefined
      ? mistake.path.slice(0, -1)
      : mistake.path;
  return withoutDependents((fieldOf(omit(config, [path]), 'install') ?? {}) as KeyferryProps);
}

/** Enables the features that the resources need. Their switches are unknown, and the update fails unless they are on. */
export function withFeaturesFor(
  resources: readonly Manifest[],
  install: KeyferryProps,
  clusterId: string,
): KeyferryProps {
  const needed = KINDS.filter(({ declaration }) => resources.some(({ kind }) => kind === declaration.kind))
    .map(({ feature }) => feature)
    .filter((feature) => switchOf(feature, { ...install.features }) === false);
  const features = { ...install.features, ...Object.fromEntries(needed.map((feature) => [feature, true])) };
  return { ...(features.harbor && { clusterId }), ...install, features };
}

/** A preview must not show a namespace as deleted merely because it does not know who creates it. */
export function withCreateNamespace(install: KeyferryProps): KeyferryProps {
  const mayCreate =
    findConfigMistakes({ install: { namespace: install.namespace, createNamespace: true } }).length === 0;
  return { ...install, createNamespace: mayCreate };
}
