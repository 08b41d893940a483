import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseFixedPath } from '../../operator/model/projection/fixed-path.ts';
import { unproject } from '../../operator/model/projection/unproject.ts';
import { mappingFor } from '../../operator/service-binding/mapping.ts';
import { project } from '../../operator/service-binding/project.ts';

const TYPE = { group: 'apps', version: 'v1', plural: 'deployments' };
const ROOT = { name: 'SERVICE_BINDING_ROOT', value: '/bindings' };
const DEFAULT_MAPPING = mappingFor(TYPE);
const bind = (workload, projections, mapping = DEFAULT_MAPPING) =>
  project(workload, { kind: 'Deployment', mapping, projections });
const projectionOf = (binding, fields = {}) => ({
  binding,
  since: '2026',
  install: 'uid',
  directory: binding,
  secret: 'db',
  env: [],
  ...fields,
});
const workloadOf = (...containers) => ({ metadata: { name: 'app' }, spec: { template: { spec: { containers } } } });
const podOf = ({ workload }) => workload.spec.template.spec;

describe('for any workload and bindings', () => {
  const some = (item) => fc.array(item, { minLength: 1, maxLength: 3 });
  const any = (item) => fc.array(item, { maxLength: 3 });
  const optional = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
  const name = fc.constantFrom('a', 'b', 'c');
  const variable = fc.oneof(
    name.map((one) => ({ name: one, value: 'theirs' })),
    name.map((one) => ({ name: one, valueFrom: { secretKeyRef: { name: 'db', key: 'k' } } })),
    fc.constant({ ...ROOT, value: '/custom' }),
  );
  const unknown = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)));
  const container = fc
    .tuple(
      name,
      optional({
        env: some(variable),
        volumeMounts: any(name.map((one) => ({ name: one, mountPath: `/bindings/${one}` }))),
        unknown,
      }),
    )
    .map(([one, fields]) => ({ name: one, ...fields }));
  const workloads = fc
    .tuple(
      some(container),
      optional({ initContainers: some(container), volumes: any(name.map((one) => ({ name: one }))), unknown }),
      optional({ metadata: fc.constantFrom({ annotations: { x: 'y' } }, { annotations: {} }, {}) }),
    )
    .map(([containers, pod, template]) =>
      JSON.parse(
        JSON.stringify({
          metadata: { name: 'app' },
          spec: { template: { ...template, spec: { containers, ...pod } } },
        }),
      ),
    );
  const projections = fc.uniqueArray(
    fc
      .tuple(
        name,
        optional({
          directory: name,
          type: name,
          provider: name,
          containers: fc.array(name),
          env: some(fc.record({ name, key: fc.constantFrom('k', 'type') })),
        }),
      )
      .map(([one, fields]) => projectionOf(one, fields)),
    { selector: ({ binding }) => binding },
  );
  const forAll = (check) =>
    fc.assert(
      fc.property(workloads, projections, projections, (...given) => void check(...given)),
      { seed: 7, numRuns: 1500 },
    );
  const withoutRoot = (workload) =>
    JSON.parse(
      JSON.stringify(workload, (key, value) => {
        const kept =
          key === 'env' && Array.isArray(value) ? value.filter((one) => one?.value !== ROOT.value) : undefined;
        return kept?.length === 0 ? undefined : (kept ?? value);
      }),
    );

  test('projecting twice equals projecting once', async () => {
    await forAll((workload, all) =>
      expect(bind(bind(workload, all).workload, all).workload).toEqual(bind(workload, all).workload),
    );
  });

  test("unprojecting gives back the user's workload with its unknown fields, the root aside", async () => {
    await forAll((workload, first, second) => {
      const rebound = bind(bind(workload, first).workload, second).workload;
      expect(withoutRoot(unproject(rebound, 'Deployment'))).toEqual(withoutRoot(workload));
    });
  });

  test('the order of bindings does not matter', async () => {
    await forAll((workload, all) => expect(bind(workload, all.toReversed())).toEqual(bind(workload, all)));
  });
});

test("each container's own root is honoured, and a missing one is set", () => {
  const [own, none] = podOf(
    bind(workloadOf({ env: [{ ...ROOT, value: '/x/' }] }, {}), [projectionOf('db', { directory: 'named' })]),
  ).containers;
  expect([own, none]).toMatchObject([
    { env: [{ value: '/x/' }], volumeMounts: [{ mountPath: '/x/named' }] },
    { env: [ROOT], volumeMounts: [{ mountPath: '/bindings/named' }] },
  ]);
});

test("variables come before the user's, so that theirs expand, but after one of the same name", () => {
  const env = [
    { name: 'URL', value: '$(HOST)' },
    { name: 'USER', value: 'old' },
  ];
  const [bound] = podOf(
    bind(workloadOf({ env }), [
      projectionOf('db', {
        env: [
          { name: 'USER', key: 'u' },
          { name: 'HOST', key: 'h' },
        ],
      }),
    ]),
  ).containers;
  expect(bound.env.map(({ name, value = 'ours' }) => `${name}=${value}`)).toEqual([
    'HOST=ours',
    'SERVICE_BINDING_ROOT=/bindings',
    'URL=$(HOST)',
    'USER=old',
    'USER=ours',
  ]);
});

test('the filter binds the named containers, an empty one none, and is ignored if the mapping has no name', () => {
  const workload = workloadOf({ name: 'a' }, { name: 'b' });
  const bound = (containers, mapping) =>
    podOf(bind(workload, [projectionOf('db', { containers })], mapping)).containers.map((one) => 'volumeMounts' in one);
  const nameless = mappingFor(TYPE, {
    versions: [
      { version: 'v1', containers: [{ path: '.spec.template.spec.containers[*]' }] },
      { version: '*', volumes: '[' },
    ],
  });
  expect([bound(undefined), bound(['b', 'x']), bound([]), bound(['b'], nameless)]).toEqual([
    [true, true],
    [false, true],
    [false, false],
    [true, true],
  ]);
});

test('of two bindings that collide, the older stands', () => {
  const result = bind(workloadOf({}), [
    projectionOf('a', { directory: 'x', since: '2027' }),
    projectionOf('b', { directory: 'x', secret: 'older' }),
  ]);
  expect([[...result.problems.keys()], podOf(result).volumes]).toMatchObject([
    ['a'],
    [{ projected: { sources: [{ secret: { name: 'older' } }] } }],
  ]);
});

test('init containers are bound too, and overrides stand after the Secret', () => {
  const workload = workloadOf({ name: 'app' });
  workload.spec.template.spec.initContainers = [{ name: 'init' }];
  const { template } = bind(workload, [projectionOf('db', { provider: 'us', env: [{ name: 'P', key: 'provider' }] })])
    .workload.spec;

  const [[annotation, value]] = Object.entries(template.metadata.annotations);
  const fieldRef = { fieldPath: `metadata.annotations['${annotation}']` };
  expect(value).toBe('us');
  expect(template.spec).toMatchObject({
    initContainers: [
      { env: [{ name: 'P', valueFrom: { fieldRef } }, ROOT], volumeMounts: [{ mountPath: '/bindings/db' }] },
    ],
    volumes: [
      { projected: { sources: [{ secret: {} }, { downwardAPI: { items: [{ path: 'provider', fieldRef }] } }] } },
    ],
  });
});

test('a template that was rolled back under a newer record keeps no variable of the old Secret', () => {
  const to = (secret) => [projectionOf('db', { secret, env: [{ name: 'PASSWORD', key: 'k' }] })];
  const [older, newer] = ['old', 'new'].map((secret) => bind(workloadOf({}), to(secret)).workload);
  expect(bind({ ...newer, spec: older.spec }, to('new')).workload).toEqual(newer);
});

test('a fixed path has only field steps', () => {
  expect(parseFixedPath(".spec['a.b'].c-d")).toEqual(['spec', 'a.b', 'c-d']);
  for (const text of ['', 'spec', '.a[0]', '.a[*]', '.a.*', '..a', '.a[?(@.b)]', ".a['b','c']", '.__proto__'])
    expect(parseFixedPath(text), text).toBeUndefined();
});
