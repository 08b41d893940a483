import type { V1EnvVar, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { STS_AUDIENCE } from '../operator/api/aws.ts';
import { FEATURE_NAMES } from '../operator/api/features.ts';
import { type LimitName, namespaceLimits } from '../operator/api/limits.ts';
import type { OperatorEnvironment } from '../operator/api/settings.ts';
import { evaluate, type Expression, type Lazy, OWN_NAMESPACE } from './expressions/expression.ts';
import {
  each,
  entryOr,
  equals,
  hasItems,
  isSet,
  join,
  not,
  omit,
  operator,
  toJson,
  toText,
  when,
} from './expressions/operators.ts';
import type { InstallSettings } from './install-settings.ts';
import { hasCustomImage, isOn, settings } from './settings.ts';

/** With V8's defaults, the same work takes twice the memory. Each helper thread and malloc arena holds on to more. */
export const MEMORY_VARIABLES = {
  NODE_OPTIONS: '--max-semi-space-size=4 --max-old-space-size=192 --v8-pool-size=1',
  MALLOC_ARENA_MAX: '1',
  // V8's compilers take memory in blocks of this size. Unless they are mapped singly, glibc keeps 15 MiB of freed ones.
  MALLOC_MMAP_THRESHOLD_: '32768',
};
const AWS_TOKEN_FOLDER = '/var/run/secrets/keyferry.io/aws';

/** We project these tokens ourselves: EKS's webhook is not everywhere, and misses pods that start before it is told. */
export const AWS_TOKEN = awsTokenFor(STS_AUDIENCE);
export const POD_IDENTITY_TOKEN = awsTokenFor('pods.eks.amazonaws.com');

function awsTokenFor(audience: string): { volume: V1Volume; mount: V1VolumeMount } {
  const serviceAccountToken = { audience, expirationSeconds: 3600, path: 'token' };
  return {
    volume: { name: 'aws-token', projected: { sources: [{ serviceAccountToken }] } },
    mount: { name: 'aws-token', mountPath: AWS_TOKEN_FOLDER, readOnly: true },
  };
}

const CHANGED_LIMITS = Object.fromEntries(
  Object.entries(namespaceLimits.parse({})).map(([name, byDefault]) => {
    const limit = settings.limits[name as LimitName];
    return [name, when<number>(not(equals(limit, byDefault)), limit)];
  }),
);

const commaList = (items: Expression<string[]>): Lazy<string | undefined> => when(hasItems(items), join(items, ','));

const SETTINGS_VARIABLES = {
  KEYFERRY_NAMESPACE: OWN_NAMESPACE,
  KEYFERRY_FEATURES: join(
    FEATURE_NAMES.map((name) => when(isOn(name), name)),
    ',',
  ),
  KEYFERRY_CLUSTER_ID: settings.clusterId,
  KEYFERRY_REWRITE_NAMESPACES: when(not(equals(settings.rewriteNamespaces, 'All')), settings.rewriteNamespaces),
  KEYFERRY_REWRITE_EXCLUDE_NAMESPACES: commaList(settings.rewriteExcludeNamespaces),
  KEYFERRY_EKS_NAMESPACES: commaList(settings.eksNamespaces),
  KEYFERRY_SECRET_SYNC_HOSTS: when(isSet(settings.secretSyncHosts), toJson(settings.secretSyncHosts)),
  KEYFERRY_TENANT_REGISTRIES: when(hasItems(settings.tenantRegistries), toJson(settings.tenantRegistries)),
  KEYFERRY_LIMITS: when(hasItems(CHANGED_LIMITS), toJson(CHANGED_LIMITS)),
  KEYFERRY_TRUSTED_CAS: settings.trustedCAs,
  KEYFERRY_PORT: toText(settings.port),
  KEYFERRY_HEALTH_PORT: toText(settings.healthPort),
  KEYFERRY_AUTHENTICATE_METRICS: when(settings.monitoring.authenticateMetrics, 'true'),
  KEYFERRY_LOG_LEVEL: settings.logLevel,
  KEYFERRY_AWS_INSTANCE_PROFILE: when(settings.aws.instanceProfile, 'true'),
} satisfies Partial<Record<keyof OperatorEnvironment, Lazy<string | undefined>>>;

const OWN_VARIABLES: Record<string, Lazy<string | undefined>> = {
  ...MEMORY_VARIABLES,
  // The default image adds no roots to Node's, and loading them costs memory.
  // Not `--use-system-ca`, which a user's own NODE_OPTIONS would replace.
  NODE_USE_SYSTEM_CA: when(hasCustomImage, '1'),
  ...SETTINGS_VARIABLES,
  AWS_EC2_METADATA_DISABLED: when(not(settings.aws.instanceProfile), 'true'),
  AWS_ROLE_ARN: settings.aws.roleArn,
  AWS_WEB_IDENTITY_TOKEN_FILE: when(isSet(settings.aws.roleArn), `${AWS_TOKEN_FOLDER}/token`),
  KEYFERRY_AWS_POD_IDENTITY_TOKEN_FILE: when(settings.aws.podIdentity, `${AWS_TOKEN_FOLDER}/token`),
};

const verbatim = operator(withoutExpansion, (text) => `replace "$" "$$" ${text}`);

/** Ours, each unless the user's replaces it, and then the user's others. */
export const CONTAINER_VARIABLES: Lazy<V1EnvVar[]> = [
  ...Object.entries(OWN_VARIABLES).map(([name, own]) => {
    const value = entryOr<string, string | undefined>(settings.env, name, own);
    const variable = { name, value: verbatim(value as Expression<string>) };
    return value.isOptional ? when<V1EnvVar>(isSet(value), variable) : variable;
  }),
  each<string, V1EnvVar>(omit(settings.env, ...Object.keys(OWN_VARIABLES)), 'variable', (value, name) => ({
    name,
    value: verbatim(value),
  })),
];

/** The settings that the operator reads, wherever it runs. */
export function settingsVariables(values: InstallSettings): Partial<Record<keyof OperatorEnvironment, string>> {
  return evaluate<Record<string, string | undefined>>(SETTINGS_VARIABLES, values);
}

export function operatorVariables(values: InstallSettings): Record<string, string | undefined> {
  return { ...evaluate<Record<string, string | undefined>>(OWN_VARIABLES, values), ...values.env };
}

/** Kubernetes expands `$(NAME)` in a container's arguments and variables, and reads `$$` as `$`. */
export function withoutExpansion(text: string): string {
  return text.replaceAll('$', () => '$$');
}
