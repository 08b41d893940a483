import * as z from 'zod';
import { FEATURE_NAMES } from './features.ts';
import { namespaceName } from './fields.ts';
import { tenantRegistries } from './image-pull-secret.ts';
import { namespaceLimits } from './limits.ts';
import { DEFAULT_NAMESPACE } from './names.ts';
import { CERTS_MOUNT } from './node-trust.ts';
import { secretSyncHosts } from './secret-sync-hosts.ts';

export const logLevel = z.enum(['debug', 'info', 'warn', 'error']);
export const rewriteNamespaces = z.enum(['All', 'OptIn']).default('All');
export const DEFAULT_PORT = 9443;
export const DEFAULT_HEALTH_PORT = 9440;

const commaList = z.string().transform((list) => list.split(',').filter((name) => name !== ''));
const json = z.string().transform((text, context) => {
  try {
    return JSON.parse(text) as object;
  } catch {
    context.addIssue('must be JSON');
    return z.NEVER;
  }
});
const port = z.coerce.number().int().min(0).max(65_535);

/** How the manifests configure the operator: its environment. */
export const operatorEnvironment = z
  .object({
    KEYFERRY_NAMESPACE: namespaceName.default(DEFAULT_NAMESPACE),
    KEYFERRY_FEATURES: commaList.pipe(z.array(z.enum(FEATURE_NAMES))).prefault('ecr,registryCredentials,diagnostics'),
    KEYFERRY_CLUSTER_ID: z.string().default(''),
    KEYFERRY_REWRITE_NAMESPACES: rewriteNamespaces,
    KEYFERRY_REWRITE_EXCLUDE_NAMESPACES: commaList.prefault(''),
    KEYFERRY_EKS_NAMESPACES: commaList.prefault(''),
    KEYFERRY_SECRET_SYNC_HOSTS: json.pipe(secretSyncHosts).optional(),
    KEYFERRY_TENANT_REGISTRIES: json.pipe(tenantRegistries).prefault('[]'),
    /** PEM certificates, for calls to issuers and registries. */
    KEYFERRY_TRUSTED_CAS: z.string().optional(),
    /** Set in the DaemonSet's pods, which then run the node agent and not the operator. */
    KEYFERRY_NODE_NAME: z.string().optional(),
    KEYFERRY_CERTS_DIR: z.string().default(CERTS_MOUNT),
    /** The kubeconfig's context, outside a cluster. By default, the current one. */
    KEYFERRY_CONTEXT: z.string().optional(),
    /** The address to listen on. By default, all of them. */
    KEYFERRY_HOST: z.string().optional(),
    KEYFERRY_PORT: port.default(DEFAULT_PORT),
    KEYFERRY_HEALTH_PORT: port.default(DEFAULT_HEALTH_PORT),
    KEYFERRY_AUTHENTICATE_METRICS: z.stringbool().default(false),
    KEYFERRY_LOG_LEVEL: logLevel.default('info'),
    KEYFERRY_AWS_INSTANCE_PROFILE: z.stringbool().default(false),
    /** How long one watch request lasts. The limits on silence and staleness are multiples of it. */
    KEYFERRY_WATCH_SECONDS: z.coerce.number().int().min(1).max(3600).default(60),
    /** How long the Lease lasts. A leader's deadline and the intervals of the election are fractions of it. */
    KEYFERRY_LEASE_SECONDS: z.coerce.number().int().min(2).max(600).default(15),
    /** The deadline of a call to an issuer, a registry or another cluster. The API server gets half as long again. */
    KEYFERRY_TIMEOUT_SECONDS: z.coerce.number().int().min(1).max(600).default(10),
    /** How long a new token waits for its resource's others, so that the copies are written once. */
    KEYFERRY_GATHER_SECONDS: z.coerce.number().int().min(1).max(600).default(2),
    KEYFERRY_LIMITS: json.pipe(namespaceLimits).prefault('{}'),
  })
  .refine((settings) => settings.KEYFERRY_CLUSTER_ID !== '' || !settings.KEYFERRY_FEATURES.includes('harbor'), {
    path: ['KEYFERRY_CLUSTER_ID'],
    message: 'is required with the feature harbor',
  });

export type OperatorEnvironment = z.output<typeof operatorEnvironment>;
