import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { withinSize } from '../../operator/credentials/renewal/size.ts';
import { TokenPool } from '../../operator/credentials/renewal/token-pool.ts';
import { NamespaceShares } from '../../operator/credentials/tenants/call-shares.ts';

const [MINUTE, PER_MINUTE] = [60_000, 20];

/** Tenants' logins that ask for a token whenever they have none, on a clock that moves only when told to. */
function simulate() {
  let now = 1_000_000;
  const clock = { now: () => now };
  const shares = new NamespaceShares(clock, PER_MINUTE);
  const pool = new TokenPool({ clock, shares, callOptions: () => ({}), stored: () => [], wake() {} });
  const logins = [];

  /** `answer` is the life of its tokens, `refuses` or `hangs`. */
  function add(namespace, answer) {
    const login = { calls: 0, missed: 0 };
    async function issue() {
      login.calls += 1;
      if (answer === 'refuses') throw new Error('no');
      if (answer === 'hangs') await new Promise(() => {});
      return { username: 'user', password: 'secret', expiresAt: now + answer };
    }
    const id = String(logins.push(login));
    login.order = () =>
      pool.order({ principal: { id, route: '', issue }, scope: '', asker: `Kind/${namespace}/${id}`, notBefore: 0 });
    return login;
  }

  async function run(ms) {
    for (const until = now + ms; now < until; now += 2000) {
      for (const login of logins) login.missed += Number(login.order().is === 'failed');
      await turn();
    }
  }
  return { add, run };
}

const callsOf = (logins) => logins.reduce((sum, { calls }) => sum + calls, 0);

test.each([1000, 'refuses'])(
  "logins that answer %s keep to their namespace's rate, and starve nobody",
  async (answer) => {
    const { add, run } = simulate();
    const noisy = Array.from({ length: 100 }, () => add('noisy', answer));
    const [neighbour, stranger] = [add('noisy', 10 * MINUTE), add('calm', 10 * MINUTE)];

    await run(30 * MINUTE);

    expect(callsOf([...noisy, neighbour])).toBeLessThanOrEqual((30 + 6) * PER_MINUTE);
    expect(callsOf(noisy)).toBeGreaterThan(20 * PER_MINUTE);
    for (const { calls, missed } of [neighbour, stranger]) expect([calls > 5, missed]).toEqual([true, 0]);
  },
);

test("one namespace's hanging calls leave room for another's", async () => {
  const { add, run } = simulate();
  const hanging = Array.from({ length: 100 }, () => add('stuck', 'hangs'));
  const stranger = add('calm', 10 * MINUTE);

  await run(4000);

  expect([callsOf(hanging), stranger.order().is]).toEqual([4, 'ready']);
});

test("a tenant's resource holds only so many entries, however short, and skipped ones count", () => {
  const slotOf = (delivered, skipped) => {
    const entries = Array(delivered).fill({ registry: 'a.b', username: 'u', password: 'p' });
    return {
      scope: { name: '', registries: [] },
      token: { entries, skipped: Array(skipped).fill('c.d') },
      isNew: true,
    };
  };
  const reasons = (slots, isTenant) => withinSize(slots, isTenant).map(({ error }) => error?.reason);

  for (const slots of [
    [slotOf(256, 0), slotOf(1, 0)],
    [slotOf(1, 255), slotOf(1, 0)],
  ])
    expect([reasons(slots, true), reasons(slots, false)]).toEqual([
      [undefined, 'SecretTooLarge'],
      [undefined, undefined],
    ]);
});
