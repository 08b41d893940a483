// The package as a user gets it: its command's manifests, and the docs' recipe for an image.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { codeBlocks } from '../support/docs.ts';
import { NODE_IMAGE, REGISTRY_PORT } from '../support/node/layout.ts';
import { useNodeWorld } from '../support/node/world.ts';
import { projectWithPackage } from '../support/package.ts';
import { run } from '../support/process/run.ts';
import { helmSuite } from './helm.suite.ts';

const IMAGE = `localhost:${REGISTRY_PORT}/keyferry:1`;
let project;

beforeAll(async () => {
  project = await projectWithPackage();
  const [recipe] = codeBlocks('docs/install.md', 'sh', '## Build your own image');
  const script = recipe.replace(/^base=.*$/m, `base=${NODE_IMAGE}`).replace(/^image=.*$/m, `image=${IMAGE}`);
  await run('bash', ['-euc', script], { cwd: project.dir });
});
afterAll(() => project.remove());

async function synth(scratch, config) {
  const file = scratch.write('keyferry.yaml', config);
  expect(await project.keyferry('synth', '--config', file, '--output', `${scratch.dir}/dist`)).toMatchObject({
    code: 0,
  });
  return `${scratch.dir}/dist`;
}

const world = useNodeWorld('packaged', { install: { image: IMAGE, replicas: 1 }, synth });

test('an operator in an image of its own, installed by the packaged command, makes a pod pull', async () => {
  expect(world.keyferry.objects.filter(({ kind }) => kind === 'ConfigMap')).toEqual([]);
  expect(await world.node.runPod(world.image, { namespace: 'packaged' })).toMatchObject({ outcome: 'running' });
});

helmSuite(world, 'packaged');
