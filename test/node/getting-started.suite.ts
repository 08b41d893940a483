// Part of pulling.test.ts: the numbered steps of the page, as they are written, against the Docker Hub stand-in.
import { expect, onTestFinished, test } from 'vitest';
import { codeBlocks } from '../support/docs.ts';
import { CLI } from '../support/package.ts';
import { run } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';

const PAGE = 'docs/getting-started.md';
/** In a checkout, `npx keyferry` is the built command. */
const NPX = 'npx() { shift; node "$CLI" "$@"; }\n';

export function gettingStartedSuite(world) {
  test('its steps lead to a private pull, and its clean-up finishes', async () => {
    const { api, node } = world;
    const { host, image, user } = world.standIns.hub;
    const scratch = scratchDirectory('getting-started');
    onTestFinished(scratch.remove);
    // The settings of the install that runs, so that step 1 costs no rollout.
    scratch.write('keyferry.yaml', { install: world.keyferry.config.install });
    scratch.write('pull.yaml', codeBlocks(PAGE, 'yaml')[0]);
    const variables = { REGISTRY: host, REGISTRY_USER: user.username, TOKEN: user.password, IMAGE: image };
    const env = { ...variables, CLI, KUBECONFIG: node.kubeconfig, KUBECACHEDIR: scratch.dir };
    const follow = (script) => run('bash', ['-euc', NPX + script], { cwd: scratch.dir, env });
    const [install, storeLogin, deliver, runPod, check, cleanUp, ...others] = codeBlocks(PAGE, 'sh', '## 1. ');
    expect(others).toEqual([]);

    await follow(install + storeLogin);
    // A reader is slower than the controller that creates it.
    await expect.poll(() => api.get('/api/v1/namespaces/demo/serviceaccounts/default')).toBeDefined();
    const printed = (await follow(deliver)).split('\n').at(-1);
    expect(JSON.parse(printed)).toEqual(JSON.parse(codeBlocks(PAGE, 'json')[0]));

    await follow(runPod + check);
    expect(await node.waitForPull('/api/v1/namespaces/demo/pods/app')).toMatchObject({ outcome: 'running' });

    // Its grace period would add 30 s.
    await node.kubectl('delete', 'pod/app', '--namespace=demo', '--now');
    await follow(cleanUp);
    expect(await api.get('/api/v1/namespaces/demo')).toBeUndefined();
  });
}
