// A fault that the harness fails to inject would let the operator's tests pass for no reason.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startControlPlane } from '../support/cluster/control-plane.ts';
import { startBalancer } from '../support/net/balancer.ts';
import { freePort } from '../support/net/ports.ts';
import { startStallingProxy } from '../support/net/stalling-proxy.ts';
import { startWatchProxy } from '../support/net/watch-proxy.ts';
import { issuerStandInsSuite } from './issuer-stand-ins.suite.ts';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const account = { namespace: 'default', serviceAccount: 'default' };
let cluster, token;

beforeAll(async () => {
  cluster = await startControlPlane();
  await cluster.kubectl(
    'create',
    'rolebinding',
    'all',
    '--clusterrole=cluster-admin',
    '--serviceaccount=default:default',
  );
  token = JSON.parse(readFileSync(await cluster.kubeconfigFor(account), 'utf8')).users[0].user.token;
});
afterAll(() => cluster.stop());

const createConfigMap = (name) =>
  cluster.api.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default' } });

function connectThrough(proxy) {
  const session = connect(`https://127.0.0.1:${proxy.port}`, { ca: cluster.ca }).on('error', () => {});
  onTestFinished(async () => {
    session.destroy();
    await proxy.stop();
  });
  return session;
}

async function watchConfigMaps(session) {
  const { resourceVersion } = (await cluster.api.get(CONFIG_MAPS)).metadata;
  const stream = session.request({
    ':path': `${CONFIG_MAPS}?watch=true&resourceVersion=${resourceVersion}`,
    authorization: `Bearer ${token}`,
  });
  const [head] = await once(stream, 'response');
  const watch = { status: head[':status'], received: '', ended: false };
  stream.on('data', (chunk) => (watch.received += chunk)).on('close', () => (watch.ended = true));
  stream.on('error', () => {});
  return watch;
}

/** Makes a change, and returns once a watch that is not stalled has seen it. */
async function announce(name) {
  const witness = await watchConfigMaps(connectThrough(await startStallingProxy(cluster)));
  await createConfigMap(name);
  await expect.poll(() => witness.received).toContain(name);
}

test("the audit log holds a user's writes and not its reads", async () => {
  const kubeconfig = `--kubeconfig=${await cluster.kubeconfigFor(account)}`;
  await cluster.kubectl(kubeconfig, 'get', 'configmaps');
  await cluster.kubectl(kubeconfig, 'create', 'configmap', 'audited');

  await expect
    .poll(() => cluster.writesBy('system:serviceaccount:default:default'))
    .toMatchObject([{ verb: 'create', resource: 'configmaps', name: 'audited', status: 201 }]);
});

test('a stalled connection stays open and silent, then catches up', async () => {
  const proxy = await startStallingProxy(cluster);
  const watch = await watchConfigMaps(connectThrough(proxy));
  proxy.stall();
  await announce('during-stall');
  expect(watch).toMatchObject({ received: '', ended: false });

  proxy.resume();
  await expect.poll(() => watch.received).toContain('during-stall');
});

test('a stalled watch is silent on a connection that answers pings', async () => {
  const proxy = await startWatchProxy(cluster);
  const session = connectThrough(proxy);
  const watch = await watchConfigMaps(session);
  proxy.stall();
  await announce('behind-pings');
  expect(await new Promise((resolve) => session.ping(resolve))).toBeNull();
  expect(watch).toMatchObject({ received: '', ended: false });

  proxy.resume();
  await expect.poll(() => watch.received).toContain('behind-pings');
});

test('a watch can be ended or refused with 410', async () => {
  const proxy = await startWatchProxy(cluster);
  const session = connectThrough(proxy);
  const watch = await watchConfigMaps(session);
  proxy.expire();
  await expect.poll(() => watch.ended).toBe(true);
  expect(JSON.parse(watch.received)).toMatchObject({ type: 'ERROR', object: { code: 410 } });

  proxy.refuse();
  expect((await watchConfigMaps(session)).status).toBe(410);
  expect((await watchConfigMaps(session)).status).toBe(200);
});

test('the balancer passes over a port that refuses', async () => {
  const balancer = await startBalancer([await freePort(), Number(new URL(cluster.url).port)]);
  expect((await watchConfigMaps(connectThrough(balancer))).status).toBe(200);
});

describe('the stand-ins for issuers', () => {
  issuerStandInsSuite(() => cluster);
});
