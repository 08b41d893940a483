import { randomBytes } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { matches } from '../aws/endpoint.ts';
import { basicCredentials, passThrough } from '../registry/front.ts';
import { listedRefusal, Refusal, sendJson } from './answers.ts';
import { FAULTS } from './faults.ts';

const base64url = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

/**
 * What all stand-ins share: whom they trust, their clock, their passwords, their faults and the record of calls.
 * `identities` are the vendor's names that trust `subject` at first. Times are in milliseconds.
 */
export function createService({ verify, registry, secrets }, { identities = [], subject, tokenLife }) {
  const trusts = new Map(identities.map((identity) => [identity, [subject]]));
  const passwords = new Map();
  const calls = [];
  const faults = new Set();
  let fixedTime;
  const now = () => fixedTime ?? Date.now();

  function secret(value = randomBytes(48).toString('base64url')) {
    secrets.add(value);
    return value;
  }

  function inspect(password) {
    const login = passwords.get(password);
    return login && { ...login, valid: now() < login.expiresAt };
  }

  async function serve(operations, incoming, response) {
    const request = await readRequest(incoming);
    const [name, operation] = Object.entries(operations).find(([, { serves }]) => serves(request)) ?? ['unknown'];
    const { method, host, path } = request;
    const call = { operation: name, method, host, path, time: Date.now(), outcome: 'pending' };
    calls.push(call);

    const fault = [...faults].findLast(({ match }) => matches(call, match))?.kind;
    if (fault in FAULTS) {
      call.outcome = fault;
      return FAULTS[fault](response, request);
    }
    try {
      if (!operation) throw listedRefusal(404, 'NOT_FOUND', `no ${method} ${path} on ${host}`);
      const body = await operation.answer({ ...request, call, omitsExpiry: fault === 'no-expiry' });
      call.outcome = 'ok';
      if (body) sendJson(response, 200, body);
      else serveImage(registry, incoming, response);
    } catch (error) {
      if (!(error instanceof Refusal)) {
        response.destroy();
        throw error;
      }
      call.outcome = error.outcome;
      sendJson(response, error.status, error.body, error.headers);
    }
  }

  return {
    now,
    secret,
    inspect,
    trusts,
    life: () => tokenLife,

    /** A secret in the shape of a JWT. Only its claims mean anything. */
    jwt: (claims) => secret(`${base64url({ alg: 'RS256', typ: 'JWT' })}.${base64url(claims)}.${secret()}`),

    /** Returns `{ claims }` or `{ flaw }`, which is `subject` if `identity` does not trust the token's. */
    async identify({ call }, token, { audience, identity }) {
      if (token?.length >= 40) secrets.add(token);
      const { claims, flaw } = await verify(token, { audience, now: now() });
      Object.assign(call, { identity, subject: claims?.sub, audiences: claims?.aud, flaw });
      if (claims && !trusts.get(identity)?.includes(claims.sub)) call.flaw = 'subject';
      return call.flaw ? { flaw: call.flaw } : { claims };
    },

    /** Lets a password pull. `login` is `{ username, expiresAt }`, and whatever `inspect` should tell. */
    admit(password, login) {
      passwords.set(password, login);
      return password;
    },

    /** Makes the stand-in. Each operation says which requests it `serves`. An `answer` of nothing serves the image. */
    expose: (operations, members) => ({
      serve: (request, response) => serve(operations, request, response),
      image: `${members.host}/team/app:1`,
      inspect,
      /** How many passwords it has issued. */
      mints: () => passwords.size,
      /** The calls so far that have these fields. `outcome` is `ok`, the refusal's code, or the fault. */
      calls: (match = {}) => calls.filter((call) => matches(call, match)),
      /** Sets the subjects that an identity trusts, and adds the identity if it is new. */
      trust: (subjects, identity = identities[0]) => void trusts.set(identity, subjects),
      setTokenLife: (life) => void (tokenLife = life),
      /** Stops its clock at a time. With none, it runs again. */
      setTime: (time) => void (fixedTime = time),
      /** Refuses one password from now on, or all that it has issued. */
      revoke: (password) =>
        (password ? [password] : [...passwords.keys()]).forEach((one) => (passwords.get(one).expiresAt = 0)),
      /** Answers matching calls with one of FAULTS, or `no-expiry`. Returns a function that ends this fault. */
      misbehave(kind, match = {}) {
        if (!(kind in FAULTS) && kind !== 'no-expiry') throw new Error(`there is no fault called ${kind}`);
        const fault = { kind, match };
        faults.add(fault);
        return () => void faults.delete(fault);
      },
      recover: () => faults.clear(),
      ...members,
    }),
  };
}

/** A body counts as a form or as JSON only if its Content-Type says so. */
async function readRequest(incoming) {
  const { method, headers } = incoming;
  const { host, pathname: path, searchParams: query } = new URL(incoming.url, `https://${headers.host}`);
  const body = method === 'POST' ? await text(incoming).catch(() => '') : '';
  const type = headers['content-type']?.split(';')[0];
  const form = Object.fromEntries(new URLSearchParams(type === 'application/x-www-form-urlencoded' ? body : ''));
  const json = type === 'application/json' ? parseJson(body) : undefined;
  const bearer = /^Bearer (.+)$/i.exec(headers.authorization ?? '')?.[1];
  return { method, headers, host, path, query, body, form, json, bearer, basic: basicCredentials(incoming) };
}

function parseJson(body) {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** With no real registry, every image exists but those tagged `missing`, and has nothing in it. */
function serveImage(registry, request, response) {
  if (registry) return passThrough(registry, request, response);
  if (request.url.endsWith('/missing'))
    return sendJson(response, 404, { errors: [{ code: 'MANIFEST_UNKNOWN', message: 'manifest unknown' }] });
  const type = 'application/vnd.oci.image.manifest.v1+json';
  sendJson(response, 200, { schemaVersion: 2, mediaType: type, layers: [] }, { 'content-type': type });
}

/** For `serves`. */
export const route = (method, hosts, path) => (request) =>
  request.method === method &&
  [hosts].flat().includes(request.host) &&
  (path instanceof RegExp ? path.test(request.path) : path === request.path);
