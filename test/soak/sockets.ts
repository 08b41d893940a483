import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { DEFAULT_PORT } from '../../operator/api/settings.ts';

const ESTABLISHED = '01';

/**
 * The sockets that a replica holds. The API server keeps as many connections to it as its largest burst
 * needed, so one of those counts only once the API server has closed it.
 */
export function countSockets(pid) {
  const ofApiServer = ['tcp', 'tcp6']
    .flatMap((table) => readFileSync(`/proc/${pid}/net/${table}`, 'utf8').split('\n'))
    .map((row) => row.trim().split(/ +/))
    .filter(([, local, , state]) => state === ESTABLISHED && Number.parseInt(local.split(':')[1], 16) === DEFAULT_PORT)
    .map((columns) => `socket:[${columns[9]}]`);
  return readdirSync(`/proc/${pid}/fd`)
    .map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`))
    .filter((target) => target.startsWith('socket:') && !ofApiServer.includes(target)).length;
}
