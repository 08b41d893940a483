import { listedRefusal } from './answers.ts';
import { route } from './service.ts';

const TOKEN_SECONDS = 300;
const REPOSITORY_PATH = /^\/v2\/(.+)\/(?:manifests|blobs|tags|referrers)\//;

/**
 * The operations of a registry with token authentication: `login` at the realm, and `pull`.
 * `realm` is a path on the registry's own host, or a URL. `find` gives what is known of a request's password.
 */
export function registryOperations(service, { hosts, realm, serviceName, find }) {
  const tokens = new Map();
  const realmOf = (host) => new URL(realm, `https://${host}`);
  const realmHosts = hosts.map((host) => realmOf(host).host);
  const realmPath = realmOf(hosts[0]).pathname;

  async function authenticate(request) {
    const { username, password } = request.basic;
    const login = find ? await find(request) : service.inspect(password);
    Object.assign(request.call, { username, subject: login?.subject });
    if (login?.valid && (login.username ?? username) === username) return login;
    const outcome = login?.valid === false ? 'expired' : 'unknown';
    throw listedRefusal(401, 'UNAUTHORIZED', 'incorrect username or password', { outcome });
  }

  /** Anybody gets a token, but without a login it allows only `public/`. No token outlives its login. */
  async function issueToken(request, scopes) {
    const login = request.basic && (await authenticate(request));
    const token = service.secret();
    tokens.set(token, {
      subject: login?.subject,
      repositories: login ? scopes.map((scope) => /^repository:(.+):(?:.*,)?pull(?:,.*)?$/.exec(scope)?.[1]) : [],
      isAnonymous: !login,
      expiresAt: Math.min(service.now() + TOKEN_SECONDS * 1000, login?.expiresAt ?? Infinity),
    });
    return { token, access_token: token, expires_in: TOKEN_SECONDS, issued_at: new Date().toISOString() };
  }

  return {
    login: {
      serves: (request) => ['GET', 'POST'].some((method) => route(method, realmHosts, realmPath)(request)),
      answer({ method, query, form, ...request }) {
        const asked = method === 'GET' ? query.get('service') : form.service;
        if (asked !== (serviceName ?? request.host)) throw listedRefusal(400, 'INVALID_REQUEST', 'unknown service');
        if (method === 'GET') return issueToken(request, query.getAll('scope'));
        // containerd tries the OAuth 2 password grant first.
        const basic = form.grant_type === 'password' ? { username: form.username, password: form.password } : undefined;
        return issueToken({ ...request, basic }, form.scope?.split(' ') ?? []);
      },
    },

    pull: {
      serves: (request) => ['GET', 'HEAD'].some((method) => route(method, hosts, /^\/v2\//)(request)),
      answer({ host, path, bearer, call }) {
        const token = tokens.get(bearer);
        const repository = REPOSITORY_PATH.exec(path)?.[1];
        const isLive = token?.expiresAt > service.now();
        call.subject = token?.subject;
        if (isLive && repository?.startsWith('public/')) return;
        if (isLive && (repository ? token.repositories.includes(repository) : !token.isAnonymous)) return;

        const challenge = [
          `Bearer realm="${realmOf(host).href}",service="${serviceName ?? host}"`,
          repository && `scope="repository:${repository}:pull"`,
          isLive && 'error="insufficient_scope"',
        ];
        throw listedRefusal(401, 'UNAUTHORIZED', 'authentication required', {
          outcome: isLive ? 'denied' : 'challenged',
          headers: { 'www-authenticate': challenge.filter(Boolean).join(',') },
        });
      },
    },
  };
}
