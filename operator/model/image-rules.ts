import { RE2JS } from 're2js';
import { IMAGE_REWRITE_RULE, type ImageRewriteRuleStatus, type StoredRuleSpec } from '../api/rewrite.ts';
import { compareText } from '../base/text.ts';
import { requiredTextOf } from './image-patterns.ts';
import type { ImageNames, MatchingRoute } from './image-routes.ts';
import type { NamespaceView } from './namespaces.ts';
import type { CustomResource } from './objects.ts';
import { matchesSelector } from './selectors.ts';

export type RewriteRuleResource = CustomResource<StoredRuleSpec, ImageRewriteRuleStatus>;

export interface RuleRoute extends MatchingRoute {
  /** A rule that asks for them by name may send Harbor's own images to a Harbor. */
  readonly namesHarborImages: boolean;
  selects(namespace: NamespaceView): boolean;
}

/** A change to one rule must not compile all the others again. */
const compiledRoutes = new WeakMap<RewriteRuleResource, RuleRoute>();

/** The active rules, in the order in which they are tried. */
export function routesOf(rules: readonly RewriteRuleResource[]): RuleRoute[] {
  return rules
    .filter(({ spec }) => !spec.suspend)
    .toSorted((a, b) => b.spec.priority - a.spec.priority || compareText(a.metadata.name, b.metadata.name))
    .flatMap((rule) => {
      try {
        return routeOf(rule);
      } catch {
        // Its status says why.
        return [];
      }
    });
}

/** Throws if a pattern does not compile. */
export function routeOf(rule: RewriteRuleResource): RuleRoute {
  const route = compiledRoutes.get(rule) ?? compileRule(rule);
  compiledRoutes.set(rule, route);
  return route;
}

function compileRule({ metadata: { name }, spec }: RewriteRuleResource): RuleRoute {
  const [matches, excludes] = [matcherOf(spec.matches), matcherOf(spec.excludes ?? [])];
  return {
    source: { kind: IMAGE_REWRITE_RULE.kind, name },
    target: spec.replace.replace(/\/$/, ''),
    pullSecret: spec.imagePullSecret,
    platforms: spec.checkUpstream ? spec.platforms : undefined,
    namesHarborImages: spec.matches.some((pattern) => /goharbor|harbor-/.test(pattern)),
    selects: ({ labels }) => !spec.namespaceSelector || matchesSelector(spec.namespaceSelector, labels),
    matches: (image) => matches(image) && !excludes(image),
  };
}

function matcherOf(patterns: readonly string[]): (image: ImageNames) => boolean {
  const compiled = patterns.map((pattern) => ({ text: requiredTextOf(pattern), regex: RE2JS.compile(pattern) }));
  // Looking for the text first is much cheaper, and rules out most patterns.
  return ({ references }) =>
    compiled.some(({ text, regex }) => references.some((name) => name.includes(text) && regex.test(name)));
}
