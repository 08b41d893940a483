import * as z from 'zod';
import { awsRoleArn } from '../operator/api/aws.ts';
import type { FeatureName } from '../operator/api/features.ts';
import { labelKey, labels, namespaceName, objectName } from '../operator/api/fields.ts';
import { tenantRegistries } from '../operator/api/image-pull-secret.ts';
import { namespaceLimits } from '../operator/api/limits.ts';
import { DEFAULT_NAMESPACE } from '../operator/api/names.ts';
import { secretSyncHosts } from '../operator/api/secret-sync-hosts.ts';
import { DEFAULT_HEALTH_PORT, DEFAULT_PORT, logLevel, rewriteNamespaces } from '../operator/api/settings.ts';
import { trustedCAs } from './trusted-cas.ts';

export const featureSwitches = z.strictObject({
  ecr: z.boolean().default(true).describe('AWSECRCredential: pull Secrets for Amazon ECR.'),
  registryCredentials: z
    .boolean()
    .optional()
    .describe('RegistryCredential: pull Secrets for any registry. By default, as ecr.'),
  tenantCredentials: z
    .boolean()
    .default(false)
    .describe("ImagePullSecret: a team's own pull Secrets, for the roles edit and admin."),
  harbor: z
    .boolean()
    .default(false)
    .describe('HarborServerConfiguration and PullSecretBinding: pull Secrets for Harbor.'),
  imageRewrite: z.boolean().optional().describe('ImageRewriteRule, and the webhook on pods. By default, as harbor.'),
  podSecrets: z
    .boolean()
    .default(false)
    .describe(
      "A webhook that adds delivered pull Secrets to pods whose own imagePullSecrets override their ServiceAccount's.",
    ),
  podRescue: z
    .boolean()
    .default(false)
    .describe('Evicts a pod that cannot pull for want of a delivered Secret, if its successor would get it.'),
  nodeTrust: z
    .boolean()
    .default(false)
    .describe("A DaemonSet that writes each Harbor's CA to every node. It needs harbor."),
  secretSync: z.boolean().default(false).describe('SecretSync: copies Secrets into other clusters.'),
  serviceBinding: z.boolean().default(false).describe("ServiceBinding: projects services' credentials into workloads."),
  diagnostics: z.boolean().default(true).describe('The diagnostics API, served through an APIService.'),
} satisfies Record<FeatureName, z.ZodType>);

/** Features whose default is whether another feature is on. */
export const DEFAULTS_TO: Partial<Record<FeatureName, FeatureName>> = {
  registryCredentials: 'ecr',
  imageRewrite: 'harbor',
};

const image = z.string().regex(/^[!-~]+$/, 'must be an image reference, with no spaces');
// The pods may not bind a privileged port.
const port = z.int().min(1024).max(65_535);
const QUANTITY_HINT = 'must be a quantity, such as 100m or 256Mi';
const quantities = z.record(
  labelKey,
  z.union(
    [z.number().nonnegative(), z.string().regex(/^\d+(\.\d+)?([mkMGTPE]|[KMGTPE]i)?$/, QUANTITY_HINT)],
    QUANTITY_HINT,
  ),
);

const toleration = z.strictObject({
  key: labelKey.optional().describe("The taint's key."),
  operator: z.enum(['Equal', 'Exists']).optional().describe('How the value is compared.'),
  value: z.string().optional().describe("The taint's value."),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional().describe("The taint's effect."),
  tolerationSeconds: z.int().optional().describe('How long a NoExecute taint is tolerated.'),
});

export const DEFAULT_BASE_IMAGE = 'gcr.io/distroless/nodejs24-debian13:nonroot';

export const CERTS_DIR_HINT = 'must be one absolute path, such as /etc/containerd/certs.d';
export const CIDR_HINT = 'must be a CIDR, such as 10.0.0.0/28';

const cidr = z.union([z.cidrv4(), z.cidrv6()]);
const networkPolicy = z.strictObject({
  apiServerCidrs: z
    .array(z.string().refine((text) => cidr.safeParse(text).success, CIDR_HINT))
    .default([])
    .describe("The addresses that the API server's calls come from."),
  apiServerNamespaces: z
    .array(namespaceName)
    .default([])
    .describe("The namespaces of agents that relay the API server's calls, such as Konnectivity's."),
  metricsNamespaces: z.array(namespaceName).default([]).describe('The namespaces whose pods may reach the metrics.'),
});

export const settingFields = {
  namespace: namespaceName
    .default(DEFAULT_NAMESPACE)
    .describe("Where the operator runs. Overrides the chart's namespace."),
  createNamespace: z
    .boolean()
    .optional()
    .describe('Whether the manifests hold that namespace. True for keyferry-system, and required for any other.'),
  features: featureSwitches.prefault({}).describe('What to run. CRDs, RBAC and webhooks follow from it.'),
  aws: z
    .strictObject({
      roleArn: awsRoleArn
        .optional()
        .describe('A role to assume by web identity, on EKS or any cluster whose issuer AWS trusts.'),
      podIdentity: z
        .boolean()
        .default(false)
        .describe('Uses EKS Pod Identity, also in pods that are older than the association.'),
      instanceProfile: z
        .boolean()
        .default(false)
        .describe("Lets the operator use the node's role when it has no other identity."),
    })
    .prefault({})
    .describe("The operator's own AWS identity."),
  trustedCAs: trustedCAs
    .optional()
    .describe('PEM certificates to trust beside the public roots, for issuers and registries. At most 64 KiB.'),
  tenantRegistries: tenantRegistries
    .default([])
    .describe(
      'For tenantCredentials: the hosts that an ImagePullSecret may have the operator call, beside AWS, Google and Azure.',
    ),
  clusterId: z
    .string()
    .max(253)
    .regex(/^[-\w.:/@]+$/, 'must be letters, digits and any of -_.:/@')
    .optional()
    .describe('Required with harbor. A name that outlives the cluster, so that a rebuilt one finds its projects.'),
  rewriteNamespaces: rewriteNamespaces.describe(
    'OptIn rewrites images only in namespaces labelled keyferry.io/rewrite: enabled.',
  ),
  rewriteExcludeNamespaces: z
    .array(namespaceName)
    .default([])
    .describe("Namespaces whose pods never pass the webhook, beside kube-system and the operator's."),
  certsDir: z
    .string()
    .regex(/^(\/(?!\.\.?(\/|$))[-\w.@+]+){2,}\/?$/, CERTS_DIR_HINT)
    .default('/etc/containerd/certs.d')
    .describe("For nodeTrust: the container runtime's folder of registry settings."),
  nodeTrustSelector: labels
    .default({})
    .describe('For nodeTrust: labels that a node needs to get the agent, beside kubernetes.io/os: linux.'),
  eksNamespaces: z
    .array(namespaceName)
    .default([])
    .describe("For secretSync: the namespaces whose Argo CD cluster Secrets may use the operator's AWS identity."),
  secretSyncHosts: secretSyncHosts
    .optional()
    .describe('For secretSync: where it may connect, as globs of host[:port]. [] allows none. By default, any.'),
  workloadKinds: z
    .array(objectName.regex(/\..*\./, 'must be <plural>.<group>, such as rollouts.argoproj.io'))
    .default([])
    .describe('For serviceBinding: custom kinds, as <plural>.<group>, that may be bound and that the webhook sees.'),
  createServiceBindingCrds: z
    .boolean()
    .default(true)
    .describe("False for a cluster that already has servicebinding.io's CRDs."),
  limits: namespaceLimits
    .prefault({})
    .describe('Limits for one namespace. Past one, the newest resource is not Ready, and names the limit.'),
  monitoring: z
    .strictObject({
      serviceMonitor: z
        .boolean()
        .default(false)
        .describe("A ServiceMonitor and its Service. It needs the Prometheus operator's CRDs."),
      prometheusRule: z.boolean().default(false).describe('A PrometheusRule with the alerts.'),
      dashboard: z
        .boolean()
        .default(false)
        .describe("A Grafana dashboard, in a ConfigMap that Grafana's sidecar finds."),
      authenticateMetrics: z
        .boolean()
        .default(false)
        .describe('Serves the metrics over HTTPS on port, only to a token that may get /metrics.'),
      labels: labels.default({}).describe('Labels for those, by which your Prometheus selects them.'),
    })
    .prefault({})
    .describe('Objects for Prometheus and Grafana.'),
  baseImage: image
    .default(DEFAULT_BASE_IMAGE)
    .describe('The image that runs the bundle from its ConfigMaps. Its entrypoint must be node.'),
  image: image
    .optional()
    .describe('An image with the operator built in, in place of the base image and the ConfigMaps.'),
  fixedUser: z
    .boolean()
    .optional()
    .describe('Whether the pods ask for user and group 65532. By default, only with baseImage or image.'),
  imagePullPolicy: z
    .enum(['Always', 'IfNotPresent', 'Never'])
    .default('IfNotPresent')
    .describe("When the kubelet pulls the operator's image."),
  imagePullSecrets: z.array(objectName).default([]).describe("The names of pull Secrets for the operator's image."),
  replicas: z.int().min(1).max(100).default(2).describe('How many operator pods run. All serve, and one leads.'),
  env: z
    .record(z.string().regex(/^[-._a-zA-Z][-._a-zA-Z0-9]*$/, 'must be the name of a variable'), z.string())
    .default({})
    .describe('Variables for the operator, for proxies and AWS endpoints. One replaces ours of the same name.'),
  resources: z
    .strictObject({
      requests: quantities
        .optional()
        .describe('Each replaces our default for that resource. By default, cpu 50m and memory 128Mi.'),
      limits: quantities.optional().describe('Each replaces our default for that resource. By default, memory 384Mi.'),
    })
    .default({})
    .describe(
      "The container's requests and limits. By default, requests of 50m and 128Mi, and a memory limit of 384Mi.",
    ),
  nodeSelector: labels.default({}).describe('Node labels that the pods need, beside kubernetes.io/os: linux.'),
  tolerations: z.array(toleration).default([]).describe('Taints that the pods tolerate.'),
  priorityClassName: objectName.optional().describe("The pods' priority class. By default, the cluster's default."),
  hostNetwork: z
    .boolean()
    .default(false)
    .describe('For clusters whose API server cannot reach pod addresses. Each replica then needs a node of its own.'),
  networkPolicy: networkPolicy.optional().describe('Adds a NetworkPolicy that admits only these to the pods.'),
  port: port.default(DEFAULT_PORT).describe("The pods' HTTPS port. The Service listens on 443 whatever it is."),
  healthPort: port.default(DEFAULT_HEALTH_PORT).describe("The pods' port for probes."),
  labels: labels.default({}).describe('Labels for every object and pod. They enter no selector.'),
  podAnnotations: z.record(labelKey, z.string()).default({}).describe('Annotations for the pods.'),
  logLevel: logLevel.default('info').describe('The least level that is logged.'),
};
