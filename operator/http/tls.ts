import { X509Certificate } from 'node:crypto';
import type { AgentOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import {
  checkServerIdentity,
  createSecureContext,
  getCACertificates,
  type PeerCertificate,
  type SecureContext,
} from 'node:tls';

export interface Trust {
  /** Beside the system's roots and the install's. */
  readonly caBundle?: string | undefined;
  readonly inSecure?: boolean;
}

/** Verifies a server as Go does, where every trusted certificate ends a chain, whether it is a root or not. */
export const VERIFICATION = { allowPartialTrustChain: true, checkServerIdentity: checkServerName } as const;

let trustedCAs: string | undefined;
let defaultContext: SecureContext | undefined;

/** Adds the install's own roots, as PEM, to every later `tlsFor`. Calls to a Kubernetes API server do not use them. */
export function setTrustedCAs(pem: string | undefined): void {
  trustedCAs = pem;
  defaultContext = undefined;
}

export function tlsFor({ caBundle, inSecure }: Trust): AgentOptions {
  // Built once: parsing the system's roots for every connection would cost more than the call.
  const secureContext = caBundle === undefined ? (defaultContext ??= contextWith()) : contextWith(caBundle);
  return { rejectUnauthorized: !inSecure, secureContext };
}

function contextWith(caBundle?: string): SecureContext {
  const added = [trustedCAs, caBundle].filter((pem) => pem !== undefined);
  return createSecureContext({ ...(added.length > 0 && { ca: [...getCACertificates(), ...added] }), ...VERIFICATION });
}

/** Node 22.23 and 24.17 to 24.19 match no certificate to an IPv6 address, so OpenSSL is asked about those. */
function checkServerName(host: string, certificate: PeerCertificate): Error | undefined {
  if (!isIPv6(host)) return checkServerIdentity(host, certificate);
  if (new X509Certificate(certificate.raw).checkIP(host)) return undefined;
  return new Error(`the server's certificate is not for ${host}`);
}
