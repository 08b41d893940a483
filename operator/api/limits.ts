import * as z from 'zod';

const limit = (byDefault: number, description: string): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).default(byDefault).describe(description);

/** What one namespace may cost the operator. Each default is far above real use. */
export const namespaceLimits = z.strictObject({
  serviceAccounts: limit(5000, 'ServiceAccounts whose pull Secret entries are repaired and removed.'),
  imagePullSecrets: limit(100, 'ImagePullSecrets.'),
  issuerCalls: limit(
    20,
    "Calls to issuers and registries in a minute, for ImagePullSecrets. Six minutes' worth may come at once.",
  ),
  pullSecretBindings: limit(500, 'PullSecretBindings.'),
  globBindings: limit(20, 'PullSecretBindings whose serviceAccount is "*" or another glob.'),
  secretSyncs: limit(500, 'SecretSyncs.'),
  clusters: limit(1000, 'Clusters of each tool that SecretSyncs can select.'),
  clusterLabelBytes: limit(4096, "The size of one such cluster's labels, with 32 bytes added for each."),
  syncTargets: limit(10_000, 'Copies in other clusters, of all SecretSyncs together.'),
  serviceBindings: limit(1000, 'ServiceBindings.'),
  workloads: limit(5000, 'Workloads of each kind that ServiceBindings can select.'),
  pendingPods: limit(1000, 'Pending pods that podRescue tracks at one time.'),
  specBytes: limit(8192, "The size of one namespaced resource's spec, as JSON."),
});

export type NamespaceLimits = z.output<typeof namespaceLimits>;
export type LimitName = keyof NamespaceLimits;

/** The reason in the status of whatever is past a limit. */
export const LIMIT_EXCEEDED = 'LimitExceeded';
