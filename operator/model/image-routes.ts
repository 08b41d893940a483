import { HARBOR_IMAGE } from '../api/rewrite.ts';
import {
  canonicalHost,
  canonicalReference,
  formatReference,
  parseReference,
  type Reference,
} from '../registry/reference.ts';

/** One way to send images elsewhere. */
interface Route {
  /** The resource that it comes from. */
  readonly source: { readonly kind: string; readonly name: string };
  /** A host, perhaps with a path. It takes the place of the image's host. */
  readonly target: string;
  /** `null` if the target needs none. If undefined, whichever of keyferry's Secrets logs in there. */
  readonly pullSecret: string | null | undefined;
  /** If given, the route applies only to an image that the target has for these platforms. */
  readonly platforms?: readonly string[] | undefined;
  /** Why a pod must not take the route now, if so. It may wait briefly to find out. */
  readonly refusal?: () => Promise<string | undefined>;
}

/** One image under each name that a pattern may be written for. Hosts are in lower case. */
export interface ImageNames {
  readonly hosts: readonly string[];
  readonly references: readonly string[];
}

export interface MatchingRoute extends Route {
  matches(image: ImageNames): boolean;
}

/** The routes of one namespace. */
export interface Routes {
  /** For an image with no host, which keeps its name as written. It goes before the others. */
  readonly project: Route | undefined;
  readonly others: readonly MatchingRoute[];
}

export const NO_ROUTES: Routes = { project: undefined, others: [] };

export interface Rewrite {
  readonly route: Route;
  readonly image: string;
  readonly reference: Reference;
}

/**
 * The rewrites that an image goes through, until no route takes it further. So a second pass changes nothing.
 * Routes that form a cycle are not taken. If `applies` fails after the first rewrite, the image stays where it is then.
 */
export async function followRoutes(
  image: string,
  routes: Routes,
  applies: (rewrite: Rewrite) => Promise<boolean>,
): Promise<Rewrite[]> {
  async function firstRewriteOf(current: string): Promise<Rewrite | undefined> {
    for (const rewrite of rewritesOf(current, routes)) if (await applies(rewrite)) return rewrite;
    return undefined;
  }

  const taken: Rewrite[] = [];
  for (let next = await firstRewriteOf(image); next; next = await firstRewriteOf(next.image).catch(() => undefined)) {
    const cycleStart = taken.map(({ route }) => route).indexOf(next.route);
    if (cycleStart >= 0) return taken.slice(0, cycleStart);
    taken.push(next);
  }
  return taken;
}

/** The registry of a route's target, as written. */
export function hostOfTarget(target: string): string {
  return target.split('/', 1)[0] ?? target;
}

function isUnderTarget(reference: Reference, target: string): boolean {
  const { host, path } = canonicalReference(reference);
  const targetHost = hostOfTarget(target);
  return host === canonicalHost(targetHost) && `/${path}`.startsWith(`${target.slice(targetHost.length)}/`);
}

/** What an image may become in one step, in order of precedence. */
function* rewritesOf(image: string, { project, others }: Routes): Iterable<Rewrite> {
  const reference = parseReference(image);
  // The runtime takes `sha256:…` for an image's id.
  if (!reference?.host || /^sha256:[a-f0-9]{64}$/.test(image)) return;
  if (project && !reference.hasHost && !HARBOR_IMAGE.test(image)) return yield* moveTo(project, image);

  const canonical = canonicalReference(reference);
  const names = namesOf(reference);
  for (const route of others) {
    if (!route.matches(names) || isUnderTarget(reference, route.target)) continue;
    const hasArrived =
      canonicalHost(hostOfTarget(route.target)) === canonical.host ||
      [project, ...others].some((other) => other && isUnderTarget(reference, other.target));
    // A catch-all must not cache a cache, or a registry's own images. A pattern that names the host means to.
    if (hasArrived && route.matches(namesOf({ ...reference, host: lookalikeOf(reference.host) }))) continue;
    yield* moveTo(route, formatReference({ ...canonical, host: '' }));
  }
}

function namesOf(reference: Reference): ImageNames {
  const written = { ...reference, host: reference.host.toLowerCase() };
  const canonical = canonicalReference(reference);
  const spellings = written.host === canonical.host ? [canonical] : [canonical, written];
  const references = spellings.map(formatReference);
  // A bare name means its `latest`, and a pattern may be written for either.
  const isBare = reference.tag === undefined && reference.digest === undefined;
  return {
    hosts: spellings.map(({ host }) => host),
    references: isBare ? references.flatMap((name) => [name, `${name}:latest`]) : references,
  };
}

/** Another host of the same shape. A pattern that matches both does not name either. */
function lookalikeOf(host: string): string {
  return host.toLowerCase().replace(/[a-z0-9]/, (first) => {
    const [usual, spare] = /\d/.test(first) ? ['9', '8'] : ['z', 'y'];
    return first === usual ? spare : usual;
  });
}

/** Nothing if the result is no reference, such as one whose path has grown too long. */
function moveTo(route: Route, name: string): Rewrite[] {
  const image = `${route.target}/${name}`;
  const reference = parseReference(image);
  return reference?.hasHost && reference.host ? [{ route, image, reference }] : [];
}
