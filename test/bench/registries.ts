import { requestRenewal } from '../support/operator/resources.ts';
import { measureDelivery } from './delivery.ts';
import { numbered, patiently } from './measure.ts';
import { withOperator } from './operator.ts';
import { report } from './report.ts';
import { secretsNamed } from './stopwatch.ts';
import { fourLoginsOf } from './workloads.ts';

/** With their jitter, lives must be within 2.8% of each other to be sure of one renewal. */
const SHORT_LIVES_MS = [120_000, 121_000, 122_000];
const LONG_LIFE_MS = 3_600_000;
/** One each for ECR and Google, and two for Azure. */
const CALLS_PER_RENEWAL = 4;

const countCalls = ({ aws, issuers }) => [aws, ...issuers.all].flatMap((standIn) => standIn.calls()).length;

/** One RegistryCredential with four logins. The controller manager runs, so that the ratios compare with ECR's. */
export const benchRegistries = (count) =>
  withOperator({ withControllers: true, withIssuers: true }, (bench) => {
    const names = numbered('team', count);
    return measureDelivery(bench, {
      names,
      resourceOf: (name) => fourLoginsOf(bench, name),
      issuerCalls: { count: () => countCalls(bench), budget: CALLS_PER_RENEWAL },
      whileAlone: (resource) => measureScheduledRenewal(bench, names, resource),
    });
  });

/** Three tokens whose lives differ by seconds fall due by themselves, once. */
async function measureScheduledRenewal(bench, names, resource) {
  const { api, aws, issuers } = bench;
  const minting = [aws, issuers.google, issuers.azure];
  const passwords = async () => Object.values(await bench.auths(names.at(-1), 'pull-0')).map((one) => one.password);
  async function untilRenewed(before) {
    const countNew = async () => (await passwords()).filter((password) => !before.includes(password)).length;
    await patiently('the renewal', async () => (await countNew()) === minting.length);
    await bench.settle();
  }

  const longLived = await passwords();
  minting.forEach((standIn, index) => standIn.setTokenLife(SHORT_LIVES_MS[index]));
  await requestRenewal(api, resource);
  await untilRenewed(longLived);
  minting.forEach((standIn) => standIn.setTokenLife(LONG_LIFE_MS));

  let writes = 0;
  const callsBefore = countCalls(bench);
  const stop = await api.watch(secretsNamed('pull-0'), () => (writes += 1), { metadataOnly: true });
  await untilRenewed(await passwords());
  stop();
  report('Writes for each copy, when three logins fall due together', { value: writes / names.length, budget: 1 });
  report('  issuer calls', { value: countCalls(bench) - callsBefore, budget: CALLS_PER_RENEWAL });
}
