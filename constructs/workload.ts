import { ApiObject, Duration, JsonPatch } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import type { Bundle } from './bundle.ts';
import { containerResources } from './container-resources.ts';
import { AWS_TOKEN, operatorVariables, POD_IDENTITY_TOKEN, withoutExpansion } from './environment.ts';
import { hasCustomImage, type InstallSettings } from './install-settings.ts';
import { namespacedMetadata, OPERATOR_POD_LABELS, withVersion } from './metadata.ts';

export const SERVICE_PORT = 443;
/** `nonroot` in the distroless images. */
const USER = 65_532;
const PULL_POLICIES = {
  Always: kplus.ImagePullPolicy.ALWAYS,
  IfNotPresent: kplus.ImagePullPolicy.IF_NOT_PRESENT,
  Never: kplus.ImagePullPolicy.NEVER,
};

/** The operator's Deployment, Service and PodDisruptionBudget. */
export function addWorkload(
  scope: Construct,
  settings: InstallSettings,
  serviceAccount: kplus.ServiceAccount,
  bundle: Bundle | undefined,
): void {
  const volumes = [
    bundle ?? [],
    settings.aws.roleArn === undefined ? [] : AWS_TOKEN,
    settings.aws.podIdentity ? POD_IDENTITY_TOKEN : [],
  ].flat();
  // On the host's network a new pod cannot start beside the old one, whose ports it needs.
  const surge = settings.hostNetwork ? 0 : 1;
  const deployment = new kplus.Deployment(scope, 'deployment', {
    metadata: withVersion(namespacedMetadata(settings)),
    replicas: settings.replicas,
    select: false,
    strategy: kplus.DeploymentStrategy.rollingUpdate({
      maxSurge: kplus.PercentOrAbsolute.absolute(surge),
      maxUnavailable: kplus.PercentOrAbsolute.absolute(1 - surge),
    }),
    serviceAccount,
    automountServiceAccountToken: true,
    hostNetwork: settings.hostNetwork,
    dns: { policy: settings.hostNetwork ? kplus.DnsPolicy.CLUSTER_FIRST_WITH_HOST_NET : kplus.DnsPolicy.CLUSTER_FIRST },
    securityContext: { ...(hasFixedUser(settings) && { user: USER, group: USER, fsGroup: USER }), ensureNonRoot: true },
    containers: [containerFor(settings, bundle?.args)],
  });
  deployment.select(kplus.LabelSelector.of({ labels: OPERATOR_POD_LABELS }));
  setOnPod(deployment, {
    // Replaces cdk8s-plus's metadata, which has a label made from the construct's path.
    metadata: withVersion({
      labels: { ...settings.labels, ...OPERATOR_POD_LABELS },
      annotations: unlessEmpty(settings.podAnnotations),
    }),
    ...placementOf(settings),
    'spec/securityContext/seccompProfile': { type: 'RuntimeDefault' },
    'spec/imagePullSecrets': unlessEmpty(settings.imagePullSecrets.map((name) => ({ name }))),
    'spec/volumes': unlessEmpty(volumes.map(({ volume }) => volume)),
    'spec/containers/0/volumeMounts': unlessEmpty(volumes.map(({ mount }) => mount)),
    'spec/containers/0/securityContext/capabilities': { drop: ['ALL'] },
    'spec/containers/0/resources': containerResources(settings.resources),
  });

  const service = new kplus.Service(scope, 'service', {
    metadata: namespacedMetadata(settings),
    ports: [{ name: 'https', port: SERVICE_PORT, targetPort: settings.port }],
  });
  for (const [key, value] of Object.entries(OPERATOR_POD_LABELS)) service.selectLabel(key, value);

  // cdk8s-plus spells out empty values that the server drops, and every `kubectl apply` would send them again.
  omit(deployment, '/spec/minReadySeconds');
  if (!settings.hostNetwork) omit(deployment, '/spec/template/spec/hostNetwork');
  omit(service, '/spec/externalIPs');

  new kplus.k8s.KubePodDisruptionBudget(scope, 'disruption-budget', {
    metadata: namespacedMetadata(settings),
    spec: { maxUnavailable: kplus.k8s.IntOrString.fromNumber(1), selector: { matchLabels: OPERATOR_POD_LABELS } },
  });
}

/** OpenShift assigns the user, and refuses a pod that asks for one. But an image that we do not know may default to root. */
function hasFixedUser(settings: InstallSettings): boolean {
  return settings.fixedUser ?? hasCustomImage(settings);
}

function containerFor(settings: InstallSettings, args: string[] | undefined): kplus.ContainerProps {
  const probe = (path: string, periodSeconds: number, failureThreshold: number): kplus.Probe =>
    kplus.Probe.fromHttpGet(path, {
      port: settings.healthPort,
      periodSeconds: Duration.seconds(periodSeconds),
      timeoutSeconds: Duration.seconds(3),
      failureThreshold,
    });
  const variables = Object.entries(operatorVariables(settings));
  return {
    name: 'operator',
    image: settings.image ?? settings.baseImage,
    imagePullPolicy: PULL_POLICIES[settings.imagePullPolicy],
    args,
    envVariables: Object.fromEntries(
      variables.map(([name, value]) => [name, kplus.EnvValue.fromValue(withoutExpansion(value))]),
    ),
    ports: [
      { name: 'https', number: settings.port },
      { name: 'health', number: settings.healthPort },
    ],
    readiness: probe('/readyz', 2, 3),
    liveness: probe('/healthz', 10, 6),
    securityContext: { ensureNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false },
  };
}

function placementOf(settings: InstallSettings): Record<string, unknown> {
  return {
    'spec/nodeSelector': { 'kubernetes.io/os': 'linux', ...settings.nodeSelector },
    'spec/tolerations': unlessEmpty(settings.tolerations),
    'spec/priorityClassName': settings.priorityClassName,
    'spec/topologySpreadConstraints': [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: OPERATOR_POD_LABELS },
      },
    ],
  };
}

/** Sets what cdk8s-plus does not model, by path below the pod template. */
function setOnPod(deployment: kplus.Deployment, fields: Record<string, unknown>): void {
  for (const [path, value] of Object.entries(fields)) {
    if (value !== undefined) ApiObject.of(deployment).addJsonPatch(JsonPatch.add(`/spec/template/${path}`, value));
  }
}

function omit(resource: kplus.Resource, path: string): void {
  ApiObject.of(resource).addJsonPatch(JsonPatch.remove(path));
}

function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}
