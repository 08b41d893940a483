import { createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { startControlPlane } from '../support/cluster/control-plane.ts';
import { writeKubeconfig } from '../support/cluster/kubeconfig.ts';
import { createAuthority } from '../support/net/certificates.ts';
import { listen } from '../support/net/listen.ts';
import { PROXIED_HOST, startTunnelProxy } from '../support/net/tunnel-proxy.ts';
import { installKeyferry } from '../support/operator/install.ts';
import { imagesOf, podOf, ruleOf } from '../support/operator/pods.ts';
import { startReplica } from '../support/operator/replica.ts';
import { CREDENTIALS, namespaceOf } from '../support/operator/resources.ts';
import { synthesize } from '../support/operator/synth.ts';
import { keyferryCommand } from '../support/package.ts';
import { scratchDirectory } from '../support/process/scratch.ts';

const PULL_CREDENTIALS = '/apis/diagnostics.keyferry.io/v1alpha1/pullcredentials';
const pki = scratchDirectory('pki');
let cluster, intermediate;

beforeAll(async () => {
  intermediate = await createAuthority('corporate', { isIntermediate: true });
  const { cert, key } = await intermediate.issue('kube-apiserver', { hosts: ['localhost'] });
  const apiServerFlags = { 'tls-sni-cert-key': `${pki.write('sni.crt', cert)},${pki.write('sni.key', key)}:localhost` };
  cluster = await startControlPlane({ apiServerFlags, isLean: true });
});
afterAll(() => Promise.all([cluster?.stop(), pki.remove()]));

describe('a cluster whose CA file holds only an intermediate', () => {
  const kubeconfigAt = (host) =>
    writeKubeconfig(
      { dir: pki.dir, url: cluster.url.replace('127.0.0.1', host), ca: intermediate.cert },
      cluster.admin,
    );

  test('is reached by the operator', async () => {
    const { objects } = await synthesize(pki, {});
    const replica = await startReplica({ objects, scratch: pki, kubeconfig: kubeconfigAt('localhost'), name: 'sni' });
    onTestFinished(() => replica.stop('SIGKILL'));

    await expect
      .poll(() => replica.lines().find(({ msg }) => msg === 'started'))
      .toMatchObject({ version: manifest.version });
  });

  test('is reached by the command, through the proxy that kubectl would use', async () => {
    const proxy = await startTunnelProxy();
    onTestFinished(() => proxy.stop());
    const kubeconfig = kubeconfigAt(PROXIED_HOST);
    await cluster.kubectl('config', 'set-cluster', 'local', '--tls-server-name=localhost', '--kubeconfig', kubeconfig);
    const run = (NO_PROXY) =>
      keyferryCommand({ kubeconfig }, 'cleanup', { env: { HTTPS_PROXY: proxy.address, NO_PROXY, no_proxy: '' } });

    expect([await run(`${PROXIED_HOST}/8`), proxy.tunnels]).toMatchObject([{ code: 0 }, []]);
    expect(await run('')).toMatchObject({ code: 0 });
    expect(proxy.tunnels).toContain(`${PROXIED_HOST}:${new URL(cluster.url).port}`);
  });
});

describe('an install with one feature', () => {
  async function runWith(features, settings = {}) {
    const keyferry = await installKeyferry(cluster, { install: { features, ...settings } });
    onTestFinished(async () => {
      await keyferry.stop();
      const shared = keyferry.objects.filter(({ kind }) => kind !== 'Namespace');
      await cluster.kubectl('delete', '-f', '-', {
        input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: shared }),
      });
      await keyferry.stopAll('SIGKILL');
    });
    const replica = await keyferry.start();
    await keyferry.leader();
    // A watch or a write that its RBAC lacks would be a warning.
    return { keyferry, complaints: () => replica.lines().filter(({ level }) => level !== 'info') };
  }

  test('without ecr, it serves an empty list and has no CRD', async () => {
    const { complaints } = await runWith({ ecr: false });

    expect(await cluster.api.list(PULL_CREDENTIALS)).toEqual([]);
    expect(await cluster.api.get(CREDENTIALS)).toBeUndefined();
    expect(complaints()).toEqual([]);
  });

  test('without diagnostics, it answers webhooks and has no aggregated API', async () => {
    const { keyferry, complaints } = await runWith({ diagnostics: false });

    expect(await keyferry.isReachable()).toBe(true);
    expect(await cluster.api.get(PULL_CREDENTIALS)).toBeUndefined();
    expect(complaints()).toEqual([]);
  });

  test('with no source of Secrets it has no right to any, and OptIn limits rewriting to labelled namespaces', async () => {
    const { keyferry } = await runWith({ ecr: false, imageRewrite: true }, { rewriteNamespaces: 'OptIn' });
    await cluster.api.create(ruleOf('all', '.', 'mirror.example.com', { namespaceSelector: {} }));
    await cluster.api.create(namespaceOf('in', { 'keyferry.io/rewrite': 'enabled' }));
    await cluster.api.create(namespaceOf('out'));
    const admitted = async (namespace) => imagesOf(await cluster.api.create(podOf(namespace, 'redis')));

    await expect.poll(() => admitted('in')).toEqual(['mirror.example.com/library/redis']);
    await expect.poll(() => admitted('out')).toEqual(['redis']);
    expect(JSON.stringify(keyferry.objects.find(({ kind }) => kind === 'ClusterRole').rules)).not.toContain('secrets');
  });
});

describe('a start that cannot work ends with one line', () => {
  const scratch = scratchDirectory('startup');
  let manifests;
  let runs = 0;

  beforeAll(async () => {
    ({ objects: manifests } = await synthesize(scratch, {}));
  });
  afterAll(() => scratch.remove());

  async function failureOf({ objects = manifests, kubeconfig = cluster.kubeconfig, env }) {
    const replica = await startReplica({ objects, scratch, kubeconfig, env, name: `run-${(runs += 1)}` });
    onTestFinished(() => replica.stop());
    expect(await replica.exited).toBe(1);
    const [{ time: _, error, ...line }, ...others] = replica.lines();
    expect([line, ...others]).toEqual([{ level: 'error', msg: 'cannot go on' }]);
    return error;
  }

  test('wrong settings are all named', async () => {
    expect(await failureOf({ env: { KEYFERRY_FEATURES: 'ecr,nonsense', KEYFERRY_WATCH_SECONDS: '0' } })).toMatch(
      /^failed to read the settings: KEYFERRY_FEATURES: .*"ecr"\|.*"diagnostics".*; KEYFERRY_WATCH_SECONDS: .*>=1$/,
    );
  });

  test.each([
    ['missing', () => `${scratch.dir}/absent`, /no such file.*absent/],
    ['without a context', () => scratch.write('empty', { apiVersion: 'v1', kind: 'Config' }), /no current context/],
    ['not YAML', () => scratch.write('broken', 'users:\n- token: hunter2\n  [}'), /^(?![^]*hunter2)/],
    [
      'for plain HTTP',
      () => writeKubeconfig({ ...cluster, url: cluster.url.replace('https', 'http') }, { token: 'x' }),
      /https server/,
    ],
  ])('a kubeconfig that is %s', async (_, kubeconfig, cause) => {
    const error = await failureOf({ kubeconfig: kubeconfig() });
    expect(error).toMatch(/^failed to load the kubeconfig: .+$/);
    expect(error).toMatch(cause);
  });

  test('a port that is taken', async () => {
    const { port, stop } = await listen(createServer());
    onTestFinished(stop);
    expect(await failureOf({ env: { KEYFERRY_HEALTH_PORT: String(port) } })).toContain(
      `already in use 127.0.0.1:${port}`,
    );
  });

  test('a bundle with one changed bit', async () => {
    const objects = structuredClone(manifests);
    const { binaryData } = objects.find((object) => object.binaryData);
    const part = Buffer.from(binaryData['part-0'], 'base64');
    part[1000] ^= 1;
    binaryData['part-0'] = part.toString('base64');

    expect(await failureOf({ objects })).toMatch(/^failed to load the bundle: its SHA-256 is wrong/);
  });
});
