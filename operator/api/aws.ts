import * as z from 'zod';

const REGION = '[a-z]{2,4}(?:-[a-z]+)+-[0-9]{1,2}';

/** The audience of the ServiceAccount token with which the operator assumes a role by web identity. */
export const STS_AUDIENCE = 'sts.amazonaws.com';

export const awsRegion = z
  .string()
  .max(32)
  .regex(new RegExp(`^${REGION}$`), 'must be an AWS region, such as eu-west-1');

export const awsRoleArn = z
  .string()
  .max(2048)
  .regex(
    /^arn:aws[-a-z]*:iam::[0-9]{12}:role\/[!-~]+$/,
    'must be the ARN of a role, such as arn:aws:iam::111122223333:role/pull',
  );

/** The only region in which ECR Public gives tokens. */
export const PUBLIC_REGION = 'us-east-1';
const PUBLIC_HOSTS = ['public.ecr.aws', 'ecr-public.aws.com'];
const CLASSIC_SUFFIXES = [
  'amazonaws.com',
  'amazonaws.eu',
  'c2s.ic.gov',
  'sc2s.sgov.gov',
  'cloud.adc-e.uk',
  'csp.hci.ic.gov',
];
const CHINA = 'cn-[a-z]+-[0-9]';

const anyOf = (texts: readonly string[]): string => texts.map((text) => text.replaceAll('.', '\\.')).join('|');
const form = (service: string, region: string, suffixes: readonly string[]): string =>
  `${anyOf([service])}(?:-fips)?\\.(${region})\\.(?:${anyOf(suffixes)})`;
const FORMS = [
  form('dkr.ecr', REGION, CLASSIC_SUFFIXES),
  form('dkr.ecr', CHINA, ['amazonaws.com.cn']),
  form('dkr-ecr', REGION, ['on.aws']),
  form('dkr-ecr', CHINA, ['on.amazonwebservices.com.cn']),
];
const PRIVATE_HOST = `[0-9]{12}\\.(?:${FORMS.join('|')})`;
// People paste the registry as the console shows it, so a scheme and a trailing slash are allowed.
const REGISTRY = new RegExp(`^(?:https://)?(${PRIVATE_HOST}|${anyOf(PUBLIC_HOSTS)})/?$`);

export const ecrRegistry = z
  .string()
  .max(128)
  .regex(REGISTRY, 'must be an ECR host, such as 111122223333.dkr.ecr.eu-west-1.amazonaws.com or public.ecr.aws');

export interface EcrRegistry {
  readonly host: string;
  /** Absent for ECR Public. */
  readonly region: string | undefined;
}

export function parseEcrRegistry(text: string): EcrRegistry | undefined {
  const [, host, ...regions] = REGISTRY.exec(text) ?? [];
  return host === undefined ? undefined : { host, region: regions.find(Boolean) };
}
