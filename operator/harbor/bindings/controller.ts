import { NAMESPACE } from '../../api/resource-type.ts';
import type { Delivery } from '../../delivery/delivery.ts';
import { failureOf } from '../../delivery/report.ts';
import { RIVAL_WRITER } from '../../kube/controller/repair-limiter.ts';
import { REPORT_DELAY_MS } from '../../kube/controller/resources.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import type { Readiness } from '../../kube/status/writer.ts';
import { renewalRequestOf } from '../../model/conditions.ts';
import { keyOf, type KubeObject } from '../../model/objects.ts';
import { stampedOn } from '../../model/owner.ts';
import type { HarborSource } from '../source.ts';
import { BindingSource, hasGlob, type PullSecretBindingResource, TOO_MANY_GLOBS } from './source.ts';
import { judgeBinding } from './status.ts';
import { BindingWriter } from './writer.ts';

/** Wires up PullSecretBinding: those that we generate, the entries of those written by hand, and the status of both. */
export function startBindings(runtime: Runtime, source: HarborSource, delivery: Delivery): void {
  const { state } = delivery;
  const bindings = new BindingSource(runtime);
  const { resources } = bindings;
  delivery.addEntrySource(bindings);

  const writer = new BindingWriter({ runtime, source, bindings, state });
  const writes = runtime.controller({
    name: 'harbor-bindings',
    kind: NAMESPACE.kind,
    concurrency: 8,
    allKeys: () => state.namespaces.all().map(keyOf),
    reconcile: (name) => writer.reconcile(name),
  });
  state.namespaces.onChange(({ name }) => writes.add(name));
  source.masters.onChange((_, keyring) => keyring?.namespace !== undefined && writes.add(keyring.namespace, 'bulk'));
  source.servers.onRevision(() => writes.addAll());
  for (const crd of [source.crd, resources.crd]) crd.onChange(() => writes.addAll());
  resources.onRevision(({ namespace = '' }, before, after) => {
    for (const binding of [before, after]) {
      // One glob that goes makes room for another, which may match any account.
      if (binding) delivery.entriesChanged(namespace, hasGlob(binding) ? undefined : binding.spec.serviceAccount);
    }
    writes.add(namespace);
  });

  const rivalOver = ({ metadata }: KubeObject): Readiness | undefined => {
    const error = stampedOn(metadata) ? writes.outcomes.errorOf(metadata.namespace ?? '') : undefined;
    return error?.reason === RIVAL_WRITER ? { status: 'False', ...failureOf(error) } : undefined;
  };
  const pastGlobLimit = (binding: PullSecretBindingResource): Readiness | undefined => {
    const message = `This namespace has its limit of ${runtime.limits.globBindings} bindings with a glob; name the account, or ask an administrator to raise the setting limits.globBindings`;
    return bindings.isPastGlobLimit(binding) ? { status: 'False', reason: TOO_MANY_GLOBS, message } : undefined;
  };
  const statuses = resources.reportStatus((binding) => {
    const ready = rivalOver(binding) ?? pastGlobLimit(binding) ?? judgeBinding(binding, delivery);
    return ready && { lastHandledReconcileAt: renewalRequestOf(binding), conditions: [{ type: 'Ready', ...ready }] };
  });
  const reportSoon = (affected: Iterable<PullSecretBindingResource>): void => {
    for (const { metadata } of affected) statuses.addAfter(keyOf(metadata), REPORT_DELAY_MS);
  };
  writes.outcomes.onChange((namespace) => reportSoon(bindings.generatedIn(namespace)));
  resources.onRevision(({ namespace = '' }, before) => hasGlob(before) && reportSoon(bindings.globsIn(namespace)));
  resources.cache.onTruncationChange((namespace) => writes.add(namespace));
  delivery.onAccountProgress((account) => reportSoon(bindings.selecting(account)));
  state.secrets.cache.onChange((secret, before, after) => !(before && after) && reportSoon(bindings.naming(secret)));
  state.accounts.onTruncationChange((namespace) => reportSoon(resources.cache.inNamespace(namespace)));
}
