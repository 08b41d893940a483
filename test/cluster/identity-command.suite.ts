// The command `keyferry identity`. It needs an install, and no running operator.
import { createPublicKey, verify } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { pathOf } from '../support/cluster/api.ts';
import { ecrHost } from '../support/aws/names.ts';
import { accountOf } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';

const subjectOf = (account, namespace = 'keyferry-system') => `system:serviceaccount:${namespace}:${account}`;

export function identityCommandSuite(world) {
  const identity = (...args) => keyferryCommand(world.cluster, 'identity', ...args);

  test('prints the issuer, subject and keys that verify a real token, and says that nobody outside can reach them', async () => {
    const [text, data, keys] = await Promise.all([identity(), identity('-o', 'json'), identity('--jwks')]);
    const { issuer, subjects, jwks } = JSON.parse(data.stdout);
    expect([keys.code, keys.stderr, JSON.parse(keys.stdout)]).toEqual([0, '', jwks]);

    for (const [account, used] of [
      ['keyferry', 'aws'],
      ['keyferry-pull', 'google'],
      ['keyferry-token', 'serviceAccountToken'],
    ]) {
      const token = await world.cluster.kubectl('create', 'token', account, '-n', 'keyferry-system', '--audience=test');
      const [header, payload, signature] = token.trim().split('.');
      const [{ kid }, claims] = [header, payload].map((part) => JSON.parse(Buffer.from(part, 'base64url').toString()));
      const key = createPublicKey({ key: jwks.keys.find((one) => one.kid === kid), format: 'jwk' });
      const signed = Buffer.from(`${header}.${payload}`);
      expect(verify('sha256', signed, { key, dsaEncoding: 'ieee-p1363' }, Buffer.from(signature, 'base64url'))).toBe(
        true,
      );
      expect(claims).toMatchObject({
        iss: issuer,
        sub: subjects.find(({ issuers }) => issuers.includes(used)).subject,
      });
    }
    expect(text).toEqual({
      code: 0,
      stdout: expect.stringMatching(
        /^Issuer +https:.*\/\.well-known\/openid-configuration\n.*:keyferry-pull +google, /s,
      ),
      stderr: expect.stringMatching(/^Warning: .* cannot reach the issuer https:\/\/kubernetes\.default\.svc\. .*\n$/),
    });
  });

  test("gives each login's subject and audience, and none of its keys", async () => {
    const keys = { accessKeyId: 'AKIAIOSFODNN7EXAMPLE', secretAccessKey: 'wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY' };
    const guid = '00000000-0000-0000-0000-00000000000a';
    const resource = {
      apiVersion: 'keyferry.io/v1alpha1',
      kind: 'RegistryCredential',
      metadata: { name: 'identities' },
      spec: {
        logins: [
          { secretRef: { namespace: 'default', name: 'absent' } },
          { registries: [ecrHost()], aws: keys },
          { registries: ['public.ecr.aws'], aws: {} },
          { registries: ['acme.azurecr.io'], azure: { tenantId: guid, clientId: guid } },
          { registries: ['localhost:1'], serviceAccountToken: { audience: 'zot' } },
        ],
        secretName: 'identities',
        namespaces: [],
        // So that no issuer is called.
        suspend: true,
      },
    };
    await world.api.create(resource);
    onTestFinished(() => world.api.delete(pathOf(resource)));

    const [text, data] = await Promise.all([
      identity('regcred/identities'),
      identity('regcred/identities', '-o', 'json', '--operator-namespace', 'ops'),
    ]);

    expect(JSON.parse(data.stdout).logins.map(({ subject, audience }) => [subject, audience])).toEqual([
      [undefined, undefined],
      [undefined, undefined],
      [subjectOf('keyferry', 'ops'), 'sts.amazonaws.com'],
      [subjectOf('keyferry-pull', 'ops'), 'api://AzureADTokenExchange'],
      [subjectOf('keyferry-token', 'ops'), 'zot'],
    ]);
    expect(text.stdout).toMatch(new RegExp(`localhost:1 +serviceAccountToken +${subjectOf('keyferry-token')} +zot\n$`));
    for (const key of Object.values(keys).flatMap((raw) => [raw, btoa(raw)]))
      expect(text.stdout + data.stdout).not.toContain(key);
  });

  test('names a wrong argument, a missing resource and a missing right', async () => {
    await world.api.create(accountOf('default', 'curious'));
    const KUBECONFIG = await world.cluster.kubeconfigFor({ namespace: 'default', serviceAccount: 'curious' });

    expect(
      await Promise.all([identity('hsc/main'), identity('regcred/absent'), identity({ env: { KUBECONFIG } })]),
    ).toMatchObject([
      { code: 2, stderr: expect.stringContaining('a kind that logs in: RegistryCredential') },
      { code: 1, stdout: '', stderr: 'keyferry: there is no RegistryCredential absent\n' },
      { code: 0, stderr: expect.stringContaining('You may not read where keyferry is installed') },
    ]);
  });
}
