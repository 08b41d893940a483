import type { IncomingMessage } from 'node:http';
import { bodyChunks } from './http.ts';
import { InFlightLimiter } from './in-flight-limiter.ts';

/** The API server takes objects of up to 3 MiB, and a review of an update holds two. */
const MAX_REVIEW_BYTES = 7 * 1024 * 1024;
/** Reviews up to this size are not counted. The API server's own limit on requests in flight bounds their sum. */
const SMALL_REVIEW_BYTES = 32 * 1024;

// The API server writes these fields before the objects. A user's text cannot match, since its quotes are escaped.
const UID = /"uid":"([-\w]{1,64})"/;
const NAMESPACE = /(?:"namespace":"([-a-z0-9]{1,63})",)?"operation":"/;

export interface SkippedReview {
  readonly uid: string;
  /** Empty for a cluster-scoped object, and undefined if the start of the review does not say. */
  readonly namespace: string | undefined;
}

/** Reads admission reviews, and bounds the bytes that one namespace's reviews hold at a time. */
export class ReviewReader {
  readonly #bytesInFlight = new InFlightLimiter(MAX_REVIEW_BYTES);

  /** Gives the body to `handle`. If its namespace is over the limit, it discards the body and calls `skip`. */
  async read<T>(
    request: IncomingMessage,
    handle: (body: Buffer) => Promise<T>,
    skip: (review: SkippedReview) => T,
  ): Promise<T> {
    const chunks = bodyChunks(request, MAX_REVIEW_BYTES);
    const head = await readMoreThan(SMALL_REVIEW_BYTES, chunks);
    if (head.length <= SMALL_REVIEW_BYTES) return handle(head);

    const review = identify(head);
    // Callers are not authenticated. With the address in the key, a pod cannot use up a namespace's share by naming it.
    const key = JSON.stringify([request.socket.remoteAddress, review.namespace]);
    const size = Number(request.headers['content-length'] ?? MAX_REVIEW_BYTES);
    const handled = this.#bytesInFlight.tryRun(key, size, async () =>
      handle(Buffer.concat([head, ...(await Array.fromAsync(chunks))])),
    );
    if (handled) return handled;
    while (!(await chunks.next()).done);
    return skip(review);
  }
}

/** Returns no more than `bytes` only if that is the whole body. */
async function readMoreThan(bytes: number, chunks: AsyncIterator<Buffer>): Promise<Buffer> {
  const read: Buffer[] = [];
  let size = 0;
  while (size <= bytes) {
    const chunk = await chunks.next();
    if (chunk.done) break;
    read.push(chunk.value);
    size += chunk.value.length;
  }
  return Buffer.concat(read);
}

function identify(head: Buffer): SkippedReview {
  const text = head.toString('latin1', 0, SMALL_REVIEW_BYTES);
  const match = NAMESPACE.exec(text);
  return { uid: UID.exec(text)?.[1] ?? '', namespace: match ? (match[1] ?? '') : undefined };
}
