import * as pulumi from '@pulumi/pulumi';

/** A value that may be an input, and so may every part of it. */
export type DeepInput<T> = pulumi.Input<T extends object ? { readonly [Key in keyof T]: DeepInput<T[Key]> } : T>;

export const isPending = (value: unknown): boolean => pulumi.Output.isInstance(value) || value instanceof Promise;

/** Resolves promises and outputs at any depth. An output that is unknown in a preview stays an output. */
export async function resolveKnown(value: unknown): Promise<unknown> {
  if (pulumi.Output.isInstance(value)) {
    let known: unknown = value;
    // `apply` skips an unknown value, but `isSecret` settles either way.
    await pulumi.isSecret(value.apply(async (inner) => void (known = await resolveKnown(inner))));
    return known;
  }
  if (value instanceof Promise) return resolveKnown(await value);
  if (Array.isArray(value)) return Promise.all(value.map(resolveKnown));
  if (typeof value !== 'object' || value === null) return value;
  const fields = Object.entries(value).map(async ([key, field]) => [key, await resolveKnown(field)]);
  return Object.fromEntries(await Promise.all(fields));
}
