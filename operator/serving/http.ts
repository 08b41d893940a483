import type { IncomingMessage, ServerResponse } from 'node:http';

export interface Reply {
  readonly code?: number;
  readonly contentType?: string;
  /** A string is sent as it is, and an object as JSON. */
  readonly body: object | string;
}

export type Handler = (request: IncomingMessage, url: URL) => Promise<Reply>;

const REASONS = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  405: 'MethodNotAllowed',
  406: 'NotAcceptable',
  413: 'RequestEntityTooLarge',
  422: 'Invalid',
  429: 'TooManyRequests',
  500: 'InternalError',
  503: 'ServiceUnavailable',
} as const;

/** Thrown by a handler to answer with a Kubernetes Status. Its message goes to the caller. */
export class Refusal extends Error {
  readonly reply: Reply;

  constructor(code: keyof typeof REASONS, message: string, details?: object) {
    super(message);
    const status = { apiVersion: 'v1', kind: 'Status', metadata: {}, status: 'Failure' };
    this.reply = { code, body: { ...status, message, reason: REASONS[code], details, code } };
  }
}

export async function* bodyChunks(request: IncomingMessage, maxBytes: number): AsyncGenerator<Buffer> {
  const tooLarge = (): Refusal => new Refusal(413, `the request is larger than ${maxBytes} bytes`);
  if (Number(request.headers['content-length']) > maxBytes) throw tooLarge();
  let size = 0;
  // The request stays open, so that the error can be sent.
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge();
    yield chunk;
  }
}

export function parseBody(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    throw new Refusal(400, 'the request is not JSON');
  }
}

export function send(response: ServerResponse, { code = 200, contentType = 'application/json', body }: Reply): void {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  response.writeHead(code, { 'content-type': contentType, 'content-length': Buffer.byteLength(text) }).end(text);
}
