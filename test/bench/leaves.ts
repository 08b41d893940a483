// Clusters for SecretSync to write to.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:net';
import { addKind } from '../support/cluster/definitions.ts';
import { listen } from '../support/net/listen.ts';
import { namespaceOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { gitopsClusterOf, kubeconfigOf, syncOf } from '../support/operator/sync-resources.ts';
import { startFront } from '../support/registry/front.ts';
import { forEachAtOnce, numbered } from './measure.ts';
import { startCluster } from './operator.ts';
import { secretsNamed } from './stopwatch.ts';

/** One real API server plays every leaf: a proxy gives each a namespace of its own there, by its URL's path. */
export async function startLeaves({ api, own }) {
  await addKind(api, 'gitops.weave.works', 'GitopsCluster', { versions: ['v1alpha1'] });
  const leaf = own(await startCluster());
  async function forward(request, response) {
    const [, name, path] = /^\/([^/]+)(.*)/.exec(request.url);
    const chunks = await Array.fromAsync(request);
    const body = chunks.length > 0 ? Buffer.concat(chunks).toString().replaceAll('"target"', `"${name}"`) : undefined;
    const answer = await leaf.api.request(request.method, path.replace('/target/', `/${name}/`), body);
    response
      .writeHead(answer.status)
      .end(JSON.stringify(answer.body).replaceAll(`"namespace":"${name}"`, '"namespace":"target"'));
  }
  const serve = (request, response) => forward(request, response).catch(() => response.destroy());
  const front = own(await startFront(serve, { hosts: [] }));
  const hanging = own(await listen(createServer((socket) => socket.on('error', () => {}))));
  const kubeconfigAt = (port) => (name) =>
    kubeconfigOf(leaf, {
      cluster: { server: `https://127.0.0.1:${port}/${name}`, 'certificate-authority-data': btoa(front.ca) },
    });
  return { api: leaf.api, kubeconfigs: { hung: kubeconfigAt(hanging.port), sound: kubeconfigAt(front.port) } };
}

/** A workload: one SecretSync to so many `sound` leaves and so many `hung` ones. Its jobs end when the sound have the Secret. */
export async function fleet({ api }, leaves, { namespace = 'fleet', sound, hung = 0 }) {
  await api.create(namespaceOf(namespace));
  await api.create(secretOf(namespace, 'source', { key: 'first' }));
  // Those that hang come first, by age and by name.
  for (const [sort, count] of Object.entries({ hung, sound })) {
    await forEachAtOnce(numbered(`${namespace}-${sort}`, count), async (name) => {
      await api.create(secretOf(namespace, `${name}-access`, { value: leaves.kubeconfigs[sort](name) }));
      await api.create(gitopsClusterOf(namespace, name));
    });
  }
  const expected = [{ api: leaves.api, path: secretsNamed('source'), count: sound }];
  const changeSource = () => api.patch(secretPath(namespace, 'source'), { stringData: { key: randomUUID() } });
  return {
    first: () => ({ cause: () => api.create(syncOf(namespace, { targetNamespace: 'target' })), expected }),
    again: () => ({ cause: changeSource, expected }),
  };
}
