import type { LoginsStatus } from '../api/logins.ts';
import type { StatusWarning } from '../api/status.ts';
import { wallClock } from '../base/clock.ts';
import { formatTime } from '../base/text.ts';
import { ownerKey } from '../delivery/claims.ts';
import type { Delivery } from '../delivery/delivery.ts';
import type { Queue, Result } from '../kube/controller/queue.ts';
import { REPORT_DELAY_MS } from '../kube/controller/resources.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import type { StatusDraft } from '../kube/status/writer.ts';
import { renewalRequestOf } from '../model/conditions.ts';
import type { KubeObject } from '../model/objects.ts';
import { namespaceMatcher } from '../model/selection.ts';
import { isGlob } from '../model/selectors.ts';
import type { CredentialPlan } from './desired-secrets.ts';
import type { IdentitySources, SecretName } from './issuers/issuer.ts';
import type { Issuing } from './issuing.ts';
import type { CredentialResource } from './kinds/kind.ts';
import { loginStatusOf } from './renewal/login-status.ts';
import { Renewer } from './renewal/renewer.ts';
import { decideCredentialStatus, overdueTimeOf } from './renewal/status.ts';
import { slotsFor, type Token } from './renewal/tokens.ts';
import { SourceSecrets } from './source-secrets.ts';
import type { CredentialSource } from './source.ts';
import { unmatchedEntries } from './unmatched-entries.ts';

export interface CredentialDeps {
  readonly runtime: Runtime;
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
    const { runtime, issuing, identities } = deps;
    const { resources, masters } = source;
    this.#deps = deps;
    this.#source = source;
    this.#kind = resources.type.kind;

    const secrets = new SourceSecrets(runtime, (name) => this.#renewals.add(name));
    issuing.join(this.#kind, {
      tokensLike: (key) => source.tokensLike(key),
      wake: (name, error) => {
        if (error) runtime.metrics.count('issuerErrors', { kind: this.#kind, name, reason: error.reason });
        this.#renewals.add(name);
      },
    });
    const sources = { ...identities, readSecret: (secret: SecretName) => secrets.read(secret) };
    this.#renewer = new Renewer({ clock: wallClock, pool: issuing.pool, verifier: issuing.verifier, sources });
    runtime.onStepDown(() => this.#renewer.clear());

    this.#renewals = runtime.controller({
      name: `${this.#kind.toLowerCase()}-renewal`,
      kind: this.#kind,
      concurrency: 32,
      // Masters count too: that is how one is found whose resource was deleted while no operator ran.
      allKeys: () => [...resources.keys(), ...masters.all().flatMap(({ owner }) => owner?.name ?? [])],
      reconcile: (name) => this.#reconcile(name).finally(() => this.#reportSoon(name)),
    });
    this.#statuses = resources.reportStatus((resource) => this.#decideStatus(resource));

    resources.onRevision(({ name }) => {
      secrets.track(name, source.planOf(name)?.logins.flatMap((login) => login.secrets) ?? []);
      this.#renewals.restart(name);
    });
    resources.crd.onChange(() => this.#renewals.addAll());
    masters.onChange((owner) => owner && this.#renewals.add(owner.name));
    this.#followProgress();
  }

  #followProgress(): void {
    const { delivery } = this.#deps;
    // Namespaces that a status speaks of, though the resource may deliver nothing there.
    const byNamespace = this.#source.resources.cache.index(({ spec: { argoCD, excludeNamespaces = [] } }) => [
      ...(argoCD ? [argoCD.namespace] : []),
      ...excludeNamespaces.map((entry) => (isGlob(entry) ? '*' : entry)),
    ]);
    delivery.onProgress(({ kind, name }) => kind === this.#kind && this.#reportSoon(name));
    delivery.state.namespaces.onChange(({ name }, before, after) => {
      if (before && after) return;
      for (const { metadata } of [...byNamespace(name), ...byNamespace('*')]) this.#reportSoon(metadata.name);
    });
  }

  #askerOf(name: string): string {
    return ownerKey({ kind: this.#kind, name });
  }

  #reportSoon(name: string): void {
    this.#statuses.addAfter(name, REPORT_DELAY_MS);
  }

  async #reconcile(name: string): Promise<Result> {
    const source = this.#source;
    const { resources, masters } = source;
    const [resource, spec, owner] = [
      resources.cache.get({ name }),
      source.planOf(name),
      resources.crd.ownerNamed(name),
    ];
    if (!resource) await this.#removeMaster(name);
    if (!resource || !spec || !owner || resource.spec.suspend) return 'done';
    const againAfterMs = await this.#renewer.renew({
      name: this.#askerOf(name),
      spec,
      request: renewalRequestOf(resource),
      load: () => source.tokensOf(name),
      save: (tokens) => masters.write(name, owner, { version: 1, tokens }),
      onRenewed: (token) => this.#announce(resource, token),
    });
    return { againAfterMs };
  }

  #removeMaster(name: string): Promise<void> {
    const { resources, masters } = this.#source;
    this.#renewer.forget(this.#askerOf(name));
    return masters.remove(name, ({ crdUid }) =>
      resources.crd.mayRemove({
        crdUid,
        isUnwanted: () => !resources.cache.get({ name }),
        confirm: () => resources.confirm({ name }),
      }),
    );
  }

  #decideStatus(resource: CredentialResource<Spec>): StatusDraft<LoginsStatus> | undefined {
    const { delivery } = this.#deps;
    const { name } = resource.metadata;
    const { outcomes } = this.#renewals;
    const plan = this.#source.planOf(name);
    const facts = { tokens: this.#source.tokensOf(name), error: outcomes.errorOf(name), now: wallClock.now() };
    const tokens = plan ? slotsFor(plan, facts.tokens).flatMap(({ held }) => held ?? []) : [];
    const report = delivery.reports.of({ kind: this.#kind, name });
    const status = decideCredentialStatus({
      ...facts,
      resource,
      tokens,
      isRenewing: outcomes.isPending(name) || this.#renewer.isAwaiting(this.#askerOf(name)),
      delivery: report,
      hasNamespace: (namespace) => delivery.state.namespaces.get({ name: namespace }) !== undefined,
    });
    if (!status || !plan) return status;
    // Only now, since this may look at every namespace.
    const warnings = [...(status.warnings ?? []), ...this.#unmatchedEntriesOf(resource), ...this.#skippedHomesOf(plan)];
    if (!this.#source.kind.listsLogins) return { ...status, warnings };
    const overdueAt = resource.spec.suspend ? undefined : overdueTimeOf([...tokens, ...report.outdated]);
    return { ...status, warnings, overdueAt, logins: plan.logins.map((login) => loginStatusOf(login, facts)) };
  }

  #unmatchedEntriesOf({ metadata, spec }: CredentialResource<Spec>): StatusWarning[] {
    const { namespaces, accounts, claims } = this.#deps.delivery.state;
    return unmatchedEntries({
      targets: spec,
      namespaces,
      selected: claims.namespacesOf({ kind: this.#kind, name: metadata.name }),
      accountsIn: (namespace) => accounts.inNamespace(namespace),
    });
  }

  #skippedHomesOf({ homes, targets }: CredentialPlan): StatusWarning[] {
    const isSelected = namespaceMatcher(targets);
    return [...new Set(homes)]
      .flatMap((name) => this.#deps.delivery.state.namespaces.get({ name }) ?? [])
      .filter(isSelected)
      .map(({ name }) => ({
        reason: 'SourceNamespaceSkipped',
        message: `${name} gets no copy, since its Secret ${targets.secretName} is a source; exclude that namespace, or rename one of the two`,
      }));
  }

  #announce({ metadata }: KubeObject, { scope, expiresAt }: Token): void {
    const { log, events, metrics } = this.#deps.runtime;
    const labels = { kind: this.#kind, name: metadata.name };
    const until = expiresAt === undefined ? undefined : formatTime(expiresAt);
    metrics.count('renewals', labels);
    log.about(labels).info('renewed', { scope, expiresAt: until });
    const message = until ? `Got a token for ${scope} that lasts until ${until}` : `Copied the login for ${scope}`;
    events.record(this.#source.resources.type, metadata, { type: 'Normal', reason: 'Renewed', message });
  }
}
