export interface MetricDeclaration {
  readonly name: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly help: string;
  /** Their values grow with cluster-scoped resources at most, and never with namespaces or images. */
  readonly labels: readonly string[];
}

export const METRICS = {
  expiry: {
    name: 'keyferry_credential_expiry_timestamp_seconds',
    type: 'gauge',
    help: "When the first of a source's credentials expires. Absent if none does.",
    labels: ['kind', 'name'],
  },
  renewalDue: {
    name: 'keyferry_credential_renewal_timestamp_seconds',
    type: 'gauge',
    help: "When a source's next renewal is due. Absent while it is suspended.",
    labels: ['kind', 'name'],
  },
  overdue: {
    name: 'keyferry_credential_overdue_timestamp_seconds',
    type: 'gauge',
    help: "When the first of a source's credentials has a quarter of its own life left. Absent while it is suspended.",
    labels: ['kind', 'name'],
  },
  renewals: {
    name: 'keyferry_renewals_total',
    type: 'counter',
    help: 'Tokens and robots that a source was issued, and logins that it copied.',
    labels: ['kind', 'name'],
  },
  issuerErrors: {
    name: 'keyferry_issuer_errors_total',
    type: 'counter',
    help: 'Attempts to use an issuer or Harbor that failed.',
    labels: ['kind', 'name', 'reason'],
  },
  resources: {
    name: 'keyferry_resources',
    type: 'gauge',
    help: 'Resources by their Ready condition. The name is empty for a namespaced kind, whose resources are counted together.',
    labels: ['kind', 'name', 'ready', 'reason'],
  },
  failingTargets: {
    name: 'keyferry_failing_targets',
    type: 'gauge',
    help: 'Namespaces or clusters that are not being served. The name is empty for a namespaced kind.',
    labels: ['kind', 'name'],
  },
  namespacesOverLimit: {
    name: 'keyferry_namespaces_over_limit',
    type: 'gauge',
    help: 'Namespaces that are past one of the limits for a namespace, by the name of that setting.',
    labels: ['limit'],
  },
  watches: {
    name: 'keyferry_watches',
    type: 'gauge',
    help: "The replica's watches on the API server.",
    labels: [],
  },
  queueDepth: {
    name: 'keyferry_queue_depth',
    type: 'gauge',
    help: 'Keys that wait to be reconciled, by their controller and their kind.',
    labels: ['controller', 'kind'],
  },
  reconcileTime: {
    name: 'keyferry_reconcile_duration_seconds',
    type: 'histogram',
    help: 'The time of one reconcile. The result is ok or error.',
    labels: ['controller', 'kind', 'result'],
  },
  admissionTime: {
    name: 'keyferry_admission_duration_seconds',
    type: 'histogram',
    help: "The time from a webhook request's last byte to the answer. The result is changed, unchanged, denied or error.",
    labels: ['webhook', 'result'],
  },
  rewrites: {
    name: 'keyferry_image_rewrites_total',
    type: 'counter',
    help: 'Images that were rewritten, by the resource that did it.',
    labels: ['kind', 'name'],
  },
  upstreamChecks: {
    name: 'keyferry_upstream_checks_total',
    type: 'counter',
    help: "A rule's checks of a rewritten image, cached ones too. The result is found, missing, blocked, throttled or error.",
    labels: ['name', 'result'],
  },
  podRescues: {
    name: 'keyferry_pod_rescues_total',
    type: 'counter',
    help: "Pods that were evicted so that their successors get a pull Secret, by their controller's kind.",
    labels: ['kind'],
  },
  certificateExpiry: {
    name: 'keyferry_certificate_expiry_timestamp_seconds',
    type: 'gauge',
    help: "When the replica's serving certificate expires.",
    labels: [],
  },
  activeResources: {
    name: 'keyferry_active_resources',
    type: 'gauge',
    help: "The process's timers, sockets and the like, by Node's name for them. Steady growth is a leak.",
    labels: ['type'],
  },
  leader: {
    name: 'keyferry_leader',
    type: 'gauge',
    help: '1 on the replica that holds the Lease, and 0 on the others.',
    labels: [],
  },
  buildInfo: {
    name: 'keyferry_build_info',
    type: 'gauge',
    help: "Always 1. The label has the replica's version.",
    labels: ['version'],
  },
} as const satisfies Record<string, MetricDeclaration>;
