// Part of secret-sync.test.ts, whose three control planes it shares.
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { settingsVariables } from '../../constructs/environment.ts';
import { installSettings } from '../../constructs/install-settings.ts';
import { ACCOUNT } from '../support/aws/names.ts';
import { listen } from '../support/net/listen.ts';
import { secretOf, secretPath } from '../support/operator/resources.ts';
import { argoClusterOf, gitopsClusterOf, kubeconfigOf, syncPath } from '../support/operator/sync-resources.ts';

const hostOf = ({ url }) => new URL(url).host;

export function hostsSuite(world) {
  async function restart(secretSyncHosts) {
    const { KEYFERRY_SECRET_SYNC_HOSTS } = settingsVariables(installSettings.parse({ secretSyncHosts }));
    await world.keyferry.stopAll();
    await world.keyferry.start({ env: { KEYFERRY_SECRET_SYNC_HOSTS, KEYFERRY_EKS_NAMESPACES: 'hosts' } });
  }
  const expectRefusal = (namespace, cluster, host) =>
    world.expectSyncFailure(namespace, cluster, 'HostNotAllowed', `${host}: it is not in the setting secretSyncHosts`);

  test('a cluster that is no longer listed keeps its copies, and status and Events say so', async () => {
    const [one, two] = world.leaves;
    const namespaces = ['unlisted', 'unlisted-moved', 'unlisted-deleted'];
    for (const namespace of namespaces) await world.startSync(namespace, { deletionPolicy: 'Delete' }, { one, two });
    for (const namespace of namespaces) await world.expectCopy(two, namespace, 'one');

    await restart([hostOf(one)]);
    await world.setSource('unlisted', 'two');
    await world.api.patch(syncPath('unlisted-moved'), { spec: { targetNamespace: 'unlisted-new' } });
    await world.api.delete(syncPath('unlisted-deleted'));

    await world.expectCopy(one, 'unlisted', 'two');
    for (const namespace of ['unlisted-moved', 'unlisted-deleted']) await world.expectCopy(one, namespace, undefined);
    for (const namespace of ['unlisted', 'unlisted-moved']) await expectRefusal(namespace, 'two', hostOf(two));
    await expect
      .poll(() => world.api.list('/api/v1/namespaces/unlisted-deleted/events'))
      .toContainEqual(
        expect.objectContaining({ reason: 'RemovalFailed', message: expect.stringContaining('secretSyncHosts') }),
      );
    expect(await world.syncReady('unlisted')).toMatchObject({ status: 'False', reason: 'HostNotAllowed' });
    for (const namespace of namespaces) expect(await world.valueIn(two, namespace)).toBe('one');
    expect(await two.api.get(secretPath('unlisted-new', 'source'))).toBeUndefined();
  });

  test('no kind of entry gets a connection to an unlisted server, however it is spelt', async () => {
    const [one] = world.leaves;
    let connections = 0;
    const { port, stop } = await listen(createServer((socket) => (connections++, socket.destroy())));
    onTestFinished(stop);
    const [host, roleArn] = [`127.0.0.1:${port}`, `arn:aws:iam::${ACCOUNT}:role/unlisted`];
    const kubeconfigs = {
      plain: { server: `https://${host}` },
      numeric: { server: `https://0x7f.1:${port}` },
      path: { server: `https://${host}\\@${hostOf(one)}` },
      user: { server: `https://${hostOf(one)}@${host}` },
      proxy: { 'proxy-url': `http://${host}` },
      listed: { server: `https://2130706433:${new URL(one.url).port}` },
    };
    const unlisted = { ...one, url: `https://${host}` };

    await world.startSync('hosts', {}, { argo: unlisted });
    await world.api.create(
      argoClusterOf('hosts', 'eks', unlisted, { awsAuthConfig: { clusterName: 'prod', roleARN: roleArn } }),
    );
    for (const [name, cluster] of Object.entries(kubeconfigs)) {
      await world.api.create(secretOf('hosts', `${name}-access`, { value: kubeconfigOf(one, { cluster }) }));
      await world.api.create(gitopsClusterOf('hosts', name));
    }

    for (const name of ['argo', 'eks', 'plain', 'numeric', 'path']) await expectRefusal('hosts', name, host);
    await world.expectSyncFailure('hosts', 'user', 'KubeconfigRefused', 'with no user');
    await world.expectSyncFailure('hosts', 'proxy', 'KubeconfigRefused', 'proxy-url');
    await world.expectCopy(one, 'hosts', 'one');
    expect([connections, world.aws.calls({ roleArn })]).toEqual([0, []]);
    await world.api.delete(syncPath('hosts'));
  });

  test('once the cluster is listed again, what waited is updated and removed', async () => {
    const [, two] = world.leaves;

    await restart(['127.0.0.*:*']);

    await world.expectCopy(two, 'unlisted', 'two');
    await world.expectCopy(two, 'unlisted-new', 'one');
    for (const namespace of ['unlisted-moved', 'unlisted-deleted']) await world.expectCopy(two, namespace, undefined);
  });
}
