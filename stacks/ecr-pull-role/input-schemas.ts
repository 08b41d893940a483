import * as z from 'zod';
import { findMistakes } from '../../constructs/mistakes.ts';
import { isPending } from '../inputs.ts';

/** A field that takes a Pulumi input. An output passes for now, to be checked when it is known. */
export const input = (schema: z.ZodType): z.ZodType => unlessPending(schema);

/** A field that is needed at once. */
export const plain = (schema: z.ZodType): z.ZodType =>
  unlessPending(schema, 'must be a plain value, not an output or a promise');

function unlessPending(schema: z.ZodType, pendingError?: string): z.ZodType {
  return z.unknown().superRefine((value, context) => {
    if (!isPending(value)) {
      for (const { path, message } of findMistakes(schema, value))
        context.addIssue({ code: 'custom', path: [...path], message });
    } else if (pendingError !== undefined) context.addIssue(pendingError);
  });
}
