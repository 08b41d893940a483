import * as z from 'zod';
import type { Declaration, KindDeclaration, WebhookDeclaration } from './declaration.ts';
import { DELIVERY } from './delivery.ts';
import { labelSelector, nameGlob, namespaceName, objectName, suspend, withRules } from './fields.ts';
import { proxyRules, serverUrl } from './harbor-syntax.ts';
import { GROUP, VERSION } from './names.ts';
import { EVENT } from './resource-type.ts';
import {
  commonStatus,
  failureFields,
  lastHandledReconcileAt,
  namespaceCounts,
  timestamp,
  withCommonColumns,
} from './status.ts';

const PEM_HEADER = '-----BEGIN CERTIFICATE-----';

/** How to reach a Harbor and log in to it. */
export const harborAccess = z.strictObject({
  serverURL: serverUrl.describe("Harbor's host[:port] or URL, as written in images. The default scheme is HTTPS."),
  caBundle: z.string().max(262_144).optional().describe("PEM certificates to trust in addition to the system's."),
  inSecure: z.boolean().default(false).describe("Skips verifying Harbor's certificate. Prefer caBundle."),
  accessCredential: z
    .strictObject({
      namespace: namespaceName.describe("The Secret's namespace."),
      accessSecretRef: objectName.describe("The Secret's name."),
    })
    .describe('A Secret with the keys accessKey and accessSecret: a Harbor user or system robot, and its password.'),
});
export type HarborAccess = z.output<typeof harborAccess>;

const allowedProject = z
  .string()
  .max(255)
  .regex(/^(?:[-a-z0-9._*?]|\{namespace\})+$/, 'must be a project name or glob, which may contain {namespace}');

const serverSpec = withRules(
  harborAccess.extend({
    version: z.string().max(64).optional().describe("Ignored. keyferry detects Harbor's version."),
    default: z
      .boolean()
      .default(false)
      .describe("Serves every namespace that names no server, except kube-* and the operator's."),
    namespaceSelector: labelSelector('leave the selector out')
      .optional()
      .describe('The namespaces that may use this server. By default, all.'),
    robotDurationDays: z
      .int()
      .min(1)
      .max(3650)
      .default(30)
      .describe('The lifetime of a new robot. It is rotated halfway through.'),
    createProjects: z.boolean().default(true).describe('Creates a private project for each namespace that names none.'),
    allowedProjects: z
      .array(allowedProject)
      .max(1000)
      .optional()
      .describe(
        "Names or globs of existing projects that namespaces may use. {namespace} stands for the namespace's name.",
      ),
    trustedOwners: z
      .array(z.string().min(1).max(255))
      .max(1000)
      .optional()
      .describe(
        "Harbor users who may own a namespace's generated project, besides admin and the accessCredential user.",
      ),
    projectRewrite: z
      .enum(['Annotated', 'All', 'Never'])
      .default('Annotated')
      .describe("The namespaces in which images without a registry host are rewritten to the namespace's project."),
    rules: proxyRules
      .optional()
      .describe(
        'Proxy caches, each as "<RE2 for a registry host>,<project>". Every served namespace can pull from them.',
      ),
    suspend,
  }),
  [
    {
      field: 'caBundle',
      cel: `!has(self.caBundle) || (self.caBundle.contains('${PEM_HEADER}') && !self.caBundle.contains('PRIVATE KEY'))`,
      holds: ({ caBundle }) =>
        typeof caBundle !== 'string' || (caBundle.includes(PEM_HEADER) && !caBundle.includes('PRIVATE KEY')),
      message: `must be PEM text that holds ${PEM_HEADER}, not in base64 and with no private key`,
    },
  ],
);

const serverStatus = commonStatus.extend({
  health: z
    .enum(['healthy', 'unhealthy'])
    .optional()
    .describe('The health that Harbor reports. It does not affect Ready.'),
  version: z.string().optional().describe("Harbor's version, if it reports one."),
  expiresAt: timestamp.optional().describe("When the first of keyferry's current robots expires."),
  nextRenewalAt: timestamp.optional().describe('When the next robot is due to be replaced.'),
  ...namespaceCounts,
  ...failureFields,
  lastHandledReconcileAt,
});

export type StoredServerSpec = z.output<typeof serverSpec>;
export type HarborServerConfigurationStatus = z.output<typeof serverStatus>;

export const HARBOR_SERVER_CONFIGURATION = {
  group: GROUP,
  version: VERSION,
  kind: 'HarborServerConfiguration',
  plural: 'harborserverconfigurations',
  shortNames: ['hsc'],
  scope: 'Cluster',
  description:
    'Gives namespaces a Harbor project, a pull-only robot that rotates, and a Secret on their ServiceAccounts.',
  spec: serverSpec.describe('The Harbor server, its credentials, and what namespaces may use.'),
  status: serverStatus.describe('The observed state.'),
  columns: withCommonColumns([
    { name: 'URL', type: 'string', jsonPath: '.spec.serverURL' },
    { name: 'Default', type: 'boolean', jsonPath: '.spec.default' },
    { name: 'Selected', type: 'integer', jsonPath: '.status.selectedNamespaces' },
    { name: 'Delivered', type: 'integer', jsonPath: '.status.readyNamespaces' },
    { name: 'Health', type: 'string', jsonPath: '.status.health' },
    { name: 'Version', type: 'string', jsonPath: '.status.version', priority: 1 },
  ]),
} as const satisfies KindDeclaration;

const harborId = z.string().min(1).max(255);

const bindingSpec = z.strictObject({
  harborServerConfig: objectName.describe('The name of the HarborServerConfiguration.'),
  projectId: harborId.describe("The Harbor project's ID. Informational only."),
  robotId: harborId.describe("The Harbor robot's ID. Informational only."),
  serviceAccount: nameGlob.describe('The ServiceAccount to add the Secret to, or "*" for all in this namespace.'),
  secretName: objectName
    .optional()
    .describe('The pull Secret in this namespace. By default, harbor-<harborServerConfig>.'),
  suspend,
});
const bindingStatus = commonStatus.extend({ lastHandledReconcileAt });

export type StoredPullSecretBindingSpec = z.output<typeof bindingSpec>;
export type PullSecretBindingStatus = z.output<typeof bindingStatus>;

export const PULL_SECRET_BINDING = {
  group: GROUP,
  version: VERSION,
  kind: 'PullSecretBinding',
  plural: 'pullsecretbindings',
  shortNames: ['psb'],
  scope: 'Namespaced',
  limit: 'pullSecretBindings',
  description: 'Lists a Harbor pull Secret on a ServiceAccount, and records the robot and project behind it.',
  spec: bindingSpec.describe('Which Secret to add to which ServiceAccount.'),
  status: bindingStatus.describe('The observed state.'),
  columns: withCommonColumns([
    { name: 'Server', type: 'string', jsonPath: '.spec.harborServerConfig' },
    { name: 'Account', type: 'string', jsonPath: '.spec.serviceAccount' },
    { name: 'Project', type: 'string', jsonPath: '.spec.projectId' },
    { name: 'Robot', type: 'string', jsonPath: '.spec.robotId' },
  ]),
} as const satisfies KindDeclaration;

export const SINGLE_DEFAULT_WEBHOOK: WebhookDeclaration = {
  name: 'harborserverconfigurations',
  on: [HARBOR_SERVER_CONFIGURATION],
  operations: ['CREATE', 'UPDATE'],
};

export const HARBOR: Declaration = {
  requires: [DELIVERY],
  kinds: [HARBOR_SERVER_CONFIGURATION, PULL_SECRET_BINDING],
  clusterPermissions: [
    { on: PULL_SECRET_BINDING, verbs: ['create', 'patch', 'delete'] },
    // To see whether a namespace has been warned already, also by an earlier leader.
    { on: EVENT, verbs: ['get'] },
  ],
  webhooks: [SINGLE_DEFAULT_WEBHOOK],
};
