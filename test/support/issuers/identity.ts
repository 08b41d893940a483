import { createLocalJWKSet, jwtVerify } from 'jose';

export const subjectOf = (namespace, name) => `system:serviceaccount:${namespace}:${name}`;

/**
 * Checks a ServiceAccount token as an outside party does, by the API server's discovery document and keys.
 * The verifier returns `{ claims }`, or `{ flaw }`: malformed, signature, issuer, audience or expired.
 */
export function createVerifier(cluster) {
  const read = async (path) => (await cluster.api.request('GET', path, undefined, { accept: '*/*' })).body;
  let published;
  return async (token, expected) => {
    published ??= await Promise.all(['/.well-known/openid-configuration', '/openid/v1/jwks'].map((path) => read(path)));
    const [{ issuer }, keys] = published;
    return verifyToken(token, createLocalJWKSet(keys), { issuer, ...expected });
  };
}

export async function verifyToken(token, key, { issuer, audience, now = Date.now() }) {
  try {
    const options = { issuer, audience, currentDate: new Date(now), requiredClaims: ['sub', 'exp'] };
    return { claims: (await jwtVerify(token ?? '', key, options)).payload };
  } catch ({ code, claim }) {
    if (code === 'ERR_JWT_EXPIRED') return { flaw: 'expired' };
    if (claim) return { flaw: { aud: 'audience', iss: 'issuer' }[claim] ?? 'malformed' };
    return { flaw: /^ERR_JW[ST]_INVALID$/.test(code) ? 'malformed' : 'signature' };
  }
}
