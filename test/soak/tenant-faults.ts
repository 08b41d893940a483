// Faults in a namespace of their own. No pod pulls there: the other checks show that the other namespaces do not suffer.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { forEachAtOnce, numbered } from '../bench/measure.ts';
import { createApi, pathOf } from '../support/cluster/api.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { annotatedAccountOf, bulkySecretOf } from '../support/operator/bulky-objects.ts';
import { podControllerOf } from '../support/operator/pods.ts';
import { imagePullSecretOf } from '../support/operator/registry-resources.ts';
import { accountOf, accountPath, readyOf, secretPath } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';
import { OUTAGE_MS, ownSecretsIn, PATIENCE, sourceOf } from './setting.ts';

/** The operator serves 100 ImagePullSecrets in a namespace. */
const FLOOD = { imagePullSecrets: 150, accounts: 300, bulkyObjects: 10, pendingPods: 50 };
const RIVAL_PAUSE_MS = 1000;
/** Five repairs at once and two after a pause, by each of two leaders. With no back-off, there would be 22. */
const MOST_REPAIRS = 14;

/** As a user who has only `edit` there. */
export async function flood(setting) {
  const { node, api, replicas } = setting;
  const namespace = setting.nextNamespace();
  const processes = async () => new Set((await replicas()).map(({ id }) => id));
  const before = await processes();
  const tenant = createApi(node.url, { ca: node.ca, ...node.admin }, { 'impersonate-user': 'flooder' });
  try {
    await setting.addTenant(namespace);
    await node.kubectl('create', 'rolebinding', 'team', '-n', namespace, '--clusterrole=edit', '--user=flooder');
    await waitFor("the tenant's rights", () => tenant.list(ownSecretsIn(namespace)));
    await forEachAtOnce(floodOf(setting, namespace), (object) => tenant.create(object));

    async function isJudged() {
      const conditions = (await api.list(ownSecretsIn(namespace))).map(readyOf);
      return conditions.every(Boolean) && conditions.some(({ reason }) => reason === 'LimitExceeded');
    }
    await Promise.all([waitFor('a status on each ImagePullSecret', isJudged, PATIENCE), sleep(OUTAGE_MS)]);
  } finally {
    tenant.close();
    await api.delete(`/api/v1/namespaces/${namespace}`);
  }
  await waitFor(`${namespace} to go`, async () => !(await api.get(`/api/v1/namespaces/${namespace}`)), PATIENCE);
  if (!before.isSubsetOf(await processes())) throw new Error('a replica was restarted');
}

function floodOf({ issuers: { quay } }, namespace) {
  const accounts = numbered('account', FLOOD.accounts);
  const resources = numbered('own', FLOOD.imagePullSecrets).map((name, index) => {
    const robot = `flood+${name}`;
    // Quay refuses every other one, so that the operator retries.
    quay.trust(index % 2 === 0 ? [subjectOf(namespace, 'puller')] : [], robot);
    const logins = [{ registries: [quay.host], quay: { robot } }];
    return imagePullSecretOf(namespace, logins, { name, serviceAccounts: ['default', accounts[index]] });
  });
  const bulky = numbered('bulky', FLOOD.bulkyObjects).flatMap((name) => [
    annotatedAccountOf(namespace, name, { isOurs: true }),
    bulkySecretOf(namespace, name),
    bulkySecretOf(namespace, `${name}-forged`, { bulk: 'annotations', isLabelled: true }),
  ]);
  const pending = podControllerOf(
    'ReplicaSet',
    { namespace, name: 'pending', replicas: FLOOD.pendingPods },
    quay.image,
    {
      nodeSelector: { node: 'none' },
    },
  );
  return [pending, ...resources, ...accounts.map((name) => accountOf(namespace, name)), ...bulky];
}

/** It undoes each repair. The operator must back off, name it, and put everything back once it has stopped. */
export async function rival(setting) {
  const { api, mixed, registries } = setting;
  const namespace = setting.nextNamespace();
  const own = setting.ownSecretOf(namespace, 'own-0');
  const secrets = ['ecr', 'harbor-main', 'mixed', 'own-0'];
  const emptied = { data: { '.dockerconfigjson': btoa('{"auths":{}}') } };
  const targets = [
    ...secrets.map((name) => ({ path: secretPath(namespace, name), damage: emptied, writes: 0 })),
    { path: accountPath(namespace), damage: { imagePullSecrets: [{ name: 'of-the-rival' }] }, writes: 0 },
  ];

  async function isServed() {
    const entries = await setting.entries(namespace);
    for (const name of secrets) {
      const auths = await setting.auths(namespace, name);
      if (!entries.includes(name) || !registries[sourceOf(name)].every((registry) => auths?.[registry]))
        throw new Error(`${name} is not in order`);
    }
    return true;
  }

  async function fight(target) {
    const isDamaged = (live) =>
      Object.entries(target.damage).every(([field, value]) => isDeepStrictEqual(live[field], value));
    if (isDamaged(await api.get(target.path))) return;
    // The webhook puts an account's entries back within this very request, which costs the operator no write.
    if (isDamaged(await api.patch(target.path, target.damage))) target.writes += 1;
  }

  async function isNamed() {
    await Promise.all(targets.map(fight));
    const statuses = await Promise.all([mixed, own].map(async (resource) => (await api.get(pathOf(resource))).status));
    return statuses.every((status) => JSON.stringify(status).includes('RivalWriter'));
  }

  try {
    await setting.addTenant(namespace);
    await api.create(own);
    await waitFor(`${namespace} to be served`, isServed, PATIENCE);
    for (const endsAt = Date.now() + OUTAGE_MS; Date.now() < endsAt; await sleep(RIVAL_PAUSE_MS))
      await Promise.all(targets.map(fight));
    for (const { path, writes } of targets)
      if (writes - 1 > MOST_REPAIRS) throw new Error(`${path} was repaired ${writes - 1} times`);
    await waitFor('the rival to be reported', isNamed, PATIENCE);
    await waitFor('the repairs', isServed, PATIENCE);
  } finally {
    await api.delete(`/api/v1/namespaces/${namespace}`);
  }
}
