import { setTimeout as sleep } from 'node:timers/promises';
import { withOperator } from './operator.ts';
import { eachRun, options } from './options.ts';
import { report } from './report.ts';
import { timeWatched } from './stopwatch.ts';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases';
const BUDGETS_S = { SIGTERM: 2, SIGKILL: 20 };
/** How often a leader renews the Lease. The runs are spread over it, since the time depends on when the signal comes. */
const RENEWAL_INTERVAL_MS = 2000;

/** From the signal until the Lease names the other replica. */
export const benchHandover = () =>
  withOperator({}, async ({ api, keyferry }) => {
    async function timeHandover(signal, run) {
      while (keyferry.replicas.size < 2) await keyferry.start();
      const leader = await keyferry.leader();
      const { holderIdentity } = (await api.get(`${LEASES}/keyferry`)).spec;
      await sleep((RENEWAL_INTERVAL_MS * run) / options.runs);
      const where = ({ spec }) => ![holderIdentity, ''].includes(spec.holderIdentity ?? '');
      const expected = [{ path: LEASES, count: 1, where }];
      return (await timeWatched(api, { cause: () => leader.stop(signal), expected })) / 1000;
    }
    for (const [signal, budget] of Object.entries(BUDGETS_S))
      report(`Leader handover on ${signal}`, {
        value: await eachRun((run) => timeHandover(signal, run)),
        unit: 's',
        budget,
      });
  });
