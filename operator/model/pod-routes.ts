import { namespacesWithoutWebhooks } from '../api/declaration.ts';
import type { LabelRequirement } from '../api/fields.ts';
import { HARBOR_IMAGE, NOT_OPTED_OUT, rewrittenNamespaces } from '../api/rewrite.ts';
import type { OperatorEnvironment } from '../api/settings.ts';
import type { PodContext } from './image-rewriter.ts';
import type { MatchingRoute, Routes } from './image-routes.ts';
import type { RuleRoute } from './image-rules.ts';
import type { NamespaceView } from './namespaces.ts';
import type { StringMap } from './objects.ts';
import { matchesSelector } from './selectors.ts';

export interface RewriteScope {
  readonly operatorNamespace: string;
  readonly namespaceRequirements: LabelRequirement[];
}

export function rewriteScopeOf(settings: OperatorEnvironment): RewriteScope {
  return {
    operatorNamespace: settings.KEYFERRY_NAMESPACE,
    namespaceRequirements: rewrittenNamespaces({
      rewriteNamespaces: settings.KEYFERRY_REWRITE_NAMESPACES,
      rewriteExcludeNamespaces: settings.KEYFERRY_REWRITE_EXCLUDE_NAMESPACES,
    }),
  };
}

export function isRewritten(scope: RewriteScope, { name, labels }: NamespaceView, podLabels: StringMap): boolean {
  return (
    !namespacesWithoutWebhooks(scope.operatorNamespace).includes(name) &&
    matchesSelector({ matchExpressions: scope.namespaceRequirements }, labels) &&
    matchesSelector({ matchExpressions: NOT_OPTED_OUT }, podLabels)
  );
}

export interface RouteChoices {
  readonly rules: readonly RuleRoute[];
  /** Those of the pod's namespace. */
  readonly harbor: Routes;
  readonly leadsToHarbor: (route: MatchingRoute) => boolean;
}

export function routesForPod(
  { namespace, images }: Pick<PodContext, 'namespace' | 'images'>,
  { rules: allRules, harbor: { project, others: caches }, leadsToHarbor }: RouteChoices,
): Routes {
  const rules = allRules.filter((rule) => rule.selects(namespace));
  if (!images.some((image) => HARBOR_IMAGE.test(image))) return { project, others: [...rules, ...caches] };

  // Harbor's own pod must start while Harbor is down, sidecars and all.
  const unlessToHarbor = (route: MatchingRoute): MatchingRoute => ({
    ...route,
    matches: (image) => route.matches(image) && !leadsToHarbor(route),
  });
  const kept = rules.map((rule) => (rule.namesHarborImages ? rule : unlessToHarbor(rule)));
  return { project, others: [...kept, ...caches.map(unlessToHarbor)] };
}
