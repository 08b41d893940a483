import { HARBOR_SERVER_CONFIGURATION } from '../../api/harbor.ts';
import { OperatorError } from '../../base/errors.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import type { ChosenRewrite, ImageRewriter, PodContext, RouteSource } from '../../model/image-rewriter.ts';
import {
  followRoutes,
  hostOfTarget,
  type MatchingRoute,
  NO_ROUTES,
  type Rewrite,
  type Routes,
} from '../../model/image-routes.ts';
import type { RuleRoute } from '../../model/image-rules.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import type { StringMap } from '../../model/objects.ts';
import { isRewritten, type RewriteScope, routesForPod } from '../../model/pod-routes.ts';
import { loginsFor } from '../../registry/logins.ts';
import type { Registries } from '../../registry/registries.ts';
import { allowedPullSecrets } from '../allowed-secrets.ts';
import type { UpstreamChecks } from './upstream.ts';

/** For all the upstream checks of one image together. A pod's images are checked side by side. */
const CHECKS_MS = 1000;

export interface RewriterParts {
  readonly runtime: Runtime;
  readonly rules: () => readonly RuleRoute[];
  readonly harborRoutes: RouteSource | undefined;
  readonly delivered: DeliveryState | undefined;
  readonly registries: Registries;
  readonly upstream: UpstreamChecks;
  readonly scope: RewriteScope;
}

/** Chooses each image's route, from the caches. */
export class Rewriter implements ImageRewriter {
  readonly #parts: RewriterParts;

  constructor(parts: RewriterParts) {
    this.#parts = parts;
  }

  forPod(pod: PodContext): (image: string) => Promise<ChosenRewrite | undefined> {
    const { namespace } = pod;
    if (!this.covers(namespace, pod.labels)) return () => Promise.resolve(undefined);
    const routes = this.#routesFor(pod);
    const allowedOf = allowedPullSecrets(this.#parts.runtime.reader, this.#parts.delivered, pod);
    return async (image) => {
      const deadline = performance.now() + CHECKS_MS;
      const taken = await followRoutes(image, routes, (rewrite) => this.#applies(rewrite, namespace, deadline));
      const last = taken.at(-1);
      if (!last) return undefined;
      const needed = this.#pullSecretsFor(last, namespace);
      const pullSecrets = await allowedOf(needed);
      // Without a login, the image as written is the better one, unless it means the project: that would be a stranger's.
      if (needed.length > 0 && pullSecrets.length === 0 && taken[0]?.route !== routes.project) return undefined;
      const sources = taken.map(({ route }) => route.source);
      const refusal = await taken[0]?.route.refusal?.();
      return { image: last.image, reference: last.reference, sources, pullSecrets, refusal };
    };
  }

  /** The webhook's selectors say the same, but a pull check does not pass through them, nor must an updated pod. */
  covers(namespace: NamespaceView, podLabels: StringMap = {}): boolean {
    return isRewritten(this.#parts.scope, namespace, podLabels);
  }

  #routesFor(pod: PodContext): Routes {
    const { rules, harborRoutes } = this.#parts;
    return routesForPod(pod, {
      rules: rules(),
      harbor: harborRoutes?.(pod.namespace) ?? NO_ROUTES,
      leadsToHarbor: (route) => this.#leadsToHarbor(route),
    });
  }

  #leadsToHarbor({ target }: MatchingRoute): boolean {
    const sources = this.#parts.registries.loginSourcesFor(hostOfTarget(target));
    return sources.some(({ kind }) => kind === HARBOR_SERVER_CONFIGURATION.kind);
  }

  #pullSecretsFor({ route: { pullSecret }, reference }: Rewrite, namespace: NamespaceView): string[] {
    if (pullSecret !== undefined) return pullSecret === null ? [] : [pullSecret];
    return this.#parts.delivered?.secretsFor(reference, namespace).map(({ name }) => name) ?? [];
  }

  async #applies(rewrite: Rewrite, namespace: NamespaceView, deadline: number): Promise<boolean> {
    if (!rewrite.route.platforms) return true;
    const { runtime, delivered, upstream } = this.#parts;
    const logins = delivered?.secretsFor(rewrite.reference, namespace).flatMap(({ content }) => content?.logins ?? []);
    let result = 'error';
    try {
      const [login] = loginsFor(rewrite.reference, logins ?? []);
      result = await upstream.check(namespace.name, rewrite, login, deadline);
      // An image that the registry's policy blocks goes there too. Anywhere else, it would escape the policy.
      return result !== 'missing';
    } catch (error) {
      if (error instanceof OperatorError && error.reason === 'RateLimited') result = 'throttled';
      throw error;
    } finally {
      runtime.metrics.count('upstreamChecks', { name: rewrite.route.source.name, result });
    }
  }
}
