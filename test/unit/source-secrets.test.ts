import { describe, expect, test } from 'vitest';
import { loginsIn } from '../../operator/registry/copied-logins.ts';
import { loginsFor } from '../../operator/registry/logins.ts';
import { parseReference } from '../../operator/registry/reference.ts';

const secretRef = { namespace: 'infra', name: 'hub' };
const auth = (text) => ({ auth: Buffer.from(text).toString('base64') });
const config = (auths, more = {}) => ({ '.dockerconfigjson': JSON.stringify({ auths, ...more }) });
const read = (text, registries = []) => loginsIn(text, { secretRef, registries });
const ME = { username: 'me', password: 'pw' };

describe('a source Secret works', () => {
  const hub = { 'https://index.docker.io/v1/': auth('me:pw') };
  test.each([
    ['from docker login', config(hub)],
    ['from kubectl', config({ 'docker.io': { ...ME, email: 'me@example.com', ...auth('me:pw') } })],
    ['with only the two fields', config({ 'index.docker.io': ME })],
    ['with auth over fields that differ', config({ 'docker.io': { username: 'x', password: 'y', ...auth('me:pw') } })],
    ['of the legacy type', { '.dockercfg': JSON.stringify(hub) }],
    ['of the legacy type, with the newer wrapper', { '.dockercfg': JSON.stringify({ auths: hub }) }],
    ['as a config.json', { 'config.json': JSON.stringify({ auths: hub }) }],
    [
      'with a BOM and CRLF',
      { '.dockerconfigjson': `\uFEFF${JSON.stringify({ auths: hub }, null, 2).replaceAll('\n', '\r\n')}\r\n` },
    ],
    ['with two keys for one registry', config({ 'docker.io': ME, ...hub })],
    [
      'with a login added beside the entry that a credsStore keeps',
      config({ 'https://index.docker.io/v1/': {}, 'docker.io': ME }, { credsStore: 'desktop' }),
    ],
    ['encoded by echo', config({ 'docker.io': { auth: `${btoa('me:pw\n')}\n` } })],
    ['encoded without padding', config({ 'docker.io': { auth: btoa('me:pw').replace('=', '') } })],
    [
      'with capitals in its field names',
      { '.dockerconfigjson': '{"Auths":{"docker.io":{"Username":"me","Password":"pw","Auth":null}}}' },
    ],
    [
      "less the account's OAuth tokens",
      config({
        ...hub,
        'https://index.docker.io/v1/access-token': auth('me:a'),
        'https://index.docker.io/v1/refresh-token': auth('me:r'),
      }),
    ],
  ])('%s', (_, text) => {
    expect(read(text)).toEqual({ entries: [{ registry: 'docker.io', ...ME }] });
  });

  test('with plain keys from files, and every other byte intact', () => {
    const password = ' "a\\n\':$ pässwörd密\n{}';
    expect(read({ username: 'me\n', password: `${password}\r\n` }, ['a.io', 'b.io/x']).entries).toEqual([
      { registry: 'a.io', username: 'me', password },
      { registry: 'b.io/x', username: 'me', password },
    ]);
  });

  test('in part, by registries', () => {
    const text = config({
      'ghcr.io': auth('wide:1'),
      'gitlab.io/team': auth('team:2'),
      '*.azurecr.io': auth('glob:3'),
      'registry-1.docker.io': auth('hub:4'),
      'broken.io': { auth: '!' },
    });
    const { entries } = read(text, ['ghcr.io/acme', 'gitlab.io', 'acme.azurecr.io', 'docker.io']);
    expect(entries.map(({ registry, username }) => `${registry} ${username}`)).toEqual([
      'ghcr.io/acme wide',
      'gitlab.io/team team',
      'acme.azurecr.io glob',
      'docker.io hub',
    ]);
  });

  test('beside entries that hold nothing, which it names', () => {
    expect(read(config({ 'a.io': ME, 'gcr.io': {} }, { credHelpers: { 'gcr.io': 'gcloud' } }))).toMatchObject({
      entries: [{ registry: 'a.io' }],
      warning: {
        reason: 'LoginSkipped',
        message: expect.stringMatching(/gcr.io is kept by a credsStore or credHelpers/),
      },
    });
  });
});

test.each([
  [
    'only a credsStore',
    config({ 'https://index.docker.io/v1/': {} }, { credsStore: 'desktop' }),
    /docker.io is kept by a credsStore/,
  ],
  ['a credsStore and no entries', { '.dockerconfigjson': '{"credsStore":"desktop"}' }, /no logins.*credsStore/],
  [
    'only an identitytoken',
    config({ 'a.io': { ...auth('0000:'), identitytoken: 'SECRET' } }),
    /a.io has only an identitytoken/,
  ],
  [
    'bad base64 beside a good login',
    config({ 'a.io': ME, 'b.io': { auth: 'SECRET!' } }),
    /b.io has an auth that is not/,
  ],
  ['an auth with no colon', config({ 'a.io': auth('SECRET') }), /a.io has an auth that is not/],
  ['a number for a password', config({ 'a.io': { username: 'me', password: 1 } }), /not an object of strings/],
  ['a password in its key', config({ 'https://me:SECRET@a.io': ME }), /not under a host/],
  ['no JSON', { '.dockerconfigjson': '{"auths": SECRET' }, /not a JSON object/],
  ['other keys', { token: 'SECRET' }, /needs the key .dockerconfigjson/],
  ['plain keys and no registries', { username: 'me', password: 'SECRET' }, /needs registries/],
  ['an empty password', { username: 'me', password: '\n' }, /has no password/, ['a.io']],
  ['a colon in the user name', { username: 'm:e', password: 'SECRET' }, /":"/, ['a.io']],
  ['a huge password', { username: 'me', password: 'SECRET'.repeat(3000) }, /more than 16 KiB/, ['a.io']],
  [
    'a spoilt login for a path, beside one for the whole host',
    config({ 'a.io': ME, 'a.io/team': { auth: 'SECRET!' } }),
    /a.io\/team has an auth that is not/,
    ['a.io/team'],
  ],
  [
    'many empty entries',
    config(Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`${n}.io`, {}]))),
    /9.io has no user name; and 190 more$/,
  ],
  ['no login for a named registry', config({ 'a.io': ME }), /no login for b.io/, ['a.io', 'b.io']],
  [
    'too many logins',
    config(Object.fromEntries(Array.from({ length: 257 }, (_, n) => [`${n}.io`, ME]))),
    /more than 256/,
  ],
])('a source Secret with %s is refused by name', (_, text, message, registries) => {
  const attempt = () => read(text, registries);
  expect(attempt).toThrow(
    expect.objectContaining({ reason: 'SourceInvalid', message: expect.stringMatching(message) }),
  );
  expect(attempt).not.toThrow('SECRET');
});

test.each([
  ['redis', ['docker.io']],
  ['acme/app', ['docker.io/acme']],
  ['acme.azurecr.io/app', ['*.azurecr.io']],
  ['a.b.azurecr.io/app', []],
  ['acme.azurecr.io:5000/app', []],
])('kubelet offers %s the logins for %j', (image, expected) => {
  const logins = ['docker.io', 'docker.io/acme', '*.azurecr.io'].map((registry) => ({ registry }));
  expect(loginsFor(parseReference(image), logins).map(({ registry }) => registry)).toEqual(expected);
});
