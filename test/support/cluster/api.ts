import { once } from 'node:events';
import { connect } from 'node:http2';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

/** A raw JSON client. It shares nothing with the operator's, so that a fault there cannot hide itself. */
export function createApi(url, tls, commonHeaders = {}) {
  let session;

  function connection() {
    if (!session || session.closed || session.destroyed) {
      // A failed connection also fails its requests, which is where callers hear of it.
      session = connect(url, { ...tls, maxSessionMemory: 1000 }).on('error', () => {});
    }
    return session;
  }

  /** Returns any status without throwing. The body is parsed if it is JSON. */
  async function request(method, path, body, headers = {}) {
    const stream = connection().request(
      {
        ':method': method,
        ':path': path,
        accept: 'application/json',
        'content-type': 'application/json',
        ...commonHeaders,
        ...headers,
      },
      { endStream: body === undefined },
    );
    if (body !== undefined) stream.end(typeof body === 'string' ? body : JSON.stringify(body));
    const answered = new Promise((resolve, reject) => {
      // When the API server is killed, a stream can close with neither an answer nor an error.
      stream.once('response', resolve).once('error', reject);
      stream.once('close', () => reject(new Error(`${method} ${path} got no answer`)));
    });
    const [head, answer] = await Promise.all([answered, text(stream)]);
    const isJson = answer !== '' && head['content-type']?.includes('json');
    return { status: head[':status'], body: isJson ? JSON.parse(answer) : answer };
  }

  /** A refusal throws an error that carries `status` and `body`. */
  async function send(method, path, object, headers = {}) {
    const { status, body } = await request(method, path, object, headers);
    if (status < 300) return body;
    throw Object.assign(new Error(`${method} ${path} answered ${status}: ${body.message ?? body}`), { status, body });
  }

  /** Calls `onEvent` for each change to a collection from now on, until the returned function is called. */
  async function watch(path, onEvent, { metadataOnly = false } = {}) {
    // No object has this name, so the answer is small however large the collection is.
    let { resourceVersion } = (await send('GET', `${path.split('?')[0]}?fieldSelector=metadata.name=-`)).metadata;
    const accept = metadataOnly ? 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' : 'application/json';
    let stream;
    let isStopped = false;

    async function open() {
      const query = `${path.includes('?') ? '&' : '?'}watch=true&resourceVersion=${resourceVersion}`;
      stream = connection().request({ ':path': path + query, accept, ...commonHeaders });
      const [head] = await once(stream, 'response');
      if (head[':status'] !== 200) throw new Error(`the watch of ${path} answered ${head[':status']}`);
      const lines = createInterface({ input: stream }).on('line', (line) => {
        if (isStopped) return;
        const { type, object } = JSON.parse(line);
        if (type === 'ERROR') throw new Error(`the watch of ${path} failed: ${object.message}`);
        ({ resourceVersion } = object.metadata);
        onEvent({ type, object });
      });
      // The API server ends a watch that falls a few events behind.
      lines.once('close', () => isStopped || void open());
    }

    await open();
    return () => {
      isStopped = true;
      stream.close();
    };
  }

  return {
    request,
    watch,
    get: (path) => send('GET', path).catch(ignoreNotFound),
    list: async (path) => (await send('GET', path)).items,
    create: (object) => send('POST', collectionOf(object), object),
    replace: (object) => send('PUT', pathOf(object), object),
    patch: (path, mergePatch) => send('PATCH', path, mergePatch, { 'content-type': 'application/merge-patch+json' }),
    apply: (object, { fieldManager = 'test', force = true } = {}) =>
      send('PATCH', `${pathOf(object)}?fieldManager=${fieldManager}&force=${force}`, object, {
        'content-type': 'application/apply-patch+yaml',
      }),
    delete: (path) => send('DELETE', path).catch(ignoreNotFound),
    close: () => session?.destroy(),
  };
}

/** An object counts as namespaced if it names a namespace. */
export function collectionOf({ apiVersion, kind, metadata }) {
  const root = apiVersion.includes('/') ? '/apis' : '/api';
  const scope = metadata?.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `${root}/${apiVersion}${scope}/${plural(kind.toLowerCase())}`;
}

export function pathOf(object) {
  return `${collectionOf(object)}/${object.metadata.name}`;
}

function plural(kind) {
  if (kind === 'endpoints') return kind;
  return kind.endsWith('s') ? `${kind}es` : `${kind.replace(/(?<![aeiou])y$/, 'ie')}s`;
}

function ignoreNotFound(error) {
  if (error.status !== 404) throw error;
}
