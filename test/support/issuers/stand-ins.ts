import { startTunnelProxy } from '../net/tunnel-proxy.ts';
import { scratchDirectory } from '../process/scratch.ts';
import { startFront } from '../registry/front.ts';
import { createArtifactory } from './artifactory.ts';
import { createAzure } from './azure.ts';
import { createGoogle } from './google.ts';
import { createVerifier, subjectOf } from './identity.ts';
import { createPasswordRegistry, DOCKER_HUB, GHCR } from './password-registry.ts';
import { createQuay } from './quay.ts';
import { createTokenExchange } from './token-exchange.ts';
import { createZot } from './zot.ts';

/**
 * Starts a stand-in for each issuer but AWS, under its real host names, and a proxy that leads to those names only.
 * Each has a `login` for a RegistryCredential, an `image` behind it, and the members that service.ts exposes.
 * They check tokens against the keys of `cluster`.
 * `address` and `port` are where they serve, and `proxyAddress` is where the operator finds the proxy.
 */
export async function startIssuers({
  cluster,
  registry,
  namespace = 'keyferry-system',
  address = '127.0.0.1',
  port = 0,
  proxyAddress = '127.0.0.1',
}) {
  const secrets = new Set();
  const context = { verify: createVerifier(cluster), registry, secrets };
  const subject = subjectOf(namespace, 'keyferry-pull');
  const standIns = {
    google: createGoogle(context, subject),
    azure: createAzure(context, subject),
    quay: createQuay(context, subject),
    artifactory: createArtifactory(context, subject),
    tokenExchange: createTokenExchange(context, subject),
    zot: createZot(context, subjectOf(namespace, 'keyferry-token')),
    hub: createPasswordRegistry(context, DOCKER_HUB),
    ghcr: createPasswordRegistry(context, GHCR),
  };
  const all = Object.values(standIns);
  const byHost = new Map(all.flatMap((standIn) => standIn.hosts.map((host) => [host, standIn])));
  const hosts = all.flatMap((standIn) => standIn.hosts);

  function serve(request, response) {
    const standIn = byHost.get(request.headers.host?.replace(/:443$/, ''));
    if (standIn) void standIn.serve(request, response);
    else response.writeHead(421).end();
  }

  const front = await startFront(serve, { hosts, address, port });
  const routes = new Map(hosts.map((host) => [`${host}:443`, { host: address, port: front.port }]));
  const proxy = await startTunnelProxy({ address: proxyAddress, routes });
  const scratch = scratchDirectory('issuers');
  const env = { HTTPS_PROXY: `http://${proxy.address}` };

  return {
    ...standIns,
    all,
    hosts,
    proxy,
    port: front.port,
    ca: front.ca,
    /** The install settings that lead the operator here. */
    install: { env, trustedCAs: front.ca },
    /** The same for any other program that reads these variables. */
    env: { ...env, NODE_EXTRA_CA_CERTS: scratch.write('ca.crt', front.ca) },
    /** Every secret value issued or received so far, to look for where none should be. */
    secrets: () => [...secrets],
    inspect: (password) => all.map((standIn) => standIn.inspect(password)).find(Boolean),
    recover: () => all.forEach((standIn) => standIn.recover()),
    stop: () => Promise.all([proxy.stop(), front.stop(), scratch.remove()]),
  };
}
