// How rules bear on each other, and what their status says. Part of rewriting.test.ts.
import { describe, expect, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { imagesOf, ruleOf, RULES } from '../support/operator/pods.ts';
import { readyOf } from '../support/operator/resources.ts';

export function describeRules(world, { addNamespace, addRule, admit }) {
  describe('rules', () => {
    const statusOf = async (name) => (await world.api.get(`${RULES}/${name}`)).status;

    test("one's target can be another's source, and a cycle changes nothing", async () => {
      await addNamespace('chain');
      await addRule('chain-cache', '^new\\.test/', 'cache.test/new');
      await addRule('chain-moved', '^old\\.test/', 'new.test');
      await addRule('chain-there', '^a\\.test/', 'b.test/a');
      await addRule('chain-back', '^b\\.test/', 'a.test/b');

      expect(imagesOf(await admit('chain', ['new.test/x:1', 'old.test/x:1', 'a.test/x:1']))).toEqual([
        'cache.test/new/x:1',
        'cache.test/new/x:1',
        'a.test/x:1',
      ]);
    });

    test('one can move images within a registry, under any of its names', async () => {
      await addNamespace('within');
      await addRule('within', '^docker\\.io/acme/', 'docker.io/acmearchive');
      const moved = 'docker.io/acmearchive/acme/db:1';

      const pod = await admit('within', ['acme/db:1', 'registry-1.docker.io/acme/db:1', moved]);
      expect(imagesOf(pod)).toEqual([moved, moved, moved]);
    });

    test('one that can never act is not Ready, and a pattern that cannot is named', async () => {
      await world.api.create(ruleOf('dead', '^bitnami/', 'cache.test'));
      await addRule('dead-in-part', '', 'cache.test', { matches: ['^quay\\.io/', '^cache\\.test/a'] });

      await expect
        .poll(async () => readyOf({ status: await statusOf('dead') }))
        .toMatchObject({
          status: 'False',
          reason: 'MatchesNothing',
          message: expect.stringMatching(/matches\[0\].*docker\.io\/bitnami\//),
        });
      expect((await statusOf('dead-in-part')).warnings).toEqual([
        { reason: 'MatchesNothing', message: expect.stringContaining('matches[1]') },
      ]);
    });

    test('one names the namespaces that get no login for its target, until they do', async () => {
      for (const name of ['login-a', 'left-out']) await addNamespace(name, {}, { test: 'login' });
      await world.deliver('login');
      await addRule('login', '^docker', `${ecrHost()}/cache`);
      await addRule('login-port', '^ghcr', `${ecrHost()}:443/cache`);
      await addRule('login-public', '^quay', 'public.test');

      await expect
        .poll(async () => (await statusOf('login')).warnings)
        .toEqual([{ reason: 'NoLogin', message: expect.stringMatching(/: left-out\..*AWSECRCredential login/) }]);
      // The same registry, but kubelet compares ports as text, and so uses the login nowhere.
      await expect
        .poll(async () => (await statusOf('login-port')).warnings)
        .toEqual([
          { reason: 'NoLogin', message: expect.stringMatching(/: left-out, login-a\..*AWSECRCredential login/) },
        ]);
      expect((await statusOf('login-public')).warnings).toBeUndefined();

      await world.api.patch('/apis/keyferry.io/v1alpha1/awsecrcredentials/login', {
        spec: { namespaces: ['login-a', 'left-out'] },
      });
      await expect.poll(async () => (await statusOf('login')).warnings).toBeUndefined();
    });
  });
}
