import { isIPv4 } from 'node:net';
import { ANY, HTTPS_PORT, parseHostGlob } from '../api/secret-sync-hosts.ts';
import { needsPerson } from '../base/errors.ts';
import { globMatcher } from '../model/selectors.ts';

/** Returns a function that throws for a server outside the setting secretSyncHosts. With no setting, any is allowed. */
export function serverGuard(hosts: readonly string[] = [`${ANY}:${ANY}`]): (server: string) => void {
  const globs = hosts.map(parseHostGlob).map((glob) => ({ ...glob, matches: globMatcher([glob.host]) }));
  return (server) => {
    const url = new URL(server);
    const [host, port] = [url.hostname, url.port || HTTPS_PORT];
    const isListed = globs.some(
      (glob) => [ANY, port].includes(glob.port) && (!glob.isIPv4 || isIPv4(host)) && glob.matches(host),
    );
    if (isListed) return;
    const cause = 'it is not in the setting secretSyncHosts; an administrator can add it';
    throw needsPerson(`connect to ${host}:${port}`, cause, 'HostNotAllowed');
  };
}
