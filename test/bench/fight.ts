// Another controller undoes each repair of a copy as soon as its watch shows it.
import { setTimeout as sleep } from 'node:timers/promises';
import { secretPath } from '../support/operator/resources.ts';
import { withOperator } from './operator.ts';
import { scaled } from './options.ts';
import { report } from './report.ts';
import { secretsNamed } from './stopwatch.ts';

const GRACE_MS = 10_000;
const MINUTE_MS = 60_000;
const FIGHT_MS = scaled(2 * MINUTE_MS);
const RIVAL_DATA = { '.dockerconfigjson': btoa('{"auths":{}}') };

const RIVALS = {
  edits: (api, path) => api.patch(`${path}?fieldManager=rival`, { data: RIVAL_DATA }),
  deletes: (api, path) => api.delete(path),
};

export const benchFight = () =>
  withOperator({ withAudit: true }, async ({ api, keyferry, start, deliver }) => {
    await start();

    async function fight([name, undo]) {
      await deliver(name);
      const strike = () => undo(api, secretPath(name, name));
      const isRepair = ({ type, object }) =>
        type !== 'DELETED' && object.data['.dockerconfigjson'] !== RIVAL_DATA['.dockerconfigjson'];
      const stop = await api.watch(secretsNamed(name), (event) => isRepair(event) && void strike());
      const countFrom = Date.now() + GRACE_MS;
      await strike();
      await sleep(GRACE_MS + FIGHT_MS);
      stop();
      return { name, countFrom };
    }

    const fights = await Promise.all(Object.entries(RIVALS).map(fight));
    for (const { name, countFrom } of fights) {
      // Both fights run at once. A write that is not plainly the other's counts for this one.
      const isOthers = (write) =>
        fights.some((other) => other.name !== name && (write.name ?? write.namespace)?.startsWith(other.name));
      const times = keyferry
        .writes()
        .filter((write) => write.time >= countFrom && !isOthers(write))
        .map(({ time }) => time);
      const inMinuteFrom = (from) => times.filter((time) => time >= from && time < from + MINUTE_MS).length;
      report(`Writes in the worst minute, while a rival ${name} a copy`, {
        value: Math.max(0, ...times.map(inMinuteFrom)),
        budget: 6,
      });
    }
  });
