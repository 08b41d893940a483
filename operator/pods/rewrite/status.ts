import type { StatusWarning } from '../../api/status.ts';
import { messageOf } from '../../base/errors.ts';
import { compareText } from '../../base/text.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import { type Readiness, SUSPENDED } from '../../kube/status/writer.ts';
import { whyPatternIsIdle } from '../../model/image-patterns.ts';
import { hostOfTarget } from '../../model/image-routes.ts';
import { type RewriteRuleResource, routeOf, type RuleRoute } from '../../model/image-rules.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import { isSameResource } from '../../model/owner.ts';
import { parseReference } from '../../registry/reference.ts';
import type { Registries } from '../../registry/registries.ts';
import type { Rewriter } from './rewriter.ts';

const NAMES_IN_MESSAGE = 20;
const WITHOUT_PODS = ['kube-public', 'kube-node-lease'];

export interface RuleStatusParts {
  readonly delivered: DeliveryState | undefined;
  readonly registries: Registries;
  readonly rewriter: Rewriter;
}

export function judgeRule(
  rule: RewriteRuleResource,
  parts: RuleStatusParts,
): { ready: Readiness; warnings?: StatusWarning[] } {
  const { suspend, matches, excludes = [] } = rule.spec;
  if (suspend) return { ready: { ...SUSPENDED, message: 'The rule rewrites nothing while suspended' } };
  let route: RuleRoute;
  try {
    route = routeOf(rule);
  } catch (error) {
    // The API server checks patterns with Go's RE2, which may differ from RE2JS in edge cases.
    return { ready: { status: 'False', reason: 'InvalidPattern', message: messageOf(error) } };
  }

  const idle = matches.flatMap((pattern, index) => {
    const cause = whyPatternIsIdle(pattern, route.target, excludes);
    return cause === undefined ? [] : [{ reason: 'MatchesNothing', message: `matches[${index}] ${cause}` }];
  });
  if (idle.length === matches.length)
    return {
      ready: { status: 'False', reason: 'MatchesNothing', message: idle.map(({ message }) => message).join('. ') },
    };
  return {
    ready: { status: 'True', reason: 'Active', message: `Matching images of new pods go to ${route.target}` },
    warnings: [...loginWarnings(route, parts), ...idle],
  };
}

/** Only for a registry that keyferry has logins for. Any other may be public, or be open to the nodes. */
function loginWarnings(route: RuleRoute, { delivered, registries, rewriter }: RuleStatusParts): StatusWarning[] {
  const host = hostOfTarget(route.target);
  const sources = registries.loginSourcesFor(host);
  const image = parseReference(`${route.target}/image`);
  if (!delivered || !image || sources.length === 0) return [];

  const namespaces = delivered.namespaces.all();
  const getsSecret = (namespace: NamespaceView): boolean =>
    delivered.desiredIn(namespace).some(({ name }) => name === route.pullSecret);
  // The rule brings a Secret of the user's own.
  if (route.pullSecret && !namespaces.some(getsSecret)) return [];
  const getsLogin = (namespace: NamespaceView): boolean =>
    delivered.secretsFor(image, namespace).length > 0 ||
    // Its login is on the way, or the status of its source says why not.
    delivered
      .desiredIn(namespace)
      .some(({ owner, content }) => !content && sources.some((source) => isSameResource(source, owner)));
  const lacking = namespaces
    .filter((namespace) => !namespace.isTerminating && !WITHOUT_PODS.includes(namespace.name))
    .filter((namespace) => route.selects(namespace) && rewriter.covers(namespace))
    .filter((namespace) => !(route.pullSecret ? getsSecret(namespace) : getsLogin(namespace)))
    .map(({ name }) => name)
    .sort(compareText);
  if (lacking.length === 0) return [];

  const message =
    `These namespaces get no login for ${host}: ${abridge(lacking, NAMES_IN_MESSAGE)}. Unless ${route.target} is public, their pods cannot pull. ` +
    `Serve them by ${abridge(
      sources.map(({ kind, name }) => `${kind} ${name}`),
      3,
    )}, or narrow this rule's namespaceSelector`;
  return [{ reason: 'NoLogin', message }];
}

function abridge(names: readonly string[], max: number): string {
  return names.slice(0, max).join(', ') + (names.length > max ? ` and ${names.length - max} more` : '');
}
