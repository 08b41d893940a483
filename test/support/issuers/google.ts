import { oauthRefusal, Refusal, TOKEN_EXCHANGE, tokenType } from './answers.ts';
import { registryOperations } from './gate.ts';
import { createService, route } from './service.ts';

const [STS, IAM] = ['sts.googleapis.com', 'iamcredentials.googleapis.com'];
const HOSTS = ['europe-docker.pkg.dev', 'us-docker.pkg.dev', 'gcr.io'];
const USERNAME = 'oauth2accesstoken';
const CLOUD_PLATFORM = 'https://www.googleapis.com/auth/cloud-platform';
const PROVIDER_AUDIENCE =
  /^\/\/iam\.googleapis\.com\/(projects\/\d+\/locations\/global\/workloadIdentityPools\/[^/]+\/providers\/[^/]+)$/;
const GKE_AUDIENCE = /^identitynamespace:([^:]+\.svc\.id\.goog):https:\/\/container\.googleapis\.com\/v1\/(.+)$/;
const IMPERSONATION_PATH = /^\/v1\/projects\/-\/serviceAccounts\/([^/]+):generateAccessToken$/;

const provider = 'projects/123456789/locations/global/workloadIdentityPools/k8s/providers/prod';
const gkeCluster = 'projects/acme-prod/locations/europe-west1/clusters/prod';
const serviceAccount = 'puller@acme-prod.iam.gserviceaccount.com';

const apiRefusal = (code, status, message) => new Refusal(status, code, { error: { code, message, status } });

/** Google's STS, impersonation and Artifact Registry. An identity is a provider, a GKE cluster or an account's email. */
export function createGoogle(context, subject) {
  const identities = [provider, gkeCluster, serviceAccount];
  const service = createService(context, { identities, subject, tokenLife: 3_600_000 });
  const issue = (login) => service.admit(service.secret(`ya29.${service.secret()}`), { username: USERNAME, ...login });

  async function exchange(request) {
    const { form, headers, omitsExpiry } = request;
    if (headers.authorization) throw oauthRefusal('invalid_request', 'The request must not be authenticated.');
    if (form.grant_type !== TOKEN_EXCHANGE) throw oauthRefusal('unsupported_grant_type', 'Invalid "grant_type".');
    if (form.requested_token_type !== tokenType('access_token'))
      throw oauthRefusal('invalid_request', 'Invalid value for "requested_token_type".');
    if (![tokenType('jwt'), tokenType('id_token')].includes(form.subject_token_type))
      throw oauthRefusal('invalid_request', 'Invalid value for "subject_token_type".');
    if (!form.scope) throw oauthRefusal('invalid_request', 'Scope(s) must be provided.');

    const { claims, flaw } = await service.identify(request, form.subject_token, targetOf(form.audience));
    if (flaw === 'subject')
      throw oauthRefusal('unauthorized_client', 'The given credential is rejected by the attribute condition.');
    if (flaw) throw oauthRefusal('invalid_grant', `The ID Token is not accepted: ${flaw}.`);

    // A federated token ends with the token that it was given for.
    const life = Math.min(service.life(), claims.exp * 1000 - service.now());
    return {
      access_token: issue({ subject: claims.sub, scopes: form.scope.split(' '), expiresAt: service.now() + life }),
      issued_token_type: tokenType('access_token'),
      token_type: 'Bearer',
      expires_in: omitsExpiry ? undefined : Math.floor(life / 1000),
    };
  }

  function targetOf(audience = '') {
    const [, pool, cluster] = GKE_AUDIENCE.exec(audience) ?? [];
    const identity = cluster ?? PROVIDER_AUDIENCE.exec(audience)?.[1];
    if (!identity) throw oauthRefusal('invalid_request', 'Invalid value for "audience".');
    if (!service.trusts.has(identity) || (pool && pool !== `${cluster.split('/')[1]}.svc.id.goog`))
      throw oauthRefusal('invalid_target', 'The target service indicated by the "audience" parameters is invalid.');
    return { identity, audience: pool ?? [audience, `https:${audience}`] };
  }

  function impersonate({ path, bearer, json, call, omitsExpiry }) {
    const email = decodeURIComponent(IMPERSONATION_PATH.exec(path)[1]);
    const caller = service.inspect(bearer);
    Object.assign(call, { identity: email, subject: caller?.subject });
    if (!caller?.valid) throw apiRefusal(401, 'UNAUTHENTICATED', 'Request had invalid authentication credentials.');
    if (!caller.scopes.some((scope) => [CLOUD_PLATFORM, 'https://www.googleapis.com/auth/iam'].includes(scope)))
      throw apiRefusal(403, 'PERMISSION_DENIED', 'Request had insufficient authentication scopes.');
    if (!Array.isArray(json?.scope) || json.scope.length === 0 || !/^\d+s$/.test(json.lifetime ?? '3600s'))
      throw apiRefusal(400, 'INVALID_ARGUMENT', 'Request contains an invalid argument.');
    if (!service.trusts.get(email)?.includes(caller.subject)) {
      const message = "Permission 'iam.serviceAccounts.getAccessToken' denied on resource (or it may not exist).";
      throw apiRefusal(403, 'PERMISSION_DENIED', message);
    }
    const expiresAt = service.now() + Math.min(service.life(), parseInt(json.lifetime ?? '3600s') * 1000);
    return {
      accessToken: issue({ subject: caller.subject, serviceAccount: email, scopes: json.scope, expiresAt }),
      expireTime: omitsExpiry ? undefined : new Date(expiresAt).toISOString().replace(/\.\d+/, ''),
    };
  }

  return service.expose(
    {
      exchange: { serves: route('POST', STS, '/v1/token'), answer: exchange },
      impersonate: { serves: route('POST', IAM, IMPERSONATION_PATH), answer: impersonate },
      ...registryOperations(service, { hosts: HOSTS, realm: '/v2/token' }),
    },
    {
      host: HOSTS[0],
      hosts: [...HOSTS, STS, IAM],
      login: { registries: [HOSTS[0]], google: { provider } },
      provider,
      gkeCluster,
      serviceAccount,
    },
  );
}
