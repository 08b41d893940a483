import { ApiObject } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import type { KindDeclaration } from '../operator/api/declaration.ts';
import { planInstallation } from '../operator/api/features.ts';
import { IMAGE_PULL_SECRET } from '../operator/api/image-pull-secret.ts';
import { REGISTRY_CREDENTIAL } from '../operator/api/registry-credential.ts';
import { POD_WEBHOOK } from '../operator/api/rewrite.ts';
import { SERVICE_BINDING } from '../operator/api/service-binding.ts';
import { addBundle } from './bundle.ts';
import { addDefinition } from './definitions.ts';
import { enabledFeatures, type InstallSettings, installSettings } from './install-settings.ts';
import { clusterMetadata, markClusterScoped } from './metadata.ts';
import { parseOrExplain } from './mistakes.ts';
import { addMonitoring } from './monitoring/objects.ts';
import { addNetworkPolicy } from './network-policy.ts';
import { addNodeAgent } from './node-agent.ts';
import type { KeyferryProps } from './generated/props.ts';
import { addProjectPolicy } from './project-policy.ts';
import { addBindingRoles, addLoginAccounts, addMetricsRoles, addServiceAccount, addTenantRoles } from './rbac.ts';
import { addRegistrations } from './registration.ts';
import { addWorkload } from './workload.ts';

/** The keyferry operator, with all that it needs. A cluster has one. */
export class Keyferry extends Construct {
  /** Where the operator runs. */
  readonly namespace: string;

  constructor(scope: Construct, id: string, props: KeyferryProps = {}) {
    super(scope, id);
    const settings = parseOrExplain(installSettings, props, `Keyferry "${id}"`);
    const plan = planInstallation(enabledFeatures(settings.features), settings.namespace);
    this.namespace = settings.namespace;

    // cdk8s writes objects in this order, which is one that kubectl can apply.
    if (settings.createNamespace !== false) addNamespace(this, settings);
    const isForeign = ({ group }: KindDeclaration): boolean =>
      group === SERVICE_BINDING.group && !settings.createServiceBindingCrds;
    for (const kind of plan.kinds) if (!isForeign(kind)) addDefinition(this, settings, kind);
    const account = addServiceAccount(this, settings, plan);
    if (plan.kinds.includes(REGISTRY_CREDENTIAL)) addLoginAccounts(this, settings);
    if (settings.features.tenantCredentials) addTenantRoles(this, settings);
    if (settings.features.serviceBinding) addBindingRoles(account, settings);
    if (settings.monitoring.authenticateMetrics) addMetricsRoles(account, settings);
    const bundle = settings.image === undefined ? addBundle(this, settings) : undefined;
    addNetworkPolicy(this, settings);
    addWorkload(this, settings, account, bundle);
    if (settings.features.nodeTrust) addNodeAgent(this, settings, bundle);
    addRegistrations(this, settings, plan);
    if (settings.features.harbor && plan.webhooks.includes(POD_WEBHOOK)) addProjectPolicy(this, settings);
    addMonitoring(this, settings);
    this.node.addValidation({ validate: () => this.#findMisplacedTenants() });
  }

  /** An app with several operators is for several clusters, and does not say which resource goes to which. */
  #findMisplacedTenants(): string[] {
    const all = this.node.root.node.findAll();
    if (all.some((one) => one instanceof Keyferry && one !== this)) return [];
    return all
      .filter((one) => ApiObject.isApiObject(one))
      .filter(({ kind, metadata }) => kind === IMAGE_PULL_SECRET.kind && metadata.namespace === this.namespace)
      .map(({ node }) => `ImagePullSecret "${node.id}" is in the operator's namespace; use a RegistryCredential there`);
  }
}

function addNamespace(scope: Construct, settings: InstallSettings): void {
  const { name, labels } = clusterMetadata(settings, settings.namespace);
  // No lower level allows the host's network, or a folder of the host's.
  const podSecurity = {
    'pod-security.kubernetes.io/enforce':
      settings.hostNetwork || settings.features.nodeTrust ? 'privileged' : 'restricted',
  };
  markClusterScoped(
    new kplus.Namespace(scope, 'namespace', { metadata: { name, labels: { ...podSecurity, ...labels } } }),
  );
}
