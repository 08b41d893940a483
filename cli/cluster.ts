import { type Command, InvalidArgumentError } from 'commander';
import { namespaceName } from '../operator/api/fields.ts';
import { asOperatorError } from '../operator/base/errors.ts';
import { HttpClient, type HttpResponse } from '../operator/http/client.ts';
import { parseProxy } from '../operator/http/proxy.ts';
import { Client } from '../operator/kube/client/client.ts';
import type { ApiRequest, ApiResponse } from '../operator/kube/client/connection-pool.ts';
import { type KubeconfigChoice, loadEndpoint } from '../operator/kube/client/endpoint.ts';
import type { StringMap } from '../operator/model/objects.ts';

export interface Cluster {
  readonly client: Client;
  readonly server: string;
  /** The one that was asked for, or else the context's. */
  readonly namespace: string;
  /** Reads a path of the API server that is no resource. */
  readonly getPath: (path: string, headers?: StringMap) => Promise<HttpResponse>;
}

export function withClusterOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: KUBECONFIG, or ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context (default: the current one)");
}

export interface ClusterOptions extends KubeconfigChoice {
  readonly namespace?: string;
}

export function withNamespaceOption(command: Command): Command {
  return withClusterOptions(command).option(
    '-n, --namespace <name>',
    "the namespace (default: the context's)",
    parseNamespace,
  );
}

export function parseNamespace(name: string): string {
  if (namespaceName.safeParse(name).success) return name;
  throw new InvalidArgumentError('It must be the name of a namespace.');
}

export async function withCluster(choice: ClusterOptions, work: (cluster: Cluster) => Promise<void>): Promise<void> {
  const endpoint = loadEndpoint(choice);
  const { server, proxyUrl } = endpoint;
  const proxy = proxyUrl ? parseProxy(proxyUrl, "the kubeconfig's proxy-url") : undefined;
  // HTTP/1.1 and the usual proxy variables, since a proxy may be between the user and the cluster.
  const http = new HttpClient(server, { ...(await endpoint.access()).tls, proxy });
  const prefix = server.pathname.replace(/\/$/, '');
  async function send({ method, path, headers, body, timeoutMs }: ApiRequest): Promise<ApiResponse> {
    const all = { ...(await endpoint.access()).headers, ...headers };
    const request = { method, path: prefix + path, headers: all, body };
    const timeout = new AbortController();
    const deadline = setTimeout(() => timeout.abort(), timeoutMs).unref();
    const response = await http.open({ ...request, signal: timeout.signal }).catch((error: unknown) => {
      throw timeout.signal.aborted ? new Error(`no answer within ${timeoutMs / 1000} s`) : error;
    });
    response.once('close', () => clearTimeout(deadline));
    return { status: response.statusCode ?? 0, body: response, extendDeadline: () => deadline.refresh() };
  }
  async function getPath(path: string, added?: StringMap): Promise<HttpResponse> {
    const headers = { ...(await endpoint.access()).headers, ...added };
    return http.send({ method: 'GET', path: prefix + path, headers }).catch((error: unknown) => {
      throw asOperatorError(error, `read ${path}`);
    });
  }
  await work({
    getPath,
    client: new Client({ send }, { wholePageBytes: 4 * 2 ** 20 }),
    server: server.origin,
    namespace: choice.namespace ?? endpoint.namespace,
  });
}
