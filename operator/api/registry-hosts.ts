import * as z from 'zod';
import { parseEcrRegistry } from './aws.ts';
import { DNS_LABEL } from './fields.ts';

export const DOCKER_HUB = 'docker.io';
/** Where its API is. */
export const DOCKER_HUB_API = 'registry-1.docker.io';

const PORT = ':[0-9]{1,5}';
/** As in an image, a single word is a host only with a port. */
export const HOST = `((${DNS_LABEL}(\\.${DNS_LABEL})+|localhost|\\[[0-9a-f:]+\\])(${PORT})?|${DNS_LABEL}${PORT})`;

export const registryEntry = z
  .string()
  .max(255)
  .regex(
    new RegExp(`^(https://)?${HOST}(/[a-z0-9][-a-z0-9._]*)*/?$`),
    'must be host[:port][/path] in lower case, such as ghcr.io or ghcr.io/acme',
  );

export const httpsUrl = z
  .string()
  .max(1024)
  .regex(new RegExp(`^https://${HOST}(/[!$-~]*)?$`), 'must be an HTTPS address, with no user and no fragment');

/** One name for the ways to write a registry. As kubelet does, it drops the scheme and a leading /v1/ or /v2/. */
export function registryKeyOf(text: string): string {
  const [written = '', ...rest] = text.replace(/^https?:\/\//, '').split('/');
  const host = written === 'index.docker.io' ? DOCKER_HUB : written;
  const path = rest[0] === 'v1' || rest[0] === 'v2' ? rest.slice(1) : rest;
  return [host, ...path.filter((segment) => segment !== '')].join('/');
}

export function hostOf(registry: string): string {
  return registryKeyOf(registry).split('/')[0] ?? '';
}

export function withoutDefaultPort(host: string): string {
  return host.replace(/:443$/, '');
}

interface CloudHosts {
  readonly has: (host: string) => boolean;
  /** For the CRD, which cannot afford a long pattern. It may let through more than `has`, which the operator asks too. */
  readonly pattern: string;
  readonly example: string;
}

function cloudHosts(pattern: string, example: string): CloudHosts {
  return { pattern, example, has: (host) => new RegExp(`^(${pattern})$`).test(host) };
}

/** A cloud's token is good for more than pulls, so it is delivered for that cloud's own registries alone. */
export const CLOUD_HOSTS = {
  aws: {
    pattern: '[0-9]+\\.dkr[.-]ecr[^/:]+|public\\.ecr\\.aws|ecr-public\\.aws\\.com',
    example: '111122223333.dkr.ecr.eu-west-1.amazonaws.com',
    has: (host) => parseEcrRegistry(host) !== undefined,
  },
  google: cloudHosts(
    '[-a-z0-9]+-docker\\.pkg\\.dev|docker\\.[-a-z0-9]+\\.rep\\.pkg\\.dev|([-a-z]+\\.)?gcr\\.io',
    'europe-docker.pkg.dev',
  ),
  azure: cloudHosts('[-a-z0-9]+(\\.[a-z0-9]+\\.geo)?\\.azurecr\\.(io|cn|us)', 'acme.azurecr.io'),
} as const satisfies Record<string, CloudHosts>;
