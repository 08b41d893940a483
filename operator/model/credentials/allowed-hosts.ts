import type { TenantRegistries } from '../../api/image-pull-secret.ts';
import { audienceOf, issuerOf, type RegistryLogin } from '../../api/logins.ts';
import { withoutDefaultPort } from '../../api/registry-hosts.ts';
import { recipientsOf } from '../../api/tenant-hosts.ts';
import { needsPerson, type OperatorError } from '../../base/errors.ts';
import { parseReference } from '../../registry/reference.ts';

/** The setting tenantRegistries. Without it, a tenant could have a token of its choice sent to an address of its choice. */
export class AllowedHosts {
  readonly #entries: Map<string, TenantRegistries>;

  constructor(entries: TenantRegistries) {
    this.#entries = Map.groupBy(entries, ({ host }) => withoutDefaultPort(host));
  }

  /** Fills in an audience that was left out. */
  withAudience(login: RegistryLogin): RegistryLogin {
    const [issuer, [host]] = [issuerOf(login), recipientsOf(login)];
    if (host === undefined || audienceOf(login) !== '') return login;
    return { ...login, [issuer]: { ...login[issuer], audience: this.#audiencesOf(host)[0] ?? '' } };
  }

  refusalOf(login: RegistryLogin, action: string): OperatorError | undefined {
    const recipients = recipientsOf(login);
    const verified = login.verify === undefined ? [] : (parseReference(login.verify)?.host ?? []);
    const unlisted = recipients.concat(verified).find((host) => !this.#has(host));
    if (unlisted !== undefined) return needsPerson(action, notListed(unlisted), 'HostNotAllowed');

    const audience = audienceOf(login) ?? '';
    const host = recipients.find((one) => !this.#audiencesOf(one).includes(audience));
    if (host === undefined) return undefined;
    const allowed = this.#audiencesOf(host).map((one) => `"${one}"`);
    const cause =
      allowed.length > 0
        ? `the setting tenantRegistries gives ${host} the audience ${allowed.join(' or ')}, and not "${audience}"`
        : `the setting tenantRegistries gives ${host} no audience; an administrator can add one`;
    return needsPerson(action, cause, 'AudienceRefused');
  }

  whyNotListed(host: string): string | undefined {
    return this.#has(host) ? undefined : notListed(host);
  }

  #has(host: string): boolean {
    return this.#entries.has(withoutDefaultPort(host));
  }

  #audiencesOf(host: string): string[] {
    return this.#entries.get(withoutDefaultPort(host))?.flatMap(({ audience }) => audience ?? []) ?? [];
  }
}

function notListed(host: string): string {
  return `${host} is not in the setting tenantRegistries; an administrator can add it`;
}
