// The features' work, for any suite to time. Each function prepares what its work needs, and returns two functions that
// give a job: `first` creates the resources, and `again` renews or changes them all.
import { randomUUID } from 'node:crypto';
import { ACCOUNT, ecrHost } from '../support/aws/names.ts';
import { collectionOf, pathOf } from '../support/cluster/api.ts';
import { startHarbor } from '../support/harbor/stand-in.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { bindingOf, deploymentOf, serviceSecretOf } from '../support/operator/binding-resources.ts';
import { accessSecretOf, serverOf } from '../support/operator/harbor-resources.ts';
import { imagePullSecretOf, pullerOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { COPIES, credentialOf, keysOf, readyOf, requestRenewal } from '../support/operator/resources.ts';
import { forEachAtOnce } from './measure.ts';
import { TEAM_LABELS } from './operator.ts';
import { secretsNamed } from './stopwatch.ts';

const TEAMS = { namespaces: ['team-*'] };

export const isReady = (resource) =>
  readyOf(resource)?.status === 'True' && resource.status.observedGeneration === resource.metadata.generation;

/** Expects a write to each of these objects of one kind, that leaves it as `where` wants it. */
export function eachOf(objects, where) {
  const [{ apiVersion, kind }] = objects;
  return { path: collectionOf({ apiVersion, kind }), count: objects.length, where };
}

/** Either job is over when the `writes` that it causes are made, and every status says so. */
export function jobsOf(api, resources, ...writes) {
  return {
    first: () => ({
      cause: () => forEachAtOnce(resources, api.create),
      expected: [eachOf(resources, isReady), ...writes],
    }),
    again: (request = randomUUID()) => ({
      cause: () => forEachAtOnce(resources, (resource) => requestRenewal(api, resource, request)),
      expected: [eachOf(resources, ({ status }) => status?.lastHandledReconcileAt === request), ...writes],
    }),
  };
}

/** One credential, whose Secret goes to these namespaces. */
export const credentialJobs = (api, resource, namespaces) =>
  jobsOf(api, [resource], { path: secretsNamed(resource.spec.secretName), count: namespaces.length });

export const ecrOf = ({ aws }, name, spec = TEAMS) => credentialOf(name, keysOf(aws.addUser()), spec);

export const ecrLoginOf = ({ aws }, account = ACCOUNT) => ({
  registries: [ecrHost(account)],
  aws: keysOf(aws.addUser({ account })),
});

/** ECR, Google, Azure and a copied Docker Hub password. */
export async function fourLoginsOf(bench, name) {
  const { google, azure, hub } = bench.issuers;
  await bench.api.apply(hub.secret());
  return registryCredentialOf(name, [ecrLoginOf(bench), google.login, azure.login, hub.login], TEAMS);
}

/** An AWSECRCredential for each name, with an AWS user of its own. Every second one has two namespaces. */
export async function manyResources(bench, names) {
  const resources = names.map((name, index) =>
    ecrOf(bench, name, { namespaces: index % 2 === 0 ? [name] : [name, `${name}-b`] }),
  );
  const namespaces = resources.flatMap(({ spec }) => spec.namespaces);
  await bench.addNamespaces(namespaces);
  return { resources, ...jobsOf(bench.api, resources, { path: COPIES, count: namespaces.length }) };
}

/** An ImagePullSecret in each namespace, with an AWS role of its own. */
export async function tenants({ api, aws }, namespaces) {
  await forEachAtOnce(namespaces, (namespace) => api.create(pullerOf(namespace)));
  const resources = namespaces.map((namespace) => {
    const trusts = [subjectOf(namespace, 'puller')];
    const roleArn = aws.addRole(`arn:aws:iam::${ACCOUNT}:role/${namespace}`, { trusts });
    return imagePullSecretOf(namespace, [{ registries: [ecrHost()], aws: { roleArn } }]);
  });
  return jobsOf(api, resources, { path: secretsNamed('pull'), count: namespaces.length });
}

/** A default server, which gives a project and a robot to each namespace of `addNamespaces`. There are `count`. */
export async function harborProjects({ api, own }, count) {
  const harbor = own(await startHarbor());
  await api.create(accessSecretOf('main', harbor.addSystemRobot()));
  const server = serverOf('main', harbor, { default: true, namespaceSelector: { matchLabels: TEAM_LABELS } });
  const bindings = { path: '/apis/keyferry.io/v1alpha1/pullsecretbindings', count, where: isReady };
  const served = eachOf([server], ({ status }) => status?.readyNamespaces === count);
  return { harbor, first: () => ({ cause: () => api.create(server), expected: [served, bindings] }) };
}

/** A ServiceBinding for each `{ namespace, name }`, to a Deployment of that name. */
export async function serviceBindings({ api }, places) {
  const deployments = places.map(({ namespace, name }) => deploymentOf(namespace, name));
  const secrets = [...new Set(places.map(({ namespace }) => namespace))].map((namespace) => serviceSecretOf(namespace));
  await forEachAtOnce([...secrets, ...deployments], api.create);
  const bindings = places.map(({ namespace, name }) => bindingOf(namespace, { workload: { name } }, name));
  const expected = [eachOf(bindings, isReady), eachOf(deployments)];
  const changeType = (type) => forEachAtOnce(bindings, (binding) => api.patch(pathOf(binding), { spec: { type } }));
  return {
    bindings,
    first: () => ({ cause: () => forEachAtOnce(bindings, api.create), expected }),
    again: () => ({ cause: () => changeType(randomUUID()), expected }),
  };
}
