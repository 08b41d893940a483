import { pathOf } from '../support/cluster/api.ts';
import { projectedIn } from '../support/operator/binding-resources.ts';
import { authsOf, COPIES, readyOf } from '../support/operator/resources.ts';
import { sourceOf } from './setting.ts';

export const collectionFor = (plural) => `/apis/keyferry.io/v1alpha1/${plural}`;

const PATHS = {
  namespaces: '/api/v1/namespaces',
  copies: COPIES,
  accounts: '/api/v1/serviceaccounts',
  masters: '/api/v1/namespaces/keyferry-system/secrets',
  deployments: '/apis/apps/v1/deployments',
  bindings: '/apis/servicebinding.io/v1/servicebindings',
  syncs: collectionFor('secretsyncs'),
  credentials: collectionFor('registrycredentials'),
  ownSecrets: collectionFor('imagepullsecrets'),
};

const nameOf = ({ metadata }) => metadata.name;
const within = (objects, namespace) => objects.filter(({ metadata }) => metadata.namespace === namespace);
const listOf = (names) => `[${names.toSorted().join()}]`;

/** All that is missing or left over, by the resources that exist now. */
export async function findStrays(setting) {
  const lists = Object.entries(PATHS).map(async ([name, path]) => [name, await setting.api.list(path)]);
  const cluster = Object.fromEntries(await Promise.all(lists));
  // Removing a namespace's resources is Kubernetes' job. One that outlives it cannot be Ready, and must have no master.
  const existing = new Set(cluster.namespaces.map(nameOf));
  cluster.ownSecrets = cluster.ownSecrets.filter(({ metadata }) => existing.has(metadata.namespace));
  const { namespaces, deployments, bindings, syncs, credentials, ownSecrets } = cluster;
  const tenants = namespaces.map(nameOf).filter((name) => name.startsWith('soak-'));
  const inLeaf = await setting.leaf.api.list('/api/v1/secrets');
  return [
    ...namespaces.filter(({ status }) => status.phase !== 'Active').map((one) => `${nameOf(one)} stays Terminating`),
    ...[...credentials, ...ownSecrets]
      .filter((resource) => readyOf(resource)?.status !== 'True')
      .map((resource) => `${pathOf(resource)} is not Ready: ${readyOf(resource)?.message}`),
    ...tenants.flatMap((tenant) => [...wrongDeliveries(setting, cluster, tenant)]),
    ...wrongMasters(cluster),
    ...leftOverRobots(setting, cluster, tenants),
    ...deployments
      .filter((one) => projectedIn(one).length !== within(bindings, one.metadata.namespace).length)
      .map(({ metadata }) => `the projection in ${metadata.namespace} is wrong`),
    ...[...new Set([...inLeaf, ...syncs].map(({ metadata }) => metadata.namespace))]
      .filter((tenant) => within(inLeaf, tenant).length !== within(syncs, tenant).length)
      .map((tenant) => `the leaf's copy of ${tenant} is missing or left over`),
  ];
}

function* wrongDeliveries({ registries }, { copies, accounts, credentials, ownSecrets }, tenant) {
  const onEveryAccount = ['ecr', ...[...credentials, ...within(ownSecrets, tenant)].map(nameOf)];
  const wanted = listOf([...onEveryAccount, 'harbor-main']);
  const delivered = listOf(within(copies, tenant).map(nameOf));
  if (delivered !== wanted) yield `${tenant} has the Secrets ${delivered}, not ${wanted}`;
  for (const copy of within(copies, tenant))
    if (!registries[sourceOf(nameOf(copy))]?.every((registry) => authsOf(copy)[registry]))
      yield `${tenant}/${nameOf(copy)} lacks a login`;
  for (const account of within(accounts, tenant)) {
    const entries = listOf((account.imagePullSecrets ?? []).map(({ name }) => name));
    const expected = nameOf(account) === 'default' ? wanted : listOf(onEveryAccount);
    if (entries !== expected) yield `the account ${tenant}/${nameOf(account)} lists ${entries}, not ${expected}`;
  }
}

/** A master's name need not tell whose it is, but its annotations do. */
function* wrongMasters({ masters, credentials, ownSecrets }) {
  const stored = masters.flatMap(({ metadata: { annotations = {} } }) => {
    const [kind, name] = annotations['keyferry.io/source']?.split('/') ?? [];
    const isJudged = ['RegistryCredential', 'ImagePullSecret'].includes(kind);
    return isJudged ? [`${annotations['keyferry.io/source-namespace'] ?? ''}/${name}`] : [];
  });
  const wanted = [...credentials, ...ownSecrets].map(({ metadata }) => `${metadata.namespace ?? ''}/${metadata.name}`);
  if (listOf(stored) !== listOf(wanted)) yield `there are masters for ${listOf(stored)}, not ${listOf(wanted)}`;
}

/** Robots, and the masters that are named after a namespace. */
function leftOverRobots({ harbor }, { copies, masters }, tenants) {
  const isOfNobody = (text) => /soak-\d+/.test(text) && !tenants.includes(/soak-\d+/.exec(text)[0]);
  const isInUse = ({ password }) =>
    copies.some((copy) => Object.values(authsOf(copy)).some((login) => login.password === password));
  const stored = masters.map(({ data }) => atob(data['credentials.json'] ?? '')).join();
  return [
    ...masters
      .map(nameOf)
      .filter(isOfNobody)
      .map((name) => `Secret ${name} is left over`),
    ...harbor
      .robots()
      .filter((robot) => isOfNobody(robot.description) || (!isInUse(robot) && !stored.includes(robot.username)))
      .map(({ username }) => `robot ${username} is left over`),
  ];
}
