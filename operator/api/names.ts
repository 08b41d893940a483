/** The API group of keyferry's own kinds. */
export const GROUP = 'keyferry.io';
export const VERSION = 'v1alpha1';

/** The name of the Deployment, Service, ServiceAccount, Lease and webhook configurations. */
export const OPERATOR_NAME = 'keyferry';
export const DEFAULT_NAMESPACE = 'keyferry-system';
export const SERVING_SECRET_NAME = 'keyferry-tls';
/** The ServiceAccount that asks other services for logins. It has no rights, and runs no pod. */
export const PULL_ACCOUNT = 'keyferry-pull';
/** The same, for logins whose password is the account's own token. */
export const TOKEN_ACCOUNT = 'keyferry-token';
export const METRICS_PATH = '/metrics';

/** The name in the serving certificate. */
export function serviceHost(namespace: string): string {
  return `${OPERATOR_NAME}.${namespace}.svc`;
}

export const LABELS = {
  /** `keyferry` on everything that the operator creates at run time. */
  managedBy: 'app.kubernetes.io/managed-by',
  /** What a Secret is to keyferry: `master`, `copy` or `serving`. */
  role: 'keyferry.io/role',
  /** On a master Secret: the kind of the resource that it belongs to. */
  sourceKind: 'keyferry.io/source-kind',
  /** `disabled` on a ServiceAccount keeps pull Secrets off it. */
  attach: 'keyferry.io/attach',
  /** `allowed` on a ServiceAccount lets the ImagePullSecrets of its namespace act as it. */
  identity: 'keyferry.io/identity',
  /** `disabled` on a pod or a namespace keeps its images as they are. `enabled` opts a namespace in. */
  rewrite: 'keyferry.io/rewrite',
  /** `true` on a workload that has a projection, so that it is found when its binding is gone. */
  bound: 'keyferry.io/bound',
} as const;

export const IDENTITY_ALLOWED = 'allowed';

export const ARGO_SECRET_TYPE = 'argocd.argoproj.io/secret-type';

export const SECRET_ROLES = ['master', 'copy', 'serving'] as const;
export type SecretRole = (typeof SECRET_ROLES)[number];

export function labelsForRole(role: SecretRole): Record<string, string> {
  return { [LABELS.managedBy]: OPERATOR_NAME, [LABELS.role]: role };
}

export function selectorForRole(role: SecretRole): string {
  return `${LABELS.role}=${role}`;
}

export const ANNOTATIONS = {
  /** A changed value forces a renewal. */
  reconcileRequestedAt: 'keyferry.io/reconcile-requested-at',
  /** On a Secret: `<kind>/<name>/<UID of the kind's CRD>` of the resource that it was written for. */
  source: 'keyferry.io/source',
  /** On a master Secret: the namespace of that resource, if it has one. */
  sourceNamespace: 'keyferry.io/source-namespace',
  /** On a copy: its own `<namespace>/<name>`, which tells it from a clone that somebody made elsewhere. */
  deliveredTo: 'keyferry.io/delivered-to',
  /** On a copy: when the first of its logins expires. */
  expiresAt: 'keyferry.io/expires-at',
  /** `true` on a copy that was somebody else's Secret first, and so outlives its resource. */
  adopted: 'keyferry.io/adopted',
  /** On a ServiceAccount: a JSON object from each pull Secret that keyferry added to that Secret's source. */
  attached: 'keyferry.io/attached',
  /** On a ServiceAccount: JSON that says when pods of which controller were evicted for which Secret. */
  rescues: 'keyferry.io/rescues',
  /** On the dry run of an eviction: asks the webhook of `podSecrets` to show that it is called. */
  probe: 'keyferry.io/probe',
  /** On a Secret in another cluster: the `<namespace>/<name>` of the SecretSync that wrote it. */
  syncedFrom: 'keyferry.io/synced-from',
  /** On the same: the keys of the labels that came from the source, with commas between them. */
  syncedLabels: 'keyferry.io/synced-labels',
  /** On a workload: JSON that says what was projected into it, and where. */
  projections: 'keyferry.io/service-bindings',
  /** On a pod: a JSON object from each container's name, or `volume/<name>`, to the image that it was written with. */
  originalImages: 'keyferry.io/original-images',
} as const;
