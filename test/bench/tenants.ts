import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { sampleOf } from '../support/metrics.ts';
import { imagePullSecretOf, pullerOf } from '../support/operator/registry-resources.ts';
import { namespaceOf } from '../support/operator/resources.ts';
import {
  cpuTime,
  forEachAtOnce,
  leaseLosses,
  median,
  numbered,
  PAIRS,
  patiently,
  residentMemory,
  watchSecrets,
} from './measure.ts';
import { withOperator } from './operator.ts';

const MEMORY_BUDGET_MIB = 256;
/** Short enough that the administrator's token falls due many times while the tenants are served. */
const ADMIN_LIFE_MS = 20_000;

/** One ImagePullSecret in each namespace, each with an AWS role of its own. No controller manager runs. */
export const benchTenants = ({ cluster, namespaces: count, report }) =>
  withOperator(cluster, { features: { tenantCredentials: true } }, async (bench) => {
    const { api, aws, keyferry, deliver } = bench;
    const names = numbered('team', count);
    const open = async () => sampleOf(await api.get('/metrics'), 'apiserver_longrunning_requests', { verb: 'WATCH' });
    const others = await open();
    await forEachAtOnce(names, async (name) => {
      await api.create(namespaceOf(name));
      await api.create(pullerOf(name));
    });
    const leader = await keyferry.start();
    await deliver('admin');
    const alone = await timeForcedRenewals(bench);

    const stopTiming = await timeScheduledRenewals(bench);
    const startedAt = performance.now();
    await forEachAtOnce(names, (name) => {
      const roleArn = aws.addRole(`arn:aws:iam::${ACCOUNT}:role/${name}`, { trusts: [subjectOf(name, 'puller')] });
      return api.create(imagePullSecretOf(name, [{ registries: [ecrHost()], aws: { roleArn } }]));
    });
    await untilAllReady(leader, count);
    report('Creating the ImagePullSecrets, until all are Ready', {
      value: (performance.now() - startedAt) / 1000,
      unit: 's',
    });
    const delays = await stopTiming();
    report(`An administrator's ${delays.length} renewals meanwhile: median delay`, {
      value: median(delays),
      unit: 'ms',
    });
    report('  the longest delay', { value: Math.max(...delays), unit: 'ms' });
    report('A forced renewal beside the tenants; alone', {
      value: await timeForcedRenewals(bench),
      floor: alone,
      unit: 'ms',
    });
    report('Watches', { value: (await open()) - others, budget: 100 });
    reportReplica(report, 'the leader that served them', leader);

    const calls = aws.calls().length;
    await keyferry.stopAll();
    const successor = await keyferry.start();
    await patiently('a pass over every resource', async () => {
      const passes = await successor.metric('keyferry_reconcile_duration_seconds_count', { controller: 'copies' });
      return passes >= count && !(await successor.metric('keyferry_queue_depth'));
    });
    const used = cpuTime(successor.pid);
    await new Promise((resolve) => setTimeout(resolve, 60_000));
    report('Processor time in a quiet minute', { value: cpuTime(successor.pid) - used, unit: 'ms' });
    report('AWS calls after a restart', { value: aws.calls().length - calls, budget: 0 });
    reportReplica(report, 'a new leader', successor);
  });

const untilAllReady = (replica, count) =>
  replica.waitFor(
    'every ImagePullSecret',
    async () => (await replica.metric('keyferry_resources', { kind: 'ImagePullSecret', ready: 'True' })) === count,
    { interval: 2000, timeout: 1_800_000 },
  );

function reportReplica(report, which, replica) {
  report(`Peak resident memory of ${which}`, {
    value: residentMemory(replica.pid).peak,
    unit: 'MiB',
    budget: MEMORY_BUDGET_MIB,
  });
  report('  Leases lost', { value: leaseLosses(replica), budget: 0 });
}

async function timeForcedRenewals({ api, forceRenewal }) {
  const [watch, times] = [await watchSecrets(api, 'admin'), []];
  for (let round = 0; round < PAIRS; round += 1) times.push(await watch.time('admin', () => forceRenewal('admin')));
  watch.stop();
  return median(times);
}

/** The function that it returns gives the milliseconds from each token's `renewAt` until the copy was written. */
async function timeScheduledRenewals({ api, aws, forceRenewal, status }) {
  const { principal } = aws.calls()[0];
  const [dueTimes, delays] = [[], []];
  const masters = '/api/v1/namespaces/keyferry-system/secrets?labelSelector=keyferry.io/source-kind=AWSECRCredential';
  const stops = await Promise.all([
    api.watch(masters, ({ object }) =>
      dueTimes.push(JSON.parse(atob(object.data['credentials.json'])).tokens[0].renewAt),
    ),
    api.watch('/api/v1/namespaces/admin/secrets', () => {
      const due = dueTimes.findLast((time) => time <= Date.now());
      if (due) delays.push(Date.now() - due);
    }),
  ]);
  aws.setTokenLife(ADMIN_LIFE_MS, principal);
  await forceRenewal('admin');
  return async () => {
    await patiently('a renewal', () => delays.length > 0);
    for (const stop of stops) stop();
    aws.setTokenLife(3_600_000, principal);
    await patiently(
      'a long-lived token',
      async () => Date.parse((await status('admin')).expiresAt) > Date.now() + 600_000,
    );
    return delays;
  };
}
