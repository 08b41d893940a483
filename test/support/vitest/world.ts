import { afterAll, afterEach, beforeAll, expect, onTestFailed, beforeEach, vi } from 'vitest';
import { startAws } from '../aws/stand-in.ts';
import { startControlPlane } from '../cluster/control-plane.ts';
import { startIssuers } from '../issuers/stand-ins.ts';
import { installKeyferry } from '../operator/install.ts';
import { credentialOf, inspect, keysOf, namespaceOf } from '../operator/resources.ts';
import { waitFor } from '../wait.ts';
import { expectSoundStatus, findFalseGreens } from './invariants.ts';

const LOG_TAIL = 40;

/**
 * Gives a test file a control plane, the AWS stand-in and an installed keyferry. After every test, each resource's
 * status must be sound; after the last, no credential may have reached a log, an Event, a status or a metric.
 * `withIssuers` adds the other issuers as `world.standIns`, and leads the operator to them.
 */
export function useWorld({ install = {}, env = {}, replicas = 1, controlPlane = {}, withIssuers = false } = {}) {
  const world = { issuers: [] };
  const resources = async () => {
    const definitions = world.keyferry.objects.filter(({ kind }) => kind === 'CustomResourceDefinition');
    const paths = definitions.map(({ spec }) => `/apis/${spec.group}/${spec.versions[0].name}/${spec.names.plural}`);
    return (await Promise.all(paths.map((path) => world.api.get(path)))).flatMap((list) => list?.items ?? []);
  };

  /** A scrape that fails proves nothing, so only a replica that has ended is let off. */
  const scrape = (replica) =>
    waitFor(
      "a replica's metrics",
      async () => {
        if (!world.keyferry.replicas.has(replica)) return 'ended';
        const text = await replica.metrics();
        return text.includes('keyferry_leader') && text;
      },
      { timeout: 20_000 },
    );

  beforeAll(async () => {
    world.cluster = await startControlPlane({ isLean: true, ...controlPlane });
    world.api = world.cluster.api;
    world.aws = await startAws({ cluster: world.cluster });
    world.issuers.push(world.aws);
    if (withIssuers) {
      world.standIns = await startIssuers({ cluster: world.cluster, namespace: install.namespace });
      world.issuers.push(world.standIns);
    }
    world.keyferry = await installKeyferry(world.cluster, {
      install: { ...world.standIns?.install, ...install },
      env: { AWS_ENDPOINT_URL: world.aws.url, ...env },
    });
    Object.assign(world, inspect(world.api));
    for (let count = 0; count < replicas; count += 1) await world.keyferry.start();
  });

  beforeEach(() =>
    onTestFailed(async () => {
      console.log(world.keyferry.log().split('\n').slice(-LOG_TAIL).join('\n'));
      // Or every later test would wait out its time for an operator that this one left stopped.
      while (world.keyferry.replicas.size < replicas) await world.keyferry.start();
    }),
  );

  afterEach(async () => {
    const found = await resources();
    for (const resource of found) expectSoundStatus(resource);
    if (![...world.keyferry.replicas].some((replica) => replica.isLeader())) return;
    // A status follows a moment after its cause. With no operator, only the command and the metrics can tell.
    if ((await findFalseGreens(world.api, found, world.issuers)).length === 0) return;
    const expectTrueGreens = async () =>
      expect(await findFalseGreens(world.api, await resources(), world.issuers)).toEqual([]);
    await vi.waitFor(expectTrueGreens, { timeout: 30_000, interval: 250 });
  });

  afterAll(async () => {
    try {
      const statuses = (await resources()).map(({ status }) => status);
      const metrics = await Promise.all([...world.keyferry.replicas].map(scrape));
      const published =
        world.keyferry.log() + metrics.join() + JSON.stringify([statuses, await world.api.list('/api/v1/events')]);
      const leaked = world.issuers
        .flatMap((issuer) => issuer.secrets())
        .filter((secret) =>
          [secret, Buffer.from(secret).toString('base64')].some((form) => published.includes(form.slice(0, 40))),
        );
      expect(leaked).toEqual([]);
    } finally {
      await world.keyferry?.stop();
      await world.cluster?.stop();
      await world.aws?.stop();
      await world.standIns?.stop();
    }
  });

  world.addNamespaces = (...names) => Promise.all(names.map((name) => world.api.create(namespaceOf(name))));
  /** For a test that looks at the default ServiceAccount, which the controller manager makes a moment later. */
  world.addNamespaceWithAccount = async (name) => {
    await world.addNamespaces(name);
    await waitFor('the default ServiceAccount', () => world.entries(name));
  };
  // Not `expect.poll`, which a hook may not call.
  world.untilReady = (name) =>
    vi.waitFor(async () => expect(await world.ready(name)).toMatchObject({ status: 'True' }), {
      timeout: 60_000,
      interval: 200,
    });

  /**
   * Returns a function that lists every call to a stand-in, and every tunnel, from now on. The operator is replaced
   * first: a call for a deleted resource runs on, and only the end of its process shows that it will dial no more.
   * The new one has the world's own `env`, whatever the last was started with.
   */
  world.recordCalls = async () => {
    await world.keyferry.stopAll('SIGKILL');
    while (world.keyferry.replicas.size < replicas) await world.keyferry.start();
    const { all, proxy } = world.standIns;
    const records = () => [proxy.tunnels, ...[world.aws, ...all].map((standIn) => standIn.calls())];
    const before = records().map(({ length }) => length);
    return () => records().flatMap((record, index) => record.slice(before[index]));
  };

  /** Makes a namespace, an AWS user and a Ready credential, all of this name. `mints` counts that user's tokens. */
  world.deliver = async (name, spec = {}, userOptions = {}) => {
    const user = world.aws.addUser({ name, ...userOptions });
    await world.addNamespaceWithAccount(name);
    await world.api.create(credentialOf(name, keysOf(user), spec));
    await world.untilReady(name);
    return { user, mints: () => world.aws.calls({ principal: user.arn }).length };
  };

  return world;
}
