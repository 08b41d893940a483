import { ARGO_SECRET_TYPE } from '../../api/names.ts';
import { DOCKER_HUB, DOCKER_HUB_API, hostOf } from '../../api/registry-hosts.ts';
import { digestOf } from '../../base/text.ts';
import type { Login } from '../../registry/logins.ts';
import type { StringMap } from '../objects.ts';
import { secretContent, type SecretContent } from '../secret-content.ts';

/** One of the Secrets by which Argo CD logs in to a registry. */
export interface ArgoSecret {
  readonly name: string;
  readonly contentFor: (login: Login) => SecretContent;
}

/** It is known before there is a token, and so may have no registry to go by. */
export function argoNameForEcr(resource: string, scope: string, registry = ''): string {
  return `keyferry-ecr-${scope}-${digestOf([resource, registry]).slice(0, 10)}`;
}

export function argoNameForRegistry(resource: string, registry: string): string {
  const readable = registry.toLowerCase().replaceAll(/[^a-z0-9]+/g, '-');
  return `keyferry-${readable.slice(0, 40)}-${digestOf([resource, registry]).slice(0, 10)}`;
}

/** `registry` is undefined if only the token tells. Argo CD knows no globs, and charts name Docker Hub in two ways. */
export function argoSecretsNamed(name: string, registry = ''): ArgoSecret[] {
  if (registry.includes('*')) return [];
  const forms = formsFor(name, registry);
  if (hostOf(registry) !== DOCKER_HUB) return forms;
  const byApiHost = formsFor(`${name}-api`, registry).map((form): ArgoSecret => ({
    name: form.name,
    contentFor: (login) => form.contentFor({ ...login, registry: login.registry.replace(DOCKER_HUB, DOCKER_HUB_API) }),
  }));
  return [...forms, ...byApiHost];
}

/**
 * Argo CD matches `repo-creds` by plain prefix, so a bare host needs a slash, or a longer host would get the login too.
 * A `repository` then serves the bare address. With `enableOCI` or the type `oci`, it too would match a chart's dependencies
 * by prefix, in both directions. A Helm source needs neither: Argo CD takes a URL with no scheme for OCI.
 */
function formsFor(name: string, registry: string): ArgoSecret[] {
  const form = (suffix: string, secretType: string, fieldsFor: (url: string) => StringMap): ArgoSecret => ({
    name: name + suffix,
    contentFor: (login) => argoContent(secretType, login, fieldsFor(login.registry)),
  });
  const hasPath = registry.includes('/');
  const end = hasPath ? '' : '/';
  return [
    form('', 'repo-creds', (url) => ({ type: 'helm', url: url + end, enableOCI: 'true' })),
    ...(hasPath ? [] : [form('-root', 'repository', (url) => ({ type: 'helm', url, name: url }))]),
    form('-oci', 'repo-creds', (url) => ({ type: 'oci', url: `oci://${url}${end}` })),
  ];
}

function argoContent(secretType: string, login: Login, fields: StringMap): SecretContent {
  const { username, password } = login;
  const text = { ...fields, username, password };
  return secretContent('Opaque', () => text, [login], { labels: { [ARGO_SECRET_TYPE]: secretType } });
}
