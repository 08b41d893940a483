import * as z from 'zod';
import type { Declaration, KindDeclaration, WebhookDeclaration } from './declaration.ts';
import { type LabelRequirement, labelSelector, objectName, refusingNull } from './fields.ts';
import { GROUP, LABELS, VERSION } from './names.ts';
import { NAMESPACE, POD, SERVICE_ACCOUNT } from './resource-type.ts';
import { commonStatus, lastHandledReconcileAt, withCommonColumns } from './status.ts';

const pattern = z
  .string()
  .min(1)
  .max(512)
  // A bad pattern makes `find` fail with RE2's own message.
  .meta({ 'x-kubernetes-validations': [{ rule: `''.find(self) == ''`, message: 'must be an RE2 pattern' }] });

const LABEL = '[a-z0-9]+(-+[a-z0-9]+)*';
const PORT = ':[0-9]{1,5}';
// Without a dot or a port, a runtime would take the first part for a Docker Hub user.
const HOST = `(localhost|${LABEL}(\\.${LABEL})+|\\[[0-9a-f:]+\\])(${PORT})?|${LABEL}${PORT}`;
const TARGET = new RegExp(`^(${HOST})(/[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*)*/?$`);

const spec = z.strictObject({
  matches: z
    .array(pattern)
    .min(1)
    .max(50)
    .describe('RE2 patterns. One must match the normalised image reference, such as docker.io/library/redis:7.'),
  excludes: refusingNull(z.array(pattern).max(50)).optional().describe('RE2 patterns for images to leave unchanged.'),
  replace: z
    .string()
    .max(255)
    .regex(
      TARGET,
      'must be a registry host and perhaps a path, in lower case and with no scheme, such as harbor.example.com/hub',
    )
    .describe("The host, with an optional path, that replaces the image's host."),
  priority: z.int32().default(0).describe('Higher priorities are tried first. Ties are ordered by name.'),
  namespaceSelector: labelSelector('leave the selector out')
    .optional()
    .describe('The namespaces in which the rule applies. By default, all.'),
  imagePullSecret: objectName
    .optional()
    .describe(
      "A Secret to add to pods that this rule rewrites. By default, keyferry's own for the new image, if the namespace has one.",
    ),
  checkUpstream: z.boolean().default(false).describe('Applies the rule only if the registry has the rewritten image.'),
  platforms: z
    .array(
      z
        .string()
        .max(64)
        .regex(/^[a-z0-9]+\/[a-z0-9_]+(\/[a-z0-9.]+)?$/, 'must be os/architecture or os/architecture/variant'),
    )
    .max(20)
    .default(['linux/amd64'])
    .describe('With checkUpstream: an image index must hold all of these. A single manifest always passes.'),
  suspend: z.boolean().default(false).describe('Stops the rule from rewriting.'),
});
const status = commonStatus.extend({ lastHandledReconcileAt });

export type StoredRuleSpec = z.output<typeof spec>;
export type ImageRewriteRuleStatus = z.output<typeof status>;

export const IMAGE_REWRITE_RULE = {
  group: GROUP,
  version: VERSION,
  kind: 'ImageRewriteRule',
  plural: 'imagerewriterules',
  shortNames: ['irr'],
  scope: 'Cluster',
  description: 'Sends the images of new pods to another registry, such as a pull-through cache.',
  spec: spec.describe('Which images to rewrite, and to which registry.'),
  status: status.describe('The observed state.'),
  columns: withCommonColumns([
    { name: 'Priority', type: 'integer', jsonPath: '.spec.priority' },
    { name: 'Replace', type: 'string', jsonPath: '.spec.replace' },
    { name: 'Matches', type: 'string', jsonPath: '.spec.matches', priority: 1 },
  ]),
} as const satisfies KindDeclaration;

/** Ours, harbor-container-webhook's and harbor-automation-4k8s's. Each works on a pod and on a namespace. */
export const NOT_OPTED_OUT: LabelRequirement[] = [
  { key: LABELS.rewrite, operator: 'NotIn', values: ['disabled'] },
  { key: 'goharbor.io/harbor-container-webhook-disable', operator: 'NotIn', values: ['true'] },
  { key: 'harbor-day2-webhook-configuration', operator: 'NotIn', values: ['disabled'] },
];

/** The images that Harbor itself runs, by its own project or by Bitnami. Also valid as RE2. */
export const HARBOR_IMAGE = /(^|[/])(goharbor[/]|bitnami[a-z]*[/]harbor-)/;

export const MIRROR_POD_ANNOTATION = 'kubernetes.io/config.mirror';

export const OPTED_IN: LabelRequirement = { key: LABELS.rewrite, operator: 'In', values: ['enabled'] };

/** The webhook's selector in constructs/registration.ts says the same to the API server. */
export function rewrittenNamespaces(options: {
  readonly rewriteNamespaces: 'All' | 'OptIn';
  readonly rewriteExcludeNamespaces: readonly string[];
}): LabelRequirement[] {
  const requirements = [...NOT_OPTED_OUT];
  const values = [...options.rewriteExcludeNamespaces];
  if (values.length > 0) requirements.push({ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values });
  if (options.rewriteNamespaces === 'OptIn') requirements.push(OPTED_IN);
  return requirements;
}

export const POD_WEBHOOK: WebhookDeclaration = {
  name: 'pods',
  on: [POD],
  operations: ['CREATE', 'UPDATE'],
  // Most updates are to a pod's metadata, and need not wait for us.
  condition: { name: 'sets-the-spec', expression: 'oldObject == null || object.spec != oldObject.spec' },
  moreRules: [{ on: [POD], subresource: 'ephemeralcontainers', operations: ['UPDATE'] }],
  followsRewriteSelectors: true,
};

export const IMAGE_REWRITE: Declaration = {
  kinds: [IMAGE_REWRITE_RULE],
  clusterPermissions: [
    { on: NAMESPACE, verbs: ['get', 'list', 'watch'] },
    { on: SERVICE_ACCOUNT, verbs: ['get'] },
  ],
  webhooks: [POD_WEBHOOK],
};
