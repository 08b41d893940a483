import type * as z from 'zod';
import type { LimitName } from './limits.ts';
import type { ResourceType } from './resource-type.ts';

export interface PrinterColumn {
  readonly name: string;
  readonly type: 'string' | 'integer' | 'boolean' | 'date';
  readonly jsonPath: string;
  /** Above 0, the column shows only with `-o wide`. */
  readonly priority?: number;
}

/** A custom kind. Its TypeScript types, CRD, synth-time validation and field reference all come from this. */
export interface KindDeclaration extends ResourceType {
  readonly scope: 'Cluster' | 'Namespaced';
  /** For a namespaced kind: the setting that limits how many of them one namespace may have. */
  readonly limit?: LimitName;
  readonly shortNames: readonly string[];
  readonly description: string;
  readonly spec: z.ZodType;
  /** Absent for a kind that no controller reports on. */
  readonly status?: z.ZodType;
  /** Served beside `version`, with the same schema. */
  readonly otherVersions?: readonly string[];
  readonly columns: readonly PrinterColumn[];
}

type Verb = 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete' | 'deletecollection';

export interface Permission {
  readonly on: Pick<ResourceType, 'group' | 'plural'>;
  readonly verbs: readonly Verb[];
  readonly subresource?: string;
  readonly names?: readonly string[];
}

export interface WebhookRule {
  readonly on: readonly Omit<ResourceType, 'kind'>[];
  readonly subresource?: string;
  readonly operations: readonly ('CREATE' | 'UPDATE')[];
}

export interface WebhookDeclaration extends WebhookRule {
  /** Unique among webhooks: the first label of its name, and its path on the server. */
  readonly name: string;
  /** CEL that a request must meet, or the webhook is not called. */
  readonly condition?: { readonly name: string; readonly expression: string };
  readonly moreRules?: readonly (WebhookRule & { readonly onlyWith?: 'podRescue' })[];
  /** It also sees the kinds in the setting workloadKinds. */
  readonly seesWorkloadKinds?: true;
  /** It sees only the namespaces and pods whose images are rewritten. */
  readonly followsRewriteSelectors?: true;
}

export function webhookPath({ name }: WebhookDeclaration): string {
  return `/mutate/${name}`;
}

export function namespacesWithoutWebhooks(operatorNamespace: string): string[] {
  return [...new Set(['kube-system', operatorNamespace])];
}

/** An API that the operator serves itself, through an APIService. */
export interface AggregatedApiDeclaration {
  readonly group: string;
  readonly version: string;
}

/** Everything that the manifests hold for one part of the operator, so a part that is off grants nothing. */
export interface Declaration {
  /** Parts that several features share. They are installed once. */
  readonly requires?: readonly Declaration[];
  /** Each kind brings the rights to watch it and its CRD, and to write its status. */
  readonly kinds?: readonly KindDeclaration[];
  readonly clusterPermissions?: readonly Permission[];
  /** Rights in the operator's namespace alone. */
  readonly ownNamespacePermissions?: readonly Permission[];
  readonly webhooks?: readonly WebhookDeclaration[];
  readonly aggregatedApi?: AggregatedApiDeclaration;
}
