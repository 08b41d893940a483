import { isDeepStrictEqual } from 'node:util';
import type { ImagePullSecretStatus } from '../api/image-pull-secret.ts';
import type { OperatorEnvironment } from '../api/settings.ts';
import type { StatusWarning } from '../api/status.ts';
import { wallClock } from '../base/clock.ts';
import { OperatorError } from '../base/errors.ts';
import { formatTime } from '../base/text.ts';
import { ownerKey } from '../delivery/claims.ts';
import type { Delivery } from '../delivery/delivery.ts';
import { cacheBehind } from '../kube/client/errors.ts';
import type { Queue, Result } from '../kube/controller/queue.ts';
import { REPORT_DELAY_MS } from '../kube/controller/resources.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import type { StatusDraft } from '../kube/status/writer.ts';
import { renewalRequestOf } from '../model/conditions.ts';
import { keyOf, type KubeObject, type Ref, refOf } from '../model/objects.ts';
import { namespaceMatcher } from '../model/selection.ts';
import { isGlob } from '../model/selectors.ts';
import type { SecretName } from '../registry/copied-logins.ts';
import type { CredentialPlan } from './desired-secrets.ts';
import type { IdentitySources } from './issuers/issuer.ts';
import type { Issuing } from './issuing.ts';
import type { CredentialResource } from './kinds/kind.ts';
import { loginStatusOf } from './renewal/login-status.ts';
import { Renewer } from './renewal/renewer.ts';
import { decideCredentialStatus, overdueTimeOf } from './renewal/status.ts';
import { slotsFor, type Token, type TokenHolder } from './renewal/tokens.ts';
import { SourceSecrets } from './source-secrets.ts';
import type { CredentialSource } from './source.ts';
import { unmatchedEntries } from './unmatched-entries.ts';

export interface CredentialDeps {
  readonly runtime: Runtime;
  readonly settings: OperatorEnvironment;
  readonly delivery: Delivery;
  readonly issuing: Issuing;
  readonly identities: Omit<IdentitySources, 'readSecret'>;
}

/** Renews the tokens of one kind's resources into their master Secrets, and keeps their status. */
export class CredentialController<Spec> {
  readonly #deps: CredentialDeps;
  readonly #source: CredentialSource<Spec>;
  readonly #kind: string;
  readonly #renewer: Renewer;
  readonly #renewals: Queue;
  readonly #statuses: Queue;

  constructor(deps: CredentialDeps, source: CredentialSource<Spec>) {
    const { runtime, settings, issuing, identities } = deps;
    const { resources, masters } = source;
    this.#deps = deps;
    this.#source = source;
    this.#kind = resources.type.kind;

    const secrets = new SourceSecrets(runtime, (key) => this.#renewals.add(key));
    issuing.join(this.#kind, {
      tokensLike: (key) => source.tokensLike(key),
      wake: (resource, error) => {
        if (error) runtime.metrics.count('issuerErrors', { ...this.#metricLabels(resource), reason: error.reason });
        this.#renewals.add(keyOf(resource));
      },
    });
    const sources = { ...identities, readSecret: (secret: SecretName) => secrets.read(secret) };
    this.#renewer = new Renewer({
      clock: wallClock,
      pool: issuing.pool,
      verifier: issuing.verifier,
      sources,
      gatherMs: settings.KEYFERRY_GATHER_SECONDS * 1000,
    });
    runtime.onStepDown(() => this.#renewer.clear());

    this.#renewals = runtime.controller({
      name: `${this.#kind.toLowerCase()}-renewal`,
      kind: this.#kind,
      // Each kind has a queue of its own, so an administrator's renewal waits for no tenant's.
      concurrency: source.kind.boundary ? 16 : 32,
      // Masters count too: that is how one is found whose resource was deleted while no operator ran.
      allKeys: () => [...resources.keys(), ...masters.all().flatMap(({ owner }) => (owner ? keyOf(owner) : []))],
      reconcile: (key) => this.#reconcile(key).finally(() => this.#reportSoon(key)),
    });
    this.#statuses = resources.reportStatus((resource) => this.#decideStatus(resource));

    resources.onRevision((ref) => {
      secrets.track(keyOf(ref), source.planOf(keyOf(ref))?.logins.flatMap((login) => login.secrets) ?? []);
      this.#renewals.restart(keyOf(ref));
    });
    source.onHolderChange((key) => this.#renewals.restart(key));
    resources.crd.onChange(() => this.#renewals.addAll());
    masters.onChange((owner) => owner && this.#renewals.add(keyOf(owner)));
    this.#followProgress();
  }

  #followProgress(): void {
    const [{ delivery }, { kind, resources }] = [this.#deps, this.#source];
    // Namespaces that a status speaks of, though the resource may deliver nothing there.
    const byNamespace = resources.cache.index((resource) => {
      const { argoCD, excludeNamespaces = [] } = kind.targetsOf(resource);
      return [
        ...(argoCD ? [argoCD.namespace] : []),
        ...excludeNamespaces.map((entry) => (isGlob(entry) ? '*' : entry)),
      ];
    });
    delivery.onProgress((owner) => owner.kind === this.#kind && this.#reportSoon(keyOf(owner)));
    delivery.state.namespaces.onChange(({ name }, before, after) => {
      if (before && after) return;
      for (const { metadata } of [...byNamespace(name), ...byNamespace('*')]) this.#reportSoon(keyOf(metadata));
    });
  }

  #askerOf(key: string): string {
    return ownerKey(this.#source.refOf(key));
  }

  /** Tenants' resources are counted together, so that metrics do not grow with their number. */
  #metricLabels({ namespace, name }: Ref): { kind: string; name: string } {
    return { kind: this.#kind, name: namespace === undefined ? name : '' };
  }

  #reportSoon(key: string): void {
    this.#statuses.addAfter(key, REPORT_DELAY_MS);
  }

  async #reconcile(key: string): Promise<Result> {
    const source = this.#source;
    const [resource, spec, owner] = [source.resources.cache.get(refOf(key)), source.planOf(key), source.ownerOf(key)];
    if (!resource) await this.#removeMaster(key);
    if (!resource || !spec || !owner) return 'done';
    const holder = await this.#admit(key);
    if (resource.spec.suspend) return 'done';
    const againAfterMs = await this.#renewer.renew({
      name: this.#askerOf(key),
      spec,
      tenant: holder?.namespaceUid,
      request: renewalRequestOf(resource),
      load: () => (isDeepStrictEqual(source.holderOf(key), holder) ? source.tokensOf(key) : []),
      save: (tokens) => source.masters.write(key, owner, { version: 1, tokens, holder }),
      onRenewed: (tokens) => {
        // A tenant gets one Event and one log line, however many logins it has.
        for (const some of holder ? [tokens] : tokens.map((token) => [token])) this.#announce(resource, some);
      },
    });
    return { againAfterMs };
  }

  /** Throws unless a tenant's resource may hold tokens. Those of an earlier holder go, and its copy stays as it is. */
  async #admit(key: string): Promise<TokenHolder | undefined> {
    const [holder, isForeign] = [this.#source.holderOf(key), this.#source.hasForeignMaster(key)];
    if (holder instanceof OperatorError || isForeign) this.#renewer.forget(this.#askerOf(key));
    if (isForeign) await this.#source.masters.remove(key, () => Promise.resolve(true));
    if (holder instanceof OperatorError) throw holder;
    if (isForeign) throw cacheBehind('replace the master Secret');
    return holder;
  }

  #removeMaster(key: string): Promise<void> {
    const [{ kind, resources, masters }, ref] = [this.#source, refOf(key)];
    this.#renewer.forget(this.#askerOf(key));
    // A tenant's is of no use to a recreated resource. If one past a limit kept it, the limit would bound nothing.
    if (kind.boundary) return masters.remove(key, () => resources.confirm(ref).then(() => !resources.cache.get(ref)));
    return masters.remove(key, ({ crdUid }) =>
      resources.crd.mayRemove({
        crdUid,
        isUnwanted: () => !resources.cache.get(ref),
        confirm: () => resources.confirm(ref),
      }),
    );
  }

  #decideStatus(resource: CredentialResource<Spec>): StatusDraft<ImagePullSecretStatus> | undefined {
    const [{ delivery }, source, key] = [this.#deps, this.#source, keyOf(resource.metadata)];
    const [plan, { outcomes }] = [source.planOf(key), this.#renewals];
    if (!plan) return undefined;
    const facts = { tokens: source.tokensOf(key), error: outcomes.errorOf(key), now: wallClock.now() };
    const tokens = slotsFor(plan, facts.tokens).flatMap(({ held }) => held ?? []);
    const report = delivery.reports.of(source.refOf(key));
    const status = decideCredentialStatus({
      ...facts,
      resource: { ...resource, spec: plan.targets },
      tokens,
      isRenewing: outcomes.isPending(key) || this.#renewer.isAwaiting(this.#askerOf(key)),
      delivery: report,
      hasNamespace: (namespace) => delivery.state.namespaces.get({ name: namespace }) !== undefined,
    });
    if (!status) return undefined;
    // Only now, since this may look at every namespace.
    const warnings = [...(status.warnings ?? []), ...this.#selectionWarningsOf(key, plan)];
    if (!source.kind.listsLogins) return { ...status, warnings };
    return {
      ...status,
      warnings,
      overdueAt: resource.spec.suspend ? undefined : overdueTimeOf([...tokens, ...report.outdated]),
      logins: plan.logins.map((login) => loginStatusOf(login, facts)),
      secretName: source.kind.boundary && plan.targets.secretName,
    };
  }

  #selectionWarningsOf(key: string, { targets, homes }: CredentialPlan): StatusWarning[] {
    const { namespaces, accounts, claims } = this.#deps.delivery.state;
    const unmatched = unmatchedEntries({
      targets,
      namespaces,
      selected: claims.namespacesOf(this.#source.refOf(key)),
      accounts,
    });
    const skipped = [...new Set(homes)]
      .flatMap((name) => namespaces.get({ name }) ?? [])
      .filter(namespaceMatcher(targets))
      .map(({ name }) => ({
        reason: 'SourceNamespaceSkipped',
        message: `${name} gets no copy, since its Secret ${targets.secretName} is a source; exclude that namespace, or rename one of the two`,
      }));
    return [...unmatched, ...skipped];
  }

  #announce({ metadata }: KubeObject, tokens: readonly Token[]): void {
    const { log, events, metrics } = this.#deps.runtime;
    metrics.count('renewals', this.#metricLabels(metadata), tokens.length);
    const first = Math.min(...tokens.map(({ expiresAt = Infinity }) => expiresAt));
    log.about(this.#source.refOf(keyOf(metadata))).info('renewed', {
      scope: tokens.map(({ scope }) => scope).join(', '),
      expiresAt: first === Infinity ? undefined : formatTime(first),
    });
    const message = tokens.map(describeRenewal).join('. ');
    events.record(this.#source.resources.type, metadata, { type: 'Normal', reason: 'Renewed', message });
  }
}

function describeRenewal({ scope, expiresAt }: Token): string {
  return expiresAt === undefined
    ? `Copied the credentials (${scope})`
    : `Got a token for ${scope} that lasts until ${formatTime(expiresAt)}`;
}
