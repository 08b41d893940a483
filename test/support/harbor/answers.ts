export const API = '/api/v2.0';

const STATUSES = {
  BAD_REQUEST: 400,
  UNAUTHORIZED: 401,
  FORBIDDEN: 403,
  DENIED: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  UNPROCESSABLE_ENTITY: 422,
  UNKNOWN: 500,
};

/** Thrown to answer with Harbor's error body. */
export class HarborError extends Error {
  answer;

  constructor(code, message, headers = {}) {
    super(message);
    this.answer = {
      status: STATUSES[code],
      headers: { 'content-type': 'application/json; charset=utf-8', ...headers },
      body: { errors: [{ code, message }] },
    };
  }
}

/** What Harbor's generated server says before any handler runs. */
export const malformed = (problem) => new HarborError('UNPROCESSABLE_ENTITY', `validation failure list:\n${problem}`);

export function parseBody(text, kind) {
  try {
    return JSON.parse(text);
  } catch {
    throw malformed(`parsing ${kind} body from "" failed, because unexpected EOF`);
  }
}

/** One page of a list. Like Harbor's, the links are not escaped. */
export function pageOf(items, { path, query }) {
  const [page, size] = [Number(query.page ?? 1), Number(query.page_size ?? 10)];
  if (size > 100) throw malformed('page_size in query should be less than or equal to 100');

  const link = (to, relation) => {
    const pairs = Object.entries({ ...query, page: to, page_size: size }).map((pair) => pair.join('='));
    return `<${path}?${pairs.toSorted().join('&')}>; rel="${relation}"`;
  };
  const links = [
    page > 1 && (page - 1) * size <= items.length && link(page - 1, 'prev'),
    page * size < items.length && link(page + 1, 'next'),
  ].filter(Boolean);
  return {
    headers: { 'x-total-count': items.length, ...(links.length > 0 && { link: links.join(' , ') }) },
    body: items.slice((page - 1) * size, page * size),
  };
}

export function send(response, { status = 200, headers = {}, body }) {
  const isText = typeof body === 'string';
  const text = isText ? body : JSON.stringify(body);
  if (body !== undefined) {
    response.setHeader('content-type', isText ? 'text/html' : 'application/json');
    // Go gives the length of what fits its buffer, in answer to a HEAD too. Without it, the client has to reconnect.
    if (Buffer.byteLength(text) <= 2048) response.setHeader('content-length', Buffer.byteLength(text));
  }
  response.writeHead(status, headers).end(text);
}
