import { randomUUID } from 'node:crypto';
import { request as httpRequest } from 'node:http';
import { createServer } from 'node:https';
import { pipeline } from 'node:stream';
import { createAuthority } from '../net/certificates.ts';
import { listen } from '../net/listen.ts';

/** Serves HTTPS for `hosts`, under a new certificate authority that it returns as `ca`. */
export async function startFront(handler, { hosts, address = '127.0.0.1', port = 0 }) {
  // These certificates name their issuer only by its name, so two that are trusted together must differ in it.
  const authority = await createAuthority(`registry ${randomUUID()}`);
  const serving = await authority.issue('registry front', { hosts: [...hosts, address] });
  return { ...(await listen(createServer(serving, handler), { address, port })), ca: authority.cert };
}

/** Lets the real registry answer a request that a stand-in has admitted. */
export function passThrough(registry, request, response) {
  const { authorization: _, ...headers } = request.headers;
  const upstream = httpRequest(registry.url, { path: request.url, method: request.method, headers }, (answer) => {
    pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {});
  });
  upstream.on('error', () => response.destroy());
  pipeline(request, upstream, () => {});
}

/** Answers with an error in the registry protocol's format. */
export function refuse(response, { status, code, message }, headers = {}) {
  response.writeHead(status, {
    'content-type': 'application/json',
    'docker-distribution-api-version': 'registry/2.0',
    ...headers,
  });
  response.end(JSON.stringify({ errors: [{ code, message }] }));
}

export function basicCredentials(request) {
  const encoded = /^Basic (.+)$/i.exec(request.headers.authorization ?? '')?.[1];
  if (!encoded) return undefined;
  const [username, ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
  return { username, password: rest.join(':') };
}
