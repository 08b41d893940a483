import { startControlPlane } from '../../test/support/cluster/control-plane.ts';
import { startHarbor } from '../../test/support/harbor/stand-in.ts';
import { startIssuers } from '../../test/support/issuers/stand-ins.ts';
import { OPERATOR_SUBJECT, runCdk8sSynth } from '../../test/support/node/deploy.ts';
import { whyNoNode } from '../../test/support/node/requirements.ts';
import { installKeyferry } from '../../test/support/operator/install.ts';
import { inspect } from '../../test/support/operator/resources.ts';
import { scratchDirectory } from '../../test/support/process/scratch.ts';
import { pullWithCrane } from '../../test/support/registry/crane.ts';
import { startEcrFront } from '../../test/support/registry/ecr-front.ts';
import { pushImage } from '../../test/support/registry/push.ts';
import { startRegistry } from '../../test/support/registry/registry.ts';
import { waitFor } from '../../test/support/wait.ts';

const LEFT_OUT = `Left out, because ${whyNoNode() ?? 'no node was started'}: the kubelet, and so every pod.
The operator ran as one process with a made-up web identity token, and crane pulled in a pod's place.`;

/** The stage that needs no root. It has the members of the one in node.ts. */
export async function startLoopbackStage() {
  const [cluster, registry] = await Promise.all([startControlPlane(), startRegistry()]);
  const view = inspect(cluster.api);
  const scratch = scratchDirectory('demo');

  return {
    cluster,
    address: '127.0.0.1',
    commandPrefix: [],
    leftOut: LEFT_OUT,
    limits: 'No pod will start, and `keyferry check` gets an answer from Harbor, and none from ECR.',
    startEcr: (aws) => startEcrFront({ aws, registry }),
    startHarbor: () => startHarbor({ registry }),
    startIssuers: () => startIssuers({ cluster, registry }),
    // Nothing runs it, so it needs no files.
    pushImage: (name) => pushImage(registry, name),

    async synthesize(aws, config) {
      const output = await runCdk8sSynth(scratch, config);
      const env = {
        AWS_ENDPOINT_URL: aws.url,
        AWS_WEB_IDENTITY_TOKEN_FILE: scratch.write('token', aws.webIdentityToken(OPERATOR_SUBJECT)),
      };
      return {
        config,
        output,
        async install({ say }) {
          const keyferry = await installKeyferry(cluster, { install: config.install, env });
          const { pid } = await keyferry.start();
          await cluster.kubectl('apply', '-f', `${output}/keyferry.resources.k8s.yaml`);
          say(`The operator is process ${pid}, with the manifests' bundle and RBAC. Its Service leads to loopback.`);
        },
      };
    },

    async pull(front, image, namespace) {
      const secrets = await waitFor(`the default ServiceAccount of ${namespace}`, () => view.entries(namespace));
      const logins = Object.assign({}, ...(await Promise.all(secrets.map((name) => view.auths(namespace, name)))));
      const { pulled, message } = await pullWithCrane(front, image, { auths: logins });
      const outcome = pulled ? 'pulled the image.' : `is refused: ${message}`;
      return { pulled, report: `crane, with the pull Secrets of ${namespace}/default, ${outcome}` };
    },
  };
}
