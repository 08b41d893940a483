import type { Command } from 'commander';
import { type ClusterOptions, withCluster, withNamespaceOption } from './cluster.ts';
import { type ResourceName, parseResourceName, readResource, refIn } from './resource.ts';

const COMMANDS = [
  { verb: 'suspend', done: 'suspended', suspend: true, description: 'stop renewal, repair and removal for a resource' },
  { verb: 'resume', done: 'resumed', suspend: false, description: 'start them again' },
];

export function addSuspendAndResume(program: Command): void {
  for (const { verb, done, suspend, description } of COMMANDS) {
    withNamespaceOption(program.command(verb))
      .description(description)
      .argument('<KIND/NAME>', 'such as regcred/pull', parseResourceName)
      .action((named: ResourceName, options: ClusterOptions) =>
        withCluster(options, async (cluster) => {
          await readResource(cluster, named);
          await cluster.client.patch(named.type, refIn(cluster, named), { spec: { suspend } });
          console.log(`${named.type.kind}/${named.name} ${done}`);
        }),
      );
  }
}
