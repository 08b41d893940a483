import * as z from 'zod';
import type { RegistryLogin } from '../../api/logins.ts';
import { askIssuer, expiryOf, issuedToken, oauthAnswer } from './calls.ts';
import { federatedIssuer } from './federated.ts';

const USERNAME = '00000000-0000-0000-0000-000000000000';

const exchanged = z.object({ refresh_token: issuedToken });

function entraHostFor(registry: string): string {
  if (registry.endsWith('.cn')) return 'login.chinacloudapi.cn';
  return registry.endsWith('.us') ? 'login.microsoftonline.us' : 'login.microsoftonline.com';
}

/** Azure Container Registry. A registry's token is good for its regional endpoints too. */
export const azure = federatedIssuer<NonNullable<RegistryLogin['azure']>>({
  scopeOf: (host) => host.replace(/\.[a-z0-9]+\.geo\./, '.'),

  async exchange({ access: { tenantId, clientId }, scope: registry, proof }, call) {
    const { access_token: entraToken } = await askIssuer(
      {
        action: `log in to Microsoft Entra as ${clientId}`,
        url: `https://${entraHostFor(registry)}/${tenantId}/oauth2/v2.0/token`,
        form: {
          grant_type: 'client_credentials',
          client_id: clientId,
          // A token with this scope is good for registries alone.
          scope: 'https://containerregistry.azure.net/.default',
          client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
          client_assertion: proof.token,
        },
        secrets: [proof.token],
        answer: oauthAnswer,
      },
      call,
    );
    const action = `get a token for ${registry}`;
    const form = { grant_type: 'access_token', service: registry, tenant: tenantId, access_token: entraToken };
    const { refresh_token: password } = await askIssuer(
      { action, url: `https://${registry}/oauth2/exchange`, form, secrets: [entraToken], answer: exchanged },
      call,
    );
    return { username: USERNAME, password, expiresAt: expiryOf(action, password) };
  },
});
