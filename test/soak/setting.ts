import { startAws } from '../support/aws/stand-in.ts';
import { startControlPlane } from '../support/cluster/control-plane.ts';
import { connectToNode } from '../support/node/connect.ts';
import { OPERATOR_SUBJECT, ROLE_ARN, synthesizeForNode } from '../support/node/deploy.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { accessSecretOf, serverOf } from '../support/operator/harbor-resources.ts';
import { credentialOf, inspect } from '../support/operator/resources.ts';
import { run } from '../support/process/run.ts';

/** Half of it outlasts any one fault with the back-off after it, so no credential may ever expire. */
const LIFE_MS = 240_000;

/** A real node with every feature on, the stand-ins, and a leaf cluster. */
export async function startSetting() {
  const node = connectToNode();
  const aws = await startAws({ cluster: node, address: node.ip, tokenLife: LIFE_MS });
  aws.addRole(ROLE_ARN, { trusts: [OPERATOR_SUBJECT] });
  const ecr = await node.startEcr(aws);
  // Only the node agent makes this one trusted.
  const harbor = await node.startHarbor({ port: 0, dayMs: LIFE_MS, trusted: false });
  harbor.addProject('hub');
  for (const image of ['team/app:1', 'hub/library/redis:7']) await node.pushImage(image);
  const leaf = await startControlPlane({ address: node.ip, withControllers: false });
  await node.api.create(accessSecretOf('main', harbor.addSystemRobot()));

  const resources = [
    credentialOf('ecr', {}, { namespaces: ['soak-*'] }),
    serverOf('main', harbor, { robotDurationDays: 1, rules: ['docker.io,hub'] }),
  ];
  const install = {
    aws: { roleArn: ROLE_ARN },
    clusterId: 'soak',
    features: ALL_FEATURES,
    certsDir: node.certsDir,
    env: { KEYFERRY_WATCH_SECONDS: '15' },
  };
  const keyferry = await synthesizeForNode(node, { aws, install, resources });
  await keyferry.install();

  /** Each running replica, with its process on the node. */
  async function replicas() {
    const tasks = await run('ctr', ['-n', 'k8s.io', 'tasks', 'ls']);
    const { spec } = await node.api.get('/apis/coordination.k8s.io/v1/namespaces/keyferry-system/leases/keyferry');
    return (await keyferry.pods()).flatMap(({ metadata: { name, deletionTimestamp }, status }) => {
      const id = status.containerStatuses?.[0].containerID?.split('//')[1];
      const pid = Number(new RegExp(`${id} +(\\d+) +RUNNING`).exec(tasks)?.[1]);
      return pid && !deletionTimestamp
        ? [{ name, id, pid, ip: status.podIP, isLeader: spec.holderIdentity?.startsWith(`${name}_`) }]
        : [];
    });
  }

  return { node, api: node.api, ...inspect(node.api), aws, ecr, harbor, leaf, keyferry, replicas };
}
