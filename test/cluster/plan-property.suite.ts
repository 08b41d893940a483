// Random edits are planned and then applied, and the operator must do just what was planned.
// FUZZ_SEED and FUZZ_RUNS choose other edits, and more of them.
import * as fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { ecrHost } from '../support/aws/names.ts';
import { pathOf } from '../support/cluster/api.ts';
import { accessSecretOf, serverOf, tenantOf } from '../support/operator/harbor-resources.ts';
import { podOf } from '../support/operator/pods.ts';
import { imagePullSecretOf, registryCredentialOf } from '../support/operator/registry-resources.ts';
import { accountOf, credentialOf, keysOf, secretOf } from '../support/operator/resources.ts';
import { dockerConfigFor, manifestsOf, PULL_TYPE, runPlan } from '../support/plan.ts';
import { waitFor } from '../support/wait.ts';

const SEED = Number(process.env.FUZZ_SEED ?? 2);
const ROUNDS = Number(process.env.FUZZ_RUNS ?? 30);
const LABELS = { test: 'random' };
const NAMESPACES = ['p-0', 'p-1', 'p-2', 'p-3', 'p-4'];
const SECRET_NAMES = ['one', 'two'];
const SERVER_NAMES = ['north', 'south'];
const MAX_RESOURCES = 6;
const STRANGER = 'a stranger';

const rarely = (value) => fc.constantFrom(undefined, undefined, undefined, value);
const selector = fc.constantFrom('a', 'b').map((tier) => ({ matchLabels: { ...LABELS, tier } }));
const common = { secretName: fc.constantFrom(...SECRET_NAMES), adopt: fc.boolean(), suspend: rarely(true) };
const targets = {
  ...common,
  namespaces: fc.oneof(fc.subarray(NAMESPACES), fc.constant(['p-*'])),
  namespaceSelector: fc.option(selector, { nil: undefined, freq: 2 }),
  excludeNamespaces: fc.subarray(NAMESPACES, { maxLength: 2 }),
  argoCD: fc.constantFrom(undefined, { namespace: 'p-0' }, { namespace: 'p-4' }),
  deletionPolicy: rarely('Retain'),
};
const loginsFrom = (at) =>
  fc.subarray(['hub', 'quay'], { minLength: 1 }).map((names) => names.map((name) => ({ secretRef: { ...at, name } })));
const FIELDS = {
  AWSECRCredential: { ...targets, registries: fc.constantFrom(undefined, [ecrHost()]) },
  RegistryCredential: { ...targets, logins: loginsFrom({ namespace: 'p-0' }) },
  ImagePullSecret: { ...common, logins: loginsFrom({}) },
  HarborServerConfiguration: {
    default: fc.boolean(),
    namespaceSelector: fc.oneof(selector, fc.constant({ matchLabels: LABELS })),
    createProjects: fc.constantFrom(true, true, false),
    allowedProjects: fc.constantFrom([], ['shared']),
    rules: rarely(['docker.io,cache']),
    suspend: rarely(true),
  },
};
const edits = fc.record({
  does: fc.constantFrom('create', 'create', 'edit', 'edit', 'edit', 'prune'),
  kind: fc.constantFrom(...Object.keys(FIELDS)),
  which: fc.nat(),
  specs: fc.record(Object.fromEntries(Object.entries(FIELDS).map(([kind, fields]) => [kind, fc.record(fields)]))),
  /** Which of the fields an edit takes. */
  mask: fc.array(fc.boolean(), { minLength: 10, maxLength: 10 }),
  stranger: fc.record({
    namespace: fc.constantFrom(...NAMESPACES),
    name: fc.constantFrom(...SECRET_NAMES),
    registries: fc.constantFrom([], [], ['docker.io'], ['elsewhere.example']),
  }),
});

export function planPropertySuite(world) {
  const files = [];
  let harbor, keys;

  beforeAll(async () => {
    [harbor, keys] = [await world.startHarbor(), keysOf(world.aws.addUser())];
    for (const name of ['shared', 'cache']) harbor.addProject(name);
    for (const name of SERVER_NAMES) await world.api.create(accessSecretOf(name, harbor.addSystemRobot()));
    const annotations = [{}, {}, { harbor: 'north' }, { harbor: 'south' }, { project: 'shared' }];
    for (const [index, name] of NAMESPACES.entries()) {
      await world.api.create(tenantOf(name, annotations[index], { ...LABELS, tier: index % 2 ? 'a' : 'b' }));
      await world.api.create(secretOf(name, 'hub', dockerConfigFor('docker.io'), PULL_TYPE));
      // In the others, a login from it has no source.
      if (index < 3) await world.api.create(secretOf(name, 'quay', dockerConfigFor('quay.io/acme'), PULL_TYPE));
      await waitFor('the default ServiceAccount', () => world.entries(name));
    }
    const imagePullSecrets = ['one', 'harbor-north'].map((name) => ({ name }));
    await world.api.create(podOf('p-1', 'docker.io/app:1', { imagePullSecrets }));
    await world.api.create(accountOf('p-2', 'own-list', { imagePullSecrets: [{ name: 'two' }] }));
  });

  /** Names ascend, so that two resources of one second rank as if they were made further apart. */
  function newResource({ kind, which, specs: { [kind]: spec } }, round) {
    const name = `r${String(round).padStart(4, '0')}`;
    if (kind === 'AWSECRCredential') return credentialOf(name, keys, spec);
    if (kind === 'RegistryCredential') return registryCredentialOf(name, [], spec);
    if (kind === 'ImagePullSecret')
      return imagePullSecretOf(NAMESPACES[which % NAMESPACES.length], [], {
        ...spec,
        name,
        serviceAccountName: undefined,
      });
    const free = SERVER_NAMES.find((one) => !files.some(({ metadata }) => metadata.name === one));
    return free && serverOf(free, harbor, spec);
  }

  /** Changes `files`, and returns the resource to apply or to prune. */
  function editFiles(edit, round) {
    const at = edit.which % files.length;
    if (edit.does === 'prune' && files.length > 2) return { pruned: files.splice(at, 1)[0] };
    const isNew = files.length < 2 || (edit.does === 'create' && files.length < MAX_RESOURCES);
    const resource = (isNew && newResource(edit, round)) || files[at];
    if (files.includes(resource))
      Object.assign(
        resource.spec,
        Object.fromEntries(Object.entries(edit.specs[resource.kind]).filter((_, index) => edit.mask[index])),
      );
    else files.push(resource);
    resource.metadata.labels = LABELS;
    if (files.some((other) => other !== resource && other.spec.default) && resource.spec.default)
      resource.spec.default = false;
    return { applied: resource };
  }

  /** Whose each Secret is. */
  async function readSecrets() {
    const secrets = (await world.api.list('/api/v1/secrets')).filter(({ metadata }) =>
      NAMESPACES.includes(metadata.namespace),
    );
    return Object.fromEntries(
      secrets.map(({ metadata: { namespace, name, annotations } }) => [
        `${namespace}/${name}`,
        annotations?.['keyferry.io/source']?.replace(/\/[^/]*$/, '') ?? STRANGER,
      ]),
    );
  }

  function follow(secrets, changes) {
    for (const { action, namespace, name, resource } of changes) {
      const key = `${namespace}/${name}`;
      if (action === 'delete') delete secrets[key];
      if (action === 'release') secrets[key] = STRANGER;
      if (['create', 'adopt', 'takeOver'].includes(action)) secrets[key] = resource.replace(`/${namespace}/`, '/');
    }
  }

  async function apply(resource) {
    const { metadata } = await world.api.apply(resource);
    await waitFor('its status', async () => {
      const { status } = await world.api.get(pathOf(resource));
      return status?.observedGeneration === metadata.generation && status.conditions[0].reason !== 'Progressing';
    });
  }

  test(
    `exactly the planned Secrets come and go, with seed ${SEED}`,
    { timeout: 60_000 + ROUNDS * 10_000 },
    async () => {
      // Never read again, so that a Secret which comes or goes late fails the next round.
      const expected = await readSecrets();
      const actions = new Set();
      const projects = new Set(harbor.projects().map(({ name }) => name));
      const sample = await fc.sample(edits, { seed: SEED, numRuns: ROUNDS, unbiased: true });
      for (const [round, edit] of sample.entries()) {
        const { namespace, name, registries } = edit.stranger;
        if (!expected[`${namespace}/${name}`]) {
          await world.api.create(secretOf(namespace, name, dockerConfigFor(...registries), PULL_TYPE));
          expected[`${namespace}/${name}`] = STRANGER;
        }
        const { applied, pruned } = editFiles(edit, round);
        const file = world.keyferry.scratch.write('random.yaml', manifestsOf(...files));
        const { stdout } = await runPlan(world.cluster.kubeconfig, '-f', file, '-l', 'test=random', '-o', 'json');
        const plan = JSON.parse(stdout);
        expect(plan.ifPruned.resources).toHaveLength(pruned ? 1 : 0);

        await (applied ? apply(applied) : world.api.delete(pathOf(pruned)));
        const changes = [...plan.secrets, ...plan.ifPruned.secrets];
        follow(expected, changes);
        const message = `round ${round}: ${JSON.stringify({ applied, pruned, changes }, (key, value) => (key === 'caBundle' ? undefined : value))}`;
        await expect.poll(readSecrets, { message, interval: 50, timeout: 20_000 }).toEqual(expected);
        for (const { action } of changes) actions.add(action);
        for (const { project } of [...plan.projects, ...plan.ifPruned.projects]) projects.add(project);
        await expect.poll(() => new Set(harbor.projects().map((one) => one.name)), { message }).toEqual(projects);
      }
      expect([...actions]).toEqual(expect.arrayContaining(['create', 'delete', 'adopt', 'takeOver', 'skip']));
    },
  );
}
