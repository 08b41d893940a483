// Part of rewriting.test.ts: the webhook of features.podSecrets.
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { collectionOf, pathOf } from '../support/cluster/api.ts';
import { hasKubernetes } from '../support/cluster/version.ts';
import { pullSecretBindingOf } from '../support/operator/harbor-resources.ts';
import { containersOf, imagesOf, podOf, pullSecretsOf, ruleOf, withWebhooks } from '../support/operator/pods.ts';
import { follow, imagePullSecretOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { accountOf, accountPath, namespaceOf, secretOf } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';

const LOGIN = { username: 'user', password: 'of-the-charts' };
const [A, B, C] = ['a', 'b', 'c'].map((host) => `${host}.example/app:1`);

export function describePodSecrets(world) {
  /** A pod with a list of its own. It is a dry run, which is admitted and validated like any other. */
  async function admit(images, { namespace = 'chart', ...spec } = {}) {
    const pod = podOf(namespace, images, { imagePullSecrets: [{ name: 'own' }], ...spec });
    const { status, body } = await world.api.request('POST', `${collectionOf(pod)}?dryRun=All`, pod);
    if (status !== 201) throw new Error(body.message);
    return body;
  }
  const listFor = async (...pod) => pullSecretsOf(await admit(...pod));

  describe('podSecrets', () => {
    beforeAll(async () => {
      await world.api.create(namespaceOf('chart', { test: 'chart' }));
      await world.api.create(secretOf('chart', 'login', LOGIN));
      for (const [host, serviceAccounts] of Object.entries({ a: ['*'], b: ['*'], c: ['builder'] })) {
        const logins = [{ registries: [`${host}.example`], secretRef: { namespace: 'chart', name: 'login' } }];
        const spec = { namespaces: ['chart', 'chart-*'], serviceAccounts };
        await world.api.create(registryCredentialOf(`for-${host}`, logins, spec));
      }
      await world.api.create(accountOf('chart', 'builder'));
      await waitFor(
        'the logins',
        async () => (await listFor([A, B, C], { serviceAccountName: 'builder' })).length === 4,
      );
    });

    test("appends, once and after the pod's own, only the Secrets that have a login for one of its images", async () => {
      expect(await listFor([A, A, 'public.example/app', 'Not An Image'])).toEqual(['own', 'for-a']);
      expect(await listFor('public.example/app')).toEqual(['own']);
      expect(await listFor(A, { imagePullSecrets: [{ name: 'for-a' }] })).toEqual(['for-a']);
      expect(await listFor(A, { imagePullSecrets: [{}] })).toEqual([undefined, 'for-a']);
      expect(await listFor(A, { initContainers: containersOf([B], 'init') })).toEqual(['own', 'for-a', 'for-b']);
      expect(await listFor(A, { containers: [{ name: 'c', image: A, imagePullPolicy: 'Never' }] })).toEqual(['own']);
    });

    test.skipIf(!hasKubernetes(31))('covers image volumes', async () => {
      const volumes = [{ name: 'model', image: { reference: B } }];
      expect(await listFor('public.example/app', { volumes })).toEqual(['own', 'for-b']);
    });

    test('follows serviceAccounts, the opt-out and PullSecretBindings', async () => {
      await world.api.create(accountOf('chart', 'out', { metadata: { labels: { 'keyferry.io/attach': 'disabled' } } }));
      await world.api.create(accountOf('chart', 'bound'));
      await world.api.create(pullSecretBindingOf('chart', 'for-c', 'bound'));

      expect(await listFor(C)).toEqual(['own']);
      expect(await listFor(C, { serviceAccountName: 'builder' })).toEqual(['own', 'for-c']);
      expect(await listFor(A, { serviceAccountName: 'out' })).toEqual(['own']);
      await expect.poll(() => listFor(C, { serviceAccountName: 'bound' })).toEqual(['own', 'for-c']);
    });

    test("serves a namespace and an account of a moment ago, and keeps a tenant's Secret to its namespace", async () => {
      const [namespace, image] = ['chart-new', 'tenant.example/app'];
      await world.api.create(namespaceOf(namespace));
      await world.api.create(accountOf(namespace, 'web'));
      const spec = { namespace, serviceAccountName: 'web' };
      expect(await listFor(A, spec)).toEqual(['own', 'for-a']);

      await world.api.create(secretOf(namespace, 'login', LOGIN));
      const logins = [{ registries: ['tenant.example'], secretRef: { name: 'login' } }];
      await world.api.create(imagePullSecretOf(namespace, logins, { serviceAccountName: undefined }));
      await expect.poll(() => listFor(image, spec)).toEqual(['own', 'pull']);
      expect(await listFor(image)).toEqual(['own']);

      // A pull check foresees it.
      const checks = `/apis/diagnostics.keyferry.io/v1alpha1/namespaces/${namespace}/pullchecks`;
      const imagined = { image, serviceAccount: 'web', imagePullSecrets: [{ name: 'own' }] };
      await expect
        .poll(async () => (await world.api.request('POST', checks, { spec: imagined })).body.status?.steps)
        .toContainEqual({ name: 'pullSecrets', ok: true, message: 'the pod gets own, pull' });
    });

    test("promise 6: a stranger's Secret of our name is put on no pod", async () => {
      await world.addNamespaces('strange');
      await world.api.create(secretOf('strange', 'for-b', { a: 'b' }));
      for (const name of ['for-a', 'for-b'])
        await world.api.patch(pathOf(registryCredentialOf(name)), { spec: { namespaces: ['chart', 'strange'] } });

      for (const [name, status] of [
        ['for-a', 'True'],
        ['for-b', 'False'],
      ])
        await follow(world.api, registryCredentialOf(name)).until({ status });
      expect(await listFor([A, B], { namespace: 'strange' })).toEqual(['own', 'for-a']);
    });

    test('promise 3: a mirror pod, and a pod of an account that enforces mountable Secrets, are admitted', async () => {
      const mirror = { metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } }, nodeName: 'node' };
      expect(await listFor(A, { ...mirror, imagePullSecrets: undefined })).toEqual([]);

      // A suspended resource adds no entry back, which keeps the account without one that it should have.
      const resource = pathOf(registryCredentialOf('for-b'));
      const annotations = { 'kubernetes.io/enforce-mountable-secrets': 'true' };
      await world.api.create(accountOf('chart', 'strict', { metadata: { annotations } }));
      await world.api.patch(resource, { spec: { suspend: true } });
      onTestFinished(() => world.api.patch(resource, { spec: { suspend: false } }));
      await withWebhooks(
        world.api,
        (webhooks) => webhooks.filter(({ name }) => !name.startsWith('serviceaccounts')),
        async () => {
          const imagePullSecrets = [{ name: 'own' }, { name: 'for-a' }];
          await expect
            .poll(async () => {
              await world.api.patch(accountPath('chart', 'strict'), { imagePullSecrets });
              return listFor([A, B], { serviceAccountName: 'strict' });
            })
            .toEqual(['own', 'for-a']);
        },
      );
    });

    test('goes by the image that is finally pulled, in either order, whatever opts out of rewriting', async () => {
      // The rule's own choice of Secret keeps rewriting from adding ours.
      await world.api.create(ruleOf('chart', '^b\\.example/', 'a.example/b', { imagePullSecret: 'own' }));
      await expect.poll(async () => imagesOf(await admit(B))).toEqual(['a.example/b/app:1']);
      expect(await listFor(B)).toEqual(['own', 'for-a']);
      const metadata = { labels: { 'keyferry.io/rewrite': 'disabled' } };
      expect(await listFor(B, { metadata })).toEqual(['own', 'for-b']);

      await withWebhooks(
        world.api,
        (webhooks) => webhooks.toReversed(),
        () => expect.poll(() => listFor(B)).toEqual(['own', 'for-b', 'for-a']),
      );
    });
  });
}
