import * as z from 'zod';
import { awsRegion } from './aws.ts';
import { credentialStatus } from './credential.ts';
import { AWS_ACCESS_RULES, awsAccessFields } from './ecr.ts';
import { refusingNull, type Rule, withRules } from './fields.ts';
import {
  artifactoryAccess,
  azureAccess,
  googleAccess,
  quayAccess,
  secretReference,
  serviceAccountTokenAccess,
  tokenExchangeAccess,
} from './issuers.ts';
import { PULL_ACCOUNT, TOKEN_ACCOUNT } from './names.ts';
import { CLOUD_HOSTS, hostOf, registryEntry } from './registry-hosts.ts';
import { timestamp } from './status.ts';

/** With these limits, the API server can afford the rules below. */
export const MAX_LOGINS = 32;
const MAX_REGISTRIES = 64;

const awsAccess = awsAccessFields.extend({
  region: awsRegion.optional().describe("The region of the STS calls. By default, the registry's."),
});

const issuerFields = {
  secretRef: secretReference
    .optional()
    .describe('Copies credentials from a pull Secret, or from a Secret with the keys username and password.'),
  aws: withRules(awsAccess, AWS_ACCESS_RULES)
    .optional()
    .describe("Amazon ECR. Without keys, the operator's identity is used."),
  google: googleAccess.optional().describe('Google Artifact Registry, by workload identity.'),
  azure: azureAccess.optional().describe('Azure Container Registry, by a federated credential.'),
  quay: quayAccess.optional().describe('Quay, by robot federation.'),
  artifactory: artifactoryAccess.optional().describe('JFrog Artifactory, by an OIDC integration.'),
  tokenExchange: tokenExchangeAccess.optional().describe('Any service that exchanges tokens by RFC 8693.'),
  serviceAccountToken: serviceAccountTokenAccess
    .optional()
    .describe('A registry that takes a ServiceAccount token as the password, such as zot.'),
};

export type IssuerName = keyof typeof issuerFields;
export const ISSUER_NAMES = Object.keys(issuerFields) as IssuerName[];

export const loginFields = z.strictObject({
  registries: refusingNull(z.array(registryEntry).min(1).max(MAX_REGISTRIES))
    .optional()
    .describe(
      'The registries, as host[:port][/path]. Optional with secretRef: the default is all in that pull Secret.',
    ),
  verify: z
    .string()
    .max(512)
    .regex(/^[!-~]+$/, 'must be an image reference, with no spaces')
    .optional()
    .describe('A private image to test new credentials on, before they replace working ones.'),
  ...issuerFields,
});
export type RegistryLogin = z.output<typeof loginFields>;

type LoginOutline = Pick<RegistryLogin, 'registries'> & { readonly [Name in IssuerName]?: unknown };

function cloudHostRule(cloud: keyof typeof CLOUD_HOSTS): Rule<LoginOutline> {
  const { pattern, has, example } = CLOUD_HOSTS[cloud];
  const isOurs = (entry: unknown): boolean => typeof entry !== 'string' || has(hostOf(entry));
  return {
    field: 'registries',
    cel: `!has(self.${cloud}) || !has(self.registries) || self.registries.all(entry, entry.matches(r'^(https://)?(${pattern})(/|$)'))`,
    holds: (login) => login[cloud] === undefined || !Array.isArray(login.registries) || login.registries.every(isOurs),
    message: `with ${cloud}, each must be one of that cloud's hosts, such as ${example}`,
  };
}

export const LOGIN_RULES: readonly Rule<LoginOutline>[] = [
  {
    cel: `[${ISSUER_NAMES.map((name) => `has(self.${name})`).join(', ')}].exists_one(isSet, isSet)`,
    holds: (login) => ISSUER_NAMES.filter((name) => login[name] !== undefined).length === 1,
    message: `give exactly one of ${ISSUER_NAMES.join(', ')}`,
  },
  {
    field: 'registries',
    cel: 'has(self.registries) || has(self.secretRef)',
    holds: ({ registries, secretRef }) => registries !== undefined || secretRef !== undefined,
    message: 'is required, except with secretRef',
  },
  cloudHostRule('aws'),
  cloudHostRule('google'),
  cloudHostRule('azure'),
];

export const logins = z
  .array(withRules(loginFields, LOGIN_RULES))
  .min(1)
  .max(MAX_LOGINS)
  .describe('The credentials in the Secret. Each has exactly one issuer, and is renewed independently.');

const loginStatus = z.object({
  registries: z.array(z.string()).describe('The registries that the login is for.'),
  issuer: z.string().describe('The issuer, such as aws or secretRef.'),
  audience: z.string().optional().describe('The audience of its ServiceAccount token, for an issuer other than aws.'),
  ready: z.boolean().describe('Whether it is valid, and its last renewal worked.'),
  message: z.string().describe('A human-readable status.'),
  expiresAt: timestamp.optional().describe('When its credentials expire. Unset if they never do, or there are none.'),
});
export type LoginStatus = z.output<typeof loginStatus>;

export const loginsStatus = credentialStatus.extend({
  overdueAt: timestamp
    .optional()
    .describe('The earliest time at which a delivered token has only a quarter of its lifetime left.'),
  logins: z.array(loginStatus).optional().describe('One entry for each of spec.logins, in that order.'),
});
export type LoginsStatus = z.output<typeof loginsStatus>;

export function issuerOf(login: LoginOutline): IssuerName {
  return ISSUER_NAMES.find((name) => login[name] !== undefined) ?? 'secretRef';
}

interface SourcedLogin<Ref> {
  readonly secretRef?: Ref | undefined;
  readonly aws?: { readonly secretRef?: Ref | undefined } | undefined;
  readonly tokenExchange?: { readonly clientSecretRef?: Ref | undefined } | undefined;
}

/** The Secret that a login reads, if any. */
export function sourceOf<Ref>({ secretRef, aws, tokenExchange }: SourcedLogin<Ref>): Ref | undefined {
  return secretRef ?? aws?.secretRef ?? tokenExchange?.clientSecretRef;
}

/** The account in the operator's namespace that an issuer acts as. The one whose token is delivered opens nothing else. */
export function accountOf(issuer: IssuerName): string | undefined {
  if (issuer === 'secretRef' || issuer === 'aws') return undefined;
  return issuer === 'serviceAccountToken' ? TOKEN_ACCOUNT : PULL_ACCOUNT;
}

export function googleAudienceOf({ provider = '', gkeCluster }: NonNullable<RegistryLogin['google']>): string {
  if (gkeCluster !== undefined) return `${gkeCluster.split('/')[1]}.svc.id.goog`;
  return `//iam.googleapis.com/${provider.slice(provider.indexOf('projects/'))}`;
}

/** The audience of the ServiceAccount token that a login shows, if it shows one. */
export function audienceOf(login: RegistryLogin): string | undefined {
  const { google, azure, quay, artifactory, tokenExchange, serviceAccountToken } = login;
  return google
    ? googleAudienceOf(google)
    : (azure ?? quay ?? artifactory ?? tokenExchange ?? serviceAccountToken)?.audience;
}
