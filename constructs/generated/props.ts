// Generated from the zod schemas by `npm run docs`. Do not edit.

export interface KeyferryFeatures {
  /**
   * AWSECRCredential: pull Secrets for Amazon ECR.
   * @default true
   */
  readonly ecr?: boolean;
  /**
   * RegistryCredential: pull Secrets for any registry.
   * @default - as ecr
   */
  readonly registryCredentials?: boolean;
  /**
   * ImagePullSecret: a team's own pull Secrets, for the roles edit and admin.
   * @default false
   */
  readonly tenantCredentials?: boolean;
  /**
   * HarborServerConfiguration and PullSecretBinding: pull Secrets for Harbor.
   * @default false
   */
  readonly harbor?: boolean;
  /**
   * ImageRewriteRule, and the webhook on pods.
   * @default - as harbor
   */
  readonly imageRewrite?: boolean;
  /**
   * A webhook that adds delivered pull Secrets to pods whose own imagePullSecrets override their ServiceAccount's.
   * @default false
   */
  readonly podSecrets?: boolean;
  /**
   * Evicts a pod that cannot pull for want of a delivered Secret, if its successor would get it.
   * @default false
   */
  readonly podRescue?: boolean;
  /**
   * A DaemonSet that writes each Harbor's CA to every node. It needs harbor.
   * @default false
   */
  readonly nodeTrust?: boolean;
  /**
   * SecretSync: copies Secrets into other clusters.
   * @default false
   */
  readonly secretSync?: boolean;
  /**
   * ServiceBinding: projects services' credentials into workloads.
   * @default false
   */
  readonly serviceBinding?: boolean;
  /**
   * The diagnostics API, served through an APIService.
   * @default true
   */
  readonly diagnostics?: boolean;
}

export interface KeyferryAwsProps {
  /**
   * A role to assume by web identity, on EKS or any cluster whose issuer AWS trusts.
   * @default - none
   */
  readonly roleArn?: string;
  /**
   * Uses EKS Pod Identity, also in pods that are older than the association.
   * @default false
   */
  readonly podIdentity?: boolean;
  /**
   * Lets the operator use the node's role when it has no other identity.
   * @default false
   */
  readonly instanceProfile?: boolean;
}

export interface TenantRegistry {
  /** A registry, a token endpoint or a token realm. */
  readonly host: string;
  /**
   * The audience of the ServiceAccount tokens that it gets. Without one, it serves only verify.
   * @default - none
   */
  readonly audience?: string;
}

export interface KeyferryLimits {
  /**
   * ServiceAccounts whose pull Secret entries are repaired and removed.
   * @default 5000
   */
  readonly serviceAccounts?: number;
  /**
   * ImagePullSecrets.
   * @default 100
   */
  readonly imagePullSecrets?: number;
  /**
   * Calls to issuers and registries in a minute, for ImagePullSecrets. Six minutes' worth may come at once.
   * @default 20
   */
  readonly issuerCalls?: number;
  /**
   * PullSecretBindings.
   * @default 500
   */
  readonly pullSecretBindings?: number;
  /**
   * PullSecretBindings whose serviceAccount is "\*" or another glob.
   * @default 20
   */
  readonly globBindings?: number;
  /**
   * SecretSyncs.
   * @default 500
   */
  readonly secretSyncs?: number;
  /**
   * Clusters of each tool that SecretSyncs can select.
   * @default 1000
   */
  readonly clusters?: number;
  /**
   * The size of one such cluster's labels, with 32 bytes added for each.
   * @default 4096
   */
  readonly clusterLabelBytes?: number;
  /**
   * Copies in other clusters, of all SecretSyncs together.
   * @default 10000
   */
  readonly syncTargets?: number;
  /**
   * ServiceBindings.
   * @default 1000
   */
  readonly serviceBindings?: number;
  /**
   * Workloads of each kind that ServiceBindings can select.
   * @default 5000
   */
  readonly workloads?: number;
  /**
   * Pending pods that podRescue tracks at one time.
   * @default 1000
   */
  readonly pendingPods?: number;
  /**
   * The size of one namespaced resource's spec, as JSON.
   * @default 8192
   */
  readonly specBytes?: number;
}

export interface KeyferryMonitoringProps {
  /**
   * A ServiceMonitor and its Service. It needs the Prometheus operator's CRDs.
   * @default false
   */
  readonly serviceMonitor?: boolean;
  /**
   * A PrometheusRule with the alerts.
   * @default false
   */
  readonly prometheusRule?: boolean;
  /**
   * A Grafana dashboard, in a ConfigMap that Grafana's sidecar finds.
   * @default false
   */
  readonly dashboard?: boolean;
  /**
   * Serves the metrics over HTTPS on port, only to a token that may get /metrics.
   * @default false
   */
  readonly authenticateMetrics?: boolean;
  /**
   * Labels for those, by which your Prometheus selects them.
   * @default {}
   */
  readonly labels?: Readonly<Record<string, string>>;
}

export type Quantities = Readonly<Record<string, number | string>>;

export interface Toleration {
  /**
   * The taint's key.
   * @default - none
   */
  readonly key?: string;
  /**
   * How the value is compared.
   * @default - none
   */
  readonly operator?: 'Equal' | 'Exists';
  /**
   * The taint's value.
   * @default - none
   */
  readonly value?: string;
  /**
   * The taint's effect.
   * @default - none
   */
  readonly effect?: 'NoSchedule' | 'PreferNoSchedule' | 'NoExecute';
  /**
   * How long a NoExecute taint is tolerated.
   * @default - none
   */
  readonly tolerationSeconds?: number;
}

export interface KeyferryNetworkPolicyProps {
  /**
   * The addresses that the API server's calls come from.
   * @default []
   */
  readonly apiServerCidrs?: readonly string[];
  /**
   * The namespaces of agents that relay the API server's calls, such as Konnectivity's.
   * @default []
   */
  readonly apiServerNamespaces?: readonly string[];
  /**
   * The namespaces whose pods may reach the metrics.
   * @default []
   */
  readonly metricsNamespaces?: readonly string[];
}

export interface KeyferryProps {
  /**
   * Where the operator runs. Overrides the chart's namespace.
   * @default 'keyferry-system'
   */
  readonly namespace?: string;
  /**
   * Whether the manifests hold that namespace. True for keyferry-system, and required for any other.
   * @default - none
   */
  readonly createNamespace?: boolean;
  /**
   * What to run. CRDs, RBAC and webhooks follow from it.
   * @default {}
   */
  readonly features?: KeyferryFeatures;
  /**
   * The operator's own AWS identity.
   * @default {}
   */
  readonly aws?: KeyferryAwsProps;
  /**
   * PEM certificates to trust beside the public roots, for issuers and registries. At most 64 KiB.
   * @default - none
   */
  readonly trustedCAs?: string;
  /**
   * For tenantCredentials: the hosts that an ImagePullSecret may have the operator call, beside AWS, Google and
   * Azure.
   * @default []
   */
  readonly tenantRegistries?: readonly TenantRegistry[];
  /**
   * Required with harbor. A name that outlives the cluster, so that a rebuilt one finds its projects.
   * @default - none
   */
  readonly clusterId?: string;
  /**
   * OptIn rewrites images only in namespaces labelled keyferry.io/rewrite: enabled.
   * @default 'All'
   */
  readonly rewriteNamespaces?: 'All' | 'OptIn';
  /**
   * Namespaces whose pods never pass the webhook, beside kube-system and the operator's.
   * @default []
   */
  readonly rewriteExcludeNamespaces?: readonly string[];
  /**
   * For nodeTrust: the container runtime's folder of registry settings.
   * @default '/etc/containerd/certs.d'
   */
  readonly certsDir?: string;
  /**
   * For nodeTrust: labels that a node needs to get the agent, beside kubernetes.io/os: linux.
   * @default {}
   */
  readonly nodeTrustSelector?: Readonly<Record<string, string>>;
  /**
   * For secretSync: the namespaces whose Argo CD cluster Secrets may use the operator's AWS identity.
   * @default []
   */
  readonly eksNamespaces?: readonly string[];
  /**
   * For secretSync: where it may connect, as globs of host[:port]. [] allows none.
   * @default - any
   */
  readonly secretSyncHosts?: readonly string[];
  /**
   * For serviceBinding: custom kinds, as \<plural>.\<group>, that may be bound and that the webhook sees.
   * @default []
   */
  readonly workloadKinds?: readonly string[];
  /**
   * False for a cluster that already has servicebinding.io's CRDs.
   * @default true
   */
  readonly createServiceBindingCrds?: boolean;
  /**
   * Limits for one namespace. Past one, the newest resource is not Ready, and names the limit.
   * @default {}
   */
  readonly limits?: KeyferryLimits;
  /**
   * Objects for Prometheus and Grafana.
   * @default {}
   */
  readonly monitoring?: KeyferryMonitoringProps;
  /**
   * The image that runs the bundle from its ConfigMaps. Its entrypoint must be node.
   * @default 'gcr.io/distroless/nodejs24-debian13:nonroot'
   */
  readonly baseImage?: string;
  /**
   * An image with the operator built in, in place of the base image and the ConfigMaps.
   * @default - none
   */
  readonly image?: string;
  /**
   * Whether the pods ask for user and group 65532.
   * @default - only with baseImage or image
   */
  readonly fixedUser?: boolean;
  /**
   * When the kubelet pulls the operator's image.
   * @default 'IfNotPresent'
   */
  readonly imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
  /**
   * The names of pull Secrets for the operator's image.
   * @default []
   */
  readonly imagePullSecrets?: readonly string[];
  /**
   * How many operator pods run. All serve, and one leads.
   * @default 2
   */
  readonly replicas?: number;
  /**
   * Variables for the operator, for proxies and AWS endpoints. One replaces ours of the same name.
   * @default {}
   */
  readonly env?: Readonly<Record<string, string>>;
  /**
   * The container's requests and limits.
   * @default - requests of 50m and 128Mi, and a memory limit of 384Mi
   */
  readonly resources?: {
    /**
     * Each replaces our default for that resource.
     * @default - cpu 50m and memory 128Mi
     */
    readonly requests?: Quantities;
    /**
     * Each replaces our default for that resource.
     * @default - memory 384Mi
     */
    readonly limits?: Quantities;
  };
  /**
   * Node labels that the pods need, beside kubernetes.io/os: linux.
   * @default {}
   */
  readonly nodeSelector?: Readonly<Record<string, string>>;
  /**
   * Taints that the pods tolerate.
   * @default []
   */
  readonly tolerations?: readonly Toleration[];
  /**
   * The pods' priority class.
   * @default - the cluster's default
   */
  readonly priorityClassName?: string;
  /**
   * For clusters whose API server cannot reach pod addresses. Each replica then needs a node of its own.
   * @default false
   */
  readonly hostNetwork?: boolean;
  /**
   * Adds a NetworkPolicy that admits only these to the pods.
   * @default - none
   */
  readonly networkPolicy?: KeyferryNetworkPolicyProps;
  /**
   * The pods' HTTPS port. The Service listens on 443 whatever it is.
   * @default 9443
   */
  readonly port?: number;
  /**
   * The pods' port for probes.
   * @default 9440
   */
  readonly healthPort?: number;
  /**
   * Labels for every object and pod. They enter no selector.
   * @default {}
   */
  readonly labels?: Readonly<Record<string, string>>;
  /**
   * Annotations for the pods.
   * @default {}
   */
  readonly podAnnotations?: Readonly<Record<string, string>>;
  /**
   * The least level that is logged.
   * @default 'info'
   */
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error';
}
