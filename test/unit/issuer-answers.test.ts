import { expect, test } from 'vitest';
import { expiryOf, explanationIn } from '../../operator/credentials/issuers/calls.ts';

test('a refusal is explained though some of its fields are null', () => {
  const body = JSON.stringify({ error: 'invalid_grant', error_description: null, errors: null, message: 'no trust' });
  expect(explanationIn(body, { secrets: [] })).toBe('invalid_grant: no trust');
});

test("a token's own expiry goes before a later one in the answer, whatever its other claims", () => {
  const token = `e30.${Buffer.from(JSON.stringify({ exp: 60, sub: 42 })).toString('base64url')}.c2ln`;
  expect(expiryOf('ask', token, { askedAt: 0, seconds: 3600 })).toBe(60_000);
});
