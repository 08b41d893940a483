import { pathOf } from '../support/cluster/api.ts';
import { podOf, ruleOf } from '../support/operator/pods.ts';
import { registryCredentialOf } from '../support/operator/registry-resources.ts';
import { secretOf } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { forEachAtOnce, numbered } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun } from './options.ts';
import { pluck, report } from './report.ts';
import { timeWork } from './stopwatch.ts';
import { credentialJobs } from './workloads.ts';

const BUDGET = { seconds: 10, mib: 300 };
const REGISTRY = 'registry.example';
const EVERYWHERE = { namespaceSelector: undefined };
/** One pod in this many waits for an image. */
const STUCK_EVERY = 10;
/** Not getrusage, which counts the memory of the process that it was forked from. */
const PRINT_PEAK = `process.on('exit', () => console.error(require('node:fs').readFileSync('/proc/self/status', 'utf8')));`;

const credential = (spec) =>
  registryCredentialOf('pull', [{ registries: [REGISTRY], secretRef: { namespace: 'default', name: 'login' } }], {
    namespaces: ['team-*'],
    ...spec,
  });

/** Each gets the number of namespaces. `isRight` sees what it printed, so that no wrong answer is timed. */
const COMMANDS = {
  status: () => ({ args: ['status', '-A'], isRight: (stdout) => stdout.includes('Delivered') }),
  // Every Secret goes, every pod is looked at, and every image goes through 100 rules.
  plan: (count) => ({
    args: ['plan', '-f', '-', '-o', 'json'],
    input: JSON.stringify([
      credential({ namespaces: ['default'] }),
      ...numbered('rule', 99).map((name) => ruleOf(name, `^${name}\\.example/`, 'cache.example', EVERYWHERE)),
      ruleOf('rule-last', '^registry\\.example/', 'cache.example', { ...EVERYWHERE, priority: -1 }),
    ]),
    isRight(stdout) {
      const { secrets, images } = JSON.parse(stdout || '{}');
      return secrets?.filter(({ action }) => action === 'delete').length === count && images.length === count;
    },
  }),
  'check -A': (count) => checkOf(Math.ceil(count / STUCK_EVERY)),
  // Last, as it changes the pods.
  'check -A, all pods failing': (count) => ({ ...checkOf(count), prepare: failAllPods }),
};

const checkOf = (failing) => ({
  args: ['check', '-A'],
  isRight: (stdout) => stdout.startsWith(`✗ ${failing} of `) && !stdout.includes('Unexplained'),
});

/** The command, on namespaces that each have a delivered Secret and one pod. No kubelet or controller manager runs. */
export const benchCommands = (count) =>
  withOperator({ install: { features: { imageRewrite: true } } }, async (bench) => {
    const { cluster, api, keyferry } = bench;
    const names = numbered('team', count);
    await bench.addNamespaces(names);
    await forEachAtOnce(names.entries().toArray(), ([index, name]) => addPod(api, name, index % STUCK_EVERY === 0));
    await api.create(secretOf('default', 'login', { username: 'bench', password: 'not-a-real-password' }));
    await bench.start();
    await timeWork(bench, credentialJobs(api, credential(), names).first());

    const env = { NODE_OPTIONS: `--require ${keyferry.scratch.write('peak.cjs', PRINT_PEAK)}` };
    for (const [name, commandFor] of Object.entries(COMMANDS)) {
      await commandFor(count).prepare?.(api);
      const runs = await eachRun(() => measure(cluster, commandFor(count), env));
      report(`keyferry ${name}`, { value: pluck(runs, 'seconds'), unit: 's', budget: BUDGET.seconds });
      report('  peak resident memory', { value: Math.max(...pluck(runs, 'mib')), unit: 'MiB', budget: BUDGET.mib });
    }
  });

async function measure(cluster, { args, input, isRight }, env) {
  const startedAt = performance.now();
  const { stdout, stderr } = await keyferryCommand(cluster, ...args, { input, env });
  const seconds = (performance.now() - startedAt) / 1000;
  if (!isRight(stdout)) throw new Error(`keyferry ${args.join(' ')} printed:\n${stdout.slice(0, 2000)}\n${stderr}`);
  return { seconds, mib: Number(/VmHWM:\s*(\d+)/.exec(stderr)[1]) / 1024 };
}

/** With the status that kubelet would give it. One that is stuck lists no pull Secret. */
async function addPod(api, namespace, isStuck) {
  const image = `${REGISTRY}/${namespace}/app:1`;
  const pod = await api.create(podOf(namespace, image, { imagePullSecrets: isStuck ? [] : [{ name: 'pull' }] }));
  const message = `Back-off pulling image "${image}": ErrImagePull: pull access denied, no basic auth credentials`;
  const state = isStuck
    ? { waiting: { reason: 'ImagePullBackOff', message } }
    : { running: { startedAt: pod.metadata.creationTimestamp } };
  await api.patch(`${pathOf(pod)}/status`, {
    status: {
      phase: isStuck ? 'Pending' : 'Running',
      containerStatuses: [{ name: 'c0', image, imageID: '', ready: !isStuck, restartCount: 0, state }],
    },
  });
}

/** As under a kubelet before 1.32, whose error is only in one of a pod's three Events. That is the most to read. */
async function failAllPods(api) {
  await forEachAtOnce(await api.list('/api/v1/pods'), async ({ metadata: { namespace, name, uid }, spec }) => {
    const { image } = spec.containers[0];
    const waiting = { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` };
    const state = { waiting };
    await api.patch(`/api/v1/namespaces/${namespace}/pods/${name}/status`, {
      status: {
        phase: 'Pending',
        containerStatuses: [{ name: 'c0', image, imageID: '', ready: false, restartCount: 0, state }],
      },
    });
    for (const message of [
      `Failed to pull image "${image}": 401 Unauthorized`,
      'Error: ErrImagePull',
      'Error: ImagePullBackOff',
    ]) {
      await api.create({
        apiVersion: 'v1',
        kind: 'Event',
        metadata: { namespace, generateName: `${name}.` },
        involvedObject: { kind: 'Pod', namespace, name, uid },
        reason: 'Failed',
        message,
        lastTimestamp: new Date().toISOString(),
      });
    }
  });
}
