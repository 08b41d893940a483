import { audienceOf, issuerOf, type RegistryLogin } from '../../api/logins.ts';
import { CLOUD_HOSTS, hostOf, registryKeyOf } from '../../api/registry-hosts.ts';
import { loginsFor } from '../../registry/logins.ts';
import { parseReference } from '../../registry/reference.ts';

/** Whoever gets a token with one of these could log in to that cloud with it. */
const CLOUD_AUDIENCE =
  /^(sts\.amazonaws\.com|pods\.eks\.amazonaws\.com|api:\/\/AzureADTokenExchange.*|(https:)?\/\/iam\.googleapis\.com\/.*|.*\.svc\.id\.goog)$/;

export interface ReviewedLogin {
  readonly login: RegistryLogin;
  readonly registries: string[];
  /** A registry that an earlier login has too. */
  readonly repeated: string | undefined;
  readonly mistake: string | undefined;
}

/** What each of `spec.logins` is for, and why it cannot be used, if so. */
export function reviewLogins(logins: readonly RegistryLogin[]): ReviewedLogin[] {
  const taken = new Set<string>();
  return logins.map((login) => {
    const registries = [...new Set(login.registries?.map(registryKeyOf))];
    const repeated = registries.find((registry) => taken.has(registry));
    for (const registry of registries) taken.add(registry);
    const mistake = repeated ? `an earlier login is for ${repeated} already` : mistakeIn(login, registries);
    return { login, registries, repeated, mistake };
  });
}

/** What the CRD cannot check. */
function mistakeIn(login: RegistryLogin, registries: readonly string[]): string | undefined {
  const [issuer, audience = ''] = [issuerOf(login), audienceOf(login)];
  if (issuer === 'aws' || issuer === 'google' || issuer === 'azure') {
    const { has, example } = CLOUD_HOSTS[issuer];
    const stranger = registries.map(hostOf).find((host) => !has(host));
    if (stranger) return `${stranger} is not a host of ${issuer}, such as ${example}`;
  } else if (CLOUD_AUDIENCE.test(audience)) {
    return `${audience} is a cloud's audience, and goes to that cloud alone; choose another`;
  }
  if (login.verify === undefined) return undefined;
  const image = parseReference(login.verify);
  if (!image) return `verify: ${login.verify} is not an image reference`;
  const isCovered =
    registries.length === 0 ||
    loginsFor(
      image,
      registries.map((registry) => ({ registry })),
    ).length > 0;
  return isCovered ? undefined : `verify: ${login.verify} is in none of its registries`;
}
