import { WITH_SYNC } from '../support/operator/sync-resources.ts';
import { fleet, startLeaves } from './leaves.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { pluck, report } from './report.ts';
import { timeWork } from './stopwatch.ts';

const [SOUND, HUNG] = [scaled(90), scaled(10)];

/** The floor is a second fleet with no leaf that hangs. It has another namespace, and so its own share of calls. */
export const benchSecretSync = () =>
  withOperator({ install: WITH_SYNC }, async (bench) => {
    const leaves = await startLeaves(bench);
    await bench.start();
    const beside = await fleet(bench, leaves, { namespace: 'beside', sound: SOUND, hung: HUNG });
    const alone = await fleet(bench, leaves, { namespace: 'alone', sound: SOUND });
    const time = async (job) => (await timeWork(bench, job)).elapsed;
    const timePair = async (job) => ({ beside: await time(beside[job]()), alone: await time(alone[job]()) });

    await timePair('first');
    const pairs = await eachRun(() => timePair('again'));
    report(`One Secret to ${SOUND} clusters, beside ${HUNG} that hang; alone`, {
      value: pluck(pairs, 'beside'),
      floor: pluck(pairs, 'alone'),
      unit: 'ms',
      budget: 1.5,
    });
  });
