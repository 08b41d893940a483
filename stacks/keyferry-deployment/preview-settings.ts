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
  // A field that is missing spoils the object that it belongs in.
  const path =
    mistake.path.reduce<unknown>((node, step) => fieldOf(node, String(step)), config) === undefined
      ? mistake.path.slice(0, -1)
      : mistake.path;
  return withoutDependents((fieldOf(omit(config, [path]), 'install') ?? {}) as KeyferryProps);
}

/** A resource's feature is off only because its switch was left out: with any other value, the update would fail. */
export function withFeaturesOf(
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
export function withOwnNamespace(install: KeyferryProps): KeyferryProps {
  const mayCreate =
    findConfigMistakes({ install: { namespace: install.namespace, createNamespace: true } }).length === 0;
  return { ...install, createNamespace: mayCreate };
}
