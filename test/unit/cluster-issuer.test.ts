import { expect, test } from 'vitest';
import { reachabilityWarnings, readIssuer } from '../../cli/identity/discovery.ts';

const PUBLIC = ['https://oidc.eks.eu-west-1.amazonaws.com/id/A', 'https://203.0.113.7:6443', 'https://svc.example.com'];
const PRIVATE = [
  'https://kubernetes.default.svc',
  'https://kubernetes.default.svc.cluster.local.',
  'https://kubernetes.default',
  'https://api:6443',
  'https://ip-172-16-0-1.ec2.internal',
  'https://10.0.0.1:6443',
  'https://[fd00::1]',
  'http://oidc.example.com',
  'kubernetes/serviceaccount',
];

test('only an issuer, or else an address of keys, that is private is warned of', () => {
  const warningsOf = (issuer, jwksUri) => reachabilityWarnings({ issuer, jwksUri });
  expect(PUBLIC.flatMap((address) => warningsOf(address, address))).toEqual([]);
  for (const address of PRIVATE) {
    expect(warningsOf(address, address)).toEqual([expect.stringContaining(`cannot reach the issuer ${address}`)]);
    expect(warningsOf(PUBLIC[0], address)).toEqual([expect.stringContaining('a private address for its keys')]);
  }
});

test.each([
  [403, 'system:service-account-issuer-discovery'],
  [404, '--service-account-issuer is not an HTTPS URL'],
  [200, 'not the JSON document'],
  [502, 'HTTP 502'],
])('a page with HTTP %i in place of the discovery document is explained', async (status, cause) => {
  await expect(readIssuer({ getPath: async () => ({ status, text: '<html>' }) })).rejects.toThrow(cause);
});
