import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPO } from '../support/operator/synth.ts';
import { attempt } from '../support/process/run.ts';

const runDemo = (script, ...args) => attempt(process.execPath, [join(REPO, 'demo', script), ...args]);

// Not through start.ts, whose build would replace the bundle under the other test files.
test('the tour of `npm start -- --once` passes without a node, and says what it left out', async () => {
  const { code, stdout, stderr } = await runDemo('tour.ts', '--once');

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/The first token has expired\.\n +crane, .* pulled the image\.\n +done in \d/);
  expect(stdout).toMatch(/amazonaws\.com: crane, .* pulled the image\.\n +docker\.io: crane, .* pulled the image\./);
  expect(stdout).toMatch(/All steps passed\..*\nLeft out, .*kubelet/);
});

test('`npm start` names an unknown option, and starts nothing', async () => {
  expect(await runDemo('start.ts', '--onec')).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/'--onec'.*Usage: npm start/s),
  });
});
