// The settings of each way to get a login, except those of AWS.
import * as z from 'zod';
import { namespaceName, objectName, withRules } from './fields.ts';
import { httpsUrl } from './registry-hosts.ts';

export const secretReference = z.strictObject({
  namespace: namespaceName.describe("The Secret's namespace."),
  name: objectName.describe("The Secret's name."),
});

function word(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength)
    .regex(/^[!-~]+$/, 'must not be empty, and must have no spaces');
}

export const audience = word(512).describe('The audience that the provider expects in the ServiceAccount token.');
const username = z
  .string()
  .max(255)
  .regex(/^[!-9;-~]+$/, 'must not be empty, and must have no spaces and no ":"');

export const googleAccess = withRules(
  z.strictObject({
    provider: z
      .string()
      .max(255)
      .regex(
        /^(\/\/iam\.googleapis\.com\/)?projects\/[0-9]+\/locations\/global\/workloadIdentityPools\/[-a-z0-9]+\/providers\/[-a-z0-9]+$/,
        'must be projects/<number>/locations/global/workloadIdentityPools/<pool>/providers/<provider>',
      )
      .optional()
      .describe('The workload identity provider that trusts this cluster.'),
    gkeCluster: z
      .string()
      .max(255)
      .regex(
        /^projects\/[a-z][-a-z0-9]+\/locations\/[-a-z0-9]+\/clusters\/[-a-z0-9]+$/,
        'must be projects/<project id>/locations/<location>/clusters/<name>',
      )
      .optional()
      .describe('On GKE with Workload Identity: this cluster, instead of a provider.'),
    serviceAccount: z
      .string()
      .max(255)
      .regex(/^[-a-z0-9]+@[-a-z0-9.]+\.gserviceaccount\.com$/, "must be a Google service account's email address")
      .optional()
      .describe('A Google service account to impersonate.'),
  }),
  [
    {
      cel: 'has(self.provider) != has(self.gkeCluster)',
      holds: ({ provider, gkeCluster }) => (provider === undefined) !== (gkeCluster === undefined),
      message: 'give provider or gkeCluster, not both',
    },
  ],
);

const guid = z
  .string()
  .max(36)
  .regex(/^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$/, 'must be a GUID');

export const azureAccess = z.strictObject({
  tenantId: z
    .string()
    .max(253)
    .regex(/^[0-9a-zA-Z][-.0-9a-zA-Z]+$/, "must be the tenant's GUID or domain")
    .describe('The Microsoft Entra tenant.'),
  clientId: guid.describe('The client id of the managed identity or application.'),
  audience: z
    .enum(['api://AzureADTokenExchange', 'api://AzureADTokenExchangeChina', 'api://AzureADTokenExchangeUSGov'])
    .default('api://AzureADTokenExchange')
    .describe("The audience of the identity's federated credential."),
});

export const quayAccess = z.strictObject({
  robot: z
    .string()
    .max(511)
    .regex(/^[-a-z0-9_.]+\+[-a-z0-9_.]+$/, 'must be <organization>+<robot>, such as acme+pull')
    .describe('The robot account that trusts this cluster.'),
  audience,
});

export const artifactoryAccess = z.strictObject({
  provider: word(255).describe("The name of the platform's OIDC integration."),
  audience,
  url: httpsUrl.optional().describe("The platform's address. By default, the host of the first registry."),
  projectKey: word(64).optional().describe('The project, if the identity mapping belongs to one.'),
});

export const tokenExchangeAccess = z.strictObject({
  url: httpsUrl.describe('The token endpoint.'),
  audience,
  username: username.describe('The username to send to the registry with the token.'),
  subjectTokenType: z
    .enum(['jwt', 'id_token', 'access_token'])
    .default('jwt')
    .describe('The subject_token_type that the endpoint expects.'),
  parameters: z
    .record(z.string(), z.string().max(1024))
    .meta({ maxProperties: 16 })
    .refine((all) => Object.keys(all).length <= 16, 'must have at most 16 entries')
    .optional()
    .describe('Extra request parameters, such as scope, audience, resource or client_id.'),
  clientSecretRef: secretReference
    .optional()
    .describe('A Secret with the keys client_id and client_secret, if the endpoint requires client authentication.'),
});

export const serviceAccountTokenAccess = z.strictObject({
  audience,
  username: username.default('keyferry').describe('The username to send with the token.'),
  expirationSeconds: z
    .int()
    .min(600)
    .max(172_800)
    .default(3600)
    .describe('How long each token lasts. The API server may shorten that.'),
});
