import { pathOf } from '../support/cluster/api.ts';
import { bindingOf, bindingPath, deploymentOf, serviceSecretOf } from '../support/operator/binding-resources.ts';
import { projectOf } from '../support/operator/harbor-resources.ts';
import { argoClusterOf, syncOf, syncPath } from '../support/operator/sync-resources.ts';
import { ownSecretsIn, podSpecOf, sourceOf } from './setting.ts';

const MOST_TENANTS = 6;

/** Namespaces, ImagePullSecrets, bindings, syncs and pods that come and go. */
export class Churn {
  /** Those that exist, oldest first. */
  tenants = [];
  #ownSecrets = 0;

  constructor(setting, choose, { complain, counts }) {
    Object.assign(this, { setting, choose, complain, counts });
    counts.namespaces = 0;
    for (const source of Object.keys(setting.registries)) counts[`pulls with ${source}`] = 0;
  }

  async step() {
    const { api } = this.setting;
    const tenant = this.tenants.length > 0 && this.choose(this.tenants);
    const toggle = async (path, object) => ((await api.get(path)) ? api.delete(path) : api.create(object));
    const steps = [
      () => (this.tenants.length < MOST_TENANTS ? this.#add() : this.#remove()),
      () => toggle(bindingPath(tenant), bindingOf(tenant)),
      () => toggle(syncPath(tenant), this.#syncOf(tenant)),
      () => this.#toggleOwnSecret(tenant),
      () => this.#pull(tenant),
      () => this.#pull(tenant),
      () => this.#pull(tenant),
    ];
    // The API server is one of the things that break, and then a step is lost.
    await (this.tenants.length < 2 ? this.#add() : this.choose(steps)()).catch(() => {});
  }

  #syncOf = (tenant) => syncOf(tenant, { secretRef: { name: 'ecr' }, deletionPolicy: 'Delete', interval: '20s' });

  async #add() {
    const { ensure, leaf } = this.setting;
    const name = this.setting.nextNamespace();
    await this.setting.addTenant(name);
    this.counts.namespaces += 1;
    this.tenants.push(name);
    // None may be lost to an outage: a later step makes a SecretSync, which needs the leaf's entry.
    for (const object of [
      serviceSecretOf(name),
      bindingOf(name),
      deploymentOf(name),
      argoClusterOf(name, 'leaf', leaf),
      this.#syncOf(name),
    ])
      await ensure(object);
    await this.#toggleOwnSecret(name);
  }

  /** Each has a new name, so that no pod counts on a Secret that is about to go. */
  async #toggleOwnSecret(namespace) {
    const { api, isCurrent, ownSecretOf } = this.setting;
    if (!isCurrent) return;
    const [existing] = await api.list(ownSecretsIn(namespace));
    if (existing) await api.delete(pathOf(existing));
    else await api.create(ownSecretOf(namespace, `own-${(this.#ownSecrets += 1)}`));
  }

  async #remove() {
    const { api, leaf } = this.setting;
    const name = String(this.tenants[0]);
    // A copy whose kubeconfig goes with the namespace is out of reach, so the SecretSync goes first.
    await api.delete(syncPath(name));
    const ledgers = await api.list(
      '/api/v1/namespaces/keyferry-system/secrets?labelSelector=keyferry.io/source-kind=SecretSync',
    );
    if (
      ledgers.some(({ metadata }) => metadata.name.startsWith(`master-${name}-sync`)) ||
      (await leaf.api.get(`/api/v1/namespaces/${name}/secrets/ecr`))
    )
      return;
    await api.delete(`/api/v1/namespaces/${name}`);
    this.tenants.shift();
  }

  async #pull(namespace) {
    const { node, api, harbor, registries, isCurrent } = this.setting;
    const own = isCurrent ? await api.list(ownSecretsIn(namespace)) : [];
    const secret = this.choose(['ecr', 'harbor-main', 'mixed', ...own.map(({ metadata }) => metadata.name)]);
    const registry = this.choose(registries[sourceOf(secret)]);
    const [entries, auths] = await Promise.all([
      this.setting.entries(namespace),
      this.setting.auths(namespace, secret),
    ]);
    // One that was made in an outage is not served yet. The last check sees that it was in the end.
    if (!entries?.includes(secret) || !auths?.[registry]) return;

    const inProject = `${projectOf(harbor, namespace)}/app:1`;
    const repository = registry === harbor.host ? this.choose(['hub/library/redis:7', inProject]) : 'team/app:1';
    if (repository === inProject) await node.pushImage(inProject);
    const image = `${registry}/${repository}`;
    const { outcome, message, pod } = await node.runPod(image, { namespace, spec: podSpecOf(image) });
    this.counts[`pulls with ${sourceOf(secret)}`] += 1;
    if (outcome !== 'running') this.complain(`${namespace} could not pull ${image}: ${message}`);
    await api.delete(pathOf(pod));
  }
}
