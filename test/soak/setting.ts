import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ecrHost } from '../support/aws/names.ts';
import { startAws } from '../support/aws/stand-in.ts';
import { pathOf } from '../support/cluster/api.ts';
import { startControlPlane } from '../support/cluster/control-plane.ts';
import { subjectOf } from '../support/issuers/identity.ts';
import { connectToNode } from '../support/node/connect.ts';
import { OPERATOR_SUBJECT, ROLE_ARN, synthesizeForNode } from '../support/node/deploy.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { accessSecretOf, serverOf, tenantOf } from '../support/operator/harbor-resources.ts';
import { imagePullSecretOf, pullerOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { credentialOf, inspect, readyOf } from '../support/operator/resources.ts';
import { run } from '../support/process/run.ts';
import { FIRST_RELEASE_FEATURES, synthOfRelease } from '../support/release.ts';
import { waitFor } from '../support/wait.ts';

/** Half of it outlasts any one fault with the back-off after it, so no credential may ever expire. */
const LIFE_MS = 240_000;
/** Longer than the Lease, than a watch, and than every timeout. */
export const OUTAGE_MS = 22_000;
/** For all that must happen in the end. It outlasts a fault, and the back-off after it. */
export const PATIENCE = { interval: 2000, timeout: 240_000 };
const TENANTS_ACCOUNT = '444455556666';
const EVERYWHERE = { namespaces: ['soak-*'] };

/**
 * A real node with every feature on, the stand-ins, and a leaf cluster.
 * Given the folder of the built `firstRelease`, it installs that, and `upgrade` then installs the working tree.
 */
export async function startSetting({ firstRelease }) {
  const node = connectToNode();
  const { api } = node;
  const standIns = await startStandIns(node);
  const { aws, ecr, harbor, issuers } = standIns;
  const { google, azure, artifactory, tokenExchange, zot, ghcr, quay } = issuers;
  const leaf = await startControlPlane({ address: node.ip, withControllers: false });
  await api.create(accessSecretOf('main', harbor.addSystemRobot()));
  await api.create(ghcr.secret());

  const resources = [
    credentialOf('ecr', {}, EVERYWHERE),
    serverOf('main', harbor, { robotDurationDays: 1, rules: ['docker.io,hub'] }),
  ];
  const logins = [
    ...[google, azure, artifactory, tokenExchange].map(({ login }) => login),
    { ...zot.login, serviceAccountToken: { ...zot.login.serviceAccountToken, expirationSeconds: 600 } },
    { ...ghcr.login, verify: ghcr.image },
  ];
  const mixed = registryCredentialOf('mixed', logins, EVERYWHERE);
  const common = {
    aws: { roleArn: ROLE_ARN },
    clusterId: 'soak',
    certsDir: node.certsDir,
    env: { KEYFERRY_WATCH_SECONDS: '15' },
  };
  let namespaces = 0;

  const setting = {
    node,
    api,
    ...inspect(api),
    ...standIns,
    leaf,
    mixed,
    /** No two Secrets share a registry, or one could hide that the other does not work. */
    registries: {
      ecr: [ecr.host],
      'harbor-main': [harbor.host],
      mixed: [google, azure, artifactory, tokenExchange, zot, ghcr].map(({ host }) => host),
      own: [ecrHost(TENANTS_ACCOUNT), quay.host],
    },
    /** False while the first release runs. */
    isCurrent: false,
    nextNamespace: () => `soak-${(namespaces += 1)}`,
    replicas: () => replicasOf(setting),
    /** On a busy machine, a rollout takes longer than one call waits. */
    untilServing: () => waitFor('the operator', () => setting.keyferry.untilServing().then(() => true), PATIENCE),

    /** A namespace with a Harbor project, and an account for its ImagePullSecrets. */
    async addTenant(name) {
      for (const object of [tenantOf(name, { harbor: 'main' }), pullerOf(name)]) await setting.ensure(object);
    },

    /** Creates an object, also through an outage of the API server. */
    ensure: (object) =>
      waitFor(pathOf(object), () => api.create(object).catch(({ status }) => status === 409), PATIENCE),

    /** An ImagePullSecret with a role and a Quay robot that trust only this namespace. */
    ownSecretOf(namespace, name) {
      const trusts = [subjectOf(namespace, 'puller')];
      const roleArn = aws.addRole(`arn:aws:iam::${TENANTS_ACCOUNT}:role/${namespace}`, { trusts });
      const robot = `acme+${namespace}`;
      quay.trust(trusts, robot);
      const own = [
        { registries: [ecrHost(TENANTS_ACCOUNT)], aws: { roleArn } },
        { registries: [quay.host], quay: { robot } },
      ];
      return imagePullSecretOf(namespace, own, { name });
    },

    async upgrade() {
      const install = {
        ...common,
        ...issuers.install,
        env: { ...common.env, ...issuers.install.env },
        features: ALL_FEATURES,
        tenantRegistries: [{ host: quay.host, audience: quay.host }],
      };
      await deploy({ install, resources: [...resources, mixed] });
      const isReady = async () => readyOf(await api.get(pathOf(mixed))).status === 'True';
      await waitFor('the RegistryCredential', isReady, { timeout: PATIENCE.timeout });
      setting.isCurrent = true;
    },
  };

  async function deploy(options) {
    setting.keyferry = await synthesizeForNode(node, { aws, ...options });
    // kubectl cannot apply a resource in the same run as its CRD.
    await node.kubectl('apply', '-f', join(setting.keyferry.output, 'keyferry.k8s.yaml'));
    await setting.untilServing();
    await node.kubectl('apply', '-f', setting.keyferry.output);
  }

  if (firstRelease) {
    const install = { ...common, features: FIRST_RELEASE_FEATURES };
    await deploy({ install, resources, synth: synthOfRelease(firstRelease) });
  } else await setting.upgrade();
  await waitFor(
    "Harbor's CA on the node",
    () => existsSync(join(node.certsDir, harbor.host, 'keyferry.crt')),
    PATIENCE,
  );
  return setting;
}

async function startStandIns(node) {
  const aws = await startAws({ cluster: node, address: node.ip, tokenLife: LIFE_MS });
  aws.addRole(ROLE_ARN, { trusts: [OPERATOR_SUBJECT] });
  const ecr = await node.startEcr(aws, { hosts: [ecrHost(), ecrHost(TENANTS_ACCOUNT)] });
  // Only the node agent makes this one trusted.
  const harbor = await node.startHarbor({ port: 0, dayMs: LIFE_MS, trusted: false });
  harbor.addProject('hub');
  const issuers = await node.startIssuers();
  for (const issuer of issuers.all) issuer.setTokenLife(LIFE_MS);
  for (const image of ['team/app:1', 'hub/library/redis:7']) await node.pushImage(image);
  return { aws, ecr, harbor, issuers };
}

/** Each running replica, with its process on the node. */
async function replicasOf({ api, keyferry }) {
  const tasks = await run('ctr', ['-n', 'k8s.io', 'tasks', 'ls']);
  const { spec } = await api.get('/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases/keyferry');
  return (await keyferry.pods()).flatMap(({ metadata: { name, deletionTimestamp }, status }) => {
    const id = status.containerStatuses?.[0].containerID?.split('//')[1];
    const pid = Number(new RegExp(`${id} +(\\d+) +RUNNING`).exec(tasks)?.[1]);
    return pid && !deletionTimestamp
      ? [{ name, id, pid, ip: status.podIP, isLeader: spec.holderIdentity?.startsWith(`${name}_`) }]
      : [];
  });
}

/** The key of `registries` for a delivered Secret. A tenant's are called `own-1`, `own-2` and so on. */
export const sourceOf = (secretName) => secretName.replace(/-\d+$/, '');

export const ownSecretsIn = (namespace) => `/apis/keyferry.io/v1alpha1/namespaces/${namespace}/imagepullsecrets`;

/** The node's network, since setting up one for each pod is what takes the processor. */
export const podSpecOf = (image) => ({
  containers: [{ name: 'app', image, imagePullPolicy: 'Always' }],
  hostNetwork: true,
  terminationGracePeriodSeconds: 0,
});
