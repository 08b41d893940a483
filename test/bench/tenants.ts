import { namespaceOf } from '../support/operator/resources.ts';
import { cpuLoad, forEachAtOnce, numbered, openWatches, patiently, residentMemory } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { report } from './report.ts';
import { timeWatched, watchSecrets } from './stopwatch.ts';
import { tenants } from './workloads.ts';

const MEMORY_BUDGET_MIB = 256;
/** Short enough that the administrator's token falls due many times while the tenants are served. */
const ADMIN_LIFE_MS = 20_000;
const QUIET_MS = scaled(60_000);

/** One ImagePullSecret in each namespace, each with an AWS role of its own. */
export const benchTenants = (count) =>
  withOperator({ install: { features: { tenantCredentials: true } } }, async (bench) => {
    const { api, aws } = bench;
    const names = numbered('team', count);
    const others = await openWatches(api);
    await forEachAtOnce(names, (name) => api.create(namespaceOf(name)));
    const { first } = await tenants(bench, names);
    const leader = await bench.start();
    await bench.deliver('admin');
    const alone = await timeForcedRenewals(bench);

    const stopTiming = await timeScheduledRenewals(bench);
    const elapsed = await timeWatched(api, first());
    report('Creating the ImagePullSecrets, until all are Ready', { value: elapsed / 1000, unit: 's' });
    const delays = await stopTiming();
    report(`The delay of an administrator's ${delays.length} renewals meanwhile`, { value: delays, unit: 'ms' });
    report('A forced renewal beside the tenants; alone', {
      value: await timeForcedRenewals(bench),
      floor: alone,
      unit: 'ms',
    });
    report('Watches', { value: (await openWatches(api)) - others, budget: 100 });
    reportMemory('the leader that served them', leader);

    const calls = aws.calls().length;
    const successor = await bench.restart();
    await patiently('a pass over every resource', async () => {
      const passes = await successor.metric('keyferry_reconcile_duration_seconds_count', { controller: 'copies' });
      return passes >= count && !(await successor.metric('keyferry_queue_depth'));
    });
    report('Processor time while nothing is due', { value: await cpuLoad(successor.pid, QUIET_MS), unit: '%' });
    report('AWS calls after a restart', { value: aws.calls().length - calls, budget: 0 });
    reportMemory('a new leader', successor);
  });

const reportMemory = (which, { pid }) =>
  report(`Peak resident memory of ${which}`, {
    value: residentMemory(pid).peak,
    unit: 'MiB',
    budget: MEMORY_BUDGET_MIB,
  });

async function timeForcedRenewals({ api, forceRenewal }) {
  const copies = await watchSecrets(api, 'admin');
  const times = await eachRun(() => copies.time(['admin'], () => forceRenewal('admin')));
  copies.stop();
  return times;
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
