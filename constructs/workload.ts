import type {
  V1Container,
  V1Deployment,
  V1LocalObjectReference,
  V1PodDisruptionBudget,
  V1PodSpec,
  V1Probe,
  V1Service,
  V1Volume,
  V1VolumeMount,
} from '@kubernetes/client-node';
import { OPERATOR_NAME } from '../operator/api/names.ts';
import { type Bundle, hasBundle } from './bundle.ts';
import { containerResources } from './container-resources.ts';
import { AWS_TOKEN, CONTAINER_VARIABLES, POD_IDENTITY_TOKEN } from './environment.ts';
import type { Lazy } from './expressions/expression.ts';
import { any, each, hasItems, ifElse, isSet, merge, orElse, unlessEmpty, when } from './expressions/operators.ts';
import { labelsWith, namespacedMetadata, OPERATOR_POD_LABELS, VERSION_LABELS } from './metadata.ts';
import { hasCustomImage, settings } from './settings.ts';

export const SERVICE_PORT = 443;
export const LINUX_NODES = { 'kubernetes.io/os': 'linux' };
export const IMAGE = orElse<string>(settings.image, settings.baseImage);
export const IMAGE_PULL_SECRETS = when<V1LocalObjectReference[]>(
  hasItems(settings.imagePullSecrets),
  each<string, V1LocalObjectReference>(settings.imagePullSecrets, 'secret', (name) => ({ name })),
);

/** OpenShift assigns the user, and refuses a pod that asks for one. But an image that we do not know may default to root. */
const hasFixedUser = orElse<boolean>(settings.fixedUser, hasCustomImage);
/** `nonroot` in the distroless images. */
const USER = when<number>(hasFixedUser, 65_532);
const hasRole = isSet(settings.aws.roleArn);
const hasVolumes = any(hasBundle, hasRole, settings.aws.podIdentity);

/** The operator's Deployment, Service and PodDisruptionBudget. */
export function workload(bundle: Bundle): object[] {
  const metadata = namespacedMetadata();
  const selector = { matchLabels: OPERATOR_POD_LABELS };
  const deployment: Lazy<V1Deployment> = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: namespacedMetadata(OPERATOR_NAME, VERSION_LABELS),
    spec: {
      replicas: settings.replicas,
      selector,
      // The API server reaches a pod a moment after it is ready. A rollout, and whoever waits for one, allows for that.
      minReadySeconds: 2,
      progressDeadlineSeconds: 600,
      strategy: {
        type: 'RollingUpdate',
        // On the host's network a new pod cannot start beside the old one, whose ports it needs.
        rollingUpdate: {
          maxSurge: ifElse(settings.hostNetwork, 0, 1),
          maxUnavailable: ifElse(settings.hostNetwork, 1, 0),
        },
      },
      template: {
        metadata: {
          labels: labelsWith({ ...OPERATOR_POD_LABELS, ...VERSION_LABELS }),
          annotations: unlessEmpty(settings.podAnnotations),
        },
        spec: podSpec(bundle),
      },
    },
  };
  const ports = [{ name: 'https', port: SERVICE_PORT, targetPort: settings.port }];
  const service: Lazy<V1Service> = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata,
    spec: { type: 'ClusterIP', selector: OPERATOR_POD_LABELS, ports },
  };
  const budget: Lazy<V1PodDisruptionBudget> = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata,
    spec: { maxUnavailable: 1, selector },
  };
  return [deployment, service, budget];
}

function podSpec(bundle: Bundle): Lazy<V1PodSpec> {
  return {
    serviceAccountName: OPERATOR_NAME,
    automountServiceAccountToken: true,
    // The server drops a false, and every `kubectl apply` would send it again.
    hostNetwork: when(settings.hostNetwork, true),
    dnsPolicy: ifElse(settings.hostNetwork, 'ClusterFirstWithHostNet', 'ClusterFirst'),
    restartPolicy: 'Always',
    setHostnameAsFQDN: false,
    terminationGracePeriodSeconds: 30,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: USER,
      runAsGroup: USER,
      fsGroup: USER,
      fsGroupChangePolicy: 'Always',
      seccompProfile: { type: 'RuntimeDefault' },
    },
    nodeSelector: merge(LINUX_NODES, settings.nodeSelector),
    tolerations: unlessEmpty(settings.tolerations),
    priorityClassName: settings.priorityClassName,
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels: OPERATOR_POD_LABELS },
      },
    ],
    imagePullSecrets: IMAGE_PULL_SECRETS,
    volumes: when<V1Volume[]>(hasVolumes, [
      bundle.volume,
      when<V1Volume>(hasRole, AWS_TOKEN.volume),
      when<V1Volume>(settings.aws.podIdentity, POD_IDENTITY_TOKEN.volume),
    ]),
    containers: [container(bundle)],
  };
}

function container(bundle: Bundle): Lazy<V1Container> {
  const probe = (path: string, periodSeconds: number, failureThreshold: number): Lazy<V1Probe> => ({
    httpGet: { path, port: settings.healthPort, scheme: 'HTTP' },
    periodSeconds,
    timeoutSeconds: 3,
    failureThreshold,
  });
  return {
    name: 'operator',
    image: IMAGE,
    imagePullPolicy: settings.imagePullPolicy,
    args: bundle.args,
    env: CONTAINER_VARIABLES,
    ports: [
      { name: 'https', containerPort: settings.port },
      { name: 'health', containerPort: settings.healthPort },
    ],
    readinessProbe: probe('/readyz', 2, 3),
    livenessProbe: probe('/healthz', 10, 6),
    resources: containerResources(),
    securityContext: {
      runAsNonRoot: true,
      privileged: false,
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
    },
    volumeMounts: when<V1VolumeMount[]>(hasVolumes, [
      bundle.mount,
      when<V1VolumeMount>(hasRole, AWS_TOKEN.mount),
      when<V1VolumeMount>(settings.aws.podIdentity, POD_IDENTITY_TOKEN.mount),
    ]),
  };
}
