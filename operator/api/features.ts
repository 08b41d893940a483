import type { AggregatedApiDeclaration, Declaration, KindDeclaration, Permission } from './declaration.ts';
import { DIAGNOSTICS } from './diagnostics.ts';
import { ECR } from './ecr.ts';
import { HARBOR } from './harbor.ts';
import { TENANT_CREDENTIALS } from './image-pull-secret.ts';
import { OPERATOR_NAME, SERVING_SECRET_NAME } from './names.ts';
import { NODE_TRUST } from './node-trust.ts';
import { POD_RESCUE, POD_SECRETS } from './pods.ts';
import { REGISTRY_CREDENTIALS } from './registry-credential.ts';
import {
  API_SERVICE,
  CUSTOM_RESOURCE_DEFINITION,
  definitionName,
  DEPLOYMENT,
  EVENT,
  LEASE,
  MUTATING_WEBHOOKS,
  NAMESPACE,
  type ResourceType,
  SECRET,
} from './resource-type.ts';
import { IMAGE_REWRITE } from './rewrite.ts';
import { SECRET_SYNCING } from './secret-sync.ts';
import { SERVICE_BINDINGS } from './service-binding.ts';

const FEATURES = {
  ecr: ECR,
  registryCredentials: REGISTRY_CREDENTIALS,
  tenantCredentials: TENANT_CREDENTIALS,
  harbor: HARBOR,
  imageRewrite: IMAGE_REWRITE,
  // Webhooks are called in this order, so this one sees the rewritten images.
  podSecrets: POD_SECRETS,
  podRescue: POD_RESCUE,
  nodeTrust: NODE_TRUST,
  secretSync: SECRET_SYNCING,
  serviceBinding: SERVICE_BINDINGS,
  diagnostics: DIAGNOSTICS,
} as const satisfies Record<string, Declaration>;

export type FeatureName = keyof typeof FEATURES;
export const FEATURE_NAMES = Object.keys(FEATURES) as FeatureName[];

export const KINDS: readonly { feature: FeatureName; declaration: KindDeclaration }[] = FEATURE_NAMES.flatMap(
  (feature) => (FEATURES[feature].kinds ?? []).map((declaration) => ({ feature, declaration })),
);

export const ALL_KINDS: readonly KindDeclaration[] = KINDS.map(({ declaration }) => declaration);

/** One of keyferry's kinds, with the feature that serves it. */
export function kindNamed(kind: unknown): (typeof KINDS)[number] | undefined {
  return KINDS.find(({ declaration }) => declaration.kind === kind);
}

/** A cluster-scoped object that points the API server at the operator, and so needs its CA. */
export interface Registration {
  readonly type: ResourceType;
  readonly name: string;
}

/** What the chosen features add up to. The constructs declare it, and the operator runs it. */
export interface Installation extends Required<Omit<Declaration, 'requires' | 'aggregatedApi'>> {
  readonly aggregatedApis: readonly AggregatedApiDeclaration[];
  readonly registrations: readonly Registration[];
}

export function apiServiceName({ version, group }: AggregatedApiDeclaration): string {
  return `${version}.${group}`;
}

/** Those of every feature, on or off. */
export const ALL_REGISTRATIONS: readonly Registration[] = registrationsOf(partsOf(FEATURE_NAMES));

export function planInstallation(features: readonly FeatureName[], namespace: string): Installation {
  const parts = partsOf(features);
  const kinds = parts.flatMap((part) => part.kinds ?? []);
  const webhooks = parts.flatMap((part) => part.webhooks ?? []);
  const aggregatedApis = parts.flatMap((part) => part.aggregatedApi ?? []);
  const registrations = registrationsOf(parts);
  return {
    kinds,
    webhooks,
    aggregatedApis,
    registrations,
    clusterPermissions: [
      { on: NAMESPACE, verbs: ['get', 'list', 'watch'], names: [namespace] },
      ...(kinds.length > 0 ? [{ on: EVENT, verbs: ['create'] } as const] : []),
      ...ALL_REGISTRATIONS.map(permissionToRemove),
      ...registrations.map(permissionToMaintain),
      ...kinds.flatMap(permissionsToReconcile),
      ...parts.flatMap((part) => part.clusterPermissions ?? []),
    ],
    ownNamespacePermissions: [
      // RBAC cannot limit `create` by name.
      { on: LEASE, verbs: ['create'] },
      { on: LEASE, verbs: ['get', 'update'], names: [OPERATOR_NAME] },
      { on: SECRET, verbs: ['create'] },
      { on: SECRET, verbs: ['list', 'watch', 'patch', 'delete'], names: [SERVING_SECRET_NAME] },
      { on: DEPLOYMENT, verbs: ['get', 'list', 'watch'], names: [OPERATOR_NAME] },
      ...parts.flatMap((part) => part.ownNamespacePermissions ?? []),
    ],
  };
}

function partsOf(features: readonly FeatureName[]): Declaration[] {
  return [...new Set(features.flatMap((name) => [FEATURES[name], ...(FEATURES[name].requires ?? [])]))];
}

function registrationsOf(parts: readonly Declaration[]): Registration[] {
  return [
    ...parts
      .flatMap((part) => part.aggregatedApi ?? [])
      .map((api) => ({ type: API_SERVICE, name: apiServiceName(api) })),
    ...(parts.some((part) => part.webhooks?.length) ? [{ type: MUTATING_WEBHOOKS, name: OPERATOR_NAME }] : []),
  ];
}

/** Granted also when the feature is off, which is when its registration may be left over. */
function permissionToRemove({ type, name }: Registration): Permission {
  return { on: type, verbs: ['get', 'delete'], names: [name] };
}

function permissionToMaintain({ type, name }: Registration): Permission {
  return { on: type, verbs: ['list', 'watch', 'patch'], names: [name] };
}

function permissionsToReconcile(kind: KindDeclaration): Permission[] {
  if (!kind.status) return [{ on: kind, verbs: ['list', 'watch'] }];
  return [
    { on: kind, verbs: ['get', 'list', 'watch'] },
    { on: kind, subresource: 'status', verbs: ['patch'] },
    { on: CUSTOM_RESOURCE_DEFINITION, verbs: ['get', 'list', 'watch'], names: [definitionName(kind)] },
  ];
}
