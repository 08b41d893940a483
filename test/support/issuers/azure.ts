import { randomUUID } from 'node:crypto';
import { listedRefusal, Refusal } from './answers.ts';
import { registryOperations } from './gate.ts';
import { createService, route } from './service.ts';

const AUDIENCE = 'api://AzureADTokenExchange';
/** Each cloud's Entra host, with the audiences that it takes and the domain of its registries. */
const CLOUDS = {
  'login.microsoftonline.com': { audience: [AUDIENCE], domain: '.azurecr.io' },
  'login.chinacloudapi.cn': { audience: [AUDIENCE, `${AUDIENCE}China`], domain: '.azurecr.cn' },
  'login.microsoftonline.us': { audience: [AUDIENCE, `${AUDIENCE}USGov`], domain: '.azurecr.us' },
};
const GEO_HOST = 'acme.westeurope.geo.azurecr.io';
const HOSTS = ['acme.azurecr.io', GEO_HOST, 'other.azurecr.io', 'acme.azurecr.cn', 'acme.azurecr.us'];
const SCOPE = 'https://containerregistry.azure.net/.default';
const USERNAME = '00000000-0000-0000-0000-000000000000';
const FLAWS = {
  malformed: [50027, 'JWT token is invalid or malformed.'],
  signature: [700027, 'Client assertion failed signature validation.'],
  expired: [700024, 'Client assertion is not within its valid time range.'],
  issuer: [700211, 'No matching federated identity record found for presented assertion issuer.'],
  audience: [700212, 'No matching federated identity record found for presented assertion audience.'],
  subject: [700213, 'No matching federated identity record found for presented assertion subject.'],
};

const tenantId = '409520d4-8100-4d1d-ad47-72432ddcc120';
const clientId = '6731de76-14a6-49ae-97bc-6eba6914391e';

/** A geo-replica's host belongs to the registry of the same name. */
const registryOf = (host) => host.replace(/\.[^.]+\.geo\./, '.');

function entraRefusal(status, error, code, text) {
  const ids = { trace_id: randomUUID(), correlation_id: randomUUID(), timestamp: new Date().toISOString() };
  const trailer = `Trace ID: ${ids.trace_id}\r\nCorrelation ID: ${ids.correlation_id}\r\nTimestamp: ${ids.timestamp}`;
  const body = { error, error_description: `AADSTS${code}: ${text}\r\n${trailer}`, error_codes: [code], ...ids };
  return new Refusal(`AADSTS${code}`, status, body);
}

/** Entra and ACR. An identity is a client id. A password is good for one registry and its geo-replicas. */
export function createAzure(context, subject) {
  const service = createService(context, { identities: [clientId], subject, tokenLife: 10_800_000 });
  const accessTokens = new Map();

  async function entra(request) {
    const { form, host, path } = request;
    if (path.split('/')[1] !== tenantId) throw entraRefusal(400, 'invalid_request', 90002, 'Tenant not found.');
    if (form.grant_type !== 'client_credentials')
      throw entraRefusal(400, 'unsupported_grant_type', 70003, 'The app requested an unsupported grant type.');
    if (!service.trusts.has(form.client_id))
      throw entraRefusal(400, 'unauthorized_client', 700016, 'Application was not found in the directory.');
    if (form.client_assertion_type !== 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer')
      throw entraRefusal(401, 'invalid_client', 7000216, "'client_assertion' or 'client_secret' is required.");
    if (!form.scope?.endsWith('/.default'))
      throw entraRefusal(400, 'invalid_scope', 1002012, 'The provided value for scope is not valid.');

    const { audience, domain } = CLOUDS[host];
    const expected = { audience, identity: form.client_id };
    const { claims, flaw } = await service.identify(request, form.client_assertion, expected);
    if (flaw) throw entraRefusal(401, 'invalid_client', ...FLAWS[flaw]);
    const token = service.jwt({ tid: tenantId, appid: form.client_id, exp: Math.floor(service.now() / 1000) + 3599 });
    accessTokens.set(token, { subject: claims.sub, scope: form.scope, domain });
    return { token_type: 'Bearer', expires_in: 3599, ext_expires_in: 3599, access_token: token };
  }

  function exchange({ form, host, call, omitsExpiry }) {
    if (form.grant_type !== 'access_token' || registryOf(form.service ?? '') !== registryOf(host))
      throw listedRefusal(400, 'REQUEST_BODY_INVALID', 'The request body is invalid.');
    const caller = accessTokens.get(form.access_token);
    call.subject = caller?.subject;
    // As a registry does that has been told to refuse tokens meant for Resource Manager.
    if (caller?.scope !== SCOPE || !host.endsWith(caller.domain) || (form.tenant ?? tenantId) !== tenantId)
      throw listedRefusal(401, 'UNAUTHORIZED', 'authentication required');

    const exp = Math.ceil((service.now() + service.life()) / 1000);
    const registry = registryOf(host);
    const claims = { iss: 'Azure Container Registry', aud: registry, grant_type: 'refresh_token', tenant: tenantId };
    const token = service.jwt({ ...claims, exp: omitsExpiry ? undefined : exp });
    service.admit(token, { username: USERNAME, subject: caller.subject, registry, expiresAt: exp * 1000 });
    return { refresh_token: token };
  }

  function find({ basic, host }) {
    const login = service.inspect(basic.password);
    return login?.registry === registryOf(host) ? login : undefined;
  }

  return service.expose(
    {
      entra: { serves: route('POST', Object.keys(CLOUDS), /^\/[^/]+\/oauth2\/v2\.0\/token$/), answer: entra },
      exchange: { serves: route('POST', HOSTS, '/oauth2/exchange'), answer: exchange },
      ...registryOperations(service, { hosts: HOSTS, realm: '/oauth2/token', find }),
    },
    {
      host: HOSTS[0],
      geoHost: GEO_HOST,
      hosts: [...HOSTS, ...Object.keys(CLOUDS)],
      login: { registries: [HOSTS[0]], azure: { tenantId, clientId } },
    },
  );
}
