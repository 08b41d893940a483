import { connect, constants, createSecureServer } from 'node:http2';
import { listen } from './listen.ts';

export const NEVER = new Promise(() => {});

const GONE = {
  kind: 'Status',
  apiVersion: 'v1',
  status: 'Failure',
  reason: 'Expired',
  code: 410,
  message: 'too old resource version',
};

/**
 * An HTTP/2 proxy to a cluster's API server that can harm watches, or single requests: pings are still answered.
 * It ends TLS, so its clients must log in with a token. Each `path` option is a part of the paths to affect.
 */
export async function startWatchProxy(cluster) {
  const requests = [];
  const watches = new Set();
  let stalledPath;
  let interceptor;
  let refusals = { path: '', left: 0 };

  function serve(upstream, stream, headers) {
    const path = headers[':path'];
    const isWatch = /[?&]watch=(true|1)(&|$)/.test(path);
    requests.push({ method: headers[':method'], path, isWatch, time: Date.now() });
    const request = requests.at(-1);
    stream.on('error', () => {}).once('close', () => (request.closedAt = Date.now()));

    if (upstream.closed || upstream.destroyed) return stream.close(constants.NGHTTP2_REFUSED_STREAM);
    if (isWatch) serveWatch(upstream, stream, headers);
    else serveRequest(upstream, stream, headers, interceptor?.(request) ?? {});
  }

  function serveWatch(upstream, stream, headers) {
    const path = headers[':path'];
    if (refusals.left > 0 && path.includes(refusals.path)) {
      refusals.left--;
      stream.respond({ ':status': 410, 'content-type': 'application/json' });
      stream.end(JSON.stringify(GONE));
      return;
    }
    const answer = forward(upstream, stream, headers);
    const watch = relayWatch(path, answer, stream);
    watches.add(watch);
    stream.once('close', () => watches.delete(watch));
    if (stalledPath !== undefined && path.includes(stalledPath)) watch.stall();
  }

  // The API server's own limit on streams, so that clients meet it here too.
  const server = createSecureServer({ ...cluster.serving, settings: { maxConcurrentStreams: 100 } });
  server.on('session', (session) => {
    const upstream = connect(cluster.url, { ca: cluster.ca, maxSessionMemory: 1000 });
    upstream.on('error', () => {}).on('close', () => session.destroy());
    session.on('error', () => {}).on('close', () => upstream.destroy());
    session.on('stream', (stream, headers) => serve(upstream, stream, headers));
  });
  const listener = await listen(server);
  const watchesOn = (path) => [...watches].filter((watch) => watch.path.includes(path));

  return {
    ...listener,
    url: `https://127.0.0.1:${listener.port}`,
    /** Every request so far, as `{ method, path, isWatch, time, closedAt }`. */
    requests,
    openWatches: () => [...watches].filter((watch) => watch.isOpen()).map((watch) => watch.path),

    /**
     * `decide` gets each request but watches, and may return a fault: `retryAfter` refuses it as flow control does,
     * `delaysUntil` passes it on once that promise resolves, which may be `NEVER`,
     * and `holdsAnswer` passes it on and never answers.
     */
    intercept(decide) {
      interceptor = decide;
    },

    /** The open watches deliver nothing more, and do not end. */
    stall({ path = '', newWatches = false } = {}) {
      stalledPath = newWatches ? path : undefined;
      watchesOn(path).forEach((watch) => watch.stall());
    },

    /** Delivers what was held back, and goes on as usual. */
    resume() {
      stalledPath = undefined;
      refusals.left = 0;
      watches.forEach((watch) => watch.resume());
    },

    /** Ends the open watches with a 410 ERROR event. What a stall held back is lost. */
    expire({ path = '' } = {}) {
      watchesOn(path).forEach((watch) => watch.expire());
    },

    /** Answers the next watch requests with the HTTP status 410. */
    refuse({ path = '', times = 1 } = {}) {
      refusals = { path, left: times };
    },
  };
}

function serveRequest(upstream, stream, headers, { retryAfter, delaysUntil, holdsAnswer }) {
  if (retryAfter) {
    stream.respond({ ':status': 429, 'retry-after': String(retryAfter), 'content-type': 'text/plain' });
    stream.end('Too many requests, please try again later.\n');
  } else if (holdsAnswer) {
    forward(upstream, stream, headers, { holdsAnswer }).resume();
  } else if (delaysUntil) {
    delaysUntil.then(() => forward(upstream, stream, headers).pipe(stream));
  } else {
    forward(upstream, stream, headers).pipe(stream);
  }
}

function forward(upstream, stream, headers, { holdsAnswer } = {}) {
  const answer = upstream.request(headers, { endStream: stream.endAfterHeaders });
  if (!stream.endAfterHeaders) stream.pipe(answer);
  answer.on('response', (head) => {
    if (!holdsAnswer && !stream.closed && !stream.destroyed && !stream.headersSent) stream.respond(head);
  });
  answer.on('error', () => stream.close(constants.NGHTTP2_INTERNAL_ERROR));
  stream.once('close', () => answer.close(constants.NGHTTP2_CANCEL));
  return answer;
}

/** Passes on whole lines only, so that an event of ours never lands inside one of the server's. */
function relayWatch(path, answer, stream) {
  let held = '';
  let stalled = false;

  function flush() {
    if (stalled || !stream.writable) return;
    if (answer.readableEnded) return void stream.end(held);
    const end = held.lastIndexOf('\n') + 1;
    if (end > 0) stream.write(held.slice(0, end));
    held = held.slice(end);
  }
  answer.setEncoding('utf8').on('end', flush);
  answer.on('data', (chunk) => {
    held += chunk;
    flush();
  });

  return {
    path,
    /** False as soon as its end is passed on: the stream closes later, but a stall then holds nothing back. */
    isOpen: () => stream.writable,
    stall() {
      stalled = true;
    },
    resume() {
      stalled = false;
      flush();
    },
    expire() {
      if (stream.writable) stream.end(`${JSON.stringify({ type: 'ERROR', object: GONE })}\n`);
    },
  };
}
