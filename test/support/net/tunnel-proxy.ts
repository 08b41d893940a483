import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { listen } from './listen.ts';

/** Reaches this machine, and is not among the loopback addresses that skip a proxy. */
export const PROXIED_HOST = '0.0.0.0';

/**
 * An HTTP proxy that leads every CONNECT to that port on loopback. `tunnels` has what each one asked for.
 * With `routes`, a Map from `name:port` to `{ host, port }`, it leads to those and refuses all others.
 */
export async function startTunnelProxy({ address = '127.0.0.1', routes } = {}) {
  const tunnels = [];
  const server = createServer().on('connect', ({ url }, client) => {
    tunnels.push(url);
    const target = routes ? routes.get(url) : { host: '127.0.0.1', port: Number(url.split(':').at(-1)) };
    if (!target) return void client.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(target), client, () => {});
  });
  const listening = await listen(server, { address });
  return { ...listening, address: `${address}:${listening.port}`, tunnels, routes };
}
