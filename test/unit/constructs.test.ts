import { ApiObject, App, Chart, JsonPatch, Testing } from 'cdk8s';
import { rootCertificates } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { AwsEcrCredential, ImageRewriteRule, Keyferry } from '../../constructs/index.ts';
import { operatorEnvironment } from '../../operator/api/settings.ts';
import manifest from '../../package.json' with { type: 'json' };

const VERSION = 'app.kubernetes.io/version';

function synth(props = {}, chartProps = {}, id = 'operator') {
  const chart = new Chart(new App(), 'chart', chartProps);
  new Keyferry(chart, id, props);
  return chart.toJson();
}
const find = (objects, kind) => objects.find((object) => object.kind === kind);
const podOf = (objects) => find(objects, 'Deployment').spec.template;
const variablesOf = (objects) =>
  Object.fromEntries(podOf(objects).spec.containers[0].env.map(({ name, value }) => [name, value]));
const grantsOf = (objects) => find(objects, 'ClusterRole').rules.flatMap(({ resources }) => resources);
const roleArn = 'arn:aws:iam::111122223333:role/pull';

describe('trustedCAs', () => {
  const [first, second] = rootCertificates;
  const block = (label) => `-----BEGIN ${label}-----\nc2VjcmV0\n-----END ${label}-----\n`;

  test('reach the operator as clean PEM, whatever the editor and the comments', () => {
    const trustedCAs = `\uFEFF${first}\n# Acme $(ROOT)\nsubject=CN = Acme\n\n${second.replaceAll(/^/gm, '  ')}`;
    const variables = variablesOf(synth({ trustedCAs: trustedCAs.replaceAll('\n', '\r\n') }));
    const { KEYFERRY_TRUSTED_CAS: pem } = operatorEnvironment.parse(variables);
    expect(pem.replaceAll('\n', '')).toBe(`${first}${second}`.replaceAll('\n', ''));
    expect(pem).toMatch(/^(-----BEGIN CERTIFICATE-----\n([\w+/=]{1,64}\n)+-----END CERTIFICATE-----\n){2}$/);
  });

  test.each([
    ['a path', '/etc/ssl/ca.pem', 'must be PEM text'],
    ['base64', btoa(first), 'must be PEM text'],
    ['an empty text', '', 'must be PEM text'],
    ['a private key', `${first}\n${block('EC PRIVATE KEY')}`, 'holds a private key'],
    ['a request', `${first}\n${block('CERTIFICATE REQUEST')}`, 'PEM block 2 is a CERTIFICATE REQUEST, not'],
    ['a damaged certificate', `${block('CERTIFICATE')}${first}`, 'PEM block 1 is a certificate that is cut short'],
    ['a lost end', `${first}\n${second.slice(0, -30)}`, 'PEM block 2 is a certificate that is cut short'],
    ['a lost start', `${first}\n${second.slice(30)}`, 'holds a PEM block that lacks its -----BEGIN line'],
    ['all public roots', rootCertificates.join('\n'), 'holds over 64 KiB'],
  ])('refuse %s by name', (_, trustedCAs, message) => {
    expect(() => synth({ trustedCAs })).toThrow(`1 mistake:\n  trustedCAs: ${message}`);
  });
});

describe('Keyferry', () => {
  test('promises 1 and 2: no owner, finalizer or caBundle, and the same input gives the same bytes', () => {
    const text = JSON.stringify(synth());
    expect(text).not.toMatch(/"(ownerReferences|finalizers|caBundle|insecureSkipTLSVerify)"/);
    expect(JSON.stringify(synth({}, {}, 'moved'))).toBe(text);
  });

  test('promise 3: webhooks fail open, skip our namespace and kube-system, and see no pod and no Secret', () => {
    const { webhooks } = find(synth({ namespace: 'ops', createNamespace: true }), 'MutatingWebhookConfiguration');
    expect(webhooks.flatMap(({ rules }) => rules.flatMap(({ resources }) => resources)).toSorted()).toEqual([
      'awsecrcredentials',
      'serviceaccounts',
    ]);
    for (const webhook of webhooks) {
      expect(webhook).toMatchObject({
        failurePolicy: 'Ignore',
        timeoutSeconds: 3,
        namespaceSelector: {
          matchExpressions: [
            { operator: 'NotIn', values: ['kube-system', 'ops'] },
            { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] },
          ],
        },
      });
    }
  });

  test('a request or limit of ours gives way to one that contradicts it', () => {
    const resourcesOf = (resources) => podOf(synth({ resources })).spec.containers[0].resources;
    expect(resourcesOf({ requests: { memory: '1Gi' } })).toMatchObject({ limits: { memory: '1Gi' } });
    expect(resourcesOf({ requests: { memory: '300M' } })).toMatchObject({ limits: { memory: '384Mi' } });
    expect(resourcesOf({ limits: { cpu: 0.02, memory: '200Mi' } }).requests).toEqual({ cpu: '0.02', memory: '128Mi' });
  });

  test('image rewriting follows harbor, and node trust needs it and a privileged namespace', () => {
    const withHarbor = (features) => synth({ clusterId: 'a', features: { harbor: true, ...features } });
    expect(grantsOf(withHarbor({}))).toContain('imagerewriterules');
    expect(JSON.stringify(withHarbor({ imageRewrite: false }))).not.toContain('/mutate/pods');
    expect(find(withHarbor({ nodeTrust: true }), 'Namespace').metadata.labels).toMatchObject({
      'pod-security.kubernetes.io/enforce': 'privileged',
    });
    expect(() => synth({ features: { nodeTrust: true }, certsDir: '/etc/../x' })).toThrow(
      /certsDir: .*\n.*features.nodeTrust: needs/,
    );
  });

  test('a pattern that RE2 would refuse is a mistake at synth', () => {
    const spec = { matches: ['(?i)ok', '(?=no)'], replace: 'https://h.io' };
    expect(() => new ImageRewriteRule(Testing.chart(), 'rule', { spec })).toThrow(
      /spec.replace: .*\n.*spec.matches\[1\]: must be an RE2/,
    );
  });

  test('the accounts that logins act as have no rights and no token, and follow their feature', () => {
    const accountsOf = (objects) =>
      objects.filter(({ kind, metadata }) => kind === 'ServiceAccount' && metadata.name !== 'keyferry');
    const objects = synth({ namespace: 'ops', createNamespace: true });

    expect(accountsOf(objects)).toMatchObject(
      ['keyferry-pull', 'keyferry-token'].map((name) => ({
        metadata: { namespace: 'ops', name },
        automountServiceAccountToken: false,
      })),
    );
    expect(new Set(objects.flatMap(({ subjects = [] }) => subjects.map(({ name }) => name)))).toEqual(
      new Set(['keyferry']),
    );
    expect(accountsOf(synth({ features: { registryCredentials: false } }))).toEqual([]);
    expect(accountsOf(synth({ features: { ecr: false } }))).toEqual([]);
    expect(accountsOf(synth({ features: { ecr: false, registryCredentials: true } }))).toHaveLength(2);
  });

  test('Kubernetes expands nothing in a variable', () => {
    expect(variablesOf(synth({ env: { HTTPS_PROXY: 'http://a:$$(b)@proxy' } })).HTTPS_PROXY).toBe(
      'http://a:$$$$(b)@proxy',
    );
  });

  test('a feature that is off declares nothing, and grants only the removal of its registration', () => {
    const withoutEcr = synth({ features: { ecr: false } });
    expect(grantsOf(withoutEcr)).toEqual([
      'namespaces',
      'apiservices',
      'mutatingwebhookconfigurations',
      'apiservices',
      'subjectaccessreviews',
    ]);
    expect(
      find(withoutEcr, 'CustomResourceDefinition') ?? find(withoutEcr, 'MutatingWebhookConfiguration'),
    ).toBeUndefined();

    const withoutDiagnostics = synth({ features: { diagnostics: false, registryCredentials: false } });
    expect(JSON.stringify(withoutDiagnostics)).not.toMatch(
      /APIService|subjectaccessreviews|authentication-reader|tokenreviews/,
    );
    expect(
      find(withoutDiagnostics, 'ClusterRole').rules.filter(({ resources }) => resources.includes('apiservices')),
    ).toMatchObject([{ verbs: ['get', 'delete'], resourceNames: ['v1alpha1.diagnostics.keyferry.io'] }]);
  });

  test("a chart's namespace and labels reach no cluster-scoped object and no selector", () => {
    const objects = synth(
      { labels: { team: 'a', 'app.kubernetes.io/name': 'other' } },
      { namespace: 'theirs', labels: { chart: 'x' } },
    );
    const selector = { 'app.kubernetes.io/name': 'keyferry', 'app.kubernetes.io/component': 'operator' };

    const namespaces = Object.groupBy(objects, ({ metadata }) => String(metadata.namespace));
    expect(Object.keys(namespaces).toSorted()).toEqual(['keyferry-system', 'kube-system', 'undefined']);
    expect(namespaces.undefined.map(({ kind }) => kind).join()).toBe(
      'Namespace,CustomResourceDefinition,CustomResourceDefinition,ClusterRole,ClusterRoleBinding,ClusterRole,MutatingWebhookConfiguration,APIService',
    );
    expect(find(objects, 'Deployment').spec.selector).toEqual({ matchLabels: selector });
    expect(find(objects, 'Service').spec.selector).toEqual(selector);
    expect(find(objects, 'PodDisruptionBudget').spec.selector).toEqual({ matchLabels: selector });
    expect(podOf(objects).metadata.labels).toEqual({ ...selector, team: 'a', [VERSION]: manifest.version });
  });

  test('the version is on the workloads and their pods, and on nothing that an upgrade could leave alone', () => {
    const objects = synth({ clusterId: 'a', features: { harbor: true, nodeTrust: true } });
    const versioned = objects.filter((object) => JSON.stringify(object).includes(VERSION));

    expect(versioned.map(({ kind }) => kind)).toEqual(['Deployment', 'DaemonSet']);
    for (const { metadata, spec } of versioned) {
      expect([metadata.labels[VERSION], spec.template.metadata.labels[VERSION]]).toEqual([
        manifest.version,
        manifest.version,
      ]);
      expect(JSON.stringify([spec.selector, spec.template.spec])).not.toContain(VERSION);
    }
  });

  test('each part of the bundle is immutable and fits in the annotation of a client-side apply', () => {
    const parts = synth().filter(({ kind }) => kind === 'ConfigMap');
    expect(parts.length).toBeGreaterThan(0);
    for (const part of parts) expect([part.immutable, JSON.stringify(part).length < 256 * 1024]).toEqual([true, true]);
  });

  test('an image takes the place of the bundle', () => {
    const objects = synth({ image: 'example.com/keyferry:1', createNamespace: false });
    const { containers, volumes } = podOf(objects).spec;
    expect([containers[0].image, containers[0].args, volumes]).toEqual([
      'example.com/keyferry:1',
      undefined,
      undefined,
    ]);
    expect(find(objects, 'ConfigMap') ?? find(objects, 'Namespace')).toBeUndefined();
  });

  test("a role mounts a token for STS, and the node's role is off unless asked for", () => {
    const objects = synth({ aws: { roleArn } });
    const { volumes, containers } = podOf(objects).spec;
    const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === 'aws-token');
    expect(volumes.at(-1).projected.sources).toMatchObject([
      { serviceAccountToken: { audience: 'sts.amazonaws.com', path: 'token' } },
    ]);
    expect(variablesOf(objects)).toMatchObject({
      AWS_ROLE_ARN: roleArn,
      AWS_WEB_IDENTITY_TOKEN_FILE: `${mountPath}/token`,
      AWS_EC2_METADATA_DISABLED: 'true',
    });

    const variables = variablesOf(synth({ aws: { instanceProfile: true } }));
    expect([variables.KEYFERRY_AWS_INSTANCE_PROFILE, variables.AWS_EC2_METADATA_DISABLED]).toEqual(['true', undefined]);
  });

  test('the usual settings reach the pod, and a variable replaces ours', () => {
    const tolerations = [{ key: 'infra', operator: 'Exists' }];
    const objects = synth({
      env: { NODE_OPTIONS: '', HTTPS_PROXY: 'http://proxy:3128' },
      resources: { limits: { cpu: 1 }, requests: { memory: '200Mi' } },
      nodeSelector: { pool: 'infra' },
      tolerations,
      priorityClassName: 'high',
      imagePullSecrets: ['mirror'],
      podAnnotations: { a: 'b' },
      hostNetwork: true,
      port: 10_443,
    });

    expect(podOf(objects)).toMatchObject({
      metadata: { annotations: { a: 'b' } },
      spec: {
        nodeSelector: { pool: 'infra', 'kubernetes.io/os': 'linux' },
        tolerations,
        priorityClassName: 'high',
        imagePullSecrets: [{ name: 'mirror' }],
        hostNetwork: true,
        dnsPolicy: 'ClusterFirstWithHostNet',
        containers: [
          { resources: { limits: { cpu: '1', memory: '384Mi' }, requests: { cpu: '50m', memory: '200Mi' } } },
        ],
      },
    });
    expect(podOf(objects).spec.containers[0].env.filter(({ name }) => name === 'NODE_OPTIONS')).toEqual([
      { name: 'NODE_OPTIONS', value: '' },
    ]);
    expect(find(objects, 'Service').spec.ports).toMatchObject([{ port: 443, targetPort: 10_443 }]);
    expect(find(objects, 'Deployment').spec.strategy.rollingUpdate).toEqual({ maxSurge: 0, maxUnavailable: 1 });
    expect(find(objects, 'Namespace').metadata.labels['pod-security.kubernetes.io/enforce']).toBe('privileged');
  });

  test('a program can patch an object by its id, which no setting changes', () => {
    const chart = new Chart(new App(), 'chart');
    const { node } = new Keyferry(chart, 'operator', {
      namespace: 'ops',
      createNamespace: true,
      clusterId: 'prod',
      features: { harbor: true, nodeTrust: true },
      monitoring: { serviceMonitor: true, prometheusRule: true, dashboard: true },
    });

    ApiObject.of(node.findChild('deployment')).addJsonPatch(JsonPatch.add('/spec/revisionHistoryLimit', 3));

    expect(find(chart.toJson(), 'Deployment').spec.revisionHistoryLimit).toBe(3);
    expect(Object.fromEntries(node.children.map((child) => [child.node.id, child.kind]))).toMatchObject({
      namespace: 'Namespace',
      'definition-awsecrcredentials': 'CustomResourceDefinition',
      'service-account': 'ServiceAccount',
      'ClusterRole-keyferry': 'ClusterRole',
      'authentication-reader-binding': 'RoleBinding',
      'diagnostics-role': 'ClusterRole',
      'bundle-0': 'ConfigMap',
      service: 'Service',
      'disruption-budget': 'PodDisruptionBudget',
      'node-agent-account': 'ServiceAccount',
      'node-agent': 'DaemonSet',
      webhooks: 'MutatingWebhookConfiguration',
      'api-diagnostics.keyferry.io': 'APIService',
      'metrics-service': 'Service',
      'service-monitor': 'ServiceMonitor',
      alerts: 'PrometheusRule',
      dashboard: 'ConfigMap',
    });
  });

  test('all wrong props are reported together', () => {
    expect(() => synth({ replicas: 'two', aws: { roleArn: 'pull' }, port: 9440 })).toThrow(
      /Keyferry "operator" has 3 mistakes:\n {2}aws\.roleArn: .*\n {2}replicas: .*\n {2}healthPort: must differ from port/,
    );
  });
});

describe('AwsEcrCredential', () => {
  const synthSpec = (spec, chart = Testing.chart()) =>
    new AwsEcrCredential(chart, 'prod', { metadata: { name: 'prod' }, spec }).toJson();
  const spec = { awsAccess: { region: 'eu-west-1' }, secretName: 'pull', namespaceSelector: {}, serviceAccounts: [] };

  test('is written as given, empty values included, and takes no namespace from its chart', () => {
    expect(synthSpec(spec, new Chart(new App(), 'chart', { namespace: 'theirs' }))).toEqual({
      apiVersion: 'keyferry.io/v1alpha1',
      kind: 'AWSECRCredential',
      metadata: { name: 'prod' },
      spec,
    });
  });

  test('writes inline keys as the cluster stores them', () => {
    const [id, secret] = ['A'.repeat(20), 'b/+'.repeat(13) + 'c'];
    const { awsAccess } = synthSpec({
      ...spec,
      awsAccess: { region: 'eu-west-1', accessKeyId: btoa(id), secretAccessKey: secret },
    }).spec;
    expect(awsAccess).toEqual({ region: 'eu-west-1', accessKeyId: btoa(id), secretAccessKey: btoa(secret) });
  });

  test('refuses a wrong spec when it is made', () => {
    expect(() => synthSpec({ awsAccess: { region: 'eu-west-1' } })).toThrow(
      /spec\.secretName: is required\n.*spec: give namespaces or/,
    );
  });
});

test('the operator gets the limits that differ from the defaults, and a wrong one is refused', () => {
  const variables = variablesOf(synth({ limits: { secretSyncs: 7, serviceBindings: 1000 } }));
  expect(variables.KEYFERRY_LIMITS).toBe('{"secretSyncs":7}');
  expect(operatorEnvironment.parse(variables).KEYFERRY_LIMITS).toMatchObject({ secretSyncs: 7, serviceBindings: 1000 });
  expect(variablesOf(synth())).not.toHaveProperty('KEYFERRY_LIMITS');
  expect(() => synth({ limits: { secretSyncs: 0 } })).toThrow(/limits\.secretSyncs: /);
});
