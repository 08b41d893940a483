import { JSONParser } from '@streamparser/json';
import type { ApiResponse } from './connection-pool.ts';

export interface ListMetadata {
  readonly resourceVersion: string;
  readonly continue?: string;
}

/** Not `readline`, which waits for ever on a stream that is destroyed before its end. */
export async function* readLines({ body }: ApiResponse): AsyncIterable<string> {
  let rest = '';
  for await (const chunk of body.setEncoding('utf8')) {
    const lines = (chunk as string).split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines;
  }
}

/**
 * Yields a list's items as they arrive, so that it is never in memory whole. Its metadata may come after them.
 * One within `wholeBytes` is parsed at once, which takes a fraction of the time.
 */
export async function* readList<T>(response: ApiResponse, wholeBytes = 0): AsyncGenerator<T, ListMetadata> {
  const chunks = chunksOf(response);
  const head: Buffer[] = [];
  for (let bytes = 0; bytes < wholeBytes;) {
    const { done, value } = await chunks.next();
    if (done) return yield* itemsOfWhole<T>(Buffer.concat(head.splice(0)).toString());
    head.push(value);
    bytes += value.length;
  }
  return yield* itemsOfStream<T>(head, chunks);
}

async function* chunksOf({ body, extendDeadline }: ApiResponse): AsyncGenerator<Buffer, void> {
  for await (const chunk of body) {
    yield chunk as Buffer;
    extendDeadline?.();
  }
}

function* itemsOfWhole<T>(text: string): Generator<T, ListMetadata> {
  const list = parseJson<{ items?: T[] | null; metadata?: ListMetadata } | null>(text);
  if (!list?.metadata) throw notJson();
  yield* list.items ?? [];
  return list.metadata;
}

async function* itemsOfStream<T>(head: Buffer[], rest: AsyncGenerator<Buffer, void>): AsyncGenerator<T, ListMetadata> {
  const parser = new JSONParser({ paths: ['$.items.*', '$.metadata'], keepStack: false });
  const items: T[] = [];
  let metadata: ListMetadata | undefined;
  parser.onValue = ({ key, value }) => {
    if (key === 'metadata') metadata = value as unknown as ListMetadata;
    else items.push(value as T);
  };
  const take = (chunk: Buffer): T[] => {
    try {
      parser.write(chunk);
    } catch {
      throw notJson();
    }
    return items.splice(0);
  };
  try {
    for (const chunk of head.splice(0)) yield* take(chunk);
    for await (const chunk of rest) yield* take(chunk);
  } finally {
    // Ends the request, also if the reader stopped within `head`.
    await rest.return();
  }
  if (!parser.isEnded || !metadata) throw notJson();
  return metadata;
}

export function parseJson<T>(text: string): T {
  try {
    return JSON.parse(text) as T;
  } catch {
    throw notJson();
  }
}

/** A parser's own message quotes the text, which may be a Secret. */
function notJson(): Error {
  return new Error('the answer is not JSON, or was cut short');
}
