import * as z from 'zod';
import type { PrinterColumn } from './declaration.ts';

/** How many failing targets a status lists. */
export const MAX_FAILURES = 20;

export const timestamp = z.string().meta({ format: 'date-time' });

const explanation = {
  reason: z.string().describe('A machine-readable reason.'),
  message: z.string().describe('A human-readable message.'),
};

const condition = z.object({
  type: z.string().describe('The type of the condition.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('The status of the condition.'),
  ...explanation,
  observedGeneration: z.int().optional().describe('The generation that the condition is based on.'),
  lastTransitionTime: timestamp.describe('When the status last changed.'),
});
export type Condition = z.output<typeof condition>;

const failure = z.object({
  target: z.string().describe('The target that failed.'),
  ...explanation,
});
export type Failure = z.output<typeof failure>;

/** The fields of a kind that serves many targets. */
export const failureFields = {
  failingTargets: z.int().optional().describe('How many targets, such as namespaces, are failing.'),
  failures: z.array(failure).optional().describe(`The first ${MAX_FAILURES} failing targets.`),
};

/** The fields of a kind that delivers a pull Secret to namespaces. */
export const namespaceCounts = {
  selectedNamespaces: z.int().optional().describe('How many namespaces should have the pull Secret.'),
  readyNamespaces: z
    .int()
    .optional()
    .describe('How many namespaces have the current Secret on all selected ServiceAccounts.'),
};

const warning = z.object(explanation);
export type StatusWarning = z.output<typeof warning>;

/** The fields that every kind's status has. */
export const commonStatus = z.object({
  observedGeneration: z.int().optional().describe('The generation that this status is based on.'),
  conditions: z
    .array(condition)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .optional()
    .describe('Ready is True when everything that the spec asks for is in place.'),
  warnings: z.array(warning).optional().describe('Likely mistakes that do not affect Ready.'),
});
export type CommonStatus = z.output<typeof commonStatus>;

export const lastHandledReconcileAt = z
  .string()
  .optional()
  .describe('The last handled value of the annotation keyferry.io/reconcile-requested-at.');

/** A kind's own columns between the ones that all kinds print. */
export function withCommonColumns(own: readonly PrinterColumn[]): PrinterColumn[] {
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return [
    { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
    { name: 'Reason', type: 'string', jsonPath: `${ready}.reason` },
    ...own,
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Message', type: 'string', jsonPath: `${ready}.message`, priority: 1 },
  ];
}

/** The reason of a resource that is Ready, and selects no namespace. */
export const SELECTS_NOTHING = 'SelectsNothing';
