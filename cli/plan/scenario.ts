import { HARBOR_SERVER_CONFIGURATION, type StoredServerSpec } from '../../operator/api/harbor.ts';
import type { OperatorEnvironment } from '../../operator/api/settings.ts';
import { MultiMap } from '../../operator/base/multi-map.ts';
import { byPrecedence } from '../../operator/model/desired-secret.ts';
import type { AssignmentContext } from '../../operator/model/harbor/assignment.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import type { SecretClaim } from './claims.ts';
import { credentialsAmong, foreseeCredential, type ForeseenCredential } from './credentials.ts';
import { foreseeHarbor, harborClaimsOf, type HarborHistory, type HarborService } from './harbor.ts';
import { type KnownResource, nameOf, ofKind } from './resources.ts';
import { serves } from './settings.ts';
import type { LoginSources } from './sources.ts';

/** The index key of credentials that may select any namespace. */
const ANY = '*';

/** What a scenario wants in one namespace. */
export interface NamespaceClaims {
  readonly scenario: Scenario;
  readonly namespace: NamespaceView;
  /** In order of precedence. */
  readonly claims: readonly SecretClaim[];
  readonly harbor: HarborService;
}

/** Settings and resources: as the cluster has them, after the apply, or after pruning too. */
export class Scenario {
  readonly settings: OperatorEnvironment;
  /** By `nameOf`. Only those whose feature is on. */
  readonly resources: ReadonlyMap<string, KnownResource>;
  readonly credentials: ReadonlyMap<string, ForeseenCredential>;
  readonly harbor: AssignmentContext;
  readonly #sources: LoginSources;
  readonly #byNamespace = new MultiMap<string, ForeseenCredential>();

  constructor(settings: OperatorEnvironment, all: Iterable<KnownResource>, sources: LoginSources) {
    const resources = [...all].filter(({ type }) => serves(settings, type));
    this.settings = settings;
    this.#sources = sources;
    this.resources = new Map(resources.map((resource) => [nameOf(resource), resource]));
    this.credentials = new Map(
      credentialsAmong(resources).map((one) => [nameOf(one), foreseeCredential(one, settings, sources)]),
    );
    for (const credential of this.credentials.values())
      for (const namespace of credential.namespaces ?? [ANY]) this.#byNamespace.add(namespace, credential);
    this.harbor = {
      servers: ofKind<StoredServerSpec>(resources, HARBOR_SERVER_CONFIGURATION),
      clusterId: settings.KEYFERRY_CLUSTER_ID,
      operatorNamespace: settings.KEYFERRY_NAMESPACE,
    };
  }

  claimsIn(namespace: NamespaceView, history: HarborHistory): NamespaceClaims {
    const harbor = foreseeHarbor(namespace, this.harbor, history);
    const credentials = [...this.#byNamespace.get(namespace.name), ...this.#byNamespace.get(ANY)];
    const claims = credentials.flatMap(({ claimsIn }) => claimsIn(namespace));
    if (harbor.served) claims.push(...harborClaimsOf(harbor.served, history.secrets, this.#sources));
    return { scenario: this, namespace, claims: claims.sort(byPrecedence), harbor };
  }
}
