import { join } from 'node:path';
import { freePort } from '../net/ports.ts';
import { flags, startProgram } from '../process/program.ts';
import { scratchDirectory } from '../process/scratch.ts';
import { AUDIT_POLICY, recordUsage } from './audit.ts';
import { connectToCluster } from './connect.ts';
import { createIdentities, FRONT_PROXY_USER } from './identities.ts';
import { writeKubeconfig } from './kubeconfig.ts';
import { LEAN } from './lean.ts';

const LOOPBACK = '127.0.0.1';
const SERVICE_RANGE = '10.251.0.0/16';
const KUBERNETES_SERVICE_IP = '10.251.0.1';

/**
 * Starts etcd, kube-apiserver and the controller manager. It needs no root, and any number can run at once.
 * Pods are stored but never run. An ExternalName Service for `localhost` leads to a webhook or an aggregated API.
 */
export async function startControlPlane({
  address = LOOPBACK,
  apiServerFlags = {},
  controllerManagerFlags = {},
  withControllers = true,
  withAudit = true,
  isLean = false,
} = {}) {
  const scratch = scratchDirectory('cluster');
  const identities = await createIdentities([address, LOOPBACK, 'localhost', KUBERNETES_SERVICE_IP]);
  const cluster = connectToCluster(describeAccess(scratch.dir, `https://${address}:${await freePort()}`, identities));
  const files = writeFiles(scratch, identities);
  const programs = [];

  function start(command, options) {
    const program = startProgram(command, flags(options), { dir: scratch.dir });
    programs.push(program);
    return program;
  }

  async function stop() {
    cluster.api.close();
    await Promise.all(programs.map((program) => program.stop()));
    recordUsage(cluster.auditLog);
    await scratch.remove();
  }

  let apiServer, etcdUrl;
  async function startApiServer(options = { withAudit }) {
    await apiServer?.stop();
    apiServer = start('kube-apiserver', {
      ...apiServerDefaults(cluster, files, etcdUrl),
      ...(options.withAudit && auditFlags(cluster, files)),
      ...(isLean && LEAN.apiServerFlags),
      ...apiServerFlags,
    });
    await apiServer.waitFor('the API server', () => cluster.api.get('/readyz'));
  }

  try {
    etcdUrl = await startEtcd(start, scratch.dir);
    await startApiServer();
    if (withControllers) {
      const controllers = start('kube-controller-manager', {
        ...controllerManagerDefaults(cluster, files),
        ...(isLean && LEAN.controllerManagerFlags),
        ...controllerManagerFlags,
      });
      await controllers.waitFor('the controllers', () =>
        cluster.api.get('/api/v1/namespaces/default/serviceaccounts/default'),
      );
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { ...cluster, stop, restartApiServer: startApiServer, apiServerPid: () => apiServer.pid };
}

function describeAccess(dir, url, { ca, admin, developer, components, serving, frontProxy }) {
  return {
    dir,
    url,
    ca,
    admin,
    serving,
    frontProxy,
    kubeconfig: writeKubeconfig({ dir, url, ca }, admin),
    developerKubeconfig: writeKubeconfig({ dir, url, ca }, developer),
    componentKubeconfig: writeKubeconfig({ dir, url, ca }, components),
    auditLog: join(dir, 'audit.log'),
  };
}

function writeFiles({ write }, { ca, serving, frontProxy, tokenSigningKey }) {
  return {
    ca: write('pki/ca.crt', ca),
    servingCert: write('pki/serving.crt', serving.cert),
    servingKey: write('pki/serving.key', serving.key),
    frontProxyCa: write('pki/front-proxy-ca.crt', frontProxy.ca),
    frontProxyCert: write('pki/front-proxy.crt', frontProxy.cert),
    frontProxyKey: write('pki/front-proxy.key', frontProxy.key),
    tokenSigningKey: write('pki/tokens.key', tokenSigningKey),
    auditPolicy: write('audit-policy.json', AUDIT_POLICY),
  };
}

async function startEtcd(start, dir) {
  const url = `http://${LOOPBACK}:${await freePort()}`;
  const peerUrl = `http://${LOOPBACK}:${await freePort()}`;
  const etcd = start('etcd', {
    'data-dir': join(dir, 'etcd'),
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    'quota-backend-bytes': 8e9,
    'unsafe-no-fsync': true,
    // Even a lone member waits out an election before it serves, and each heartbeat costs processor time.
    'heartbeat-interval': 100,
    'election-timeout': 500,
    // Nothing here need outlive etcd, so it may commit rarely.
    'backend-batch-interval': '2s',
  });
  await etcd.waitFor('etcd', async () => (await fetch(`${url}/health`, { signal: AbortSignal.timeout(2000) })).ok);
  return url;
}

function apiServerDefaults({ url }, files, etcdUrl) {
  const { hostname, port } = new URL(url);
  return {
    'etcd-servers': etcdUrl,
    'bind-address': hostname,
    'advertise-address': hostname,
    'secure-port': port,
    // Endpoints may not hold a loopback address.
    'endpoint-reconciler-type': hostname === LOOPBACK ? 'none' : 'lease',
    'service-cluster-ip-range': SERVICE_RANGE,
    'allow-privileged': true,

    'tls-cert-file': files.servingCert,
    'tls-private-key-file': files.servingKey,
    'client-ca-file': files.ca,
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': files.tokenSigningKey,
    'service-account-signing-key-file': files.tokenSigningKey,

    'requestheader-client-ca-file': files.frontProxyCa,
    'requestheader-allowed-names': FRONT_PROXY_USER,
    'requestheader-username-headers': 'X-Remote-User',
    'requestheader-group-headers': 'X-Remote-Group',
    'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
    'proxy-client-cert-file': files.frontProxyCert,
    'proxy-client-key-file': files.frontProxyKey,
  };
}

function auditFlags({ auditLog }, files) {
  return {
    'audit-policy-file': files.auditPolicy,
    'audit-log-path': auditLog,
    // In megabytes: large enough never to rotate.
    'audit-log-maxsize': 100_000,
  };
}

function controllerManagerDefaults({ dir, componentKubeconfig }, files) {
  return {
    kubeconfig: componentKubeconfig,
    'root-ca-file': files.ca,
    'service-account-private-key-file': files.tokenSigningKey,
    'flex-volume-plugin-dir': join(dir, 'volume-plugins'),
    'leader-elect': false,
    'secure-port': 0,
    // At the default rate, a thousand namespaces wait minutes for their ServiceAccounts.
    'kube-api-qps': 500,
    'kube-api-burst': 1000,
  };
}
