import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { overdueTimeOf } from '../../operator/credentials/renewal/status.ts';
import { OperatorError } from '../../operator/base/errors.ts';
import { desiredSecretsOf, planCredential } from '../../operator/credentials/desired-secrets.ts';
import { loginSpec } from '../../operator/credentials/issuers/issuer.ts';
import { Renewer } from '../../operator/credentials/renewal/renewer.ts';
import { poolKey, TokenPool } from '../../operator/credentials/renewal/token-pool.ts';
import { tokenMaster } from '../../operator/credentials/renewal/tokens.ts';
import { Verifier } from '../../operator/credentials/renewal/verifier.ts';
import { dataFor } from '../../operator/model/secret-content.ts';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const REGIONS = ['a', 'b', 'c'];
const OWNER = { kind: 'Test', name: 'pull', crdUid: 'uid' };

// Jitter is fixed. Not by a spy, which would record every call.
const { random } = Math;
beforeAll(() => void (Math.random = () => 0.5));
afterAll(() => void (Math.random = random));

/** One resource with its master Secret and one copy, on a clock that moves only as it is told to. */
function simulate() {
  const sim = {
    now: 1_000_000,
    msPerClockReading: 0,
    spec: { user: 'first', regions: ['a', 'b'], secretName: 'pull', namespaces: ['shop'], serviceAccounts: ['*'] },
    request: undefined,
    /** By region: `refuses`, `hangs`, or the life of its tokens. */
    issuers: Object.fromEntries(REGIONS.map((region) => [region, 12 * HOUR])),
    canSave: true,
    /** Set, it answers `verify` for region a. */
    check: undefined,
    checks: [],
    master: [],
    copy: undefined,
    calls: [],
    saves: 0,
    error: undefined,
  };
  const clock = { now: () => (sim.now += sim.msPerClockReading) };
  let [renewer, dueAt, hung] = [undefined, 0, []];

  function issue({ scope }) {
    sim.calls.push({ scope, at: sim.now });
    const behaviour = sim.issuers[scope];
    const refusal = new OperatorError(`ask ${scope}`, 'no', { remedy: 'retry', reason: 'Refused' });
    if (behaviour === 'refuses') return Promise.reject(refusal);
    if (behaviour === 'hangs')
      return new Promise((_, reject) => hung.push({ at: sim.now + 10_000, fail: () => reject(refusal) }));
    // The password says when it expires, as the registry would know.
    return Promise.resolve({ username: 'user', password: String(sim.now + behaviour), expiresAt: sim.now + behaviour });
  }
  const issuer = {
    secretsOf: () => [],
    scopesOf: ({ regions }) => regions.map((name) => ({ name, registries: [name] })),
    accessOf: ({ user }) => user,
    identityOf: ({ user }) => Promise.resolve(user),
    routeOf: () => '',
    issue,
  };
  const verification = {
    image: 'a/app',
    choose: (logins) => logins.find(({ registry }) => registry === 'a'),
    check(login) {
      sim.checks.push(sim.now);
      return Promise.resolve({ result: sim.check(login), cause: 'so it says' });
    },
  };
  const kind = {
    targetsOf: ({ spec }) => spec,
    loginsOf: ({ spec }) => [{ ...loginSpec(issuer, spec), verification: sim.check && verification }],
  };
  const plan = () => planCredential(kind, { metadata: { name: 'pull' }, spec: sim.spec });

  function deliver() {
    const [{ content } = {}] = desiredSecretsOf(plan(), OWNER, sim.master, sim.now).desiredIn({ name: 'shop' });
    const before = sim.validRegions();
    if (content) sim.copy = dataFor(content, sim.copy);
    const after = sim.validRegions();
    const lost = before.filter((one) => sim.spec.regions.includes(one) && !after.includes(one));
    if (lost.length > 0) throw new Error(`the copy lost its valid login for ${lost.join()}`);
  }

  async function save(tokens) {
    if (!sim.canSave) throw new Error('forbidden');
    const stored = tokenMaster.parse(JSON.parse(JSON.stringify({ version: 1, tokens }))).tokens;
    if (JSON.stringify(stored) !== JSON.stringify(sim.master)) sim.saves += 1;
    sim.master = stored;
  }

  async function reconcile() {
    dueAt = Infinity;
    sim.error = undefined;
    const task = { name: 'pull', spec: plan(), request: sim.request, load: () => sim.master, save, onRenewed() {} };
    const delayMs = await renewer.renew(task).catch((error) => (sim.error = error).retryAfterMs ?? 5000);
    dueAt = Math.min(dueAt, sim.now + Math.max(1, delayMs));
    deliver();
    // Lets the issuer's answers arrive.
    for (let turn = 0; turn < 20; turn += 1) await Promise.resolve();
  }

  sim.password = () => JSON.parse(atob(sim.copy['.dockerconfigjson'])).auths.a.password;
  sim.validRegions = () =>
    Object.entries(sim.copy ? JSON.parse(atob(sim.copy['.dockerconfigjson'])).auths : {})
      .filter(([, { password }]) => Number(password) > sim.now)
      .map(([region]) => region);

  /** Lets time pass after a change. Delivery sees the change before renewal does. */
  sim.run = async (ms = 0) => {
    const until = sim.now + ms;
    deliver();
    for (dueAt = sim.now; ;) {
      const next = Math.min(dueAt, ...hung.map(({ at }) => at));
      if (next > until) break;
      sim.now = Math.max(sim.now, next);
      for (const { fail } of hung.filter(({ at }) => at <= sim.now)) fail();
      hung = hung.filter(({ at }) => at > sim.now);
      await reconcile();
    }
    sim.now = until;
  };

  sim.restart = () => {
    hung = [];
    const pool = new TokenPool({
      clock,
      callOptions: () => ({ timeoutMs: 10_000 }),
      stored: (key) => sim.master.filter((token) => poolKey(token) === key),
      wake: () => (dueAt = sim.now),
    });
    const verifier = new Verifier({
      clock,
      shares: { take: () => sim.overShare },
      run: (_, call) => call({}),
      wake: () => (dueAt = sim.now),
    });
    renewer = new Renewer({ clock, pool, verifier, sources: {}, gatherMs: 2000 });
  };
  sim.restart();
  return sim;
}

describe('promise 4: renewal', () => {
  test('costs one call for each scope and one write, at each half life, however often it restarts', async () => {
    const sim = simulate();
    for (let hours = 0; hours < 13; hours += 1) {
      await sim.run(HOUR);
      sim.restart();
    }
    expect([sim.calls.length, sim.saves]).toEqual([6, 3]);
  });

  // A timer can fire a millisecond early by the wall clock, so passes often start this way.
  test.each([1, 2, 3, 4])('a token that falls due %i ms into a pass is renewed at once', async (ms) => {
    const sim = simulate();
    await sim.run(HOUR);
    Object.assign(sim, { now: sim.master[0].renewAt - ms, msPerClockReading: 1 });

    await sim.run(1000);

    expect([sim.calls.length, sim.saves]).toEqual([4, 2]);
  });

  test('backs off from an issuer that refuses, and renews the other scope on time meanwhile', async () => {
    const sim = simulate();
    await sim.run(HOUR);
    sim.issuers.a = 'refuses';

    await sim.run(12 * HOUR);

    const callsTo = (region) => sim.calls.filter(({ scope }) => scope === region);
    expect([sim.validRegions(), callsTo('b').length, sim.error.reason]).toEqual([['b'], 3, 'Refused']);
    const [previous, last] = callsTo('a').slice(-2);
    expect(last.at - previous.at).toBe(54_000);
  });

  test('a forced renewal does not wait for the back-off', async () => {
    const sim = simulate();
    await sim.run(HOUR);
    sim.issuers.a = 'refuses';
    await sim.run(6 * HOUR);
    sim.issuers.a = 12 * HOUR;
    sim.request = 'now';

    await sim.run();

    expect([sim.error, sim.master.map(({ request }) => request)]).toEqual([undefined, ['now', 'now']]);
  });

  test('backs off also when the clock is set back to before a forced renewal', async () => {
    const sim = simulate();
    sim.request = 'now';
    await sim.run(HOUR);
    Object.assign(sim, { now: sim.now - 2 * HOUR, master: [], calls: [], msPerClockReading: 1 });
    Object.assign(sim, { spec: { ...sim.spec, user: 'second', regions: ['a'] }, issuers: { a: 'refuses' } });

    await sim.run(10_000);

    expect(sim.calls).toHaveLength(4);
  });

  test('a master that cannot be written costs no further call', async () => {
    const sim = simulate();
    sim.canSave = false;
    await sim.run(HOUR);
    sim.canSave = true;
    await sim.run();
    expect([sim.calls.length, sim.validRegions()]).toEqual([2, ['a', 'b']]);
  });
});

describe('verify', () => {
  async function verified() {
    const sim = simulate();
    sim.check = () => 'passed';
    await sim.run(MINUTE);
    return sim;
  }

  test('asks again each hour, and writes only when the answer changes', async () => {
    const sim = await verified();
    await sim.run(3 * HOUR);
    expect([sim.checks.length, sim.saves, sim.error]).toEqual([4, 1, undefined]);

    sim.check = () => 'refused';
    await sim.run(HOUR);
    expect([sim.saves, sim.error.reason]).toEqual([2, 'LoginRefused']);
  });

  test('holds a refused token back until the old one expires, and the other scope not at all', async () => {
    const sim = await verified();
    const first = sim.password();
    sim.check = ({ password }) => (password === first ? 'passed' : 'refused');

    await sim.run(11 * HOUR);
    expect([sim.password(), sim.error.reason]).toEqual([first, 'LoginRefused']);
    expect(sim.master.map(({ issuedAt }) => issuedAt > 5 * HOUR)).toEqual([false, true]);

    await sim.run(HOUR);
    expect([sim.validRegions(), sim.error.reason]).toEqual([['a', 'b'], 'LoginRefused']);
  });

  test('replaces a token that was revoked, with one call', async () => {
    const sim = await verified();
    const first = sim.password();
    sim.check = ({ password }) => (password === first ? 'refused' : 'passed');

    await sim.run(HOUR);
    expect([sim.password() === first, sim.error]).toEqual([false, undefined]);

    await sim.run(3 * HOUR);
    expect(sim.calls.map(({ scope }) => scope)).toEqual(['a', 'b', 'a']);
  });

  test('backs off from the issuer while every token is refused, and writes none of them', async () => {
    const sim = simulate();
    const start = sim.now;
    sim.check = () => 'refused';
    await sim.run(10_000);
    const saves = sim.saves;

    await sim.run(HOUR);
    sim.restart();
    await sim.run(4 * HOUR);

    const minutes = sim.calls.filter(({ scope }) => scope === 'a').map(({ at }) => Math.floor((at - start) / MINUTE));
    // The restart costs one call, and the back-off goes on where it was.
    expect(minutes).toEqual([0, 1, 2, 4, 8, 16, 32, 60, 64, 128, 256]);
    expect([sim.saves, sim.error.reason]).toEqual([saves, 'LoginRefused']);
  });

  test('lets a token through when the registry cannot tell, but takes back no refusal', async () => {
    const sim = await verified();
    const first = sim.password();
    sim.check = () => 'unproven';
    await sim.run(7 * HOUR);
    expect([sim.password() === first, sim.error]).toEqual([false, undefined]);

    sim.check = () => 'refused';
    await sim.run(HOUR);
    sim.check = () => 'unproven';
    sim.restart();
    await sim.run(HOUR);
    expect(sim.error.reason).toBe('LoginRefused');
  });

  test('a check that has to wait for its share holds the new token back, and spoils no earlier result', async () => {
    const sim = await verified();
    const [first, saves] = [sim.password(), sim.saves];
    sim.overShare = new OperatorError('call', 'not now', { remedy: 'retry', reason: 'Limit', retryAfterMs: 10_000 });
    sim.restart();
    await sim.run(MINUTE);
    expect([sim.error, sim.saves]).toEqual([undefined, saves]);

    sim.request = 'now';
    await sim.run(MINUTE);
    expect([sim.password(), sim.error.reason]).toEqual([first, 'Limit']);

    sim.overShare = undefined;
    await sim.run(MINUTE);
    expect([sim.password() === first, sim.error]).toEqual([false, undefined]);
  });

  test("after a lost master, a refused token does not replace the copy's login", async () => {
    const sim = await verified();
    const first = sim.password();
    sim.check = () => 'refused';
    sim.master = [];
    sim.restart();

    await sim.run(MINUTE);

    expect([sim.master.length, sim.password(), sim.error.reason]).toEqual([2, first, 'LoginRefused']);
  });
});

describe('promise 12', () => {
  const region = fc.constantFrom(...REGIONS);
  const behaviour = fc.constantFrom('refuses', 'hangs', -MINUTE, 0, 500, 4 * MINUTE, 20 * MINUTE);
  const step = fc.oneof(
    fc.record({ issuer: region, behaviour }),
    fc.record({ regions: fc.uniqueArray(region, { minLength: 1 }) }),
    fc.record({ user: fc.constantFrom('first', 'second') }),
    fc.record({ namespaces: fc.constantFrom(['shop'], ['shop', 'other']) }),
    fc.record({ canSave: fc.boolean() }),
    fc.record({ do: fc.constantFrom('restart', 'force', 'lose the master', 'back up', 'restore the master') }),
  );
  const story = fc.array(fc.tuple(step, fc.constantFrom(0, 700, 15_000, 3 * MINUTE)), { maxLength: 25, size: 'max' });

  async function play(steps) {
    const sim = simulate();
    let backup = [];
    for (const one of REGIONS) sim.issuers[one] = 4 * MINUTE;
    for (const [{ issuer, behaviour: next, canSave = sim.canSave, do: action, ...edit }, ms] of steps) {
      Object.assign(sim, { canSave, spec: { ...sim.spec, ...edit } });
      if (issuer) sim.issuers[issuer] = next;
      if (action === 'restart') sim.restart();
      if (action === 'force') sim.request = `${sim.request}!`;
      if (action === 'lose the master') sim.master = [];
      if (action === 'back up') backup = sim.master;
      if (action === 'restore the master') sim.master = backup;
      // A token that lasts under a second is renewed every second.
      await sim.run(Object.values(sim.issuers).includes(500) ? Math.min(ms, 3000) : ms);
    }
    return sim;
  }

  // `deliver` checks every write to the copy.
  test('no sequence of failures, restarts and edits takes a valid login out of a copy', async () => {
    await fc.assert(
      fc.asyncProperty(story, (steps) => play(steps).then(() => true)),
      { seed: 1, numRuns: 200 },
    );
  });

  test('after any of them, every wanted login is valid once the faults end', async () => {
    const recovers = async (steps) => {
      const sim = await play(steps);
      sim.canSave = true;
      for (const one of REGIONS) sim.issuers[one] = HOUR;
      await sim.run(2 * MINUTE);
      expect([sim.error, sim.validRegions().toSorted()]).toEqual([undefined, sim.spec.regions.toSorted()]);
    };
    await fc.assert(fc.asyncProperty(story, recovers), { seed: 2, numRuns: 100 });
  });
});

test('a late login is overdue by its own life, whatever else is in the Secret', () => {
  const hours = (count) => count * 3_600_000;
  const [late, brief, lasting] = [{ renewAt: 0, expiresAt: hours(6) }, { renewAt: hours(2), expiresAt: hours(3) }, {}];

  expect([[late, lasting], [late, brief], [lasting]].map(overdueTimeOf)).toEqual([
    '1970-01-01T03:00:00Z',
    '1970-01-01T02:30:00Z',
    undefined,
  ]);
});

test('a forced renewal ends the back-off of a login that never had a token, once', async () => {
  const sim = simulate();
  sim.issuers.a = 'refuses';
  await sim.run(10 * MINUTE);
  const before = sim.calls.length;
  sim.request = 'first';
  await sim.run();
  expect(sim.calls.slice(before).filter(({ scope }) => scope === 'a')).toHaveLength(1);

  sim.issuers.a = HOUR;
  sim.now += 1;
  sim.request = 'second';
  await sim.run();
  expect([sim.error, sim.validRegions()]).toEqual([undefined, ['a', 'b']]);
});
