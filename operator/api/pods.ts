import type { Declaration, WebhookDeclaration } from './declaration.ts';
import { DELIVERY } from './delivery.ts';
import { ANNOTATIONS } from './names.ts';
import {
  DAEMON_SET,
  EVENT,
  POD,
  REPLICA_SET,
  REPLICATION_CONTROLLER,
  type ResourceType,
  STATEFUL_SET,
} from './resource-type.ts';

/** Far above any real pod. Every image costs a pass over rules and logins, on the thread that serves everybody. */
export const MAX_POD_IMAGES = 256;

/** How the webhook refuses a probe. */
export const PROBE_ANSWER = "this dry run was keyferry's probe, and the webhook works";

export const POD_SECRETS_WEBHOOK: WebhookDeclaration = {
  name: 'pod-secrets',
  on: [POD],
  // A pod's pull Secrets cannot change later.
  operations: ['CREATE'],
  condition: {
    name: 'is-a-pod-or-a-probe',
    expression: `request.kind.kind == 'Pod' || (has(object.metadata.annotations) && '${ANNOTATIONS.probe}' in object.metadata.annotations)`,
  },
  // Rescue asks by a dry run of an eviction whether this very entry is called. Nobody else's eviction comes here.
  moreRules: [{ on: [POD], subresource: 'eviction', operations: ['CREATE'], onlyWith: 'podRescue' }],
};

export const POD_SECRETS: Declaration = { requires: [DELIVERY], webhooks: [POD_SECRETS_WEBHOOK] };

/** The controllers that are known to replace an evicted pod, from a template that can be read. */
export const POD_CONTROLLERS: readonly ResourceType[] = [REPLICA_SET, STATEFUL_SET, DAEMON_SET, REPLICATION_CONTROLLER];

export const POD_RESCUE: Declaration = {
  requires: [DELIVERY],
  clusterPermissions: [
    { on: POD, verbs: ['get', 'list', 'watch'] },
    { on: POD, subresource: 'eviction', verbs: ['create'] },
    { on: EVENT, verbs: ['get'] },
    ...POD_CONTROLLERS.map((on) => ({ on, verbs: ['get'] as const })),
  ],
};
