import { connectToNode } from '../../test/support/node/connect.ts';
import { synthesizeForNode } from '../../test/support/node/deploy.ts';
import { BUSYBOX_IMAGE } from '../../test/support/node/layout.ts';

const LIMITS = `The node has no route out: for a pod of your own, use the image ${BUSYBOX_IMAGE}.
The operator cannot reach the ECR registry here, so \`keyferry check\` gets an answer only from Harbor and Docker Hub.`;

/** A stage is what the steps play on. On this one keyferry runs in pods, and a kubelet pulls. */
export function connectToNodeStage() {
  const node = connectToNode();
  return {
    cluster: node,
    /** Where a stand-in listens if the operator is to reach it. */
    address: node.ip,
    commandPrefix: node.enterNetwork,
    limits: LIMITS,
    startEcr: (aws) => node.startEcr(aws),
    startHarbor: () => node.startHarbor({ port: 0 }),
    startIssuers: () => node.startIssuers(),
    pushImage: node.pushImage,

    /** Returns the whole `config`, the `output` folder, and a function to `install` what is in it. */
    async synthesize(aws, config) {
      const keyferry = await synthesizeForNode(node, { aws, ...config });
      return {
        config: keyferry.config,
        output: keyferry.output,
        async install({ show }) {
          await keyferry.install();
          await show('get', 'pods', '-n', keyferry.namespace);
        },
      };
    },

    /** Pulls with whatever the namespace's default ServiceAccount lists. */
    async pull(front, image, namespace) {
      const { outcome, message, pod } = await node.runPod(`${front.host}/${image}`, { namespace });
      const pulled = outcome === 'running';
      return {
        pulled,
        report: `Pod ${namespace}/${pod.metadata.name} ${pulled ? 'is running.' : `is refused: ${message}`}`,
      };
    },
  };
}
