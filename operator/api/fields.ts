import * as z from 'zod';

/** One rule said twice: in CEL for the API server, and as a function for synth. */
export interface Rule<Value> {
  readonly cel: string;
  /** Absent if synth checks it in another way, or if it is about an edit, which only the API server sees. */
  readonly holds?: (value: Value) => boolean;
  readonly message: string;
  /** The field of the object that the message is about. */
  readonly field?: string;
  /** For a rule that an earlier release lacked: a stored value that breaks it passes, until it is changed. */
  readonly ratchets?: true;
}

/** A rule in a schema's metadata. Less `ratchets`, it is an entry of `x-kubernetes-validations`. */
export interface CelValidation {
  readonly rule: string;
  readonly message: string;
  readonly fieldPath?: string;
  readonly ratchets?: true;
}

/** Options for `refine` on an object. zod would skip it once any field is wrong, and users should see all mistakes. */
export function alongsideOtherMistakes(path: string[], message: string): z.core.$ZodCustomParams {
  return { path, message, when: ({ value }) => typeof value === 'object' && value !== null && !Array.isArray(value) };
}

/** Adds rules that span fields. zod's own refinements would be lost on the way to the CRD. */
export function withRules<Schema extends z.ZodType>(schema: Schema, rules: readonly Rule<z.output<Schema>>[]): Schema {
  const refined = rules.reduce((result, { holds, message, field, ratchets }) => {
    const options = alongsideOtherMistakes(field === undefined ? [] : [field], message);
    return holds ? result.refine(holds, { ...options, params: { ratchets } }) : result;
  }, schema);
  const validations = rules.map(({ cel, message, field, ratchets }) => ({
    rule: cel,
    message,
    ...(field !== undefined && { fieldPath: `.${field}` }),
    ...(ratchets && { ratchets }),
  }));
  const meta = schema.meta();
  const earlier = (meta?.['x-kubernetes-validations'] ?? []) as CelValidation[];
  return refined.meta({ ...meta, 'x-kubernetes-validations': [...earlier, ...validations] });
}

/** What is wrong with a stored value, for which the rules that ratchet do not count. */
export function issuesOfStored(schema: z.ZodType, value: unknown): z.core.$ZodIssue[] {
  const issues = schema.safeParse(value).error?.issues ?? [];
  return issues.filter((issue) => !(issue.code === 'custom' && issue.params?.ratchets));
}

export const REFUSES_NULL = 'x-keyferry-refuses-null';

/** For a field that selects more when it is absent. The API server would otherwise drop a null in silence. */
export function refusingNull<Schema extends z.ZodType>(schema: Schema): Schema {
  return schema.meta({ ...schema.meta(), [REFUSES_NULL]: true });
}

export const DNS_LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const DNS_NAME = `${DNS_LABEL}(\\.${DNS_LABEL})*`;
const LABEL_WORD = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';

export const namespaceName = z
  .string()
  .max(63)
  .regex(
    new RegExp(`^${DNS_LABEL}$`),
    'must be lower-case letters, digits and "-", and start and end with a letter or a digit',
  );

export const objectName = z
  .string()
  .max(253)
  .regex(
    new RegExp(`^${DNS_NAME}$`),
    'must be lower-case letters, digits, "-" and ".", and start and end with a letter or a digit',
  );

export const nameGlob = z
  .string()
  .max(253)
  .regex(/^[-a-z0-9.*?]+$/, 'must be a name in lower case, in which "*" stands for any characters and "?" for one');

/** Says what to write instead of a `nameGlob` that no namespace's name can match. Undefined if some name can. */
export function whyNoNamespaceMatches(entry: string): string | undefined {
  const intro = `"${entry}" can match no namespace`;
  if (entry.includes('.')) {
    const glob = entry.replaceAll('.*', '*');
    const advice = whyNotANamespace(glob) === undefined ? `"${glob}"` : '"*" for any characters and "?" for one';
    return `${intro}: it is a glob, not a regular expression, and no namespace has a "." in its name; write ${advice}`;
  }
  const cause = whyNotANamespace(entry);
  return cause && `${intro}: ${cause}`;
}

function whyNotANamespace(glob: string): string | undefined {
  if (glob.includes('.')) return 'no namespace has a "." in its name';
  if (/^-|-$/.test(glob)) return 'no name starts or ends with "-"; write "*" beside it for any characters';
  if (glob.replaceAll('*', '').length > 63) return 'no name is longer than 63 characters; write a shorter one';
  return undefined;
}

const LABEL_KEY = `^(${DNS_NAME}/)?${LABEL_WORD}$`;
const MAX_LABEL_KEY_LENGTH = 317;

export const labelKey = z
  .string()
  .max(MAX_LABEL_KEY_LENGTH)
  .regex(
    new RegExp(LABEL_KEY),
    'must be a label key, such as "team" or "example.com/team": at most 63 letters, digits, "-", "_" and "." after any prefix, which start and end with a letter or a digit',
  );

const labelValue = z
  .string()
  .max(63)
  .regex(
    new RegExp(`^(${LABEL_WORD})?$`),
    'must be a label value: letters, digits, "-", "_" and ".", and start and end with a letter or a digit',
  );

export const labels = z.record(labelKey, labelValue);

const labelRequirement = withRules(
  z.strictObject({
    key: labelKey.describe('The label to look at.'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label relates to the values.'),
    values: z.array(labelValue).max(1000).optional().describe('The values for In and NotIn.'),
  }),
  [
    {
      field: 'values',
      cel: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      holds: ({ operator, values }) => ['In', 'NotIn'].includes(operator) === Boolean(values?.length),
      message: 'must be given for In and NotIn, and left out for Exists and DoesNotExist',
    },
  ],
);

export type LabelRequirement = z.output<typeof labelRequirement>;

const MAX_REQUIREMENTS = 100;

// The API server needs the bound, to estimate what a rule about the keys costs.
const matchLabels = withRules(
  z.record(z.string(), refusingNull(labelValue)).meta({ maxProperties: MAX_REQUIREMENTS }),
  [
    {
      cel: `self.all(key, size(key) <= ${MAX_LABEL_KEY_LENGTH} && key.matches(r'${LABEL_KEY}'))`,
      holds: (all) => Object.keys(all).every((key) => labelKey.safeParse(key).success),
      message: 'each key must be a label key, such as "team" or "example.com/team"',
      ratchets: true,
    },
  ],
).refine((all) => Object.keys(all).length <= MAX_REQUIREMENTS, {
  message: `must have at most ${MAX_REQUIREMENTS} labels`,
  params: { ratchets: true },
});

/** With no rule on being empty: see `labelSelector`. */
export const selectorFields = refusingNull(
  z
    .strictObject({
      matchLabels: refusingNull(matchLabels).optional().describe('Labels that must all be present, with these values.'),
      matchExpressions: refusingNull(z.array(labelRequirement).max(MAX_REQUIREMENTS))
        .optional()
        .describe('Requirements that must all hold.'),
    })
    // Kept so that it can be refused: dropping a misspelt `matchLabel` would leave a selector that matches all.
    .meta({ 'x-kubernetes-preserve-unknown-fields': true }),
);
export type LabelSelector = z.output<typeof selectorFields>;

export function hasRequirements(selector: LabelSelector): boolean {
  return Object.keys(selector.matchLabels ?? {}).length > 0 || Boolean(selector.matchExpressions?.length);
}

/** `hasRequirements` in CEL, for the selector at this path. */
export function hasRequirementsCel(at: string): string {
  const isFilled = (field: string): string => `(has(${at}.${field}) && size(${at}.${field}) > 0)`;
  return `(${isFilled('matchLabels')} || ${isFilled('matchExpressions')})`;
}

/** A selector that matches all only as a plain `{}`, and never by a slip. `toSelectAll` says how to mean that. */
export function labelSelector(toSelectAll: string): typeof selectorFields {
  return withRules(selectorFields, [
    {
      cel: `${hasRequirementsCel('self')} || !(has(self.matchLabels) || has(self.matchExpressions))`,
      holds: (selector) => hasRequirements(selector) || !(selector.matchLabels ?? selector.matchExpressions),
      message: `an empty matchLabels or matchExpressions would select everything; add a label, or ${toSelectAll}`,
      ratchets: true,
    },
    {
      cel: `${hasRequirementsCel('self')} || !${hasRequirementsCel('oldSelf')}`,
      message: `this edit empties the selector, which would then select everything; keep a label, or ${toSelectAll}`,
    },
  ]);
}

export const suspend = z
  .boolean()
  .default(false)
  .describe('Pauses reconciliation: nothing is renewed, repaired or removed.');
