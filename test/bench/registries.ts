import { startAws } from '../support/aws/stand-in.ts';
import { ACCOUNT, ecrHost, REGION } from '../support/aws/names.ts';
import { pathOf } from '../support/cluster/api.ts';
import { startIssuers } from '../support/issuers/stand-ins.ts';
import { installKeyferry } from '../support/operator/install.ts';
import { inspect, keysOf, namespaceOf } from '../support/operator/resources.ts';
import { FLOOR_BUDGET, reportPeakMemory, timeFirstDelivery, timeRenewal } from './delivery.ts';
import { forEachAtOnce, numbered, PAIRS, patiently, reportPairs, secretsNamed, untilIdle } from './measure.ts';

const SHORT_LIFE_MS = 60_000;
const LONG_LIFE_MS = 3_600_000;

const resourceOf = (name, spec) => ({
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'RegistryCredential',
  metadata: { name },
  spec,
});

/** One RegistryCredential with four logins: ECR, Google, Azure and a copied Docker Hub password. */
export async function benchRegistries({ cluster, namespaces: count, report }) {
  const { api } = cluster;
  const [aws, issuers] = [await startAws(), await startIssuers({ cluster })];
  const keyferry = await installKeyferry(cluster, { install: issuers.install, env: { AWS_ENDPOINT_URL: aws.url } });
  const names = numbered('team', count);
  const bench = { cluster, api, ...inspect(api), aws, issuers, keyferry, names, report };
  try {
    await keyferry.start();
    await keyferry.start();
    await api.create(issuers.hub.secret());
    await forEachAtOnce(names, (name) => api.create(namespaceOf(name)));
    await forEachAtOnce(names, (name) => patiently('an account', () => bench.entries(name)));

    // The other first deliveries come later, so that memory is measured with one resource.
    const firstDeliveries = [await deliverFirst(bench, 0)];
    await measureRenewal(bench);
    await measureScheduledRenewal(bench);
    reportPeakMemory(bench);
    for (let round = 1; round < PAIRS; round += 1) firstDeliveries.push(await deliverFirst(bench, round));
    reportPairs(report, 'First delivery, with ServiceAccount entries', firstDeliveries, FLOOR_BUDGET);
  } finally {
    await keyferry.stop();
    await Promise.all([aws.stop(), issuers.stop()]);
  }
}

function deliverFirst(bench, round) {
  const { api, aws, issuers } = bench;
  const ecr = { registries: [ecrHost(ACCOUNT, REGION)], aws: keysOf(aws.addUser()) };
  const logins = [ecr, issuers.google.login, issuers.azure.login, issuers.hub.login];
  return timeFirstDelivery(bench, round, (name) =>
    api.create(resourceOf(name, { logins, secretName: name, namespaces: ['team-*'] })),
  );
}

const forceRenewal = ({ api }) =>
  api.patch(pathOf(resourceOf('pull-0')), {
    metadata: { annotations: { 'keyferry.io/reconcile-requested-at': new Date().toISOString() } },
  });

const countCalls = ({ aws, issuers }) => [aws, ...issuers.all].flatMap((standIn) => standIn.calls()).length;

async function measureRenewal(bench) {
  const callsBefore = countCalls(bench);
  const pairs = [];
  for (let round = 0; round < PAIRS; round += 1) pairs.push(await timeRenewal(bench, () => forceRenewal(bench)));
  reportPairs(bench.report, 'Renewal', pairs, FLOOR_BUDGET);
  // One each for ECR and Google, and two for Azure.
  bench.report('Issuer calls per renewal', { value: (countCalls(bench) - callsBefore) / PAIRS, budget: 4 });
}

/** Three tokens whose lives differ by seconds fall due by themselves, once. */
async function measureScheduledRenewal(bench) {
  const { api, aws, issuers, keyferry, names, report } = bench;
  const minting = [aws, issuers.google, issuers.azure];
  const passwords = async () => Object.values(await bench.auths(names.at(-1), 'pull-0')).map((one) => one.password);
  async function untilRenewed(before) {
    const countNew = async () => (await passwords()).filter((password) => !before.includes(password)).length;
    await patiently('the renewal', async () => (await countNew()) === minting.length);
    await untilIdle(await keyferry.leader());
  }

  const longLived = await passwords();
  minting.forEach((standIn, index) => standIn.setTokenLife(SHORT_LIFE_MS + index * 2000));
  await forceRenewal(bench);
  await untilRenewed(longLived);
  minting.forEach((standIn) => standIn.setTokenLife(LONG_LIFE_MS));

  let writes = 0;
  const callsBefore = countCalls(bench);
  const stop = await api.watch(secretsNamed('pull-0'), () => (writes += 1), { metadataOnly: true });
  await untilRenewed(await passwords());
  stop();
  report('Writes for each copy, when three logins fall due together', { value: writes / names.length, budget: 1 });
  report('  issuer calls', { value: countCalls(bench) - callsBefore, budget: 4 });
}
