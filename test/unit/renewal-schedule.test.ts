import { describe, expect, test } from 'vitest';
import { renewalTime } from '../../operator/base/renewal-time.ts';
import { needsNewToken } from '../../operator/credentials/renewal/schedule.ts';

describe('when a token is due', () => {
  const token = (renewAt, more = {}) => ({ identity: 'me', issuedAt: 0, renewAt, expiresAt: 2 * renewAt, ...more });
  const siblings = [token(1000), token(1100), token(5000)];
  const dueAmong = (facts) =>
    siblings.map((held) => needsNewToken(held, { identity: 'me', siblings, now: 0, ...facts }));

  test('between 45 and 50% of its life', () => {
    expect([renewalTime(1000, 101_000, 0), renewalTime(1000, 101_000, 1)]).toEqual([51_000, 46_000]);
  });

  test('one that is due takes along those that nearly are', () => {
    expect(dueAmong({ now: 999 })).toEqual([false, false, false]);
    expect(dueAmong({ now: 1000 })).toEqual([true, true, false]);
  });

  test('jitter never parts tokens that last as long', () => {
    const [first, last] = [1, 0].map((jitter) => token(renewalTime(0, 3_600_000, jitter)));
    expect(needsNewToken(last, { identity: 'me', siblings: [first, last], now: first.renewAt })).toBe(true);
  });

  test('for a new identity, request or scope', () => {
    expect(dueAmong({ identity: 'you' })).toEqual([true, true, true]);
    expect(dueAmong({ request: 'x' })).toEqual([true, true, true]);
    expect(needsNewToken(token(1000, { request: 'x' }), { identity: 'me', request: 'x', siblings, now: 0 })).toBe(
      false,
    );
    expect(needsNewToken(undefined, { identity: 'me', siblings, now: 0 })).toBe(true);
  });
});
