export const EXIT = {
  ok: 0,
  /** The command failed, or its result is negative. */
  failed: 1,
  usage: 2,
  /** A check was inconclusive. */
  unknown: 3,
  /** `plan --exit-code` found changes. A script must be able to tell that from a mistyped option. */
  changed: 4,
} as const;
