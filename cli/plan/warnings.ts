import { kindNamed } from '../../operator/api/features.ts';
import { whyNoNamespaceMatches } from '../../operator/api/fields.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../../operator/api/harbor.ts';
import { IMAGE_REWRITE_RULE } from '../../operator/api/rewrite.ts';
import { routeOf, type RewriteRuleResource } from '../../operator/model/image-rules.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import { namespaceMatcher } from '../../operator/model/selection.ts';
import type { ForeseenCredential } from './credentials.ts';
import { type KnownResource, nameOf, nameOfOwner } from './resources.ts';
import type { Scenario } from './scenario.ts';
import type { Transition } from './secrets.ts';
import { serves } from './settings.ts';

const MAX_MISTAKEN_NAMESPACES = 10;

/** What the API server would accept, and is probably not meant. */
export class PlanWarnings {
  readonly #scenario: Scenario;
  readonly #namespaces = new Map<string, NamespaceView>();
  readonly #selecting = new Set<string>();
  readonly #mistaken: string[] = [];

  constructor(scenario: Scenario) {
    this.#scenario = scenario;
  }

  add({ before, after: { namespace, claims, harbor } }: Transition): void {
    this.#namespaces.set(namespace.name, namespace);
    for (const { owner, attachesTo } of claims) if (attachesTo) this.#selecting.add(nameOfOwner(owner, namespace.name));
    const hasHarbor = this.#scenario.harbor.servers.length > 0;
    if (hasHarbor && harbor.mistake && harbor.mistake !== before.harbor.mistake)
      this.#mistaken.push(`Namespace ${namespace.name}: ${harbor.mistake}`);
  }

  /** With only some namespaces in sight, nothing can be said to select none. */
  about(resources: readonly KnownResource[], hasAllNamespaces: boolean): string[] {
    const defaults = this.#scenario.harbor.servers
      .filter(({ spec }) => spec.default)
      .map(({ metadata }) => metadata.name);
    const unnamed = this.#mistaken.length - MAX_MISTAKEN_NAMESPACES;
    return [
      ...resources.flatMap((one) => Array.from(this.#about(one, hasAllNamespaces), (text) => `${nameOf(one)} ${text}`)),
      ...(defaults.length > 1
        ? [`Only one Harbor server may be the default, and ${defaults.join(' and ')} would be`]
        : []),
      ...this.#mistaken.slice(0, MAX_MISTAKEN_NAMESPACES),
      ...(unnamed > 0 ? [`Harbor would refuse the annotations of ${unnamed} more namespaces`] : []),
    ];
  }

  *#about(resource: KnownResource, hasAllNamespaces: boolean): Iterable<string> {
    const { settings, credentials } = this.#scenario;
    const feature = kindNamed(resource.type.kind)?.feature;
    if (!serves(settings, resource.type)) return yield `needs install.features.${feature}, which is off`;
    if (hasAllNamespaces && this.#selectsNothing(resource)) yield 'selects no namespace';
    const credential = credentials.get(nameOf(resource));
    if (credential) yield* this.#aboutCredential(credential, hasAllNamespaces);
  }

  #selectsNothing(resource: KnownResource): boolean {
    if (resource.type === IMAGE_REWRITE_RULE) {
      const route = routeOf(resource as KnownResource<RewriteRuleResource['spec']>);
      return !this.#namespaces.values().some((namespace) => route.selects(namespace));
    }
    const delivers = resource.type === HARBOR_SERVER_CONFIGURATION || this.#scenario.credentials.has(nameOf(resource));
    return delivers && !this.#selecting.has(nameOf(resource));
  }

  *#aboutCredential({ targets, logins, homes }: ForeseenCredential, hasAllNamespaces: boolean): Iterable<string> {
    for (const field of ['namespaces', 'excludeNamespaces'] as const) {
      for (const cause of targets[field]?.flatMap((entry) => whyNoNamespaceMatches(entry) ?? []) ?? [])
        yield `has an invalid entry in ${field}: ${cause}`;
    }
    for (const { failure } of logins) if (failure) yield `has a login that would fail: ${failure}`;
    const skipped = [...new Set(homes)].flatMap((name) => this.#namespaces.get(name) ?? []);
    for (const { name } of skipped.filter(namespaceMatcher(targets)))
      yield `writes no copy to ${name}, where the Secret ${targets.secretName} is its source`;
    const argo = targets.argoCD?.namespace;
    if (hasAllNamespaces && argo !== undefined && !this.#namespaces.has(argo))
      yield `writes nothing for Argo CD, since there is no namespace ${argo}`;
  }
}
