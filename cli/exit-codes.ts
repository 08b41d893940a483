export const EXIT = {
  ok: 0,
  /** The command failed, or its result is negative. */
  failed: 1,
  usage: 2,
  /** `plan --exit-code` found changes. As with Terraform, that is told from a failure. */
  changed: 2,
  /** A check was inconclusive. */
  unknown: 3,
} as const;
