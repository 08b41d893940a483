import { Agent as HttpAgent, type IncomingHttpHeaders, type IncomingMessage, request as httpRequest } from 'node:http';
import { Agent as HttpsAgent, type AgentOptions } from 'node:https';
import { withDeadline } from '../base/async.ts';
import { proxyFor } from './proxy.ts';
import { VERIFICATION } from './tls.ts';

const DEFAULT_TIMEOUT_MS = 10_000;
/** A Secret of the largest size fits. Parsing costs memory for each part, however short. */
const ANSWER = { bytes: 2 * 1024 * 1024, parts: 50_000 };
/** A request or an answer up to this size takes nothing from a budget. */
const FREE_BYTES = 32 * 1024;
const DEFAULT_BUDGET_BYTES = 32 * 1024 * 1024;
/** Below the idle limits of common proxies, so that we never write to a connection that one has just closed. */
const IDLE_MS = 4000;

export interface HttpRequest {
  readonly method: string;
  /** With its query, and already escaped. */
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal | undefined;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

export interface HttpOptions extends AgentOptions {
  /** In place of the environment's. */
  readonly proxy?: URL | undefined;
}

/** Bounds the large requests and answers in flight. The clients of one tenant share one. */
export class SizeBudget {
  #left: number;

  constructor(bytes: number) {
    this.#left = bytes;
  }

  /** Runs a call that takes bytes as it goes, and gives them back when it ends. `take` throws if too few are left. */
  async spend<T>(call: (take: (bytes: number) => void) => Promise<T>): Promise<T> {
    let taken = 0;
    try {
      return await call((bytes) => {
        if (bytes > this.#left) throw new Error('too many large requests and answers are in flight');
        this.#left -= bytes;
        taken += bytes;
      });
    } finally {
      this.#left += taken;
    }
  }
}

/**
 * HTTP/1.1 to one host, bounded in time and size. It keeps no cookies and follows no redirect,
 * so a password goes to this host alone.
 */
export class HttpClient {
  readonly url: URL;
  readonly #options: HttpOptions;
  readonly #budget: SizeBudget;
  /** Made for the first call, so that a wrong proxy fails calls and nothing else. */
  #agent: HttpAgent | undefined;

  constructor(url: URL, options: HttpOptions = {}, budget = new SizeBudget(DEFAULT_BUDGET_BYTES)) {
    this.url = url;
    this.#budget = budget;
    this.#options = options;
  }

  send({ timeoutMs = DEFAULT_TIMEOUT_MS, signal: cancelled, ...request }: HttpRequest): Promise<HttpResponse> {
    return withDeadline({ timeoutMs, signal: cancelled }, (signal) =>
      this.#budget.spend(async (take) => {
        if (request.body && request.body.length > FREE_BYTES) take(request.body.length);
        const response = await this.open({ ...request, signal });
        return { status: response.statusCode ?? 0, headers: response.headers, text: await readBounded(response, take) };
      }),
    );
  }

  /** Calls under way go on. */
  closeIdle(): void {
    for (const socket of Object.values(this.#agent?.freeSockets ?? {}).flat()) socket?.destroy();
  }

  /** Returns the response as a stream, with no limit on its time or size. Only for the user's own cluster. */
  async open({ method, path, headers, body, signal }: Omit<HttpRequest, 'timeoutMs'>): Promise<IncomingMessage> {
    // Node frames no body of a DELETE by itself.
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const options = {
      method,
      path,
      headers: { 'user-agent': 'keyferry', ...length, ...headers },
      agent: (this.#agent ??= agentFor(this.url, this.#options)),
      signal,
    };
    return new Promise((resolve, reject) => {
      httpRequest(this.url.origin, options, resolve)
        .on('error', reject)
        // After a 101, nothing else would ever settle this, not even the signal.
        .on('close', () => reject(new Error('the connection closed before an answer came')))
        .end(body);
    });
  }
}

function agentFor(url: URL, { proxy = proxyFor(url), ...own }: HttpOptions): HttpAgent {
  const proxyEnv = { HTTP_PROXY: proxy?.href, HTTPS_PROXY: proxy?.href };
  const options = { keepAlive: true, timeout: IDLE_MS, proxyEnv, ...own };
  return url.protocol === 'http:' ? new HttpAgent(options) : new HttpsAgent({ ...VERIFICATION, ...options });
}

async function readBounded(response: IncomingMessage, take: (bytes: number) => void): Promise<string> {
  let [text, parts] = ['', 0];
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
    text += chunk;
    parts += chunk.match(/[{[,]/g)?.length ?? 0;
    if (text.length > ANSWER.bytes || parts > ANSWER.parts)
      throw new Error(`the answer is larger than ${ANSWER.bytes} bytes or ${ANSWER.parts} parts`);
    if (text.length > FREE_BYTES) take(chunk.length);
  }
  return text;
}
