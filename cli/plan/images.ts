import { hostsOf } from '../../operator/api/harbor-syntax.ts';
import { IMAGE_REWRITE_RULE, type StoredRuleSpec } from '../../operator/api/rewrite.ts';
import { routesToHarbor } from '../../operator/model/harbor/routes.ts';
import { followRoutes, hostOfTarget, NO_ROUTES, type Rewrite } from '../../operator/model/image-routes.ts';
import { routesOf } from '../../operator/model/image-rules.ts';
import { isRewritten, rewriteScopeOf, routesForPod } from '../../operator/model/pod-routes.ts';
import { canonicalHost } from '../../operator/registry/reference.ts';
import type { RunningPod } from './observed.ts';
import type { PlannedImage } from './report.ts';
import { ofKind } from './resources.ts';
import type { NamespaceClaims, Scenario } from './scenario.ts';
import type { Transition } from './secrets.ts';
import { serves } from './settings.ts';

type ImageRouter = (wanted: NamespaceClaims, pod: RunningPod, image: string) => Promise<Rewrite[]>;

/** Gathers the images of running pods that two scenarios send different ways. */
export class ImageChanges {
  readonly #before: ImageRouter;
  readonly #after: ImageRouter;
  readonly #changes = new Map<string, PlannedImage>();

  constructor(before: Scenario, after: Scenario) {
    this.#before = routerFor(before);
    this.#after = routerFor(after);
  }

  get all(): PlannedImage[] {
    return [...this.#changes.values()];
  }

  async add({ before, after, pods }: Transition): Promise<void> {
    for (const pod of pods) {
      for (const image of new Set(pod.images.map(({ written }) => written))) {
        const change = changeOf(image, await this.#before(before, pod, image), await this.#after(after, pod, image));
        if (!change) continue;
        const key = JSON.stringify(change);
        const known = this.#changes.get(key) ?? change;
        this.#changes.set(key, known);
        known.pods.push(`${after.namespace.name}/${pod.name}`);
      }
    }
  }
}

function changeOf(image: string, before: readonly Rewrite[], after: readonly Rewrite[]): PlannedImage | undefined {
  const [from = image, to = image] = [before.at(-1)?.image, after.at(-1)?.image];
  const source = (after.at(-1) ?? before.at(-1))?.route.source;
  if (!source || from === to) return undefined;
  const checksUpstream = after.some(({ route }) => route.platforms);
  return { image, from, to, resource: `${source.kind}/${source.name}`, checksUpstream, pods: [] };
}

function routerFor({ settings, resources, harbor: { servers } }: Scenario): ImageRouter {
  const rules = routesOf(ofKind<StoredRuleSpec>(resources.values(), IMAGE_REWRITE_RULE));
  const harborHosts = servers.flatMap(({ spec }) => hostsOf(spec)).map(canonicalHost);
  const isOn = serves(settings, IMAGE_REWRITE_RULE) && rules.length + servers.length > 0;
  const scope = rewriteScopeOf(settings);
  return async ({ namespace, harbor: { served } }, pod, image) => {
    if (!isOn || !isRewritten(scope, namespace, pod.labels)) return [];
    const routes = routesForPod(
      { namespace, images: pod.images.map(({ written }) => written) },
      {
        rules,
        harbor: served ? routesToHarbor(served, namespace, { hasSecret: true }) : NO_ROUTES,
        leadsToHarbor: ({ target }) => harborHosts.includes(canonicalHost(hostOfTarget(target))),
      },
    );
    return followRoutes(image, routes, () => Promise.resolve(true));
  };
}
