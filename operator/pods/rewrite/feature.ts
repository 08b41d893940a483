import { IMAGE_REWRITE_RULE, POD_WEBHOOK } from '../../api/rewrite.ts';
import type { OperatorEnvironment } from '../../api/settings.ts';
import type { Delivery } from '../../delivery/delivery.ts';
import type { Namespaces } from '../../kube/cache/namespaces.ts';
import { Resources } from '../../kube/controller/resources.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { renewalRequestOf } from '../../model/conditions.ts';
import type { ImageRewriter, RouteSource } from '../../model/image-rewriter.ts';
import { hostOfTarget } from '../../model/image-routes.ts';
import { type RewriteRuleResource, routesOf, type RuleRoute } from '../../model/image-rules.ts';
import { rewriteScopeOf } from '../../model/pod-routes.ts';
import type { Registries } from '../../registry/registries.ts';
import { serveMutation } from '../../serving/admission.ts';
import type { Server } from '../../serving/server.ts';
import { Rewriter } from './rewriter.ts';
import { judgeRule } from './status.ts';
import { UpstreamChecks } from './upstream.ts';
import { podWebhook } from './webhook.ts';

/** Each rule's status looks at every namespace, so the changes of this long are gathered into one. */
const LOGIN_REVIEW_DELAY_MS = 3000;

export interface RewriteParts {
  readonly runtime: Runtime;
  readonly server: Server;
  readonly settings: OperatorEnvironment;
  readonly registries: Registries;
  readonly namespaces: Namespaces;
  readonly delivery: Delivery | undefined;
  readonly harborRoutes: RouteSource | undefined;
}

/** Wires up ImageRewriteRule and the pod webhook. */
export function startRewrite({
  runtime,
  server,
  settings,
  registries,
  namespaces,
  delivery,
  harborRoutes,
}: RewriteParts): ImageRewriter {
  const resources = new Resources<RewriteRuleResource>(runtime, IMAGE_REWRITE_RULE);
  const byTargetHost = resources.cache.index(({ spec }) => [hostOfTarget(spec.replace)]);
  const delivered = delivery?.state;
  // Not the term's abort signal: every replica checks, whoever leads.
  const upstream = new UpstreamChecks(registries, runtime.callOptions.timeoutMs);
  let routes: RuleRoute[] | undefined;
  const rules = (): RuleRoute[] => (routes ??= routesOf(resources.cache.all()));
  resources.onRevision(({ name }) => {
    routes = undefined;
    upstream.clearCache();
    runtime.metrics.count('rewrites', { kind: IMAGE_REWRITE_RULE.kind, name }, 0);
  });
  registries.add((host) => {
    const rulesToHost = byTargetHost(host).values();
    return rulesToHost.some(({ spec }) => !spec.suspend) ? [{ host }] : [];
  });

  const scope = rewriteScopeOf(settings);
  const rewriter = new Rewriter({ runtime, rules, harborRoutes, delivered, registries, upstream, scope });
  serveMutation(
    server,
    runtime,
    POD_WEBHOOK,
    podWebhook({ runtime, namespaces, rewriter, hasPolicy: harborRoutes !== undefined }),
  );

  const statuses = resources.reportStatus((rule) => {
    const { ready, warnings } = judgeRule(rule, { delivered, registries, rewriter });
    return { lastHandledReconcileAt: renewalRequestOf(rule), conditions: [{ type: 'Ready', ...ready }], warnings };
  });
  let timer: NodeJS.Timeout | undefined;
  const reviewLogins = (): void => {
    timer ??= setTimeout(() => {
      timer = undefined;
      statuses.addAll();
    }, LOGIN_REVIEW_DELAY_MS);
  };
  delivery?.onProgress(reviewLogins);
  delivered?.namespaces.onChange(reviewLogins);
  for (const source of delivered?.secretSources ?? []) source.resources.onRevision(reviewLogins);
  return rewriter;
}
