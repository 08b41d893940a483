// The demo proper. Inside a node's namespaces it uses that node, and anywhere else a control plane on loopback.
import { NODE_DIR_VARIABLE } from '../test/support/node/layout.ts';
import { inspect } from '../test/support/operator/resources.ts';
import { aliasesFor } from './aliases.ts';
import { narrate } from './narration.ts';
import { readOptions } from './options.ts';
import { startLoopbackStage } from './stages/loopback.ts';
import { connectToNodeStage } from './stages/node.ts';
import { STEPS } from './steps/index.ts';

const { once } = readOptions();
const stage = process.env[NODE_DIR_VARIABLE]
  ? connectToNodeStage()
  : await narrate('Start a Kubernetes control plane and a registry on loopback', startLoopbackStage);

// The tour binds no service, but the manual's example can then be tried.
const config = { install: { features: { serviceBinding: true } }, resources: [] };
const demo = { stage, ...inspect(stage.cluster.api), config, suggestions: [] };
for (const step of STEPS) {
  await narrate(step.title, (say) => {
    const show = async (...args) => say(`$ kubectl ${args.join(' ')}\n${await stage.cluster.kubectl(...args)}`);
    return step.run(demo, { say, show });
  });
}

console.log(
  '\nAll steps passed. Kubernetes and the registry are real; AWS, Docker Hub, Harbor and their logins are stand-ins.',
);
if (stage.leftOut) console.log(stage.leftOut);
if (once) process.exit(0);

console.log(`
The cluster stays up until Ctrl-C, which removes it. In another terminal${stage.commandPrefix.length > 0 ? ', as root' : ''}:

    ${[...aliasesFor(stage), ...demo.suggestions].join('\n    ')}

${stage.limits}`);
