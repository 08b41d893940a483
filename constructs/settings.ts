// The install settings as expressions, and the rules that span them.
import * as z from 'zod';
import { FEATURE_NAMES, type FeatureName } from '../operator/api/features.ts';
import type { Expression } from './expressions/expression.ts';
import { all, any, each, equals, isSet, not, orElse, replace, toJson, when } from './expressions/operators.ts';
import { referencesTo } from './expressions/references.ts';
import { DEFAULT_BASE_IMAGE, DEFAULTS_TO, settingFields } from './setting-fields.ts';

/** Those that the chart has too. Helm has its own way to choose the namespace, for which `OWN_NAMESPACE` stands. */
export const commonSettings = z.strictObject(settingFields).omit({ namespace: true, createNamespace: true });
export const settings = referencesTo(commonSettings);

export function isOn(feature: FeatureName): Expression<boolean> {
  const [other, given] = [DEFAULTS_TO[feature], settings.features[feature]];
  return other ? orElse(given, isOn(other)) : (given as Expression<boolean>);
}

export const hasCustomImage = any(isSet(settings.image), not(equals(settings.baseImage, DEFAULT_BASE_IMAGE)));
/** No Pod Security level but `privileged` allows the host's network, or a folder of the host's. */
export const needsHost = any(settings.hostNetwork, isOn('nodeTrust'));

/**
 * Builds every item that some feature needs, each conditional on one of those features being on. `itemsOf` must be
 * additive: the items for several features are the union of each one's items.
 */
export function perFeature<Item>(
  itemsOf: (features: readonly FeatureName[]) => readonly Item[],
  build: (item: Item) => object,
): object[] {
  const keyOf = (item: Item): string =>
    JSON.stringify(item, (_, part: unknown) => (part instanceof z.ZodType ? 0 : part));
  const always = new Set(itemsOf([]).map(keyOf));
  const byFeature = new Map(FEATURE_NAMES.map((feature) => [feature, new Set(itemsOf([feature]).map(keyOf))]));
  const items = new Map(itemsOf(FEATURE_NAMES).map((item) => [keyOf(item), item]));
  const lost = [always, ...byFeature.values()].flatMap((keys) => [...keys]).find((key) => !items.has(key));
  if (lost !== undefined) throw new Error(`failed to tell which feature takes away ${lost}`);
  return [...items].map(([key, item]) => {
    if (always.has(key)) return build(item);
    const features = FEATURE_NAMES.filter((feature) => byFeature.get(feature)?.has(key));
    if (features.length === 0) throw new Error(`failed to tell which feature needs ${key}`);
    return when(any(...features.map(isOn)), build(item));
  });
}

/** Whether a feature is on for which `needs` is true. */
export function isNeeded(needs: (features: readonly FeatureName[]) => boolean): Expression<boolean> {
  return any(...FEATURE_NAMES.filter((feature) => needs([feature])).map(isOn));
}

export function eachWorkloadKind(build: (group: Expression<string>, plural: Expression<string>) => object): object {
  return each<string, object>(settings.workloadKinds, 'kind', (name) =>
    build(replace(name, '^[^.]*[.]', ''), replace(name, '[.].*', '')),
  );
}

interface SettingsRule {
  readonly path: string[];
  readonly message: string;
  /** The constructs also ask it of settings that have other mistakes. */
  readonly isBroken: Expression<boolean>;
}

const DELIVERING_FEATURES = ['ecr', 'registryCredentials', 'tenantCredentials', 'harbor'] as const;
const isTrue = (test: Expression<boolean>): Expression<boolean> => equals(test, true);

export const SETTINGS_RULES: readonly SettingsRule[] = [
  {
    path: ['clusterId'],
    message: 'is required with features.harbor',
    isBroken: all(isTrue(isOn('harbor')), not(isSet(settings.clusterId))),
  },
  {
    path: ['features', 'nodeTrust'],
    message: 'needs features.harbor',
    isBroken: all(isTrue(isOn('nodeTrust')), not(isOn('harbor'))),
  },
  ...(['podSecrets', 'podRescue'] as const).map((feature) => ({
    path: ['features', feature],
    message: `needs a feature that delivers pull Secrets: ${DELIVERING_FEATURES.join(', ')}`,
    isBroken: all(isTrue(isOn(feature)), ...DELIVERING_FEATURES.map((other) => equals(isOn(other), false))),
  })),
  {
    path: ['aws', 'podIdentity'],
    message: 'must be left out when the operator has a role by web identity',
    isBroken: all(isTrue(settings.aws.podIdentity), isSet(settings.aws.roleArn)),
  },
  { path: ['healthPort'], message: 'must differ from port', isBroken: equals(settings.port, settings.healthPort) },
  {
    path: ['networkPolicy'],
    message: 'has no effect on pods with hostNetwork; leave one of them out',
    isBroken: all(isSet(settings.networkPolicy), isTrue(settings.hostNetwork)),
  },
  {
    path: ['networkPolicy'],
    message: 'give apiServerCidrs or apiServerNamespaces, or the API server could not call the operator',
    isBroken: all(
      isSet(settings.networkPolicy),
      equals(toJson([settings.networkPolicy.apiServerCidrs, settings.networkPolicy.apiServerNamespaces]), '[[],[]]'),
    ),
  },
];
