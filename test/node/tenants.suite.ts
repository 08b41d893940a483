// Part of pulling.test.ts: two tenants with an ImagePullSecret each, as users who have only `edit` in their namespace.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ACCOUNT } from '../support/aws/names.ts';
import { collectionOf, createApi, pathOf } from '../support/cluster/api.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { runPod } from '../support/node/pods.ts';
import { follow, imagePullSecretOf, pullerOf } from '../support/operator/registry-resources.ts';
import { accountPath, namespaceOf, secretOf, secretPath } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';

/** Longer than the suite, so that no pull is refused for a token's age. */
const TOKEN_LIFE = 3_600_000;

export function tenantsSuite(world) {
  const { node } = world;
  const [red, blue] = ['red', 'blue'].map((name) => ({
    name,
    namespace: `shop-${name}`,
    roleArn: `arn:aws:iam::${ACCOUNT}:role/${name}`,
    api: createApi(node.url, { ca: node.ca, ...node.admin }, { 'impersonate-user': name }),
  }));
  const both = (step) => Promise.all([step(red, blue), step(blue, red)]);
  const podsIn = (namespace) => `/api/v1/namespaces/${namespace}/pods`;
  const resourceOf = ({ name, roleArn }, namespace) =>
    imagePullSecretOf(namespace, [{ registries: [world.ecr.host], aws: { roleArn } }], { name });

  /** All that an administrator does for a tenant in the cluster. */
  async function handOver(namespace, { name, api }) {
    await world.api.create(namespaceOf(namespace));
    await node.kubectl('create', 'rolebinding', 'team', '-n', namespace, '--clusterrole=edit', `--user=${name}`);
    await waitFor(`the rights of ${name}`, () => api.list(collectionOf(resourceOf(red, namespace))));
  }

  /** Pulls the image of `owner` as `tenant`, with the Secret that has the owner's name. */
  async function pull(tenant, owner, namespace = tenant.namespace) {
    const spec = { imagePullSecrets: [{ name: owner.name }, { name: tenant.name }] };
    const result = await runPod(tenant.api, `${world.ecr.host}/${owner.name}/app:1`, { namespace, spec });
    await tenant.api.delete(pathOf(result.pod));
    return result;
  }

  async function expectRoleRefused(tenant, owner, namespace) {
    const resource = follow(tenant.api, await tenant.api.create(resourceOf(owner, namespace)));
    await resource.until({ status: 'False', reason: 'AwsRefused', message: expect.stringContaining(owner.roleArn) });
    expect(await resource.auths()).toBeUndefined();
    expect(await pull(tenant, owner, namespace)).toMatchObject({ outcome: 'refused' });
    await tenant.api.delete(resource.path);
  }

  beforeAll(() =>
    both(async (tenant) => {
      const { name, namespace, roleArn } = tenant;
      world.aws.addRole(roleArn, { trusts: [subjectOf(namespace, 'puller')], tokenLife: TOKEN_LIFE });
      world.ecr.restrict(`${name}/app`, [roleArn]);
      await Promise.all([node.pushImage(`${name}/app:1`), handOver(namespace, tenant)]);
    }),
  );

  afterAll(() => both(({ api }) => api.close()));

  test('each tenant pulls with its own role, and can see nothing of the other', () =>
    both(async (tenant, other) => {
      const { api, name, namespace, roleArn } = tenant;
      await api.create(pullerOf(namespace));
      const resource = follow(api, await api.create(resourceOf(tenant, namespace)));
      await node.kubectl('wait', '--for=condition=Ready', `ips/${name}`, '-n', namespace, `--as=${name}`);
      // The audit tier looks for a watch, and kubectl can exit before it sends one if the resource is Ready already.
      const stopWatching = await api.watch(collectionOf(resourceOf(tenant, namespace)), () => {});
      stopWatching();
      await expect.poll(async () => (await api.get(accountPath(namespace))).imagePullSecrets).toContainEqual({ name });

      // The pod names no Secret.
      expect(await runPod(api, `${world.ecr.host}/${name}/app:1`, { namespace })).toMatchObject({ outcome: 'running' });
      await api.delete(podsIn(namespace));
      expect(world.ecr.requests).toContainEqual(expect.objectContaining({ outcome: 'ok', principal: roleArn }));
      await resource.renew();
      await api.replace({ ...(await api.get(resource.path)), spec: resourceOf(tenant, namespace).spec });
      for (const path of [secretPath(other.namespace, other.name), pathOf(resourceOf(other, other.namespace))])
        await expect(api.get(path)).rejects.toMatchObject({ status: 403 });
    }));

  test("the other's spec gets neither of them the other's image", async () => {
    await both((tenant, other) => expectRoleRefused(tenant, other, tenant.namespace));

    for (const { roleArn: principal } of [red, blue])
      expect(world.ecr.requests).toContainEqual(expect.objectContaining({ outcome: 'forbidden', principal }));
  });

  test("a Secret with the labels and annotations of the other's copy is not filled", () =>
    both(async (tenant, other) => {
      const { api, namespace } = tenant;
      const { type, metadata } = await world.secret(other.namespace, other.name);
      const annotations = { ...metadata.annotations, 'keyferry.io/delivered-to': `${namespace}/${other.name}` };
      const data = { '.dockerconfigjson': '{"auths":{}}' };

      const forged = await api.create(
        secretOf(namespace, other.name, data, { type, metadata: { labels: metadata.labels, annotations } }),
      );

      // The operator has seen it once it takes its labels off.
      await expect.poll(async () => (await api.get(pathOf(forged))).metadata.labels).toBeUndefined();
      expect(await pull(tenant, other)).toMatchObject({ outcome: 'refused' });
      expect((await api.get(pathOf(forged))).data).toEqual(forged.data);
    }));

  test("with the other's namespace made again for it, neither inherits the token that is still valid", () =>
    both(async (tenant, other) => {
      const { namespace } = other;
      const password = await world.password(namespace, other.name);
      await node.kubectl('delete', 'namespace', namespace, '--timeout=90s');
      // AWS knows an account only by its name, so a role's trust has to end with its namespace.
      world.aws.addRole(other.roleArn);
      await handOver(namespace, tenant);
      await tenant.api.create(pullerOf(namespace));

      await expectRoleRefused(tenant, other, namespace);

      expect(world.aws.inspect(password)).toMatchObject({ valid: true, principal: other.roleArn });
      await tenant.api.delete(collectionOf(resourceOf(other, namespace)));
    }));
}
