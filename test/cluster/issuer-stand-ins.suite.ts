// A stand-in that took any token would let a wrong issuer pass.
import { fromWebToken } from '@aws-sdk/credential-providers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startAws } from '../support/aws/stand-in.ts';
import { TOKEN_EXCHANGE, tokenType } from '../support/issuers/answers.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { startIssuers } from '../support/issuers/stand-ins.ts';
import { callHttps } from '../support/net/https.ts';
import { accountOf, accountPath, namespaceOf } from '../support/operator/resources.ts';

const NAMESPACE = 'stand-ins';
const ROLE = 'arn:aws:iam::111122223333:role/web';
const EXCHANGE = { grant_type: TOKEN_EXCHANGE, subject_token_type: tokenType('id_token') };

const basic = (username, password) => `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;

export function issuerStandInsSuite(getCluster) {
  let issuers, aws;

  beforeAll(async () => {
    const cluster = getCluster();
    await cluster.api.create(namespaceOf(NAMESPACE));
    for (const name of ['keyferry-pull', 'keyferry-token', 'stranger'])
      await cluster.api.create(accountOf(NAMESPACE, name));
    issuers = await startIssuers({ cluster, namespace: NAMESPACE });
    aws = await startAws({ cluster });
    aws.addRole(ROLE, { trusts: [subjectOf(NAMESPACE, 'keyferry-pull')] });
  });
  afterAll(() => Promise.all([issuers.stop(), aws.stop()]));

  async function tokenOf(account, audience) {
    const request = { spec: { audiences: [audience] } };
    const { body } = await getCluster().api.request('POST', `${accountPath(NAMESPACE, account)}/token`, request);
    return body.status.token;
  }

  function call(url, { headers, ...options } = {}) {
    const { host, pathname, search } = new URL(url);
    return callHttps(issuers.port, pathname + search, { ca: issuers.ca, headers: { host, ...headers }, ...options });
  }
  const get = (url, authorization) => call(url, { headers: authorization ? { authorization } : {} });
  const post = (url, type, body) => call(url, { method: 'POST', headers: { 'content-type': type }, body });
  const postForm = (url, form) => post(url, 'application/x-www-form-urlencoded', String(new URLSearchParams(form)));

  async function canPull(host, username, password) {
    const url = `https://${host}/v2/team/app/manifests/1`;
    const [, realm, service, scope] = /realm="(.+)",service="(.+)",scope="(.+)"/.exec(
      (await get(url)).headers['www-authenticate'],
    );
    const { body } = await get(`${realm}?${new URLSearchParams({ service, scope })}`, basic(username, password));
    return (await get(url, `Bearer ${body.token}`)).status === 200;
  }

  const googleAudience = () => `//iam.googleapis.com/${issuers.google.provider}`;

  /** Each `logIn` turns a ServiceAccount's token into a username and a password. */
  const CLIENTS = {
    google: {
      audience: googleAudience,
      async logIn(token) {
        const { body } = await postForm('https://sts.googleapis.com/v1/token', {
          ...EXCHANGE,
          audience: googleAudience(),
          scope: 'https://www.googleapis.com/auth/cloud-platform',
          requested_token_type: tokenType('access_token'),
          subject_token: token,
        });
        return ['oauth2accesstoken', body.access_token];
      },
    },
    azure: {
      audience: () => 'api://AzureADTokenExchange',
      async logIn(token, { host, login: { azure } }) {
        const entra = await postForm(`https://login.microsoftonline.com/${azure.tenantId}/oauth2/v2.0/token`, {
          grant_type: 'client_credentials',
          client_id: azure.clientId,
          scope: 'https://containerregistry.azure.net/.default',
          client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
          client_assertion: token,
        });
        const form = { grant_type: 'access_token', service: host, access_token: entra.body.access_token };
        const { body } = await postForm(`https://${host}/oauth2/exchange`, form);
        return ['00000000-0000-0000-0000-000000000000', body.refresh_token];
      },
    },
    quay: {
      audience: () => 'quay.io',
      async logIn(token) {
        const { body } = await get('https://quay.io/oauth2/federation/robot/token', basic('acme+pull', token));
        return ['acme+pull', body.token];
      },
    },
    artifactory: {
      audience: () => 'jfrog',
      async logIn(token, { host }) {
        const request = JSON.stringify({ ...EXCHANGE, provider_name: 'k8s', subject_token: token });
        const { body } = await post(`https://${host}/access/api/v1/oidc/token`, 'application/json', request);
        return [body.username, body.access_token];
      },
    },
    tokenExchange: {
      audience: () => 'id.example.com',
      async logIn(token) {
        const { body } = await postForm('https://id.example.com/token', { ...EXCHANGE, subject_token: token });
        return ['oidc', body.access_token];
      },
    },
    zot: { account: 'keyferry-token', audience: () => 'zot', logIn: (token) => ['any', token] },
  };

  /** A good token, then one with another's signature, another audience and another subject. */
  async function tokensFor(account, audience) {
    const [good, stranger] = [await tokenOf(account, audience), await tokenOf('stranger', audience)];
    const forged = good.replace(/[^.]+$/, stranger.split('.')[2]);
    return [good, forged, await tokenOf(account, 'other'), stranger];
  }

  test.each(Object.keys(CLIENTS))('%s admits only a sound token, and only until it expires', async (name) => {
    const { account = 'keyferry-pull', audience, logIn } = CLIENTS[name];
    const standIn = issuers[name];
    const [good, ...flawed] = await tokensFor(account, audience());

    const login = await logIn(good, standIn);
    expect(await canPull(standIn.host, ...login)).toBe(true);
    for (const token of flawed) expect(await canPull(standIn.host, ...(await logIn(token, standIn)))).toBe(false);
    expect(standIn.calls().flatMap(({ flaw }) => flaw ?? [])).toEqual(['signature', 'audience', 'subject']);

    standIn.setTime(Date.now() + 4 * 3_600_000);
    expect(await canPull(standIn.host, ...login)).toBe(false);
    expect(standIn.calls({ outcome: 'expired' })).toHaveLength(1);
  });

  test('STS admits only a sound token', async () => {
    const clientConfig = { region: 'us-east-1', endpoint: aws.url, maxAttempts: 1 };
    for (const webIdentityToken of await tokensFor('keyferry-pull', 'sts.amazonaws.com'))
      await fromWebToken({ roleArn: ROLE, webIdentityToken, clientConfig })().catch(() => {});

    const outcomes = aws.calls().map(({ outcome }) => outcome);
    expect(outcomes).toEqual(['ok', 'InvalidIdentityToken', 'InvalidIdentityToken', 'AccessDenied']);
  });

  test('Docker Hub admits a password until it is revoked', async () => {
    const { username, password } = issuers.hub.user;
    expect(await canPull('registry-1.docker.io', username, password)).toBe(true);
    expect(await canPull('registry-1.docker.io', 'other', password)).toBe(false);
    issuers.hub.revoke(password);
    expect(await canPull('registry-1.docker.io', username, password)).toBe(false);
  });
}
