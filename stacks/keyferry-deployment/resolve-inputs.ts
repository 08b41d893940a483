import * as pulumi from '@pulumi/pulumi';
import { isPending, resolveKnown } from '../inputs.ts';
import { mapTree, nodesOf } from '../tree.ts';

/** Stands for a value that Pulumi does not know yet. */
export const UNKNOWN = Symbol('unknown');

/** The inputs' plain values, with outputs and promises marked as unknown. */
export function markUnknowns(inputs: unknown): unknown {
  return mapTree(inputs, (node) => (isPending(node) ? UNKNOWN : node));
}

/** Waits for each input by itself, so that in a preview one unknown value does not hide the others. */
export async function resolveInputs(inputs: unknown): Promise<unknown> {
  return markUnknowns(await resolveKnown(inputs));
}

/** The strings that came as secrets. */
export async function secretsIn(inputs: unknown): Promise<string[]> {
  const outputs = nodesOf(inputs).flatMap(({ node }) => (isPending(node) ? [pulumi.output(node as object)] : []));
  const areSecret = await Promise.all(outputs.map((output) => pulumi.isSecret(output)));
  const values = await resolveInputs(outputs.filter((_, index) => areSecret[index]));
  return nodesOf(values).flatMap(({ node }) => (typeof node === 'string' ? [node] : []));
}

/** For `dependsOn`: the resources that the inputs come from. */
export function dependenciesOf(inputs: unknown): pulumi.Output<pulumi.Resource[]> {
  return pulumi.output({ inputs }).apply(() => []);
}
