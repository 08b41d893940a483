import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { createServer as createHttpServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import tls from 'node:tls';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { callAws } from '../../operator/aws/calls.ts';
import { requestHandlerFor } from '../../operator/aws/request-handler.ts';
import { HttpClient, SizeBudget } from '../../operator/http/client.ts';
import { proxyFor } from '../../operator/http/proxy.ts';
import { setTrustedCAs, tlsFor } from '../../operator/http/tls.ts';
import { ConnectionPool } from '../../operator/kube/client/connection-pool.ts';
import { loadEndpoint } from '../../operator/kube/client/endpoint.ts';
import { leafClient } from '../../operator/secret-sync/leaf-client.ts';
import { writeKubeconfig } from '../support/cluster/kubeconfig.ts';
import { createAuthority } from '../support/net/certificates.ts';
import { listen } from '../support/net/listen.ts';
import { PROXIED_HOST, startTunnelProxy } from '../support/net/tunnel-proxy.ts';
import { scratchDirectory } from '../support/process/scratch.ts';

const GET = { method: 'GET', path: '/', headers: {}, timeoutMs: 10_000 };

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

async function started(starting) {
  const server = await starting;
  onTestFinished(() => server.stop());
  return server;
}

async function serveTls(address, { hosts = [address], isIntermediate = false, caName = 'outbound' } = {}) {
  const authority = await createAuthority(caName, { isIntermediate });
  const options = { ...(await authority.issue('server', { hosts })), allowHTTP1: true };
  const answer = (_, response) => response.end('{"kind":"Namespace","metadata":{}}');
  return { ...(await started(listen(createSecureServer(options, answer), { address }))), ca: authority.cert };
}

function useProxyVariables(variables) {
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY']) {
    vi.stubEnv(name, variables[name]);
    vi.stubEnv(name.toLowerCase(), undefined);
  }
}

describe.each([
  [
    'the API server',
    (url, ca) => {
      const scratch = scratchDirectory('outbound');
      const kubeconfig = writeKubeconfig({ dir: scratch.dir, url, ca }, { token: 'token' });
      const pool = new ConnectionPool(loadEndpoint({ kubeconfig }));
      onTestFinished(() => (pool.close(), scratch.remove()));
      return pool.send(GET);
    },
  ],
  [
    'a leaf',
    (server, ca) => {
      const runtime = { callOptions: { timeoutMs: 10_000 }, assertLeading() {} };
      const options = { runtime, authorization: async () => undefined, budget: new SizeBudget(1) };
      const type = { group: '', version: 'v1', kind: 'Namespace', plural: 'namespaces' };
      return leafClient({ server, tls: { ca } }, options).client.get(type, { name: 'default' });
    },
  ],
  ['Harbor or a registry', (url, caBundle) => new HttpClient(new URL(url), tlsFor({ caBundle })).send(GET)],
])('TLS to %s', (_, call) => {
  test('trusts a CA file that holds only an intermediate, and no other issuer for that', async () => {
    const { port, ca } = await serveTls('127.0.0.1', { isIntermediate: true });
    const other = await createAuthority('other', { isIntermediate: true });

    await expect(call(`https://127.0.0.1:${port}`, ca)).resolves.toBeDefined();
    await expect(call(`https://127.0.0.1:${port}`, other.cert)).rejects.toThrow(/certificate/);
  });

  test("checks an IPv6 address without Node's own check, which some releases get wrong", async () => {
    vi.spyOn(tls, 'checkServerIdentity').mockReturnValue(new Error('Cert does not contain a DNS name'));
    const [right, wrong] = [await serveTls('::1'), await serveTls('::1', { hosts: ['::2', 'localhost'] })];

    await expect(call(`https://[::1]:${right.port}`, right.ca)).resolves.toBeDefined();
    await expect(call(`https://[::1]:${wrong.port}`, wrong.ca)).rejects.toThrow('is not for ::1');
  });
});

test("trustedCAs count for AWS and beside a server's own caBundle", async () => {
  const [ours, harbor, stranger] = await Promise.all(
    ['ours', 'harbor', 'stranger'].map((caName) => serveTls('127.0.0.1', { caName })),
  );
  const call = ({ port }, trust) => new HttpClient(new URL(`https://127.0.0.1:${port}`), tlsFor(trust)).send(GET);
  await expect(call(ours, {})).rejects.toThrow(/certificate/);

  setTrustedCAs(ours.ca);
  onTestFinished(() => setTrustedCAs(undefined));

  await expect(call(ours, {})).resolves.toMatchObject({ status: 200 });
  for (const server of [ours, harbor])
    await expect(call(server, { caBundle: harbor.ca })).resolves.toMatchObject({ status: 200 });
  await expect(call(stranger, {})).rejects.toThrow(/certificate/);
  const request = { ...GET, protocol: 'https:', hostname: '127.0.0.1', port: ours.port };
  await expect(requestHandlerFor(10_000).handle(request, {})).resolves.toMatchObject({ response: { statusCode: 200 } });
});

describe('proxy variables', () => {
  test.each([
    ['10.0.0.0/8', '10.1.2.3', '11.1.2.3'],
    ['fd00::/8', '[fd12::1]', '[fe12::1]'],
    ['fd00:0::1', '[fd00::1]:6443', '[fd00::2]'],
    ['[fd00::1]:6443', '[fd00::1]:6443', '[fd00::1]'],
    ['10.0.0.1:443', '10.0.0.1', '10.0.0.1:6443'],
    ['corp.test', 'a.b.corp.test', 'notcorp.test'],
    ['other.test, CORP.test', 'corp.test', 'corp.test.example'],
    ['.corp.test', 'a.corp.test', 'corp.test'],
    ['*.corp.test', 'a.corp.test', 'corp.test'],
    ['corp.test:8443', 'a.corp.test:8443', 'a.corp.test'],
    [',:443,10.0.0.0/99,0.1', 'localhost', '10.0.0.1'],
    ['', '127.0.0.2', '128.0.0.1'],
    ['', '[::1]', '[::2]'],
  ])('with NO_PROXY "%s", %s is called directly and %s is not', (NO_PROXY, direct, proxied) => {
    const via = (host) => proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: 'proxy:3128', NO_PROXY })?.href;
    expect([via(direct), via(proxied)]).toEqual([undefined, 'http://proxy:3128/']);
  });

  test('upper case goes first, each scheme has its own variable, and * excludes all', () => {
    const env = { HTTPS_PROXY: 'https://upper', https_proxy: 'lower', http_proxy: 'user:pass@plain' };
    const via = (url, more = {}) => proxyFor(new URL(url), { ...env, ...more })?.href;
    expect([via('https://a.test'), via('http://a.test'), via('https://a.test', { no_proxy: 'b,*' })]).toEqual([
      'https://upper/',
      'http://user:pass@plain/',
      undefined,
    ]);
  });

  test('a proxy with no scheme is used, a CIDR skips it, and SOCKS is refused by name', async () => {
    const proxy = await started(startTunnelProxy());
    const { port, ca } = await serveTls('127.0.0.1', { hosts: [PROXIED_HOST] });
    const call = (variables) => {
      useProxyVariables(variables);
      return new HttpClient(new URL(`https://${PROXIED_HOST}:${port}`), tlsFor({ caBundle: ca })).send(GET);
    };

    await call({ HTTPS_PROXY: proxy.address });
    await call({ HTTPS_PROXY: `http://${proxy.address}`, NO_PROXY: `${PROXIED_HOST}/8` });

    expect(proxy.tunnels).toEqual([`${PROXIED_HOST}:${port}`]);
    await expect(call({ HTTPS_PROXY: `socks5://me:hunter2@${proxy.address}` })).rejects.toThrow(
      /^HTTPS_PROXY is a socks5 proxy, which is not supported; write an http:\/\/ or https:\/\/ one$/,
    );
  });

  test('hold for calls to AWS too', async () => {
    const paths = [];
    const answer = ({ url }, response) => (paths.push(url), response.end('<GetCallerIdentityResponse/>'));
    const { port } = await started(listen(createHttpServer(answer)));
    const endpoint = `http://${PROXIED_HOST}:${port}/`;
    vi.stubEnv('AWS_ENDPOINT_URL_STS', endpoint);
    const call = (variables) => {
      useProxyVariables(variables);
      return callAws({
        action: 'ask who we are',
        region: 'eu-west-1',
        keys: { accessKeyId: 'AKIATEST', secretAccessKey: 'secret' },
        timeoutMs: 10_000,
        client: STSClient,
        send: (client, options) => client.send(new GetCallerIdentityCommand(), options),
      });
    };

    await call({ HTTP_PROXY: `127.0.0.1:${port}` });
    await call({ HTTP_PROXY: `http://127.0.0.1:${port}`, NO_PROXY: `${PROXIED_HOST}/8` });

    expect(paths, 'a proxy is asked for the whole URL').toEqual([endpoint, '/']);
  });
});
