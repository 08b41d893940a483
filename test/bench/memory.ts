// What one tenant's objects add to a replica's peak memory: as they are created, and when a replica starts beside them.
import { bindingOf, serviceSecretOf } from '../support/operator/binding-resources.ts';
import {
  annotatedAccountOf,
  ANNOTATION_BYTES,
  bulkyDeploymentOf,
  bulkySecretOf,
  DATA_BYTES,
  LONG_LIST,
  longListAccountOf,
} from '../support/operator/bulky-objects.ts';
import { CREDENTIALS, namespaceOf } from '../support/operator/resources.ts';
import { argoClusterOf, syncOf } from '../support/operator/sync-resources.ts';
import { ACCOUNTS, BINDINGS, createBindings } from './flood.ts';
import { forEachAtOnce, numbered, patiently, residentMemory, untilIdle } from './measure.ts';
import { EVERY_FEATURE, startCluster, withOperator } from './operator.ts';
import { scaled } from './options.ts';
import { report } from './report.ts';

const BULK_BYTES = scaled(500e6);
const BUDGET_MIB = 64;
/** The tenant's namespace, and the name of the credential and the Secret that it gets. */
const TENANT = 'tenant';

const untilReady = (replica, kind, count) =>
  patiently(
    `${count} of ${kind}`,
    async () => (await replica.metric('keyferry_resources', { kind, ready: 'True' })) === count,
  );

/** Half have our label. The others have our name, which takes a namespace each, and are there before it is selected. */
const secrets =
  (bulk) =>
  async ({ api, names }) => {
    await forEachAtOnce(names.entries().toArray(), async ([index, name]) => {
      if (index % 2 === 0) return api.create(bulkySecretOf(TENANT, name, { bulk, isLabelled: true }));
      await api.create(namespaceOf(name));
      return api.create(bulkySecretOf(name, TENANT, { bulk }));
    });
    await api.patch(`${CREDENTIALS}/${TENANT}`, { spec: { namespaces: [TENANT, 'bulk-*'] } });
  };

const SORTS = {
  'account-annotations': {
    what: 'accounts with a 250 KB annotation',
    bytes: ANNOTATION_BYTES,
    create: ({ api, names }) =>
      forEachAtOnce(names.entries().toArray(), ([index, name]) =>
        api.create(annotatedAccountOf(TENANT, name, { isOurs: index % 2 === 0 })),
      ),
  },
  'account-entries': {
    what: 'accounts with 1,000 long entries',
    bytes: LONG_LIST.bytes,
    create: ({ api, names }) => forEachAtOnce(names, (name) => api.create(longListAccountOf(TENANT, name))),
  },
  'secret-data': { what: 'Secrets with 1 MB of data', bytes: DATA_BYTES, create: secrets('data') },
  'secret-annotations': {
    what: 'Secrets with a 250 KB annotation',
    bytes: ANNOTATION_BYTES,
    create: secrets('annotations'),
  },
  deployments: {
    what: 'Deployments of 1 MB, and one binding',
    bytes: DATA_BYTES,
    async create({ api, names, replica }) {
      await api.create(serviceSecretOf(TENANT));
      await api.create(bindingOf(TENANT, { workload: { name: names[0] } }));
      await forEachAtOnce(names, (name) => api.create(bulkyDeploymentOf(TENANT, name)));
      await untilReady(replica, 'ServiceBinding', 1);
    },
  },
  'secret-syncs': {
    what: 'SecretSyncs with a 1 MB source',
    bytes: DATA_BYTES,
    async create({ api, names, replica, own }) {
      await api.create(argoClusterOf(TENANT, 'leaf', own(await startCluster())));
      await forEachAtOnce(names, async (name) => {
        await api.create(bulkySecretOf(TENANT, name));
        await api.create(syncOf(TENANT, { secretRef: { name } }, name));
      });
      await untilReady(replica, 'SecretSync', names.length);
    },
  },
  'pull-secret-bindings': {
    what: `${BINDINGS} PullSecretBindings and ${ACCOUNTS} accounts`,
    create: ({ api }) => createBindings(api, TENANT),
  },
};

function benchMemory({ what, bytes, create }) {
  const names = bytes ? numbered('bulk', Math.ceil(BULK_BYTES / bytes)) : [];
  const subject = bytes ? `${names.length} ${what}` : what;

  return withOperator({ install: EVERY_FEATURE }, async (bench) => {
    const { keyferry, deliver, forceRenewal, status } = bench;
    /** A renewal shows that the replica leads, and has got through whatever was before it. */
    async function settledPeak(replica) {
      const request = new Date().toISOString();
      await forceRenewal('other', request);
      await patiently('a renewal', async () => (await status('other')).lastHandledReconcileAt === request);
      await untilIdle(replica);
      return residentMemory(replica.pid).peak;
    }
    const first = await bench.start();
    await deliver('other');
    await deliver(TENANT);
    const before = await settledPeak(first);
    const added = async (replica) => ({
      value: (await settledPeak(replica)) - before,
      unit: 'MiB',
      budget: BUDGET_MIB,
    });
    report('Peak memory without them', { value: before, unit: 'MiB' });

    await create({ ...bench, names, replica: first });
    report(`Added by ${subject}, live`, await added(first));
    await keyferry.stopAll();
    report('The same at start', await added(await bench.startReplica({ wait: false })));
  });
}

export const MEMORY_SUITES = Object.fromEntries(
  Object.entries(SORTS).map(([name, sort]) => [`memory/${name}`, { run: () => benchMemory(sort) }]),
);
