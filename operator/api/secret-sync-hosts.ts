import * as z from 'zod';

export const ANY = '*';
export const HTTPS_PORT = '443';

export interface HostGlob {
  /** In lower case. */
  readonly host: string;
  readonly port: string;
  /** Such a glob matches no name: anyone with a domain can have `10.0.0.example.com`. */
  readonly isIPv4: boolean;
}

export function parseHostGlob(entry: string): HostGlob {
  const [, host = '', port = HTTPS_PORT] = /^(\[[^\]]*\]|[^:]*)(?::(.*))?$/s.exec(entry.toLowerCase()) ?? [];
  return { host, port, isIPv4: host !== ANY && /^[\d.*?]+$/.test(host) };
}

export const HOST_GLOB_MISTAKES = {
  notAGlob: 'must be host[:port] with no scheme, path or CIDR, such as *.example.com:6443, 10.0.*.*:* or [fd00::1]',
  wildLastLabel: "must have no wildcard in its last label, where it would match anyone's domain",
  notFourParts: 'must have four parts from 0 to 255, such as 10.0.*.*',
  notAHost: 'must be a host name or an IP address',
};

/** Servers are compared as a URL spells them, so any other spelling would match nothing. */
function mistakeIn(entry: string): string | undefined {
  const { host, port, isIPv4 } = parseHostGlob(entry);
  const isPort = port === ANY || (/^[1-9]\d*$/.test(port) && Number(port) <= 65_535);
  if (!isPort || !/^(\[[\da-f:.]+\]|[-\w*?]+(\.[-\w*?]+)*\.?)$/.test(host)) return HOST_GLOB_MISTAKES.notAGlob;
  if (host === ANY) return undefined;
  if (!isIPv4 && /[*?][^.]*\.?$/.test(host)) return HOST_GLOB_MISTAKES.wildLastLabel;
  const example = host.replaceAll(/[*?]+/g, isIPv4 ? '1' : 'x');
  const dialled = URL.parse(`https://${example}`)?.hostname;
  if (dialled === example) return undefined;
  if (isIPv4) return HOST_GLOB_MISTAKES.notFourParts;
  return dialled ? `must be written as ${dialled}` : HOST_GLOB_MISTAKES.notAHost;
}

/** Where a SecretSync may connect. */
export const secretSyncHosts = z
  .array(
    z
      .string()
      .max(260)
      .superRefine((entry, context) => {
        const mistake = mistakeIn(entry);
        if (mistake) context.addIssue(mistake);
      }),
  )
  .max(256);
