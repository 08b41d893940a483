import { join } from 'node:path';
import { attempt } from '../process/run.ts';
import { scratchDirectory } from '../process/scratch.ts';

/**
 * Pulls `team/app:1` through a front with a real OCI client, for where there is no node.
 * The front's name does not resolve here, so its entry in a pull Secret's `auths` is offered to its address.
 * A front with a `proxyUrl` is reached by name through that.
 */
export async function pullWithCrane(front, image, { auths = {} } = {}) {
  const scratch = scratchDirectory('crane');
  try {
    const { host, endpoint = host, proxyUrl } = front;
    scratch.write('config.json', { auths: { ...auths, [endpoint]: auths[host] } });
    const proxy = proxyUrl && { HTTPS_PROXY: proxyUrl, HTTP_PROXY: proxyUrl, NO_PROXY: 'localhost' };
    const { code, stderr } = await attempt('crane', ['pull', `${endpoint}/${image}`, join(scratch.dir, 'out')], {
      env: { DOCKER_CONFIG: scratch.dir, SSL_CERT_FILE: scratch.write('ca.crt', front.ca), ...proxy },
    });
    return { pulled: code === 0, message: stderr.trim() };
  } finally {
    await scratch.remove();
  }
}
