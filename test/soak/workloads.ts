import { readMissedWebhooks } from '../support/cluster/audit.ts';
import { pathOf } from '../support/cluster/api.ts';
import { podControllerOf, pullSecretsOf } from '../support/operator/pods.ts';
import { accountOf } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';
import { PATIENCE, podSpecOf } from './setting.ts';

/** It stays for the whole run. */
export const WORKLOADS_NAMESPACE = 'soak-0';
const IN_NAMESPACE = `/api/v1/namespaces/${WORKLOADS_NAMESPACE}`;
const ATTACH = 'keyferry.io/attach';

const APPENDED = 'pods with their own list that got a Secret';
const RESCUED = 'pods older than their entry that were replaced';
const GIVEN_UP = 'rescues that ended because the webhook was out of reach';

const stateOf = (pod) => pod?.status.containerStatuses?.[0].state ?? {};
const isStuck = (pod) => /^(ErrImagePull|ImagePullBackOff)$/.test(stateOf(pod).waiting?.reason);

/** ReplicaSets whose pods run only through `podSecrets` or `podRescue`. One at a time, whatever fault is on. */
export class Workloads {
  #serial = 0;

  constructor(setting, choose, { complain, counts }) {
    Object.assign(this, { setting, choose, complain, counts });
    Object.assign(counts, { [APPENDED]: 0, [RESCUED]: 0 });
  }

  async step() {
    const { api, isCurrent, registries } = this.setting;
    if (!isCurrent) return;
    const name = `web-${(this.#serial += 1)}`;
    const source = this.choose(['ecr', 'mixed', 'own']);
    const image = `${this.choose(registries[source])}/team/app:1`;
    try {
      if (this.#serial === 1) await this.#addNamespace();
      await (this.#serial % 2 === 1 ? this.#runWithOwnList(name, image) : this.#runBeforeEntry(name, image));
    } catch (error) {
      this.complain(`${name} could not pull ${image}: ${error.message}`);
    }
    for (const path of [
      `/apis/apps/v1/namespaces/${WORKLOADS_NAMESPACE}/replicasets`,
      `${IN_NAMESPACE}/serviceaccounts`,
    ])
      await waitFor(`${name} to go`, () => api.delete(`${path}/${name}`).then(() => true), PATIENCE);
  }

  async #addNamespace() {
    await this.setting.addTenant(WORKLOADS_NAMESPACE);
    await this.setting.ensure(this.setting.ownSecretOf(WORKLOADS_NAMESPACE, 'own-0'));
    await waitFor('the entries', async () => (await this.setting.entries(WORKLOADS_NAMESPACE)).length === 4, PATIENCE);
  }

  /** In an outage its pod is admitted as it is, and then has to be rescued. */
  async #runWithOwnList(name, image) {
    const first = await this.#start(name, image, { imagePullSecrets: [{ name: 'of-the-chart' }] });
    if (pullSecretsOf(first).length > 1) this.counts[APPENDED] += 1;

    const hasFailed = async () =>
      (
        await this.setting.api.list(
          `${IN_NAMESPACE}/events?fieldSelector=reason=RescueFailed,involvedObject.name=${name}`,
        )
      ).length > 0;
    // If the outage hits the successor too, the operator is meant to stop. The audit log must bear that out.
    const isExcused = () =>
      readMissedWebhooks(this.setting.node.auditLog, WORKLOADS_NAMESPACE)
        .at(-1)
        .some((webhook) => webhook.startsWith('pod-secrets.'));
    const last = await this.#untilPod(
      name,
      'to run',
      async (pod) => stateOf(pod).running || (isStuck(pod) && (await hasFailed()) && isExcused()),
    );
    if (isStuck(last)) this.counts[GIVEN_UP] = (this.counts[GIVEN_UP] ?? 0) + 1;
  }

  /** Its account opts out until the pod has failed to pull. */
  async #runBeforeEntry(name, image) {
    const { api, ensure } = this.setting;
    const account = accountOf(WORKLOADS_NAMESPACE, name, { metadata: { labels: { [ATTACH]: 'disabled' } } });
    await ensure(account);
    await this.#start(name, image, { serviceAccountName: name });
    await this.#untilPod(name, 'to fail for lack of a Secret', isStuck);

    const optIn = () => api.patch(pathOf(account), { metadata: { labels: { [ATTACH]: null } } });
    await waitFor('the account to opt in', optIn, PATIENCE);
    await this.#untilPod(name, 'to be replaced by one that runs', (pod) => stateOf(pod).running);
    this.counts[RESCUED] += 1;
  }

  async #start(name, image, spec) {
    const where = { namespace: WORKLOADS_NAMESPACE, name };
    await this.setting.ensure(podControllerOf('ReplicaSet', where, image, { ...podSpecOf(image), ...spec }));
    return this.#untilPod(name, 'to exist', () => true);
  }

  #untilPod(name, what, isDone) {
    const find = async () => {
      const pods = await this.setting.api.list(`${IN_NAMESPACE}/pods?labelSelector=app=${name}`);
      const pod = pods.find(({ metadata }) => !metadata.deletionTimestamp);
      if (pod && (await isDone(pod))) return pod;
      throw new Error(pod ? `it lists [${pullSecretsOf(pod).join()}], and is ${JSON.stringify(stateOf(pod))}` : 'none');
    };
    return waitFor(`its pod ${what}`, find, { ...PATIENCE, interval: 1000 });
  }
}
