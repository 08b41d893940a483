import { sendJson } from './answers.ts';

const HUGE_BYTES = 4 * 2 ** 20;
const HTML = { 'content-type': 'text/html; charset=utf-8' };

/** The proxy refuses this host, and records that it was asked for. */
export const REDIRECT_HOST = 'elsewhere.example.net';

/** Ways to answer a request wrongly. One more, `no-expiry`, changes the right answer instead. */
export const FAULTS = {
  down: (response) => response.destroy(),
  hang: () => {},
  unavailable: (response) => response.writeHead(503, HTML).end('<html><h1>503 Service Unavailable</h1></html>'),
  throttled: (response) => sendJson(response, 429, { error: 'slow_down' }, { 'retry-after': '1' }),
  html: (response) => response.writeHead(200, HTML).end('<!DOCTYPE html><html><title>Sign in</title></html>'),
  redirect: (response, { path }) => response.writeHead(307, { location: `https://${REDIRECT_HOST}${path}` }).end(),
  huge: (response) => sendJson(response, 200, { access_token: 'x'.repeat(HUGE_BYTES) }),
  malformed: (response) => response.writeHead(200, { 'content-type': 'application/json' }).end('{"access_token":"'),
  empty: (response) => sendJson(response, 200, {}),

  /** Begins an answer, and never ends it. */
  trickle(response) {
    response.writeHead(200, { 'content-type': 'application/json' });
    const timer = setInterval(() => response.write(' '), 200);
    response.once('close', () => clearInterval(timer));
  },

  /** Quotes the request, credentials first, in every field that a vendor uses for its error text. */
  echo(response, { headers, body, basic, form, json }) {
    const token = form.subject_token ?? form.client_assertion ?? form.access_token ?? json?.subject_token;
    const message = [token, basic?.password, headers.authorization, body].filter(Boolean).join(' ');
    const errors = [{ code: 'BAD_REQUEST', message }];
    sendJson(response, 400, { error: 'invalid_request', error_description: message, message, errors });
  },
};
