import { afterAll, beforeAll, expect } from 'vitest';
import { startControlPlane } from '../cluster/control-plane.ts';
import { readyOf, secretOf, secretPath } from '../operator/resources.ts';
import { argoClusterOf, syncOf, syncPath, WITH_SYNC } from '../operator/sync-resources.ts';
import { useWorld } from './world.ts';

/** `useWorld` as the management cluster of two real `leaves`. Each test works in a namespace of its own. */
export function useSyncWorld({ install = {}, env } = {}) {
  const world = useWorld({ install: { ...WITH_SYNC, ...install }, env });
  beforeAll(async () => {
    world.leaves = await Promise.all([0, 1].map(() => startControlPlane({ withControllers: false, isLean: true })));
    world.issuers.push({ secrets: () => world.leaves.map(({ admin }) => admin.key.split('\n')[1]) });
  });
  afterAll(() => Promise.all(world.leaves.map((leaf) => leaf.stop())));

  /** A namespace with a source Secret, an Argo CD entry for each of these leaves, and a SecretSync. */
  world.startSync = async (namespace, spec = {}, leaves = {}) => {
    await world.addNamespaces(namespace);
    await world.api.create(secretOf(namespace, 'source', { key: 'one' }));
    for (const [name, leaf] of Object.entries(leaves)) await world.api.create(argoClusterOf(namespace, name, leaf));
    await world.api.create(syncOf(namespace, spec));
  };
  world.setSource = (namespace, key) => world.api.patch(secretPath(namespace, 'source'), { stringData: { key } });
  world.syncStatus = async (namespace, name) => (await world.api.get(syncPath(namespace, name))).status;
  world.syncReady = async (namespace, name) => readyOf(await world.api.get(syncPath(namespace, name)));
  world.valueIn = async (leaf, namespace) => {
    const copy = await leaf.api.get(secretPath(namespace, 'source'));
    return copy && atob(copy.data.key);
  };
  world.expectCopy = (leaf, namespace, value) => expect.poll(() => world.valueIn(leaf, namespace)).toBe(value);
  world.expectSyncFailure = (namespace, target, reason, text = '') =>
    expect
      .poll(async () => (await world.syncStatus(namespace)).failures)
      .toContainEqual({ target, reason, message: expect.stringContaining(text) });
  return world;
}
