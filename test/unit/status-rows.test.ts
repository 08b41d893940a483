import { expect, test } from 'vitest';
import { formatRows } from '../../cli/status/format.ts';
import { isHealthy, rowOf, withoutStaleVerdict } from '../../cli/status/rows.ts';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const at = (minutes) => new Date(NOW + minutes * 60_000).toISOString();
const rowWith = (
  { ready = 'True', reason = 'Delivered', message = 'Fine', kind = 'AWSECRCredential', ...status },
  operator = {},
) =>
  withoutStaleVerdict(
    rowOf(kind, {
      metadata: { name: 'prod', generation: 1 },
      status: { observedGeneration: 1, conditions: [{ type: 'Ready', status: ready, reason, message }], ...status },
    }),
    operator,
    NOW,
  );

test('a resource that selects nothing, or has a warning, is marked and explained, and stays healthy', () => {
  const rows = [
    rowWith({ reason: 'SelectsNothing', message: 'No namespace is selected' }),
    rowWith({ warnings: [{ reason: 'Unmatched', message: 'write \u001B[2J"shop-*"' }] }),
    rowWith({}),
  ];

  expect(formatRows(rows, NOW)).toMatch(
    /SelectsNothing \(!\)\n.*Delivered \(!\)\n.*Delivered\n\n.*\n {2}! No namespace is selected\n\n.*\n {2}! write "shop-\*"$/,
  );
  expect(rows.map((row) => isHealthy(row))).toEqual([true, true, true]);
});

test.each([
  ['has expired', { expiresAt: at(-1) }, {}, 'TokenExpired'],
  ['is long overdue', { expiresAt: at(60), nextRenewalAt: at(-10) }, {}, 'Unattended'],
  ['has no leader', {}, { isRunning: false }, 'Unattended'],
  ['is still being delivered', { ready: 'Unknown', reason: 'Progressing' }, {}, 'Progressing'],
  ['has not been seen', { observedGeneration: -1 }, {}, 'Unseen'],
])('a credential that %s is neither Ready nor healthy, whatever was stored', (_, status, operator, reason) => {
  const row = rowWith(status, operator);
  expect([row.ready === 'True', row.reason, isHealthy(row)]).toEqual([false, reason, false]);
});

test('a renewal that has just come due is healthy, and so is a rule that is switched off', () => {
  expect(isHealthy(rowWith({ expiresAt: at(60), nextRenewalAt: at(-1) }))).toBe(true);
  expect(isHealthy(rowWith({ kind: 'ImageRewriteRule', ready: 'Unknown', reason: 'Suspended' }))).toBe(true);
});

test('each failing login is printed once, with the time that its last value has left', () => {
  const logins = [
    { registries: ['ghcr.io'], issuer: 'secretRef', ready: true, message: 'Copied' },
    { registries: ['quay.io', 'quay.io/a'], issuer: 'quay', ready: false, message: 'refused', expiresAt: at(90) },
    { registries: [], issuer: 'secretRef', ready: false, message: 'no \u001B[2JSecret' },
    { registries: ['gcr.io'], issuer: 'google', ready: false, message: 'down', expiresAt: at(-1) },
    { registries: ['zot.test'], issuer: 'serviceAccountToken', ready: true, message: 'Valid', expiresAt: at(-1) },
  ];
  const row = rowWith({ kind: 'RegistryCredential', ready: 'False', message: 'quay.io: refused', logins });

  expect(formatRows([row], NOW).split('\n').slice(3)).toEqual([
    'RegistryCredential prod:',
    '  logins[1] (quay for quay.io, quay.io/a), expires in 1h30m: refused',
    '  logins[2] (secretRef): no Secret',
    '  logins[3] (google for gcr.io), expired: down',
    '  logins[4] (serviceAccountToken for zot.test), expired',
  ]);
});

test('causes that differ in more than the name of their target are printed apart', () => {
  const failures = [
    ['a', 'a/pull: exceeded quota'],
    ['b', 'b/pull: denied policy'],
    ['c', 'c/pull: exceeded quota'],
  ].map(([target, message]) => ({ target, reason: 'WriteFailed', message }));
  const row = rowWith({ ready: 'False', message: 'a: a/pull: exceeded quota', failures, failingTargets: 3 });

  expect(formatRows([row], NOW).split('\n').slice(-2)).toEqual([
    '  a and 1 more (WriteFailed): a/pull: exceeded quota',
    '  b (WriteFailed): b/pull: denied policy',
  ]);
});

test("thousands of tenants are counted, and one's failures hide nobody else's", () => {
  const tenant = (namespace, name, status) => ({ ...rowWith({ kind: 'ImagePullSecret', ...status }), namespace, name });
  const failing = (index) => ({ ready: 'False', reason: 'AwsRefused', message: `role-${index} is refused` });
  const rows = [
    rowWith({}),
    ...Array.from({ length: 100 }, (_, index) => tenant('noisy', `bad-${index}`, failing(index))),
    ...Array.from({ length: 10_000 }, (_, index) => tenant(`team-${index}`, 'pull', {})),
    tenant('quiet', 'pull', failing('quiet')),
  ];

  const text = formatRows(rows, NOW);

  expect(text).toMatch(/AWSECRCredential +prod .*quiet\/pull +False.*role-quiet is refused/s);
  expect(text).toContain('ImagePullSecret, not listed: 51 AwsRefused, 10000 Ready.');
  expect(text.split('\n').length).toBeLessThan(210);
  expect(formatRows(rows.slice(1, 101), NOW)).not.toContain('not listed');
});
