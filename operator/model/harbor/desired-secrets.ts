import { harborSecretName, hostOf, hostsOf } from '../../api/harbor-syntax.ts';
import type { Login } from '../../registry/logins.ts';
import type { DesiredSecret } from '../desired-secret.ts';
import type { Owner } from '../owner.ts';
import { pullSecretContent } from '../secret-content.ts';
import { globMatcher } from '../selectors.ts';
import type { Served } from './assignment.ts';
import { type Keyring, type RobotLogin, loginOf, missingProxyProjects, rejectionOf } from './keyring.ts';
import { proxyProjectsOf } from './server.ts';

/** The Secret of a served namespace. Its name is known before Harbor has answered, so accounts are born with it. */
export function desiredSecretsFor(
  owner: Owner,
  { server, need, accounts, namespaceUid }: Served,
  own: Keyring | undefined,
  shared: Keyring | undefined,
): DesiredSecret[] {
  if (need?.is === 'supplied' && rejectionOf(own, need)) return [];
  const proxyProjects = proxyProjectsOf(server.spec);
  const login = need && loginOf(own, need, namespaceUid);
  const proxyLogins = shared?.logins.filter(({ project }) => proxyProjects.includes(project)) ?? [];
  const [currentHost, spellings] = [hostOf(server.spec), hostsOf(server.spec)];
  const spellingsOf = (host: string): string[] => (host === currentHost ? spellings : [host]);
  const missing = missingProxyProjects(shared, proxyProjects).flatMap((project) =>
    spellings.map((host) => proxyKey(host, project)),
  );
  const logins = [
    // The bare host, since tools other than kubelet know no other key.
    ...(login ? spellingsOf(login.host).map((host) => entryFor(host, login)) : []),
    ...proxyLogins.flatMap((held) =>
      spellingsOf(held.host).map((host) => entryFor(proxyKey(host, held.project), held)),
    ),
  ];
  // A proxy cache that fails holds up nothing. Without the namespace's own login, its Secret is left as it is.
  const isDeliverable = need ? login !== undefined : logins.length > 0 || missing.length === 0;
  const content = isDeliverable ? pullSecretContent(logins, missing) : undefined;
  // Built for each question: a matcher kept for each of thousands of namespaces would cost more.
  const attachesTo = (account: string): boolean => globMatcher(accounts)(account);
  return [{ owner, since: server.metadata.creationTimestamp, name: harborSecretName(owner.name), content, attachesTo }];
}

/** kubelet matches a path as a plain prefix: without the last slash, `hub` would match `hub-eu` too. */
function proxyKey(host: string, project: string): string {
  return `${host}/${project}/`;
}

function entryFor(registry: string, { name, password, expiresAt }: RobotLogin): Login {
  return { registry, username: name, password, expiresAt };
}
