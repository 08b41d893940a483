import { expect, test } from 'vitest';
import { artifactoryUserIn } from '../../operator/credentials/issuers/artifactory.ts';

test.each(['jfac@01abc/users/pull', 'jfrt@01abc/pull', 'pull'])('the subject %s names the user', (sub) => {
  expect(artifactoryUserIn(`e30.${Buffer.from(JSON.stringify({ sub })).toString('base64url')}.c2ln`)).toBe('pull');
});

test('a reference token names no user', () => {
  expect(artifactoryUserIn('cmVmdGtu')).toBeUndefined();
});
