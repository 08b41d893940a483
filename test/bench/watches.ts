import { bindingOf, deploymentOf, serviceSecretOf } from '../support/operator/binding-resources.ts';
import { namespaceOf, secretOf } from '../support/operator/resources.ts';
import { syncOf } from '../support/operator/sync-resources.ts';
import { forEachAtOnce, numbered, openWatches, untilIdle } from './measure.ts';
import { EVERY_FEATURE, withOperator } from './operator.ts';
import { scaled } from './options.ts';
import { report } from './report.ts';

const MANY = { bindings: scaled(500), credentials: scaled(100) };

/** No controller manager runs, so the only other watches are the API server's own. */
export const benchWatches = () =>
  withOperator({ install: EVERY_FEATURE }, async ({ api, start, deliver }) => {
    const others = await openWatches(api);
    const replica = await start();

    async function addResources(namespace, { bindings, credentials }) {
      await api.create(namespaceOf(namespace));
      await forEachAtOnce(numbered('app', bindings), async (name) => {
        await api.create(serviceSecretOf(namespace, name));
        await api.create(deploymentOf(namespace, name));
        const service = { apiVersion: 'v1', kind: 'Secret', name };
        await api.create(bindingOf(namespace, { service, workload: { name } }, name));
        await api.create(secretOf(namespace, `source-${name}`, { key: name }));
        await api.create(syncOf(namespace, { secretRef: { name: `source-${name}` } }, name));
      });
      await forEachAtOnce(numbered(namespace, credentials), (name) => deliver(name, { namespaces: [name] }));
      await untilIdle(replica);
      return { value: (await openWatches(api)) - others, budget: 100 };
    }

    report(
      'Watches with one ServiceBinding, SecretSync and credential',
      await addResources('few', { bindings: 1, credentials: 1 }),
    );
    report(
      `With ${MANY.bindings}, ${MANY.bindings} and ${MANY.credentials} more, each of another Secret`,
      await addResources('many', MANY),
    );
  });
