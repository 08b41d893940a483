import { collectionOf } from '../support/cluster/api.ts';
import { installKeyferry } from '../support/operator/install.ts';
import { imagesOf, podOf, pullSecretsOf, ruleOf } from '../support/operator/pods.ts';
import { registryCredentialOf } from '../support/operator/registry-resources.ts';
import { namespaceOf, secretOf } from '../support/operator/resources.ts';
import { median, numbered, patiently } from './measure.ts';

const [WARM_UP, SAMPLES] = [500, 2000];
const BUCKETS_MS = [0.5, 1, 2, 5, 20, 100, Infinity];
const WEBHOOKS = { pods: "rewriting's", 'pod-secrets': "podSecrets'" };
const FEATURES = { imageRewrite: true, podSecrets: true, podRescue: true };

export async function benchRewrite({ cluster: { api }, cluster, report }) {
  const keyferry = await installKeyferry(cluster, { install: { features: FEATURES } });
  let serial = 0;
  /**
   * Each pod has a list of its own, and two images that were never seen before. Only the last rule matches the first.
   * None matches the second, whose Secret comes from podSecrets.
   */
  async function admit(namespace) {
    serial += 1;
    const images = [`docker.io/team/app-${serial}:v1`, `private.example/team/app-${serial}:v1`];
    const pod = podOf(namespace, images, { imagePullSecrets: [{ name: 'own' }] });
    const startedAt = performance.now();
    const { body } = await api.request('POST', `${collectionOf(pod)}?dryRun=All`, pod);
    return { ms: performance.now() - startedAt, pod: body };
  }

  try {
    const replica = await keyferry.start();
    await api.create(namespaceOf('with', { test: 'rule' }));
    await api.create(secretOf('with', 'login', { username: 'user', password: 'of-the-bench' }));
    for (const name of ['cache', 'private']) {
      const logins = [{ registries: [`${name}.example`], secretRef: { namespace: 'with', name: 'login' } }];
      await api.create(registryCredentialOf(name, logins, { namespaces: ['with'] }));
    }
    for (const name of numbered('rule', 99))
      await api.create(ruleOf(name, `^(registry|mirror)\\.${name}\\.example/.*:v[0-9]+`, `cache.example/${name}`));
    await api.create(ruleOf('rule-last', '^docker\\.io/', 'cache.example/hub', { priority: -1 }));
    await patiently('the rules and the Secrets', async () => {
      const { pod } = await admit('with');
      return imagesOf(pod)[0].startsWith('cache.example') && pullSecretsOf(pod).length === 3;
    });
    for (let round = 0; round < WARM_UP; round += 1) await admit('with');

    const bucketsOf = (webhook) =>
      Promise.all(
        BUCKETS_MS.map((ms) =>
          replica.metric('keyferry_admission_duration_seconds_bucket', {
            webhook,
            le: ms === Infinity ? '+Inf' : ms / 1000,
          }),
        ),
      );
    const before = await Promise.all(Object.keys(WEBHOOKS).map(bucketsOf));
    // No webhook of ours sees kube-system.
    const times = { with: [], 'kube-system': [] };
    for (let round = 0; round < SAMPLES; round += 1) {
      for (const namespace of Object.keys(times)) times[namespace].push((await admit(namespace)).ms);
    }
    for (const [at, [webhook, whose]] of Object.entries(WEBHOOKS).entries()) {
      // The API server calls a webhook again if a later one changed the pod, so there are more calls than pods.
      const within = (await bucketsOf(webhook)).map((count, index) => count - before[at][index]);
      report(`Time in ${whose} webhook, 100 rules (p99, upper bound)`, {
        value: BUCKETS_MS[within.findIndex((count) => count >= within.at(-1) * 0.99)],
        unit: 'ms',
        budget: 1,
      });
    }
    report("A pod's creation, beside no webhook (median)", {
      value: median(times.with),
      floor: median(times['kube-system']),
      unit: 'ms',
    });
  } finally {
    await keyferry.stop();
  }
}
