import type { FeatureName } from './api/features.ts';
import type { OperatorEnvironment } from './api/settings.ts';
import { type AwsCredentialSource, ownAwsCredentials } from './aws/identity.ts';
import { startCredentials } from './credentials/feature.ts';
import { Delivery } from './delivery/delivery.ts';
import { startDiagnostics } from './diagnostics/feature.ts';
import { startHarbor } from './harbor/feature.ts';
import { watchNamespaces } from './kube/cache/namespaces.ts';
import type { Runtime } from './kube/controller/runtime.ts';
import { startPodFeatures } from './pods/feature.ts';
import { startRewrite } from './pods/rewrite/feature.ts';
import { Registries } from './registry/registries.ts';
import { startSecretSync } from './secret-sync/feature.ts';
import { startServiceBinding } from './service-binding/feature.ts';
import type { Server } from './serving/server.ts';

/** Starts the features that are on, and hands each what another offers. */
export function startFeatures(settings: OperatorEnvironment, runtime: Runtime, server: Server): void {
  const isOn = (feature: FeatureName): boolean => settings.KEYFERRY_FEATURES.includes(feature);
  const ownIdentity = (): AwsCredentialSource => ownAwsCredentials(process.env, settings.KEYFERRY_AWS_INSTANCE_PROFILE);
  const parts = { runtime, server, settings, registries: new Registries(), ownAwsCredentials: ownIdentity };

  let delivery: Delivery | undefined;
  const delivering = (): typeof parts & { delivery: Delivery } => ({
    ...parts,
    delivery: (delivery ??= new Delivery(runtime, server)),
  });
  if (isOn('ecr') || isOn('registryCredentials') || isOn('tenantCredentials')) startCredentials(delivering(), isOn);
  const harborRoutes = isOn('harbor')
    ? startHarbor({ ...delivering(), clusterId: settings.KEYFERRY_CLUSTER_ID })
    : undefined;

  const delivered = delivery?.state;
  const namespaces = delivered?.namespaces ?? (isOn('imageRewrite') ? watchNamespaces(runtime) : undefined);
  const rewriter =
    namespaces && isOn('imageRewrite') ? startRewrite({ ...parts, delivery, namespaces, harborRoutes }) : undefined;
  startPodFeatures({ ...parts, delivery, rewriter }, isOn);
  if (isOn('diagnostics'))
    startDiagnostics({ ...parts, delivered, namespaces, rewriter, hasPodSecrets: isOn('podSecrets') });
  if (isOn('secretSync')) startSecretSync(parts);
  if (isOn('serviceBinding')) startServiceBinding(parts);
}
