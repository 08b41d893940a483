import { collectionOf, pathOf } from '../cluster/api.ts';
import { hasKubernetes } from '../cluster/version.ts';
import { startBalancer } from '../net/balancer.ts';
import { scratchDirectory } from '../process/scratch.ts';
import { waitFor } from '../wait.ts';
import { startReplica } from './replica.ts';
import { synthesize } from './synth.ts';

/** Admission comes before validation, so these need be no more than this. */
const PROBES = [
  ['v1', 'ServiceAccount'],
  ['v1', 'Pod'],
  ['apps/v1', 'Deployment'],
].map(([apiVersion, kind]) => ({ apiVersion, kind, metadata: { namespace: 'kube-public', name: 'probe' } }));

/**
 * Applies the synthesized manifests to a control plane that has no nodes. Replicas then run as processes, under the
 * manifests' RBAC. The one change is the Service, which leads to a balancer on loopback.
 */
export async function installKeyferry(cluster, { install = {}, env = {} } = {}) {
  const scratch = scratchDirectory('operator');
  const balancer = await startBalancer();
  const namespace = install.namespace ?? 'keyferry-system';
  const objects = (await synthesize(scratch, { install })).objects
    // So that all else about Harbor is tested on an older Kubernetes too.
    .filter(({ kind }) => hasKubernetes(30) || !kind.startsWith('ValidatingAdmissionPolicy'))
    .map((object) => routeTo(balancer.port, object));
  const file = scratch.write('routed.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
  const replicas = new Set();
  const started = [];

  async function apply() {
    await cluster.kubectl('apply', '--server-side', '-f', file);
    await untilEstablished();
  }

  async function untilEstablished() {
    for (const path of objects.filter(({ kind }) => kind === 'CustomResourceDefinition').map(pathOf)) {
      const isEstablished = ({ type, status }) => type === 'Established' && status === 'True';
      await waitFor(path, async () => (await cluster.api.get(path)).status.conditions?.some(isEstablished));
    }
  }

  /** `server` is the URL of a proxy to reach the API server through. An unrouted replica gets no webhook calls. */
  async function start({ server, env: ownEnv = {}, routed = true, wait = true } = {}) {
    const kubeconfig = await cluster.kubeconfigFor({ namespace, serviceAccount: 'keyferry', server });
    const name = `operator-${started.length}`;
    const replica = await startReplica({ objects, scratch, kubeconfig, name, env: { ...env, ...ownEnv } });
    started.push(replica);
    replicas.add(replica);
    void replica.exited.then(() => {
      replicas.delete(replica);
      balancer.ports.delete(replica.port);
    });
    if (wait) await replica.waitFor('the operator to be ready', async () => (await replica.probe('/readyz')) === 200);
    if (routed) balancer.ports.add(replica.port);
    if (routed && wait)
      await replica.waitFor('the API server to reach the operator', async () => (await nudge()) && isReachable());
    return replica;
  }

  /** A failed APIService check backs off for long. A real Service's endpoints would wake it; here a change must. */
  function nudge() {
    const annotations = { 'example.com/nudged-at': String(Math.floor(Date.now() / 1000)) };
    return cluster.api.patch(`/api/v1/namespaces/${namespace}/services/keyferry`, { metadata: { annotations } });
  }

  async function isReachable() {
    const has = (kind) => objects.some((object) => object.kind === kind);
    if (has('APIService') && !(await cluster.api.list('/apis/diagnostics.keyferry.io/v1alpha1/pullcredentials')))
      return false;
    if (!has('MutatingWebhookConfiguration')) return true;
    // Any webhook's count shows that the API server's calls arrive.
    const count = async () =>
      (
        await Promise.all(
          [...replicas].map((one) => one.metric('keyferry_admission_duration_seconds_count').catch(() => 0)),
        )
      ).reduce((sum, one = 0) => sum + one, 0);
    const before = await count();
    for (const probe of PROBES) await cluster.api.request('POST', `${collectionOf(probe)}?dryRun=All`, probe);
    return (await count()) > before;
  }

  /** Ends every replica. After a SIGKILL it also frees the Lease, so that the next leader need not wait it out. */
  async function stopAll(signal = 'SIGTERM') {
    await Promise.all([...replicas].map((replica) => replica.stop(signal)));
    if (signal === 'SIGKILL')
      await cluster.api.delete(`/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/keyferry`);
  }

  // As kubectl would, less the seconds that it and the API server spend on OpenAPI documents.
  for (const object of objects) await cluster.api.apply(object, { fieldManager: 'kubectl', force: false });
  await untilEstablished();
  if (install.rewriteNamespaces)
    await cluster.kubectl('label', 'namespace', 'kube-public', 'keyferry.io/rewrite=enabled');
  return {
    namespace,
    objects,
    file,
    scratch,
    balancer,
    replicas,
    apply,
    start,
    stopAll,
    isReachable,
    leader: () => waitFor('a leader', () => [...replicas].find((replica) => replica.isLeader())),
    /** The log of every replica that ever ran. */
    log: () => started.map((replica) => replica.log()).join(''),
    /** The operator's writes, from the audit log, less its Lease and its access reviews. */
    writes: () =>
      cluster
        .writesBy(`system:serviceaccount:${namespace}:keyferry`)
        .filter(({ resource }) => !['leases', 'subjectaccessreviews'].includes(resource)),
    async stop() {
      await Promise.all([...replicas].map((replica) => replica.stop()));
      await balancer.stop();
      await scratch.remove();
    },
  };
}

function routeTo(port, original) {
  const object = structuredClone(original);
  if (object.kind === 'Service') object.spec = { type: 'ExternalName', externalName: 'localhost' };
  if (object.kind === 'APIService') object.spec.service.port = port;
  for (const { clientConfig } of object.webhooks ?? []) clientConfig.service.port = port;
  return object;
}
