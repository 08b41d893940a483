import * as z from 'zod';
import type { FeatureName } from '../operator/api/features.ts';
import { alongsideOtherMistakes } from '../operator/api/fields.ts';
import { DEFAULT_NAMESPACE } from '../operator/api/names.ts';
import { evaluate } from './expressions/expression.ts';
import { DEFAULTS_TO, featureSwitches, settingFields } from './setting-fields.ts';
import { SETTINGS_RULES } from './settings.ts';

const BUILT_IN_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

const ASK_FOR_CREATE_NAMESPACE =
  'is your own choice, so set createNamespace too. With true, the manifests hold it: they set its Pod Security level, ' +
  'and uninstalling deletes all that is in it. With false, it must exist, and is left alone. If keyferry is installed ' +
  'there already, write true: with false, GitOps or Pulumi would prune it. "Choosing the namespace" in docs/settings.md says how to switch';

/** Validates the install settings and fills in their defaults. `npm run docs` generates `KeyferryProps` from it. */
export const installSettings = withSettingsRules(z.strictObject(settingFields))
  .refine(
    ({ createNamespace, namespace }) =>
      createNamespace !== undefined || [DEFAULT_NAMESPACE, ...BUILT_IN_NAMESPACES].includes(namespace),
    alongsideOtherMistakes(['namespace'], ASK_FOR_CREATE_NAMESPACE),
  )
  .refine(
    ({ createNamespace, namespace }) => createNamespace === false || !BUILT_IN_NAMESPACES.includes(namespace),
    alongsideOtherMistakes(['createNamespace'], "must be false for a namespace of Kubernetes' own"),
  );

export type InstallSettings = z.output<typeof installSettings>;

/** Whether a feature is on, from switches that may be unchecked. Undefined if its switch is wrong. */
export function switchOf(
  feature: FeatureName,
  switches: Readonly<Record<string, unknown>> | undefined,
): boolean | undefined {
  const given = switches?.[feature];
  const other = DEFAULTS_TO[feature];
  if (other && given === undefined) return switchOf(other, switches);
  return featureSwitches.shape[feature].safeParse(given).data;
}

function withSettingsRules<Schema extends z.ZodObject>(schema: Schema): Schema {
  return SETTINGS_RULES.reduce(
    (result, { path, message, isBroken }) =>
      result.refine((value) => !evaluate(isBroken, value), alongsideOtherMistakes(path, message)),
    schema,
  );
}
