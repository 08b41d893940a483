// The settings' zod refinements and transforms, which values.schema.json cannot express, written again for Helm.
import * as z from 'zod';
import type { Expression, Lazy } from '../../constructs/expressions/expression.ts';
import {
  all,
  any,
  each,
  equals,
  hasItems,
  ifElse,
  isSet,
  join,
  not,
  operator,
  orElse,
  replace,
  toText,
  when,
} from '../../constructs/expressions/operators.ts';
import { CERTS_DIR_HINT, CIDR_HINT } from '../../constructs/setting-fields.ts';
import { settings } from '../../constructs/settings.ts';
import { MAX_TRUSTED_KIB, PEM_MISTAKES } from '../../constructs/trusted-cas.ts';
import { HOST_GLOB_MISTAKES } from '../../operator/api/secret-sync-hosts.ts';

interface Refinement {
  /** Lines that start with the setting's path. */
  readonly mistakes: readonly object[];
  /** For a transform of a top-level setting: what it gives. */
  readonly parsed?: Expression<string>;
}

const matches = operator(
  (text: string, pattern: string) => new RegExp(pattern).test(text),
  (text, pattern) => `regexMatch ${pattern} ${text}`,
);
const findAll = operator(
  (text: string, pattern: string): string[] => text.match(new RegExp(pattern, 'g')) ?? [],
  (text, pattern) => `regexFindAll ${pattern} ${text} -1`,
);
const lower = operator(
  (text: string) => text.toLowerCase(),
  (text) => `lower ${text}`,
);
const isLonger = operator(
  (a: string | readonly string[], b: number) => a.length > b,
  (a, b) => `gt (len ${a}) ${b}`,
);
const count = operator(
  (items: readonly string[]) => items.length,
  (items) => `len ${items}`,
);
const isAmong = operator(
  (text: string, texts: readonly string[]) => texts.includes(text),
  (text, texts) => `has ${text} ${texts}`,
);
/** A template cannot parse a certificate. It can see that its DER is as long as it says, so that no line is lost. */
const isWholeDer = operator(
  (base64: string) => {
    const der = Buffer.from(base64, 'base64');
    return der.toString('hex').startsWith(`3082${(der.length - 4).toString(16).padStart(4, '0')}`);
  },
  (base64) => `hasPrefix (printf "3082%04x" (sub (len (b64dec ${base64})) 4)) (printf "%x" (b64dec ${base64}))`,
);

/** The message of the first test that is true. */
function firstOf(path: Lazy<string>, ...cases: [Lazy<boolean>, string][]): Lazy<string | undefined> {
  return cases.reduceRight<Lazy<string | undefined>>(
    (otherwise, [test, message]) => ifElse<string | undefined>(test, join([path, message], ': '), otherwise),
    undefined,
  );
}

function itemPath(list: string, index: Expression<string>): Expression<string> {
  return join([`${list}[`, toText(index), ']'], '');
}

function trustedCAs(): Refinement {
  const text = orElse<string>(settings.trustedCAs, '');
  const begins = findAll(text, '-----BEGIN [A-Z0-9 ]{1,40}-----');
  const certificates = findAll(text, String.raw`-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]*-----END CERTIFICATE-----`);
  const unspaced = replace(join(certificates, ''), String.raw`\s`, '');
  const lines = join(findAll(unspaced, '-----[A-Z]+-----|[A-Za-z0-9+/=]{1,64}'), '\n');
  const parsed = join([replace(lines, 'CERTIFICATE-----', ' CERTIFICATE-----'), '\n'], '');
  const mistake = firstOf(
    'trustedCAs',
    [matches(text, 'PRIVATE KEY-----'), PEM_MISTAKES.privateKey],
    [not(hasItems(begins)), PEM_MISTAKES.noBlock],
    [isLonger(begins, count(certificates)), 'holds a PEM block that is damaged, or is not a CERTIFICATE'],
    [isLonger(findAll(text, '-----END '), count(begins)), PEM_MISTAKES.noBeginLine],
    [isLonger(parsed, MAX_TRUSTED_KIB * 1024), PEM_MISTAKES.tooLarge],
  );
  const cutShort = each<string, string>(certificates, 'certificate', (certificate) =>
    when(
      not(isWholeDer(replace(certificate, String.raw`-----[A-Z ]+-----|\s`, ''))),
      'trustedCAs: holds a certificate that is cut short or damaged',
    ),
  );
  return { parsed, mistakes: [when<string | undefined>(isSet(settings.trustedCAs), mistake), cutShort] };
}

/** How a URL spells an IPv6 address, for each choice of the groups that are zero. */
const IPV6_FORMS = Array.from({ length: 256 }, (_, bits) => {
  const groups = bits.toString(2).padStart(8, '0').split('');
  return new URL(`https://[${groups.join(':')}]`).hostname;
});
const PORT = '[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]';
const HOST_GLOB = String.raw`^(\[[0-9a-f:.]+\]|[-\w*?]+(\.[-\w*?]+)*\.?)(:(\*|${PORT}))?$`;

function hostGlobMistake(entry: Expression<string>, index: Expression<string>): Lazy<string | undefined> {
  const host = replace(lower(entry), ':[0-9*]+$', '');
  const isIPv4 = matches(host, '^[0-9.*?]+$');
  const ipv6Form = replace(host, '[1-9a-f][0-9a-f]{0,3}', '1');
  const isDottedQuad = matches(replace(host, '[*?]+', '1'), z.regexes.ipv4.source);
  return firstOf(
    itemPath('secretSyncHosts', index),
    [not(matches(lower(entry), HOST_GLOB)), HOST_GLOB_MISTAKES.notAGlob],
    [all(not(isIPv4), matches(host, '[*?][^.]*[.]?$')), HOST_GLOB_MISTAKES.wildLastLabel],
    [all(isIPv4, not(equals(host, '*')), not(isDottedQuad)), HOST_GLOB_MISTAKES.notFourParts],
    [all(matches(host, '^\\['), not(isAmong(ipv6Form, IPV6_FORMS))), 'must be an IPv6 address in its shortest form'],
    [all(not(isIPv4), matches(host, '(^|[.])([0-9]+|0x[0-9a-f]*)[.]?$')), HOST_GLOB_MISTAKES.notAHost],
  );
}

const isPath = matches(settings.certsDir, String.raw`^(/[-\w.@+]+){2,}/?$`);
const isCidr = (text: Expression<string>): Expression<boolean> =>
  any(matches(text, z.regexes.cidrv4.source), matches(text, z.regexes.cidrv6.source));

/** By the path of the schema that has the check. */
export const REFINEMENTS: Readonly<Record<string, Refinement>> = {
  trustedCAs: trustedCAs(),
  certsDir: {
    mistakes: [when(any(not(isPath), matches(settings.certsDir, '/[.][.]?(/|$)')), `certsDir: ${CERTS_DIR_HINT}`)],
  },
  'secretSyncHosts[]': {
    mistakes: [each<string, string>(orElse<string[]>(settings.secretSyncHosts, []), 'host', hostGlobMistake)],
  },
  'networkPolicy.apiServerCidrs[]': {
    mistakes: [
      each<string, string>(settings.networkPolicy.apiServerCidrs, 'cidr', (cidr, index) =>
        firstOf(itemPath('networkPolicy.apiServerCidrs', index), [not(isCidr(cidr)), CIDR_HINT]),
      ),
    ],
  },
};
