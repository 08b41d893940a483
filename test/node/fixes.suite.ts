// Part of checks.test.ts: a real pod fails for each cause that `keyferry check -A` can name, and gets the printed fix.
import { expect, onTestFinished, test } from 'vitest';
import { BUSYBOX_IMAGE } from '../support/node/layout.ts';
import { podOf } from '../support/operator/pods.ts';
import { follow, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { accountOf, namespaceOf, secretOf } from '../support/operator/resources.ts';
import { CLI, keyferryCommand } from '../support/package.ts';
import { run } from '../support/process/run.ts';
import { basicCredentials, passThrough, refuse, startFront } from '../support/registry/front.ts';
import { busyboxImage } from '../support/registry/images.ts';
import { waitFor } from '../support/wait.ts';

const LOGIN = { username: 'acme', password: 'the right password' };
/** keyferry delivers to the first. The others have Secrets that were made by hand. */
const [SERVED, BY_HAND, SPARE] = ['check-fixes', 'check-by-hand', 'check-spare'];
const own = (...names) => ({ imagePullSecrets: names.map((name) => ({ name })) });

export function fixesSuite({ node, api, entries }, expiredImage) {
  /** A registry that takes LOGIN. Until `isMended`, a repository that is called after a status answers with it. */
  async function startRegistry(state, port = 0) {
    function answer(request, response) {
      const status = Number(/^\/v2\/status-(\d+)\//.exec(request.url)?.[1]);
      if (status && !state.isMended) return refuse(response, { status, code: 'DENIED', message: 'no' });
      request.url = request.url.replace(/^\/v2\/[-\w]+\/app\//, '/v2/fixes/app/');
      if (state.isOpen || basicCredentials(request)?.password === LOGIN.password)
        return passThrough(node.registry, request, response);
      const challenge = { 'www-authenticate': 'Basic realm="registry"' };
      refuse(response, { status: 401, code: 'UNAUTHORIZED', message: 'log in' }, challenge);
    }
    const front = await startFront(answer, { hosts: [], address: node.ip, port });
    const host = `${node.ip}:${front.port}`;
    state.fronts.push(front);
    return { host, trust: () => node.trustRegistry(host, front.ca) };
  }

  /** Each situation is a pod, or a Deployment, that is called after its cause. */
  async function arrange() {
    const [open, closed] = [{ isOpen: true, fronts: [] }, { fronts: [] }];
    onTestFinished(() => Promise.all([...open.fronts, ...closed.fronts].map((front) => front.stop())));
    const [registry, other, anonymous, untrusted] = await Promise.all(
      [closed, closed, open, open].map((state) => startRegistry(state)),
    );
    for (const { trust } of [registry, other, anonymous]) trust();
    const imageAt = (path, { host } = registry) => `${host}/${path}/app:1`;
    const pullSecret = (namespace, name, entry, type = 'kubernetes.io/dockerconfigjson') =>
      secretOf(
        namespace,
        name,
        { '.dockerconfigjson': JSON.stringify({ auths: { [`${other.host}/${name}`]: entry } }) },
        { type },
      );
    const credential = (name, spec, source = 'login') =>
      registryCredentialOf(
        name,
        [{ registries: [`${registry.host}/${name}`], secretRef: { namespace: SERVED, name: source } }],
        {
          namespaces: [SERVED],
          serviceAccounts: ['default', 'shy'],
          ...spec,
        },
      );
    const credentials = [
      credential('pull'),
      credential('elsewhere', { namespaces: [SPARE] }),
      credential('unready', {}, 'absent'),
    ];

    await Promise.all([
      node.pushImage('fixes/app:1'),
      node.pushImage('fixes/app:s390x', { ...busyboxImage(), platforms: ['s390x'] }),
      ...[SERVED, BY_HAND, SPARE].map((name) => api.create(namespaceOf(name))),
    ]);
    onTestFinished(() => Promise.all(credentials.map((one) => api.delete(follow(api, one).path))));
    const objects = [
      secretOf(SERVED, 'login', LOGIN),
      accountOf(SERVED, 'shy', { metadata: { labels: { 'keyferry.io/attach': 'disabled' } } }),
      ...['unchosen', 'late'].map((name) => accountOf(SERVED, name)),
      pullSecret(BY_HAND, 'opaque', LOGIN, 'Opaque'),
      pullSecret(BY_HAND, 'spoilt', { auth: Buffer.from('no colon').toString('base64') }),
      pullSecret(BY_HAND, 'revoked', { ...LOGIN, password: 'the old password' }),
      pullSecret(SPARE, 'spare', LOGIN),
    ];
    await Promise.all(objects.map((object) => api.create(object)));
    await Promise.all(credentials.map((one) => api.create(one)));
    await Promise.all(
      credentials.map((one, at) => follow(api, one).until({ reason: at < 2 ? 'Delivered' : 'SourceMissing' })),
    );
    for (const namespace of [SERVED, BY_HAND, SPARE]) await waitFor('its account', () => entries(namespace));

    const situations = {
      InvalidImageName: { image: 'Redis:7' },
      NeverPull: { image: imageAt('never', anonymous), imagePullPolicy: 'Never' },
      ImageNotFound: { image: `${anonymous.host}/fixes/app:typo`, isDeployment: true },
      WrongPlatform: { image: `${anonymous.host}/fixes/app:s390x` },
      RegistryUnreachable: {
        image: `${node.ip}:5999/fixes/app:1`,
        byHand: async () => (await startRegistry(open, 5999)).trust(),
      },
      UntrustedCertificate: { image: imageAt('fixes', untrusted), byHand: untrusted.trust },
      RateLimited: { image: imageAt('status-429', anonymous), byHand: () => (open.isMended = true) },
      PolicyBlocked: { image: imageAt('status-412', anonymous) },
      NoLogin: { namespace: SERVED, image: imageAt('nobody', other), ...own('pull') },
      SecretMissing: { image: imageAt('absent', other), ...own('absent') },
      SecretWrongType: { image: imageAt('opaque', other), ...own('opaque') },
      SecretMalformed: { image: imageAt('spoilt', other), ...own('spoilt') },
      LoginRefused: { image: imageAt('revoked', other), ...own('revoked') },
      SecretNotListed: { namespace: SPARE, image: imageAt('spare', other) },
      OwnPullSecrets: { namespace: SERVED, image: imageAt('pull'), ...own('chart'), isDeployment: true },
      PodOlderThanEntry: { namespace: SERVED, image: imageAt('pull'), serviceAccountName: 'late', isDeployment: true },
      AccountOptedOut: { namespace: SERVED, image: imageAt('pull'), serviceAccountName: 'shy' },
      AccountNotSelected: { namespace: SERVED, image: imageAt('pull'), serviceAccountName: 'unchosen' },
      NamespaceNotSelected: { namespace: SERVED, image: imageAt('elsewhere') },
      CredentialNotReady: { namespace: SERVED, image: imageAt('unready') },
      LoginExpired: { namespace: 'check-expired', image: expiredImage() },
    };
    return { situations, served: follow(api, credentials[0]) };
  }

  function workloadOf(cause, situation) {
    const { namespace = BY_HAND, image, imagePullPolicy = 'Always', isDeployment, byHand: _, ...rest } = situation;
    const [name, labels] = [cause.toLowerCase(), { cause }];
    const containers = [{ name: 'app', image, imagePullPolicy }];
    // The node's network, which takes no time to set up.
    const spec = {
      containers,
      hostNetwork: true,
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 0,
      ...rest,
    };
    if (!isDeployment) return podOf(namespace, [], { metadata: { name, labels }, ...spec });
    const template = { metadata: { labels }, spec };
    return {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { namespace, name },
      spec: { selector: { matchLabels: labels }, template },
    };
  }

  async function causesWhere(holds) {
    const pods = await api.list('/api/v1/pods?labelSelector=cause');
    const matching = pods.filter(({ status }) => holds(status.containerStatuses?.[0].state ?? {}));
    return new Set(matching.map(({ metadata }) => metadata.labels.cause));
  }

  test('check -A names the cause of each real failure, and the fix that it prints makes the pod run', async () => {
    const { situations, served } = await arrange();
    const causes = Object.keys(situations);
    await Promise.all(causes.map((cause) => api.create(workloadOf(cause, situations[cause]))));
    const isStuck = ({ waiting }) => waiting?.message;
    await expect.poll(() => causesWhere(isStuck), { timeout: 60_000, interval: 500 }).toEqual(new Set(causes));
    await served.edit({ serviceAccounts: ['default', 'shy', 'late'] });
    await expect.poll(() => entries(SERVED, 'late')).toContain('pull');

    const { code, stdout, stderr } = await keyferryCommand(node, 'check', '-A', '-o', 'json');

    const report = JSON.parse(stdout);
    const found = report.causes.flatMap(({ pods, ...cause }) => pods.map((pod) => ({ ...cause, ...pod })));
    const of = (cause) => found.find(({ name }) => name.split('-')[0] === cause.toLowerCase());
    expect({ code, stderr, unseen: report.unseen }).toEqual({ code: 1, stderr: '', unseen: [] });
    expect(
      causes.map((cause) => [cause, of(cause)?.reason]),
      stdout,
    ).toEqual(causes.map((cause) => [cause, cause]));
    expect([of('OwnPullSecrets').feature, of('PodOlderThanEntry').feature]).toEqual(['podSecrets', 'podRescue']);
    expect(of('UntrustedCertificate').kubelet.message).toContain('x509');
    expect(stdout).not.toMatch(/the (right|old) password/);

    const env = {
      KUBECONFIG: node.kubeconfig,
      KUBECACHEDIR: `${node.certsDir}/../kubectl-cache`,
      IMAGE: BUSYBOX_IMAGE,
      REGISTRY_USER: LOGIN.username,
      REGISTRY_PASSWORD: LOGIN.password,
    };
    await Promise.all(
      causes.map(async (cause) => {
        await situations[cause].byHand?.();
        const script = [`keyferry() { '${process.execPath}' '${CLI}' "$@"; }`, ...of(cause).commands].join('\n');
        await run('bash', ['-euo', 'pipefail', '-c', script], { env });
      }),
    );
    await expect
      .poll(() => causesWhere(({ running }) => running), { timeout: 60_000, interval: 500 })
      .toEqual(new Set(causes));
  });
}
