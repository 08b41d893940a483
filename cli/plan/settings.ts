import * as z from 'zod';
import { fieldOf } from '../../constructs/config.ts';
import { operatorVariables } from '../../constructs/environment.ts';
import type { InstallSettings } from '../../constructs/install-settings.ts';
import { parseOrExplain } from '../../constructs/mistakes.ts';
import { settingFields } from '../../constructs/setting-fields.ts';
import { FEATURE_NAMES, kindNamed } from '../../operator/api/features.ts';
import { OPERATOR_NAME } from '../../operator/api/names.ts';
import { DEPLOYMENT, type ResourceType } from '../../operator/api/resource-type.ts';
import { type OperatorEnvironment, operatorEnvironment } from '../../operator/api/settings.ts';
import { type Deployment, featuresOf, findOperatorNamespace, findOperators } from '../installation.ts';
import { FORBIDDEN } from '../reads.ts';
import type { PlanReader } from './reader.ts';
import type { PlanReport } from './report.ts';
import { changedFields } from './resources.ts';

/** The operator's own role decides what its ECR tokens can pull. */
const comparedVariables = operatorEnvironment.and(z.object({ AWS_ROLE_ARN: z.string().optional() }));
const DEFAULTS = operatorEnvironment.parse({});
/** Where neither the files nor the cluster tell, each kind is taken to be served. */
const ASSUMED = { ...DEFAULTS, KEYFERRY_FEATURES: FEATURE_NAMES };
const NOT_INSTALLED = { ...DEFAULTS, KEYFERRY_FEATURES: [] };

export interface SettingsChange {
  readonly before: OperatorEnvironment;
  readonly after: OperatorEnvironment;
  readonly install: PlanReport['install'];
  readonly warnings: readonly string[];
}

export function settingsOfConfig(settings: InstallSettings): OperatorEnvironment {
  return parseOrExplain(comparedVariables, operatorVariables(settings), 'install.env');
}

/** A patch of it, as in a Kustomize overlay, has no features. */
export function isOperatorDeployment(object: unknown): object is Deployment {
  const containers = ['spec', 'template', 'spec', 'containers'].reduce(fieldOf, object);
  return (
    fieldOf(object, 'kind') === DEPLOYMENT.kind &&
    fieldOf(fieldOf(object, 'metadata'), 'name') === OPERATOR_NAME &&
    Array.isArray(containers) &&
    containers.every((container) => Array.isArray(fieldOf(container, 'env'))) &&
    featuresOf(object as Deployment) !== undefined
  );
}

export function settingsOfDeployment(deployment: Deployment): OperatorEnvironment {
  const env = deployment.spec.template.spec.containers.flatMap((container) => container.env ?? []);
  const variables = {
    ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
    // A newer operator may have features that this command does not know.
    KEYFERRY_FEATURES: FEATURE_NAMES.filter((name) => featuresOf(deployment)?.includes(name)).join(),
  };
  return parseOrExplain(comparedVariables, variables, `the environment of Deployment ${OPERATOR_NAME}`);
}

export function serves(
  { KEYFERRY_FEATURES: features }: OperatorEnvironment,
  { kind }: Pick<ResourceType, 'kind'>,
): boolean {
  const feature = kindNamed(kind)?.feature;
  return feature !== undefined && features.includes(feature);
}

export async function compareSettings(
  reader: PlanReader,
  wanted: OperatorEnvironment | undefined,
): Promise<SettingsChange> {
  const operator = await findOperator(reader);
  if (operator === FORBIDDEN) {
    const settings = wanted ?? ASSUMED;
    return { before: settings, after: settings, install: wanted && { action: 'unknown' }, warnings: [] };
  }
  if (!operator) {
    const warnings = wanted ? [] : ['keyferry is not installed. This is what it would do with every feature on.'];
    return { before: NOT_INSTALLED, after: wanted ?? ASSUMED, install: wanted && { action: 'create' }, warnings };
  }
  const before = settingsOfDeployment(operator);
  const after = wanted ?? before;
  const fields = changedFields(before, after).map(settingNameOf);
  return { before, after, install: fields.length > 0 ? { action: 'update', fields } : undefined, warnings: [] };
}

async function findOperator(reader: PlanReader): Promise<Deployment | undefined | typeof FORBIDDEN> {
  const consequence = 'whether keyferry is installed, and with which settings, is not known';
  const operators = await reader.attempt('list deployments', consequence, findOperators);
  if (operators === FORBIDDEN) return FORBIDDEN;
  if (operators.length === 0) return undefined;
  // Any tenant can give a Deployment that name.
  const namespace = await reader.attempt('get clusterrolebindings', consequence, findOperatorNamespace);
  if (namespace === FORBIDDEN) return operators.length === 1 ? operators[0] : FORBIDDEN;
  return operators.find(({ metadata }) => metadata.namespace === namespace);
}

/** `KEYFERRY_CLUSTER_ID` is `clusterId`. The settings know their own capitals, as in `trustedCAs`. */
function settingNameOf(variable: string): string {
  const words = variable.replace('KEYFERRY_', '').toLowerCase();
  const name = words.replaceAll(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.keys(settingFields).find((setting) => setting.toLowerCase() === name.toLowerCase()) ?? name;
}
