import { BlockList, isIP } from 'node:net';
import * as z from 'zod';
import { parseJsonAs } from '../../operator/base/json.ts';
import type { Cluster } from '../cluster.ts';

const DISCOVERY_PATH = '/.well-known/openid-configuration';
const KEYS_PATH = '/openid/v1/jwks';
const PRIVATE_NAME = /^[^.]+$|(^kubernetes\.default|\.(svc|local|localhost|internal|lan|home\.arpa))$/;
const PRIVATE_RANGES = [
  '10.0.0.0/8',
  '100.64.0.0/10',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '172.16.0.0/12',
  '192.168.0.0/16',
  '::1/128',
  'fc00::/7',
  'fe80::/10',
];

const discoveryDocument = z.object({ issuer: z.string(), jwks_uri: z.string() });
const keySet = z.object({
  keys: z.array(z.looseObject({ kid: z.string().optional(), alg: z.string().optional() })),
});

/** Who signs the cluster's ServiceAccount tokens. */
export interface ClusterIssuer {
  readonly issuer: string;
  readonly discoveryUrl: string;
  readonly jwksUri: string;
  /** The public keys. */
  readonly jwks: z.output<typeof keySet>;
}

/** Asks the API server, and never the issuer's own address. */
export async function readIssuer({ getPath }: Pick<Cluster, 'getPath'>): Promise<ClusterIssuer> {
  const { issuer, jwks_uri: jwksUri } = await readDocument(getPath, DISCOVERY_PATH, discoveryDocument);
  const jwks = await readDocument(getPath, KEYS_PATH, keySet);
  return { issuer, discoveryUrl: issuer.replace(/\/$/, '') + DISCOVERY_PATH, jwksUri, jwks };
}

/**
 * Kubernetes lets every ServiceAccount read the documents, and lets the role edit act as those of its namespace.
 * The audit log shows that as impersonation, so the user hears of it first.
 */
export async function readIssuerAsTenant({ getPath, namespace }: Cluster): Promise<ClusterIssuer> {
  if ((await getPath(DISCOVERY_PATH)).status !== 403) return readIssuer({ getPath });
  const account = `system:serviceaccount:${namespace}:default`;
  console.error(`You may not read the cluster's issuer and public keys yourself. Reading them as ${account}.`);
  return readIssuer({ getPath: (path) => getPath(path, { 'impersonate-user': account }) });
}

async function readDocument<T>(getPath: Cluster['getPath'], path: string, schema: z.ZodType<T>): Promise<T> {
  const { status, text } = await getPath(path);
  const document = status === 200 ? parseJsonAs(schema, text) : undefined;
  if (document) return document;
  const causes: Record<number, string> = {
    200: 'the answer is not the JSON document that belongs there',
    401: 'the API server does not accept your credentials',
    403: 'you may not; pass -n with a namespace where you have the role edit, or ask for the ClusterRole system:service-account-issuer-discovery',
    404: "the API server publishes none, which means that its --service-account-issuer is not an HTTPS URL; outside services cannot trust this cluster's tokens until it is",
  };
  throw new Error(`failed to read ${path}: ${causes[status] ?? `HTTP ${status}`}`);
}

/** What would keep a service on the internet from checking the cluster's tokens. Judged by the addresses alone. */
export function reachabilityWarnings({ issuer, jwksUri }: Pick<ClusterIssuer, 'issuer' | 'jwksUri'>): string[] {
  if (isPrivate(issuer)) {
    return [
      `A service outside this cluster or its network cannot reach the issuer ${issuer}. Upload the keys where that is ` +
        'possible, as at Google, and again whenever they change. For the others, publish the discovery document and the ' +
        'keys at a public HTTPS address, and make that the first --service-account-issuer of the API server.',
    ];
  }
  if (!isPrivate(jwksUri)) return [];
  return [
    `The API server gives a private address for its keys, ${jwksUri}. Outside services use the jwks_uri that they find ` +
      'at the discovery address, where a managed cluster publishes another. If it is the same, set --service-account-jwks-uri.',
  ];
}

function isPrivate(address: string): boolean {
  const url = URL.parse(address);
  if (url?.protocol !== 'https:') return true;
  const host = url.hostname.replaceAll(/^\[|[\].]$/g, '');
  if (!isIP(host)) return PRIVATE_NAME.test(host);
  const ranges = new BlockList();
  for (const [network = '', bits] of PRIVATE_RANGES.map((range) => range.split('/')))
    ranges.addSubnet(network, Number(bits), familyOf(network));
  return ranges.check(host, familyOf(host));
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4';
}
