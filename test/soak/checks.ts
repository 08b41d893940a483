import { globSync, readFileSync, statSync } from 'node:fs';
import { decodeJwt } from 'jose';
import { residentMemory } from '../bench/measure.ts';
import { pathOf } from '../support/cluster/api.ts';
import { sampleOf } from '../support/metrics.ts';
import { OPERATOR_SUBJECT } from '../support/node/deploy.ts';
import { authsOf, COPIES } from '../support/operator/resources.ts';
import { waitFor } from '../support/wait.ts';
import { Growth } from './growth.ts';
import { PATIENCE, sourceOf } from './setting.ts';
import { countSockets } from './sockets.ts';
import { collectionFor, findStrays } from './strays.ts';
import { WORKLOADS_NAMESPACE } from './workloads.ts';

const NEW_KINDS = ['registrycredentials', 'imagepullsecrets'];
const FIRST_KINDS = ['awsecrcredentials', 'harborserverconfigurations', 'secretsyncs'];

/** What must hold throughout, and at the end. */
export class Checks {
  growth = new Growth();
  /** By a copy's UID: when each of its logins expires. */
  #expiries = new Map();
  #leastLifeMs = Infinity;
  #delivered = new Set();
  #published = new Set();
  #logs = new Map();

  constructor(setting, churn, mode, { complain, counts }) {
    Object.assign(this, { setting, churn, mode, complain, counts });
    for (const source of Object.keys(setting.registries)) counts[`renewals seen in copies of ${source}`] = 0;
  }

  /** One that finds the API server or a replica frozen is lost. */
  async sample() {
    await Promise.allSettled([this.#checkCopies(), this.#checkReplicas(), this.#gatherPublished()]);
  }

  async finish() {
    const { api } = this.setting;
    // kubelet may remove an old pod's log as it is read.
    const gather = () => waitFor('the logs', () => this.#gatherPublished().then(() => true));
    await this.#checkStrays();
    await gather();
    for (const plural of NEW_KINDS)
      for (const resource of await api.list(collectionFor(plural))) await api.delete(pathOf(resource));
    await this.#checkStrays();
    await gather();
    this.#checkLease();
    this.#checkPublished();
    for (const { text, isProblem } of this.growth.judge(this.mode)) if (isProblem) this.complain(text);
  }

  summary() {
    return [
      `no copy had less than ${Math.round(this.#leastLifeMs / 1000)} s left`,
      ...this.growth.judge(this.mode).map(({ text }) => text),
    ];
  }

  async #checkStrays() {
    const isSettled = async () => (await findStrays(this.setting)).length === 0;
    await waitFor('everything to settle', isSettled, PATIENCE).catch(async () => {
      for (const stray of await findStrays(this.setting)) this.complain(stray);
    });
  }

  async #checkCopies() {
    const askedAt = Date.now();
    const copies = await this.setting.api.list(COPIES);
    // Not the oldest tenant: robots go as soon as their namespace starts to.
    const watched = [WORKLOADS_NAMESPACE, ...this.churn.tenants.slice(1)];
    for (const copy of copies) if (watched.includes(copy.metadata.namespace)) this.#checkCopy(copy, askedAt);
  }

  #checkCopy(copy, askedAt) {
    const { uid, namespace, name } = copy.metadata;
    const logins = Object.entries(authsOf(copy));
    const before = this.#expiries.get(uid) ?? new Map();
    const now = new Map(logins.map(([registry, login]) => [registry, this.#expiryOf(registry, login)]));
    this.#expiries.set(uid, now);
    for (const [, { password }] of logins) this.#delivered.add(password);

    for (const registry of new Set([...before.keys(), ...now.keys()])) {
      const [was, is] = [before.get(registry), now.get(registry)];
      const login = `the login for ${registry} in ${namespace}/${name}`;
      if (!now.has(registry)) this.complain(`${login} was taken out`);
      else if (!(is > askedAt)) this.complain(`${login} has expired, or its issuer does not know it`);
      else if (is < was) this.complain(`${login} went back to an older credential`);
      else if (is > was) this.counts[`renewals seen in copies of ${sourceOf(name)}`] += 1;
      if (is) this.#leastLifeMs = Math.min(this.#leastLifeMs, is - askedAt);
    }
  }

  /** By the issuer's own record. */
  #expiryOf(registry, { password }) {
    const { aws, harbor, issuers } = this.setting;
    if (registry === issuers.zot.host) return decodeJwt(password).exp * 1000;
    const known =
      aws.inspect(password) ?? issuers.inspect(password) ?? harbor.robots().find((one) => one.password === password);
    return known?.expiresAt;
  }

  async #checkReplicas() {
    await Promise.allSettled((await this.setting.replicas()).map((replica) => this.#checkReplica(replica)));
  }

  async #checkReplica({ name, id, pid, ip }) {
    const metrics = await (await fetch(`http://${ip}:9440/metrics`, { signal: AbortSignal.timeout(2000) })).text();
    for (const line of metrics.split('\n')) this.#published.add(line.replace(/ \S+$/, ''));
    this.growth.add({
      replica: name,
      id,
      // Not by the Lease, which still names a killed leader's pod while its next container follows.
      isLeader: sampleOf(metrics, 'keyferry_leader') === 1,
      time: Date.now(),
      MiB: residentMemory(pid).now,
      sockets: countSockets(pid),
      timers: sampleOf(metrics, 'keyferry_active_resources', { type: 'Timeout' }),
    });
  }

  async #gatherPublished() {
    // kubelet gives a full log's name to a new file.
    for (const file of globSync('/var/log/pods/keyferry-system_*/*/*.log'))
      this.#logs.set(`${file} ${statSync(file).ino}`, readFileSync(file, 'utf8'));
    const kinds = [...FIRST_KINDS, ...(this.setting.isCurrent ? NEW_KINDS : [])];
    for (const path of ['/api/v1/events', ...kinds.map(collectionFor)])
      for (const { message, status } of await this.setting.api.list(path))
        this.#published.add(JSON.stringify([message, status]));
  }

  #checkPublished() {
    const { aws, harbor, issuers } = this.setting;
    const published = [...this.#published, ...this.#logs.values()].join();
    const secrets = [...aws.secrets(), ...harbor.secrets(), ...issuers.secrets(), ...this.#delivered];
    const forms = secrets.flatMap((secret) => [secret, Buffer.from(secret).toString('base64')]);
    const leaked = [...new Set(forms.map((form) => form.slice(0, 40)))].filter((start) => published.includes(start));
    if (leaked.length > 0 || this.#logs.size === 0)
      this.complain(`${leaked.length} credentials were published, by ${this.#logs.size} logs`);
  }

  /** By the audit log: whoever wrote must have been the last to write the Lease. */
  #checkLease() {
    let [holder, since] = [];
    const writes = this.setting.node
      .writesBy(OPERATOR_SUBJECT)
      .filter(({ status, resource }) => status < 300 && resource !== 'subjectaccessreviews');
    for (const { pod, resource, path, time } of writes.toSorted((a, b) => a.time - b.time)) {
      if (pod && pod === holder) continue;
      if (resource === 'leases') [holder, since] = [pod, time];
      else this.complain(`${pod} wrote ${path} ${time - since} ms after ${holder} took the Lease`);
    }
  }
}
