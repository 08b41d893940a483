import type { k8s } from 'cdk8s-plus-27';
import { STS_AUDIENCE } from '../operator/api/aws.ts';
import { type LimitName, namespaceLimits } from '../operator/api/limits.ts';
import type { OperatorEnvironment } from '../operator/api/settings.ts';
import { enabledFeatures, hasCustomImage, type InstallSettings } from './install-settings.ts';

/** With V8's defaults, the same work takes twice the memory. Each helper thread and malloc arena holds on to more. */
export const MEMORY_VARIABLES = {
  NODE_OPTIONS: '--max-semi-space-size=4 --max-old-space-size=192 --v8-pool-size=1',
  MALLOC_ARENA_MAX: '1',
};
const AWS_TOKEN_FOLDER = '/var/run/secrets/keyferry.io/aws';

/** We project these tokens ourselves: EKS's webhook is not everywhere, and misses pods that start before it is told. */
export const AWS_TOKEN = awsTokenFor(STS_AUDIENCE);
export const POD_IDENTITY_TOKEN = awsTokenFor('pods.eks.amazonaws.com');

function awsTokenFor(audience: string): { volume: k8s.Volume; mount: k8s.VolumeMount } {
  const serviceAccountToken = { audience, expirationSeconds: 3600, path: 'token' };
  return {
    volume: { name: 'aws-token', projected: { sources: [{ serviceAccountToken }] } },
    mount: { name: 'aws-token', mountPath: AWS_TOKEN_FOLDER, readOnly: true },
  };
}

/** The settings that the operator reads, wherever it runs. */
export function settingsVariables(settings: InstallSettings): Partial<Record<keyof OperatorEnvironment, string>> {
  const defaults = namespaceLimits.parse({});
  const limits = Object.entries(settings.limits).filter(([name, limit]) => limit !== defaults[name as LimitName]);
  return {
    KEYFERRY_NAMESPACE: settings.namespace,
    KEYFERRY_FEATURES: enabledFeatures(settings.features).join(),
    ...(settings.clusterId !== undefined && { KEYFERRY_CLUSTER_ID: settings.clusterId }),
    ...(settings.rewriteNamespaces !== 'All' && { KEYFERRY_REWRITE_NAMESPACES: settings.rewriteNamespaces }),
    ...(settings.rewriteExcludeNamespaces.length > 0 && {
      KEYFERRY_REWRITE_EXCLUDE_NAMESPACES: settings.rewriteExcludeNamespaces.join(),
    }),
    ...(settings.eksNamespaces.length > 0 && { KEYFERRY_EKS_NAMESPACES: settings.eksNamespaces.join() }),
    ...(settings.secretSyncHosts && { KEYFERRY_SECRET_SYNC_HOSTS: JSON.stringify(settings.secretSyncHosts) }),
    ...(settings.tenantRegistries.length > 0 && {
      KEYFERRY_TENANT_REGISTRIES: JSON.stringify(settings.tenantRegistries),
    }),
    ...(limits.length > 0 && { KEYFERRY_LIMITS: JSON.stringify(Object.fromEntries(limits)) }),
    ...(settings.trustedCAs !== undefined && { KEYFERRY_TRUSTED_CAS: settings.trustedCAs }),
    KEYFERRY_PORT: String(settings.port),
    KEYFERRY_HEALTH_PORT: String(settings.healthPort),
    ...(settings.monitoring.authenticateMetrics && { KEYFERRY_AUTHENTICATE_METRICS: 'true' }),
    KEYFERRY_LOG_LEVEL: settings.logLevel,
    ...(settings.aws.instanceProfile && { KEYFERRY_AWS_INSTANCE_PROFILE: 'true' }),
  };
}

export function operatorVariables(settings: InstallSettings): Record<string, string> {
  const { roleArn, podIdentity, instanceProfile } = settings.aws;
  return {
    ...MEMORY_VARIABLES,
    // The default image adds no roots to Node's, and loading them costs memory.
    // Not `--use-system-ca`, which a user's own NODE_OPTIONS would replace.
    ...(hasCustomImage(settings) && { NODE_USE_SYSTEM_CA: '1' }),
    ...settingsVariables(settings),
    ...(!instanceProfile && { AWS_EC2_METADATA_DISABLED: 'true' }),
    ...(roleArn !== undefined && { AWS_ROLE_ARN: roleArn, AWS_WEB_IDENTITY_TOKEN_FILE: `${AWS_TOKEN_FOLDER}/token` }),
    ...(podIdentity && { KEYFERRY_AWS_POD_IDENTITY_TOKEN_FILE: `${AWS_TOKEN_FOLDER}/token` }),
    ...settings.env,
  };
}

/** Kubernetes expands `$(NAME)` in a container's arguments and variables, and reads `$$` as `$`. */
export function withoutExpansion(text: string): string {
  return text.replaceAll('$', () => '$$');
}
