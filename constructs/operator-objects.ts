import type { Bundle } from './bundle.ts';
import { definitions } from './definitions.ts';
import { monitoring } from './monitoring/objects.ts';
import { networkPolicy } from './network-policy.ts';
import { nodeAgent } from './node-agent.ts';
import { projectPolicy } from './project-policy.ts';
import { rbac } from './rbac.ts';
import { registrations } from './registration.ts';
import { workload } from './workload.ts';

/**
 * Every object that an install may have but its Namespace, with expressions for the settings. The order is one that
 * kubectl can apply. Each group is one template of the chart.
 */
export function operatorObjects(bundle: Bundle): Record<string, object[]> {
  return {
    crds: definitions(),
    rbac: rbac(),
    bundle: bundle.configMaps,
    'network-policy': [networkPolicy()],
    workload: workload(bundle),
    'node-agent': nodeAgent(bundle),
    registrations: registrations(),
    'project-policy': projectPolicy(),
    monitoring: monitoring(),
  };
}
