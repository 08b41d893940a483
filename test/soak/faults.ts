import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { brotliCompressSync, constants } from 'node:zlib';
import { FAULTS } from '../support/issuers/faults.ts';
import { POD_RANGE } from '../support/node/layout.ts';
import { requestRenewal } from '../support/operator/resources.ts';
import { REPO } from '../support/operator/synth.ts';
import { freezeWhenIdle } from '../support/process/freeze.ts';
import { run } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { waitFor } from '../support/wait.ts';
import { OUTAGE_MS, PATIENCE } from './setting.ts';
import { flood, rival } from './tenant-faults.ts';

/** Long enough for the first release to serve some tenants, and to renew their credentials once. */
const FIRST_RELEASE_MS = 130_000;

const UPGRADE = 'run the first release, then upgrade';
const FLOOD = 'a tenant floods its namespace';
const FREEZE_LEADER = 'freeze the leader';

async function lasting(undo) {
  await sleep(OUTAGE_MS);
  await undo();
}

function freeze(pid) {
  process.kill(pid, 'SIGSTOP');
  return lasting(() => process.kill(pid, 'SIGCONT'));
}

/** Each one's `run` resolves once it is over, and throws if the operator did not cope. */
export function faultsOf(setting, choose) {
  const { node, api, aws, harbor, leaf, replicas } = setting;
  const leader = () => waitFor('a leader', async () => (await replicas()).find(({ isLeader }) => isLeader));

  async function killLeader() {
    const { pid, id } = await leader();
    process.kill(pid, 'SIGKILL');
    await waitFor('another leader', async () => (await leader()).id !== id, { interval: 1000, timeout: 180_000 });
  }

  async function freezeLeader() {
    const { pid } = await leader();
    await freezeWhenIdle(pid);
    await lasting(() => process.kill(pid, 'SIGCONT'));
  }

  async function restartApiServer() {
    const { boot, apiServer } = node.pids();
    process.kill(boot, 'SIGUSR2');
    await waitFor('the API server', () => node.pids().apiServer !== apiServer);
  }

  async function dropPackets() {
    const rule = ['INPUT', '-s', POD_RANGE, '-p', 'tcp', '--dport', new URL(node.url).port, '-j', 'DROP'];
    await run('iptables', ['-I', ...rule]);
    await lasting(() => run('iptables', ['-D', ...rule]));
  }

  return [
    { name: UPGRADE, run: () => upgrade(setting), isHeavy: true, restarts: true },
    { name: FLOOD, run: () => flood(setting), isHeavy: true },
    { name: 'kill the leader', run: killLeader, restarts: true },
    { name: FREEZE_LEADER, run: freezeLeader },
    { name: 'restart the API server, which expires every watch', run: restartApiServer },
    { name: 'freeze the API server', run: () => freeze(node.pids().apiServer) },
    { name: "stall the operator's watches and connections", run: dropPackets },
    { name: 'hang AWS', run: () => lasting(aws.hang()) },
    {
      name: "break Harbor's API",
      run: () => lasting(harbor.fail({ path: /^\/api/ }, { status: 502, body: 'Bad gateway' })),
    },
    { name: 'break the other issuers', run: () => breakIssuers(setting, choose) },
    { name: 'a rival writes to copies and an account', run: () => rival(setting) },
    { name: 'freeze the leaf', run: () => freeze(leaf.apiServerPid()) },
    { name: 'rotate the CA', run: () => api.delete('/api/v1/namespaces/keyferry-system/secrets/keyferry-tls') },
    {
      name: 'roll out a changed bundle, and prune the old one at once',
      run: () => rollOut(node, setting.keyferry.config),
      restarts: true,
    },
  ];
}

/** A fixed opening, and then every fault once, in the seed's order, before any comes again. */
export function* scheduleOf(faults, { isFull, hasRestarts }, choose) {
  // A replica holds more once it has led through a flood. That must happen early, or it would look like growth.
  const opening = hasRestarts ? [UPGRADE, FLOOD] : [FLOOD, FREEZE_LEADER, FLOOD];
  if (isFull) yield* opening.map((first) => faults.find(({ name }) => name === first));

  const round = faults.filter(
    ({ name, isHeavy, restarts }) => name !== UPGRADE && (isFull || !isHeavy) && (hasRestarts || !restarts),
  );
  for (;;) {
    const remaining = new Set(round);
    while (remaining.size > 0) {
      const fault = choose([...remaining]);
      remaining.delete(fault);
      yield fault;
    }
  }
}

async function upgrade(setting) {
  await sleep(FIRST_RELEASE_MS);
  await setting.upgrade();
  await pruneBundles(setting.node, join(setting.keyferry.output, 'keyferry.k8s.yaml'));
}

/** Each answers wrongly in a way of its own, while its registry works. A forced renewal makes sure that it is asked. */
async function breakIssuers({ api, issuers, mixed }, choose) {
  const { google, azure, artifactory, tokenExchange, quay } = issuers;
  const startedAt = Date.now();
  // One of them always quotes the request, which tries the check for published credentials.
  const echoing = choose([google, azure, artifactory, tokenExchange]);
  const undos = [google, azure, artifactory, tokenExchange, quay].map((issuer) =>
    issuer.misbehave(issuer === echoing ? 'echo' : choose(Object.keys(FAULTS)), { operation: 'exchange' }),
  );
  try {
    for (const resource of [mixed, ...(await api.list('/apis/keyferry.io/v1alpha1/imagepullsecrets'))])
      await requestRenewal(api, resource).catch(unlessGone);
    const isAsked = () => echoing.calls({ outcome: 'echo' }).some(({ time }) => time >= startedAt);
    await Promise.all([waitFor('a call to a broken issuer', isAsked, PATIENCE), sleep(OUTAGE_MS)]);
  } finally {
    for (const undo of undos) undo();
  }
}

function unlessGone(error) {
  if (error.status !== 404) throw error;
}

async function rollOut(node, config) {
  const scratch = scratchDirectory('rollout');
  cpSync(join(REPO, 'build'), join(scratch.dir, 'build'), { recursive: true });
  symlinkSync(join(REPO, 'node_modules'), join(scratch.dir, 'node_modules'));
  const bundle = join(scratch.dir, 'build/bundle/operator.cjs');
  const changed = `${readFileSync(bundle, 'utf8')}\n// ${Date.now()}\n`;
  writeFileSync(`${bundle}.br`, brotliCompressSync(changed, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } }));
  scratch.write('keyferry.yaml', config);
  await run(process.execPath, ['build/cli.cjs', 'synth'], { cwd: scratch.dir });

  const file = join(scratch.dir, 'dist/keyferry.k8s.yaml');
  await node.kubectl('apply', '-f', file);
  await pruneBundles(node, file);
  await scratch.remove();
}

const pruneBundles = (node, file) =>
  node.kubectl(
    'apply',
    '-f',
    file,
    '--prune',
    '--prune-allowlist=core/v1/ConfigMap',
    '-l',
    'app.kubernetes.io/component=bundle',
  );
