import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { collectionOf } from '../support/cluster/api.ts';
import { imagesOf, podOf, pullSecretsOf, ruleOf } from '../support/operator/pods.ts';
import { registryCredentialOf } from '../support/operator/registry-resources.ts';
import { accountOf, namespaceOf, secretOf } from '../support/operator/resources.ts';
import { median, numbered, p99, patiently, timeOf } from './measure.ts';
import { withOperator } from './operator.ts';
import { eachRun, scaled } from './options.ts';
import { report } from './report.ts';
import { timeWork } from './stopwatch.ts';
import { jobsOf } from './workloads.ts';

export const WITH_POD_WEBHOOKS = { features: { imageRewrite: true, podSecrets: true, podRescue: true } };
const [RULES, PODS] = [100, scaled(500)];
const WEBHOOKS = { pods: "rewriting's", 'pod-secrets': "podSecrets'" };

/**
 * A workload: so many rules, and then pods for them. Each pod has a list of its own, and two images that were never seen
 * before. Only the last rule matches the first. None matches the second, whose Secret comes from podSecrets.
 */
export async function rewriteRules({ api }, count) {
  await api.create(namespaceOf('pods', { test: 'rule' }));
  await api.create(accountOf('pods', 'default'));
  await api.create(secretOf('pods', 'login', { username: 'user', password: 'of-the-bench' }));
  for (const name of ['cache', 'private']) {
    const logins = [{ registries: [`${name}.example`], secretRef: { namespace: 'pods', name: 'login' } }];
    await api.create(registryCredentialOf(name, logins, { namespaces: ['pods'] }));
    await patiently('a Secret', () => api.get(`/api/v1/namespaces/pods/secrets/${name}`));
  }
  const rules = [
    ...numbered('rule', count - 1).map((name) =>
      ruleOf(name, `^(registry|mirror)\\.${name}\\.example/.*:v[0-9]+`, `cache.example/${name}`),
    ),
    ruleOf('rule-last', '^docker\\.io/', 'cache.example/hub', { priority: -1 }),
  ];

  let serial = 0;
  async function admit(namespace) {
    serial += 1;
    const images = [`docker.io/team/app-${serial}:v1`, `private.example/team/app-${serial}:v1`];
    const pod = podOf(namespace, images, { imagePullSecrets: [{ name: 'own' }] });
    const { status, body } = await api.request('POST', `${collectionOf(pod)}?dryRun=All`, pod);
    if (status !== 201) throw new Error(`a pod was refused: ${body.message}`);
    // A webhook that fails is ignored, and would look fast.
    if (namespace === 'pods' && !(imagesOf(body)[0].startsWith('cache.example') && pullSecretsOf(body).length === 3))
      throw new Error(`a pod missed a webhook: ${JSON.stringify(body.spec)}`);
  }
  /** Returns the time of each. */
  async function admitPods(namespace = 'pods') {
    const times = [];
    while (times.length < PODS) times.push(await timeOf(() => admit(namespace)));
    return times;
  }
  return { first: jobsOf(api, rules).first, again: () => ({ cause: admitPods }), admitPods };
}

export const benchAdmission = () =>
  withOperator({ install: WITH_POD_WEBHOOKS }, async (bench) => {
    const { api, keyferry } = bench;
    const file = join(keyferry.scratch.dir, 'calls.json');
    const NODE_OPTIONS = `${bench.nodeOptions} --import ${import.meta.resolve('./admission-timer.ts')}`;
    await bench.startReplica({ env: { NODE_OPTIONS, KEYFERRY_BENCH_CALLS: file } });
    // No webhook of ours sees kube-system.
    await api.create(accountOf('kube-system', 'default'));
    const { first, admitPods } = await rewriteRules(bench, RULES);
    await timeWork(bench, first());
    await admitPods();

    const runs = await eachRun(async () => ({
      from: Date.now(),
      times: await admitPods(),
      to: Date.now(),
      floors: await admitPods('kube-system'),
    }));
    await keyferry.stopAll();
    const calls = JSON.parse(readFileSync(file, 'utf8'));
    for (const [webhook, whose] of Object.entries(WEBHOOKS)) {
      // The API server calls a webhook again if a later one changed the pod, so there are more calls than pods.
      const own = calls.filter(({ url }) => url.split('?')[0].endsWith(`/${webhook}`));
      const times = runs.map(({ from, to }) => own.filter(({ at }) => at >= from && at <= to).map(({ ms }) => ms));
      report(`Time in ${whose} webhook, ${RULES} rules (p99 for ${PODS} pods)`, {
        value: times.map(p99),
        unit: 'ms',
        budget: 1,
      });
      report('  median', { value: times.map(median), unit: 'ms' });
    }
    report("A pod's creation; with no webhook (median)", {
      value: runs.map(({ times }) => median(times)),
      floor: runs.map(({ floors }) => median(floors)),
      unit: 'ms',
    });
  });
