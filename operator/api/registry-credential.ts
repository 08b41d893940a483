import * as z from 'zod';
import { CREDENTIAL_COLUMNS, deliveryTargets, SELECTION_RULES } from './credential.ts';
import type { Declaration, KindDeclaration } from './declaration.ts';
import { DELIVERY } from './delivery.ts';
import { withRules } from './fields.ts';
import { logins, loginsStatus } from './logins.ts';
import { GROUP, PULL_ACCOUNT, TOKEN_ACCOUNT, VERSION } from './names.ts';
import { SERVICE_ACCOUNT, TOKEN_REVIEW } from './resource-type.ts';

const spec = withRules(z.strictObject({ logins, ...deliveryTargets.shape }), SELECTION_RULES);

/** The spec as the API server returns it, with defaults. */
export type StoredRegistrySpec = z.output<typeof spec>;

export const REGISTRY_CREDENTIAL = {
  group: GROUP,
  version: VERSION,
  kind: 'RegistryCredential',
  plural: 'registrycredentials',
  shortNames: ['regcred'],
  scope: 'Cluster',
  description:
    'Keeps one pull Secret for any registries fresh in the selected namespaces, and on their ServiceAccounts.',
  spec: spec.describe('The registries, their credentials, and where to deliver the Secret.'),
  status: loginsStatus.describe('The observed state.'),
  columns: CREDENTIAL_COLUMNS,
} as const satisfies KindDeclaration;

export const REGISTRY_CREDENTIALS: Declaration = {
  requires: [DELIVERY],
  kinds: [REGISTRY_CREDENTIAL],
  // To make sure that the API server would not accept a token that is about to leave the cluster.
  clusterPermissions: [{ on: TOKEN_REVIEW, verbs: ['create'] }],
  ownNamespacePermissions: [
    { on: SERVICE_ACCOUNT, subresource: 'token', verbs: ['create'], names: [PULL_ACCOUNT, TOKEN_ACCOUNT] },
  ],
};
