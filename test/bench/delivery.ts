// Times a credential's writes against the floor. The resource of a round delivers the Secret `pull-<round>`.
import { accountPath, secretOf, secretPath } from '../support/operator/resources.ts';
import { forEachAtOnce, residentMemory, secretsNamed, timeWork, unwatchedFields } from './measure.ts';

export const FLOOR_BUDGET = 1.15;

const floorSecret = async ({ secret, names }, name) => unwatchedFields(await secret(names[0], name));

/** `create` makes the resource, given its name. */
export async function timeFirstDelivery(bench, round, create) {
  const { api, names } = bench;
  const name = `pull-${round}`;
  const written = (secret) => [
    { path: secretsNamed(secret), count: names.length },
    { path: '/api/v1/serviceaccounts', count: names.length },
  ];
  const operator = await timeWork(bench, written(name), () => create(name));
  const fields = await floorSecret(bench, name);
  const floor = await timeWork(bench, written(`floor-${round}`), () =>
    forEachAtOnce(names, async (namespace) => {
      await api.create(secretOf(namespace, `floor-${round}`, undefined, fields));
      await api.patch(accountPath(namespace), { imagePullSecrets: [{ name: `floor-${round}` }] });
    }),
  );
  return { operator, floor };
}

/** `renew` forces a renewal of the first round's resource. */
export async function timeRenewal(bench, renew) {
  const { api, names } = bench;
  const written = (secret) => [{ path: secretsNamed(secret), count: names.length }];
  const operator = await timeWork(bench, written('pull-0'), renew);
  const { metadata, data } = await floorSecret(bench, 'pull-0');
  const floor = await timeWork(bench, written('floor-0'), () =>
    forEachAtOnce(names, (namespace) => api.patch(secretPath(namespace, 'floor-0'), { metadata, data })),
  );
  return { operator, floor };
}

export function reportPeakMemory({ keyferry, names, report }) {
  const peak = Math.max(...[...keyferry.replicas].map(({ pid }) => residentMemory(pid).peak));
  const budget = names.length > 1000 ? 140 : 115;
  report('Peak resident memory, the larger replica', { value: peak, unit: 'MiB', budget });
}
