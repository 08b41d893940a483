import { expect, test } from 'vitest';
import { Registries } from '../../operator/registry/registries.ts';

test('a host that a login and a Harbor server both name is reached as the server says, and keeps to its own realm', () => {
  const registries = new Registries();
  registries.add(() => ['harbor.test', 'docker.io'].map((host) => ({ host, trustsRealm: true })));
  registries.add(() => [{ host: 'harbor.test', url: new URL('https://harbor.internal.test:8443') }]);

  const reach = (host) => [registries.transportTo(host).url.host, registries.realmTransportOf(host) !== undefined];
  expect(['harbor.test', 'docker.io'].map(reach)).toEqual([
    ['harbor.internal.test:8443', false],
    ['registry-1.docker.io', true],
  ]);
});
