import { beforeAll, describe, expect, test } from 'vitest';
import { pathOf } from '../support/cluster/api.ts';
import { addKind } from '../support/cluster/definitions.ts';
import {
  bindingOf,
  bindingPath,
  customOf,
  deploymentOf,
  deploymentPath,
  projectedIn,
  refTo,
  serviceSecretOf,
  templateOf,
} from '../support/operator/binding-resources.ts';
import { secretOf, secretPath } from '../support/operator/resources.ts';
import { keyferryCommand } from '../support/package.ts';
import { useBindingWorld } from '../support/vitest/binding-world.ts';

const world = useBindingWorld({ install: { workloadKinds: ['widgets.example.com'] } });
const conditions = async (namespace) =>
  Object.fromEntries(
    (await world.api.get(bindingPath(namespace))).status.conditions.map(({ type, status }) => [type, status]),
  );
const mappingOf = (name, ...versions) => ({
  apiVersion: 'servicebinding.io/v1beta1',
  kind: 'ClusterWorkloadResourceMapping',
  metadata: { name },
  spec: { versions },
});

beforeAll(async () => {
  for (const kind of ['Database', 'Widget', 'Gadget']) await addKind(world.api, 'example.com', kind);
});

test('binds an existing Deployment, writing status before the workload, and unbinds it', async () => {
  await world.setUp('plain', deploymentOf('plain'));
  const { template } = (await world.api.get(deploymentPath('plain'))).spec;

  await world.api.create({
    ...bindingOf('plain', { env: [{ name: 'PASSWORD', key: 'password' }] }),
    apiVersion: 'servicebinding.io/v1beta1',
  });

  await world.expectBound('plain');
  expect((await world.api.get(bindingPath('plain'))).status).toMatchObject({
    binding: { name: 'db' },
    observedGeneration: 1,
  });
  expect(await conditions('plain')).toMatchObject({ Ready: 'True', ServiceAvailable: 'True' });
  expect((await world.api.get(deploymentPath('plain'))).spec.template.spec.containers).toMatchObject([
    {
      env: [{ name: 'PASSWORD' }, { name: 'SERVICE_BINDING_ROOT', value: '/bindings' }],
      volumeMounts: [{ mountPath: '/bindings/db', readOnly: true }],
    },
  ]);
  const order = () =>
    world.keyferry
      .writes()
      .filter(({ namespace, status, resource }) => namespace === 'plain' && status === 200 && resource !== 'events')
      .map(({ resource }) => resource);
  await expect.poll(order).toEqual(['servicebindings', 'deployments', 'servicebindings']);
  expect(await world.cluster.kubectl('get', 'servicebindings', '-n', 'plain')).toMatch(
    /NAME +READY +REASON +AGE\ndb +True +Projected/,
  );

  await expect
    .poll(() => world.api.list('/api/v1/namespaces/plain/events?fieldSelector=involvedObject.kind=ServiceBinding'))
    .toContainEqual(expect.objectContaining({ type: 'Normal', reason: 'Projected' }));

  await world.api.delete(bindingPath('plain'));

  expect(await world.api.get(bindingPath('plain'))).toBeUndefined();
  await expect.poll(() => world.projected(deploymentPath('plain'))).toEqual([]);
  const { metadata, spec } = await world.api.get(deploymentPath('plain'));
  template.spec.containers[0].env = [{ name: 'SERVICE_BINDING_ROOT', value: '/bindings' }];
  expect([spec.template, JSON.stringify([metadata.labels, metadata.annotations])]).toEqual([
    template,
    expect.not.stringContaining('keyferry'),
  ]);
});

test("a workload made after its binding is born bound, and its owner's updates cause no rollout", async () => {
  await world.setUp('born', bindingOf('born', { type: 'mariadb', env: [{ name: 'TYPE', key: 'type' }] }));
  await world.expectNotBound('born', 'WorkloadNotFound');

  const born = await world.api.apply(deploymentOf('born'), { force: false });
  await world.expectBound('born');
  const updates = [
    await world.api.apply(deploymentOf('born'), { force: false }),
    await world.api.replace(deploymentOf('born')),
  ];

  expect(projectedIn(born)).toEqual(['db']);
  expect(updates.map(({ spec }) => spec.template)).toEqual([born.spec.template, born.spec.template]);
  await expect
    .poll(() => world.api.list('/apis/apps/v1/namespaces/born/replicasets'))
    .toMatchObject([{ spec: { template: { spec: born.spec.template.spec } } }]);
  expect([...world.writesIn('born', 'deployments'), ...world.writesIn('born', 'replicasets')]).toEqual([]);

  const [{ metadata }] = await world.api.list('/apis/apps/v1/namespaces/born/replicasets');
  await world.api.create(bindingOf('born', { workload: { kind: 'ReplicaSet', name: metadata.name } }, 'owned'));
  await world.expectNotBound('born', 'WorkloadOwned', 'bind that one', 'owned');
});

test('a chart that later sets SERVICE_BINDING_ROOT by server-side apply meets no conflict, and the mount moves', async () => {
  const env = [{ name: 'SERVICE_BINDING_ROOT', value: '/chart' }];
  const chart = (pod) => world.api.apply(deploymentOf('chart', 'app', { pod }), { force: false });
  await world.setUp('chart');
  await chart();
  await world.api.create(bindingOf('chart'));
  await world.expectBound('chart');

  const upgraded = await chart({ containers: [{ name: 'app', image: 'app', env }] });

  expect(upgraded.spec.template.spec.containers).toMatchObject([{ env, volumeMounts: [{ mountPath: '/chart/db' }] }]);
});

test('selecting no workload, or no container, is said aloud', async () => {
  const labels = { bind: 'me' };
  await world.setUp(
    'nothing',
    bindingOf('nothing', { workload: { name: undefined, selector: { matchLabels: labels } } }),
  );
  await expect.poll(() => world.bindingReady('nothing')).toMatchObject({ status: 'True', reason: 'SelectsNothing' });

  await world.api.create(deploymentOf('nothing', 'app', { labels }));

  await expect.poll(() => world.bindingReady('nothing')).toMatchObject({ status: 'True', reason: 'Projected' });

  await world.api.patch(bindingPath('nothing'), { spec: { workload: { containers: ['ap'] } } });

  await expect.poll(() => world.bindingReady('nothing')).toMatchObject({ status: 'True', reason: 'SelectsNothing' });
});

test('every built-in kind is bound', async () => {
  const selected = { selector: { matchLabels: { app: 'app' } }, template: templateOf() };
  const jobSpec = { template: templateOf('app', { restartPolicy: 'Never' }) };
  const workloads = [
    ...['DaemonSet', 'StatefulSet', 'ReplicaSet'].map((kind) => ({
      apiVersion: 'apps/v1',
      kind,
      spec: { ...selected, ...(kind !== 'DaemonSet' && { replicas: 0 }) },
    })),
    { apiVersion: 'v1', kind: 'ReplicationController', spec: { replicas: 0, template: templateOf() } },
    { apiVersion: 'batch/v1', kind: 'CronJob', spec: { schedule: '@yearly', jobTemplate: { spec: jobSpec } } },
  ].map((workload) => ({ ...workload, metadata: { namespace: 'kinds', name: 'app' } }));
  await world.setUp(
    'kinds',
    ...workloads,
    ...workloads.map(({ apiVersion, kind }) =>
      bindingOf('kinds', { workload: { apiVersion, kind } }, kind.toLowerCase()),
    ),
  );

  for (const workload of workloads) await expect.poll(() => world.projected(pathOf(workload))).toEqual(['db']);
});

test('a Job made before its binding says so with no write; one made with it is bound; the binding can be deleted', async () => {
  const jobOf = (name) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { namespace: 'jobs', name, labels: { db: 'yes' } },
    spec: { suspend: true, template: templateOf(name, { restartPolicy: 'Never' }) },
  });
  const workload = { apiVersion: 'batch/v1', kind: 'Job', name: undefined, selector: { matchLabels: { db: 'yes' } } };
  await world.setUp('jobs', jobOf('before'), bindingOf('jobs', { workload }), jobOf('after'));

  await world.expectNotBound('jobs', 'WorkloadImmutable', 'Job before');
  expect(await world.projected(pathOf(jobOf('after')))).toEqual(['db']);
  await world.api.patch(pathOf(jobOf('before')), { metadata: { labels: { db: 'no' } } });
  await world.expectBound('jobs');
  await world.api.delete(bindingPath('jobs'));
  await world.api.patch(pathOf(jobOf('after')), { metadata: { labels: { still: 'editable' } } });
  expect(world.writesIn('jobs', 'jobs')).toEqual([]);
});

test('a selector binds each match, gathers failures, and lets go of a relabelled one', async () => {
  const labels = { 'app-custom': 'foo' };
  const pod = {
    containers: [
      {
        name: 'app',
        image: 'app',
        env: [{ name: 'SERVICE_BINDING_ROOT', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
      },
    ],
  };
  const binding = bindingOf('selected', { workload: { name: undefined, selector: { matchLabels: labels } } });
  await world.setUp(
    'selected',
    deploymentOf('selected', 'good', { labels }),
    deploymentOf('selected', 'odd', { labels, pod }),
    binding,
  );
  await world.setUp('elsewhere', deploymentOf('elsewhere', 'good', { labels }));

  await world.expectNotBound('selected', 'RootUnknown', 'Deployment odd');
  await expect.poll(() => world.projected(deploymentPath('selected', 'good'))).toEqual(['db']);
  expect(await world.projected(deploymentPath('elsewhere', 'good'))).toEqual([]);
  const relabelled = await world.api.patch(deploymentPath('selected', 'good'), {
    metadata: { labels: { 'app-custom': 'bar' } },
  });
  expect(projectedIn(relabelled)).toEqual([]);
});

test('a provisioned service: opted in by a role that cannot watch, followed, and survived', async () => {
  const database = customOf('Database', 'served', 'db', {});
  await world.setUp(
    'served',
    serviceSecretOf('served', 'next'),
    deploymentOf('served'),
    bindingOf('served', { service: refTo('Database', 'db') }),
  );
  await world.expectNotBound('served', 'ServiceForbidden', 'servicebinding.io/controller');
  await world.optIn('databases', ['get', 'list']);
  await world.expectNotBound('served', 'ServiceNotFound');
  expect(await conditions('served')).toMatchObject({ ServiceAvailable: 'False' });
  await world.api.create(database);
  await world.expectNotBound('served', 'ServiceMissingBinding');

  for (const name of ['db', 'next']) {
    await world.api.patch(pathOf(database), { status: { binding: { name } } });
    await expect.poll(() => world.projected(deploymentPath('served'))).toEqual([name]);
  }
  await world.api.delete(pathOf(database));
  await world.expectNotBound('served', 'ServiceNotFound');
  expect(projectedIn(await world.api.replace(deploymentOf('served')))).toEqual(['next']);
  await world.api.delete('/apis/rbac.authorization.k8s.io/v1/clusterroles/databases');
  await world.expectNotBound('served', 'ServiceForbidden');
  await world.api.delete(bindingPath('served'));
  await expect.poll(() => world.projected(deploymentPath('served'))).toEqual([]);
});

test("a service's status subresource is watched", async () => {
  await addKind(world.api, 'example.com', 'Queue', { subresources: { status: {} } });
  await world.optIn('queues', ['get', 'list', 'watch']);
  const queue = customOf('Queue', 'watched', 'db');
  await world.setUp('watched', queue, deploymentOf('watched'), bindingOf('watched', { service: refTo('Queue', 'db') }));
  await world.expectNotBound('watched', 'ServiceMissingBinding');

  await world.api.patch(`${pathOf(queue)}/status`, { status: { binding: { name: 'db' } } });

  await world.expectBound('watched');
});

test('a Secret with no type or no such key leaves the workload as it is, and heals', async () => {
  await world.setUp(
    'keys',
    secretOf('keys', 'bare', { a: 'b' }),
    deploymentOf('keys'),
    bindingOf('keys', { service: { apiVersion: 'v1', kind: 'Secret', name: 'bare' } }),
  );
  await world.expectNotBound('keys', 'TypeMissing', 'spec.type');
  await world.api.patch(bindingPath('keys'), { spec: { type: 'given' } });
  await world.expectBound('keys');

  await world.api.patch(bindingPath('keys'), { spec: { env: [{ name: 'HOST', key: 'host' }] } });
  await world.expectNotBound('keys', 'EnvKeyMissing', '"host"');
  expect(JSON.stringify((await world.api.get(deploymentPath('keys'))).spec)).toMatch(/^(?!.*HOST).*"bare"/);
  await world.api.patch(secretPath('keys', 'bare'), { stringData: { host: 'h' } });
  await world.expectBound('keys');
});

test.each([
  ['unknown', { apiVersion: 'nowhere.example.com/v1', kind: 'Thing' }, 'UnknownKind'],
  ['not-a-workload', { apiVersion: 'v1', kind: 'Secret', name: 'db' }, 'KindNotAllowed'],
  ['cluster-wide', { apiVersion: 'v1', kind: 'Namespace' }, 'KindNotAllowed'],
  ['not-opted-in', refTo('Gadget', 'app'), 'WorkloadForbidden'],
])('a kind that is %s is reported', async (namespace, workload, reason) => {
  await world.setUp(namespace, bindingOf(namespace, { workload }));
  await world.expectNotBound(namespace, reason);
  const patches = world.keyferry.writes().filter((write) => write.namespace === namespace && write.verb === 'patch');
  expect(patches.filter(({ resource }) => resource !== 'servicebindings')).toEqual([]);
});

test.each([
  { name: '../../etc' },
  { name: '..' },
  { name: '.' },
  { workload: { selector: {} } },
  { workload: { name: undefined } },
])('the CRD refuses %j', async (spec) => {
  await expect(world.api.create(bindingOf('default', spec))).rejects.toThrow(/spec.name|name or selector/);
});

describe('a custom kind', () => {
  const widget = customOf('Widget', 'mapped', 'app', {
    spec: { 'side-cars': [{ id: 'a', big: 2 ** 53 - 1 }, { id: 'b' }], kept: { empty: [] } },
  });
  const layout = (volumes) => ({
    version: '*',
    annotations: ".spec['pod.notes']",
    volumes,
    containers: [{ path: '.spec.side-cars[*]', name: '.id', env: '.run.env', volumeMounts: '.mounts' }],
  });
  const spec = async () => (await world.api.get(pathOf(widget))).spec;

  test('needs a mapping, which is used, must be valid, and can change', async () => {
    await world.setUp(
      'mapped',
      widget,
      bindingOf('mapped', { provider: 'us', workload: { ...refTo('Widget', 'app'), containers: ['a', 'absent'] } }),
    );
    await world.expectNotBound('mapped', 'NoPodTemplate');
    await world.api.apply(mappingOf('widgets.example.com', { version: 'v0' }, layout('.spec.disks')));
    await world.expectBound('mapped');
    expect(await spec()).toMatchObject({ ...widget.spec, disks: [{ projected: {} }], 'pod.notes': {} });
    expect((await spec())['side-cars'].map(({ mounts }) => mounts?.length)).toEqual([1, undefined]);

    await world.api.apply(mappingOf('widgets.example.com', layout('.spec.disks[0]')));
    await world.expectNotBound('mapped', 'InvalidMapping', '.spec.disks[0]');
    await world.api.apply(mappingOf('widgets.example.com', layout('.spec.storage.volumes')));
    await expect.poll(async () => Object.keys(await spec())).toEqual(['kept', 'pod.notes', 'side-cars', 'storage']);
  });

  test('is bound at admission', async () => {
    await world.api.delete(pathOf(widget));
    expect(projectedIn(await world.api.create(widget))).toEqual(['db']);
  });

  test('promise 9: is unbound by the mapping that bound it, though both went while no operator ran', async () => {
    // A new spec ends the back-off, which each change of a mapping has doubled, up to the minute that a poll waits.
    await world.api.patch(bindingPath('not-opted-in'), { spec: { name: 'renamed' } });
    await world.expectNotBound('not-opted-in', 'WorkloadForbidden');
    await world.optIn('gadgets', ['get', 'list', 'watch', 'update', 'patch']);
    const gadget = await world.api.create(
      customOf('Gadget', 'not-opted-in', 'app', { spec: { template: templateOf() } }),
    );
    await world.expectBound('not-opted-in');
    await world.keyferry.stopAll();

    await world.cluster.kubectl('delete', 'clusterworkloadresourcemappings', '--all');
    for (const namespace of ['mapped', 'not-opted-in']) await world.api.delete(bindingPath(namespace));
    const before = world.keyferry.writes().length;
    await world.keyferry.start();

    const [first, second] = widget.spec['side-cars'];
    await expect.poll(spec).toEqual({
      ...widget.spec,
      'side-cars': [{ ...first, run: { env: [{ name: 'SERVICE_BINDING_ROOT', value: '/bindings' }] } }, second],
    });
    await expect.poll(() => world.projected(pathOf(gadget))).toEqual([]);
    await world.setUp('marker', deploymentOf('marker'), bindingOf('marker'));
    await world.expectBound('marker');
    const others = world.keyferry
      .writes()
      .slice(before)
      .filter(({ namespace }) => !['mapped', 'not-opted-in', 'marker'].includes(namespace));
    expect(others, 'promise 7').toEqual([]);
  });
});

test('promise 9: losing the CRD unbinds nothing, a recreated binding takes over, and cleanup takes the rest', async () => {
  const { template } = (await world.api.get(deploymentPath('marker'))).spec;
  await world.cluster.kubectl('delete', 'crd', 'servicebindings.servicebinding.io');
  await world.keyferry.apply();
  expect(projectedIn(await world.api.patch(deploymentPath('born'), { spec: { minReadySeconds: 1 } }))).toEqual(['db']);

  await world.api.create(bindingOf('marker'));
  await world.expectBound('marker');
  expect((await world.api.get(deploymentPath('marker'))).spec.template).toEqual(template);

  expect(await keyferryCommand(world.cluster, 'cleanup', '--yes')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Deployment +born +app/),
  });
  expect([await world.projected(deploymentPath('born')), await world.projected(deploymentPath('marker'))]).toEqual([
    [],
    ['db'],
  ]);
});
