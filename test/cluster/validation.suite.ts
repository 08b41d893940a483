// Part of every-kind.test.ts, whose install it shares.
import { expect, onTestFinished, test } from 'vitest';
import { findConfigMistakes } from '../../constructs/config.ts';
import { formatPath } from '../../constructs/mistakes.ts';
import { KINDS } from '../../operator/api/features.ts';
import { collectionOf, pathOf } from '../support/cluster/api.ts';
import { codeBlocks } from '../support/docs.ts';
import {
  deploymentOf,
  deploymentPath,
  inspectBindings,
  serviceSecretOf,
} from '../support/operator/binding-resources.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { readyOf } from '../support/operator/resources.ts';
import { run } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';
import { GOOD_LOGINS } from './validation/logins.ts';
import { BAD_RESOURCES, BAD_SELECTORS, GOOD_RESOURCES, SELECTORS, withField } from './validation/resources.ts';

const MERGE_PATCH = { 'content-type': 'application/merge-patch+json' };
const PROD = { matchLabels: { env: 'prod' } };
const EDITABLE = SELECTORS.filter(([kind]) => kind !== 'SecretSync');

const synthRefusal = (resource) =>
  findConfigMistakes({ install: { clusterId: 'test', features: ALL_FEATURES }, resources: [resource] })
    .map(({ path, message }) => `${formatPath(path.slice(2))}: ${message}`)
    .join('\n');

export function validationSuite(world) {
  /** Empty if the write would be accepted. */
  async function refusalOf(method, path, body, headers) {
    const { status, body: answer } = await world.api.request(method, path, body, headers);
    return status < 300 ? '' : answer.message;
  }
  // kubectl asks for Strict. Helm and `kubectl patch` do not, and the API server then drops an unknown field.
  const createRefusal = (resource, validation = 'Strict') =>
    refusalOf('POST', `${collectionOf(resource)}?dryRun=All&fieldValidation=${validation}`, resource);
  const patchRefusal = (resource, field, value) =>
    refusalOf('PATCH', `${pathOf(resource)}?dryRun=All`, withField({}, field, value), MERGE_PATCH);
  async function store(resource) {
    await world.api.apply(resource);
    onTestFinished(() => world.api.delete(pathOf(resource)));
    return resource;
  }

  test('synth and the API server accept a good resource of every kind, and refuse the same bad ones by field', async () => {
    const kinds = KINDS.map(({ declaration }) => declaration.kind);
    expect(new Set(BAD_RESOURCES.map(([kind]) => kind))).toEqual(new Set(kinds));
    for (const kind of kinds)
      expect([synthRefusal(GOOD_RESOURCES[kind]), await createRefusal(GOOD_RESOURCES[kind])], kind).toEqual(['', '']);
    const everyLogin = withField(GOOD_RESOURCES.RegistryCredential, 'logins', GOOD_LOGINS);
    expect([synthRefusal(everyLogin), await createRefusal(everyLogin)]).toEqual(['', '']);

    for (const [kind, field, value, named = field.split('.').at(-1)] of BAD_RESOURCES) {
      const resource = withField(GOOD_RESOURCES[kind], field, value);
      expect
        .soft(
          { synth: synthRefusal(resource), server: await createRefusal(resource) },
          JSON.stringify([kind, field, value]),
        )
        .toEqual({ synth: expect.stringContaining(named), server: expect.stringContaining(named) });
    }
  });

  test.each(SELECTORS)('%s: %s that a slip has widened is refused, however it is sent', async (kind, field) => {
    const named = expect.stringContaining(field.split('.').at(-1));
    for (const selector of BAD_SELECTORS) {
      const resource = withField(GOOD_RESOURCES[kind], field, selector);
      const applied = await refusalOf('PATCH', `${pathOf(resource)}?dryRun=All&fieldManager=test`, resource, {
        'content-type': 'application/apply-patch+yaml',
      });
      expect
        .soft([synthRefusal(resource), await createRefusal(resource, 'Ignore'), applied], JSON.stringify(selector))
        .toEqual([named, named, named]);
    }
  });

  test.each(EDITABLE)('%s: %s may be a plain {}, and no edit may empty it', async (kind, field) => {
    const withSelector = (selector) => withField(GOOD_RESOURCES[kind], field, selector);
    const exists = [{ key: 'env', operator: 'Exists' }];
    for (const selector of [{}, { matchLabels: {}, matchExpressions: exists }, { ...PROD, matchExpressions: [] }])
      expect([synthRefusal(withSelector(selector)), await createRefusal(withSelector(selector))]).toEqual(['', '']);
    for (const round of ['first', 'again'])
      expect(await world.api.apply(withSelector({})), round).toMatchObject(withSelector({}));
    await world.api.delete(pathOf(GOOD_RESOURCES[kind]));
    const resource = await store(withSelector(PROD));

    for (const patch of [{ matchLabels: null }, { matchLabels: { env: null } }, { matchLabel: { env: 'test' } }])
      expect.soft(await patchRefusal(resource, field, patch), JSON.stringify(patch)).toContain(`spec.${field}`);
    await expect(world.api.apply(withSelector({}))).rejects.toThrow(new RegExp(`${field.split('.').at(-1)}.* empties`));

    expect(await patchRefusal(resource, field, { matchLabels: { env: null, team: 'shop' } })).toBe('');
    expect(await world.api.apply(withSelector({ matchExpressions: exists }))).toMatchObject(
      withSelector({ matchExpressions: exists }),
    );
  });

  test("an edit cannot add an empty selector to a credential, and namespaces: ['*'] says that", async () => {
    const resource = await store(GOOD_RESOURCES.AWSECRCredential);

    expect(await patchRefusal(resource, 'namespaceSelector', { matchLabels: null })).toContain("namespaces: ['*']");
    expect(await patchRefusal(resource, 'namespaceSelector', { matchLabel: { a: 'b' } })).toContain('matchLabels');

    await world.api.apply(withField(withField(resource, 'namespaceSelector', PROD), 'excludeNamespaces', ['a']));
    const { spec } = await world.api.apply(withField(resource, 'namespaces', ['*']));
    expect([spec.namespaces, spec.namespaceSelector, spec.excludeNamespaces]).toEqual([['*'], undefined, undefined]);
  });

  test("the docs' kubectl commands prune a resource that has left the config, and no other", async () => {
    const { dir, write, remove } = scratchDirectory('prune');
    onTestFinished(remove);
    const named = (name, labels) => ({ ...GOOD_RESOURCES.AWSECRCredential, metadata: { name, labels } });
    const [kept, dropped] = ['kept', 'dropped'].map((name) => named(name, { config: 'keyferry' }));
    const resources = [kept, dropped, named('unlabelled')];
    onTestFinished(() => Promise.all(resources.map((resource) => world.api.delete(pathOf(resource)))));
    const [commands] = codeBlocks('docs/gitops.md', 'sh', '## Plain kubectl');

    for (const items of [resources, [kept]]) {
      write('dist/keyferry.resources.k8s.yaml', { apiVersion: 'v1', kind: 'List', items });
      await run('bash', ['-euc', commands], {
        cwd: dir,
        env: { KUBECONFIG: world.cluster.kubeconfig, KUBECACHEDIR: dir },
      });
    }

    const left = await Promise.all(resources.map((resource) => world.api.get(pathOf(resource))));
    expect(left.map((resource) => resource?.metadata.name)).toEqual(['kept', undefined, 'unlabelled']);
  });

  test('what was stored before a rule refused it is served, gets its status, and can be edited and mended', async () => {
    const stored = SELECTORS.flatMap(([kind, field]) =>
      [{ matchLabels: { 'a b': 'c' } }, ...(kind === 'SecretSync' ? [] : [{ matchLabels: {} }])].map(
        (selector, index) => ({
          field,
          resource: {
            ...withField(GOOD_RESOURCES[kind], field, selector),
            metadata: { ...GOOD_RESOURCES[kind].metadata, name: `stored-${index}` },
          },
        }),
      ),
    );
    await withoutRules(world, async () => {
      for (const { resource } of stored) await expect.poll(() => store(resource)).toBeDefined();
    });
    for (const { resource } of stored) {
      const another = { ...resource, metadata: { ...resource.metadata, name: 'another' } };
      await expect.poll(() => createRefusal(another), { message: resource.kind }).toContain('matchLabels');
    }
    await store(serviceSecretOf('default'));
    await store(deploymentOf('default', 'app'));

    await world.keyferry.start();

    await expect.poll(() => inspectBindings(world.api).projected(deploymentPath('default'))).toEqual(['db']);
    for (const { resource, field } of stored) {
      const edit = resource.kind === 'ServiceBinding' ? { type: 'mariadb' } : { suspend: true };
      const { metadata } = await world.api.apply({ ...resource, spec: { ...resource.spec, ...edit } });
      await expect
        .poll(async () => readyOf(await world.api.get(pathOf(resource))), { message: resource.kind })
        .toMatchObject({ observedGeneration: metadata.generation });
      if (resource.kind === 'SecretSync') continue;
      expect(await patchRefusal(resource, field, { matchLabels: { 'c d': 'e' } })).toContain('label key');
      const mended =
        resource.metadata.name === 'stored-0' ? { matchLabels: { 'a b': null, a: 'b' } } : { matchLabels: null };
      expect(await patchRefusal(resource, field, mended)).toBe('');
    }
  });
}

/** Runs `act` while the CRDs have no rules at their root, which is where those for new writes are. */
async function withoutRules({ api, keyferry }, act) {
  for (const definition of keyferry.objects.filter(({ kind }) => kind === 'CustomResourceDefinition')) {
    const versions = structuredClone(definition.spec.versions);
    for (const { schema } of versions) delete schema.openAPIV3Schema['x-kubernetes-validations'];
    await api.apply({ ...definition, spec: { ...definition.spec, versions } }, { fieldManager: 'kubectl' });
  }
  await act().finally(keyferry.apply);
}
