import { check, status } from './diagnosis.ts';
import { deliver, prepareEcr, pull, refusal } from './ecr.ts';
import { harborPull, prepareHarbor } from './harbor.ts';
import { install, synthesize } from './install.ts';
import { prepareDockerHub, twoRegistries } from './registries.ts';
import { renewal } from './renewal.ts';
import { repair } from './repair.ts';

/**
 * The tour, in order. A step is `{ title, run(demo, { say, show }) }`, and fails by throwing. `say` prints text, and
 * `show` runs kubectl in view. Steps leave things on `demo` for later ones; those before `synthesize` can add to
 * `demo.config`, and any can add a command to `demo.suggestions`.
 */
export const STEPS = [
  prepareEcr,
  prepareDockerHub,
  prepareHarbor,
  synthesize,
  install,
  deliver,
  pull,
  refusal,
  twoRegistries,
  harborPull,
  renewal,
  repair,
  status,
  check,
];
