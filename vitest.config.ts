import { defineConfig } from 'vitest/config';
import { whyNoNode } from './test/support/node/requirements.ts';
import { LongestFirst } from './test/support/vitest/longest-first.ts';
import { nodePool } from './test/support/vitest/node-pool.ts';

// Tests wait on conditions, so long limits cost nothing until something is broken.
const patience = {
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 200 } },
};

const nodeTier = whyNoNode()
  ? { include: ['test/support/vitest/node-unavailable.ts'] }
  : { include: ['test/node/**/*.test.ts'], pool: nodePool, globalSetup: 'test/support/vitest/first-release.ts' };

export default defineConfig({
  test: {
    teardownTimeout: 30_000,
    // Or the list of slow tests would push failures out of sight.
    slowTestThreshold: 60_000,
    sequence: { sequencer: LongestFirst },
    projects: [
      tier(1, {
        name: 'unit',
        include: ['test/unit/**/*.test.ts'],
        maxWorkers: 2,
        isolate: false,
        testTimeout: 60_000,
      }),
      // Each file has a control plane of its own and mostly waits, so five keep two cores busy.
      tier(2, { name: 'cluster', include: ['test/cluster/**/*.test.ts'], maxWorkers: 5, isolate: false }),
      // These files share one node. scripts/test.sh runs them beside the tiers above.
      tier(3, { name: 'node', ...nodeTier, maxWorkers: 1 }),
      // This reads what the tiers above did, and so passes only after all of them.
      tier(4, { name: 'audit', include: ['test/audit/*.test.ts'] }),
    ],
  },
});

function tier(groupOrder: number, options: object): object {
  return { test: { ...patience, env: { AWS_EC2_METADATA_DISABLED: 'true' }, sequence: { groupOrder }, ...options } };
}
