// What is accepted as written, and is probably not meant.
import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { whyNoNamespaceMatches } from '../operator/api/fields.ts';
import { DOCKER_HUB, hostOf, registryKeyOf, withoutDefaultPort } from '../operator/api/registry-hosts.ts';
import { recipientsOf } from '../operator/api/tenant-hosts.ts';
import type { TenantRegistry } from './generated/props.ts';
import type { ImagePullSecretSpec, RegistryCredentialSpec } from './generated/specs.ts';

export type Warn = (message: string) => void;

const CONTEXT_KEY = 'keyferry:warn';
const NAMESPACE_LISTS = ['namespaces', 'excludeNamespaces'] as const;
const USUAL_API_AUDIENCE = /^(https:\/\/)?kubernetes\.default(\.svc(\.cluster\.local)?)?$/;

type WrittenLogin = RegistryCredentialSpec['logins'][number];

/** Sends the warnings of an app that is still empty somewhere other than standard error. */
export function redirectWarnings(app: Construct, warn: Warn): void {
  app.node.setContext(CONTEXT_KEY, warn);
}

/** `spec` has been checked already. */
export function warnAboutSpec(scope: Construct, subject: string, spec: unknown): void {
  const warn = warnOf(scope);
  for (const field of NAMESPACE_LISTS) {
    const entries = (spec as Partial<Record<string, string[]>>)[field] ?? [];
    for (const [index, entry] of entries.entries()) {
      const why = whyNoNamespaceMatches(entry);
      if (why) warn(`${subject}: spec.${field}[${index}]: ${why}`);
    }
  }
  const { logins = [] } = spec as Partial<RegistryCredentialSpec>;
  for (const [index, login] of logins.entries()) {
    for (const warning of loginWarnings(login, logins.slice(0, index)))
      warn(`${subject}: spec.logins[${index}].${warning}`);
  }
}

/** Of an ImagePullSecret, beside the setting tenantRegistries of the same config. */
export function warnAboutUnlistedHosts(
  resource: ApiObject,
  { logins }: ImagePullSecretSpec,
  listed: readonly TenantRegistry[],
): void {
  const hosts = new Set(listed.map(({ host }) => withoutDefaultPort(host)));
  for (const [index, login] of logins.entries()) {
    const called = new Set([
      ...recipientsOf(login),
      ...(login.verify === undefined ? [] : [hostOfImage(login.verify)]),
    ]);
    for (const host of [...called].filter((one) => !hosts.has(withoutDefaultPort(one))))
      warnOf(resource)(
        `${resource.kind} ${resource.name}: spec.logins[${index}]: ${host} is not in install.tenantRegistries, so the operator will refuse this login`,
      );
  }
}

function warnOf(scope: Construct): Warn {
  return (scope.node.tryGetContext(CONTEXT_KEY) as Warn | undefined) ?? printWarning;
}

/** Each starts with the path of its field. */
function* loginWarnings(login: WrittenLogin, earlier: readonly WrittenLogin[]): Iterable<string> {
  const { registries = [], verify, tokenExchange } = login;
  for (const [index, key] of registries.map(registryKeyOf).entries()) {
    const other = earlier.findIndex((one) => one.registries?.map(registryKeyOf).includes(key));
    if (other >= 0)
      yield `registries[${index}]: ${key} is in logins[${other}] too, and a pull Secret holds one login for it; remove one, or tell them apart by a path`;
  }
  if (verify !== undefined && registries.length > 0 && !registries.map(hostOf).includes(hostOfImage(verify)))
    yield `verify: the image is on ${hostOfImage(verify)}, which is not among this login's registries`;
  for (const issuer of ['quay', 'artifactory', 'tokenExchange', 'serviceAccountToken'] as const) {
    if (USUAL_API_AUDIENCE.test(login[issuer]?.audience ?? ''))
      yield `${issuer}.audience: most API servers accept it, and the operator refuses one that does; use one that only the other side knows`;
  }
  if (tokenExchange?.parameters?.client_secret !== undefined)
    yield 'tokenExchange.parameters.client_secret: whoever may read the resource sees it; use clientSecretRef';
}

function hostOfImage(image: string): string {
  return /^([^/]*[.:][^/]*|localhost)\//.test(image) ? hostOf(image) : DOCKER_HUB;
}

function printWarning(message: string): void {
  console.warn(`Warning: ${message}`);
}
