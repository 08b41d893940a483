import { harborSecretName } from '../../api/harbor-syntax.ts';
import { PULL_SECRET_BINDING, type StoredPullSecretBindingSpec } from '../../api/harbor.ts';
import { LABELS, OPERATOR_NAME } from '../../api/names.ts';
import { digestOf } from '../../base/text.ts';
import type { DeliveryState } from '../../delivery/state.ts';
import type { Result } from '../../kube/controller/queue.ts';
import { RepairLimiter } from '../../kube/controller/repair-limiter.ts';
import type { Runtime } from '../../kube/controller/runtime.ts';
import { loginOf } from '../../model/harbor/keyring.ts';
import type { NamespaceView } from '../../model/namespaces.ts';
import { keyOf } from '../../model/objects.ts';
import { type Owner, ownerOf, stampedOn, stampOf, stampsFor } from '../../model/owner.ts';
import type { HarborSource } from '../source.ts';
import type { BindingSource, PullSecretBindingResource } from './source.ts';

interface DesiredBinding {
  readonly name: string;
  readonly owner: Owner;
  /** Undefined until there is a robot. One that exists stays meanwhile. */
  readonly spec: StoredBindingRecord | undefined;
}

type StoredBindingRecord = Omit<StoredPullSecretBindingSpec, 'suspend'>;

export interface BindingWriterDeps {
  readonly runtime: Runtime;
  readonly source: HarborSource;
  readonly bindings: BindingSource;
  readonly state: DeliveryState;
}

/** Gives a served namespace a PullSecretBinding for each account that it names. Hand-written ones are left alone. */
export class BindingWriter {
  readonly #deps: BindingWriterDeps;
  readonly #repairs = new RepairLimiter();
  /** By namespace: a digest of the bindings that it last had. Writing those again is a repair. */
  readonly #written = new Map<string, string>();

  constructor(deps: BindingWriterDeps) {
    this.#deps = deps;
    deps.runtime.onStepDown(() => this.#written.clear());
  }

  async reconcile(name: string): Promise<Result> {
    const { source, bindings, state } = this.#deps;
    const namespace = state.namespaces.get({ name });
    if (!namespace) this.#written.delete(name);
    if (!namespace || namespace.isTerminating || !bindings.resources.crd.uid) return 'done';
    const desired = desiredBindings(source, namespace);
    const digest = digestOf(desired);
    for (const one of desired) await this.#write(name, one, this.#written.get(name) === digest);
    if (desired.length > 0) this.#written.set(name, digest);
    else this.#written.delete(name);
    await this.#removeUnwanted(name);
    return 'done';
  }

  async #write(namespace: string, { name, owner, spec }: DesiredBinding, isRepair: boolean): Promise<void> {
    const { runtime, bindings, state } = this.#deps;
    const { cache } = bindings.resources;
    const ref = { namespace, name };
    const existing = cache.get(ref);
    if (!spec || state.isSuspended(owner, namespace) || existing?.spec.suspend) return;
    // In a namespace that is past its limit, ours may exist and not be in the cache. It is only a record.
    if (existing ? isAsDesired(existing, owner, spec) : cache.truncated.has(namespace)) return;

    const marks = { labels: { [LABELS.managedBy]: OPERATOR_NAME }, annotations: stampsFor(ref, owner) };
    const write = (): Promise<PullSecretBindingResource> =>
      existing
        ? runtime.writer.patch(PULL_SECRET_BINDING, ref, {
            metadata: { resourceVersion: existing.metadata.resourceVersion, ...marks },
            spec,
          })
        : runtime.writer.create(PULL_SECRET_BINDING, { metadata: { ...ref, ...marks }, spec });
    const repair = {
      action: `keep PullSecretBinding ${name}`,
      conflict: `another client keeps ${existing ? 'rewriting' : 'deleting'} it`,
    };
    cache.remember(await (isRepair ? this.#repairs.repair(keyOf(ref), repair, write) : write()));
  }

  async #removeUnwanted(namespace: string): Promise<void> {
    const { runtime, source, bindings, state } = this.#deps;
    for (const { metadata } of bindings.generatedIn(namespace)) {
      const isUnwanted = (current: NamespaceView | undefined): boolean =>
        current !== undefined && !desiredBindings(source, current).some(({ name }) => name === metadata.name);
      if (await state.mayRemove(ownerOf(stampedOn(metadata)), namespace, isUnwanted))
        await runtime.writer.delete(PULL_SECRET_BINDING, metadata);
    }
  }
}

/** One with no stamp was written by hand. */
function isAsDesired(existing: PullSecretBindingResource, owner: Owner, spec: StoredBindingRecord): boolean {
  const stamp = stampedOn(existing.metadata);
  const hasSpec = Object.entries(spec).every(([field, value]) => existing.spec[field as keyof typeof spec] === value);
  return stamp === undefined || (hasSpec && stamp === stampOf(owner));
}

function desiredBindings(source: HarborSource, namespace: NamespaceView): DesiredBinding[] {
  const assignment = source.assignmentOf(namespace);
  const [secret] = source.desiredIn(namespace);
  if (assignment.is !== 'served' || !assignment.need || !secret) return [];
  const { need, accounts } = assignment;
  const { owner } = secret;
  const login = loginOf(source.keyringOf({ server: owner.name, namespace: namespace.name }), need, namespace.uid);
  return accounts.map((serviceAccount) => ({
    name: bindingName(owner.name, serviceAccount),
    owner,
    spec: login && {
      harborServerConfig: owner.name,
      projectId: String(login.projectId),
      robotId: String(login.id),
      serviceAccount,
      secretName: secret.name,
    },
  }));
}

function bindingName(server: string, account: string): string {
  const readable = `${harborSecretName(server)}-${account === '*' ? 'all' : account}`.replaceAll(/[^a-z0-9]+/g, '-');
  return `${readable.slice(0, 54).replace(/-$/, '')}-${digestOf([server, account]).slice(0, 8)}`;
}
