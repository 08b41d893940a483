import { App, Chart } from 'cdk8s';
import { expect, test } from 'vitest';
import { settingsVariables } from '../../constructs/environment.ts';
import { Keyferry } from '../../constructs/index.ts';
import { installSettings } from '../../constructs/install-settings.ts';
import { operatorEnvironment } from '../../operator/api/settings.ts';
import { serverUrl } from '../../operator/secret-sync/access.ts';
import { serverGuard } from '../../operator/secret-sync/allowed-servers.ts';

/** From the install setting to the operator's verdict. Nothing is dialled. */
function check(secretSyncHosts, server) {
  const settings = operatorEnvironment.parse(settingsVariables(installSettings.parse({ secretSyncHosts })));
  return () => serverGuard(settings.KEYFERRY_SECRET_SYNC_HOSTS)(serverUrl(`https://${server}`));
}

test.each([
  [undefined, 'any.example.org:1'],
  [undefined, '[2001:db8::1]'],
  [['api.example.com'], 'API.Example.com:443/k8s/'],
  [['A1B2.gr7.example.com:443'], 'a1b2.gr7.example.com'],
  [['other.example.org', '*.example.com:6443'], 'a.b.example.com:06443'],
  [['leaf-?.example.com:*'], 'leaf-1.example.com:8443'],
  [['api.example.com.'], 'api.example.com.'],
  [['*:6443'], '192.0.2.1:6443'],
  [['192.0.2.*'], '0xc0.0.2.010'],
  [['[2001:db8::1]:6443'], '[2001:DB8:0::0001]:6443'],
])('%j allows %s', (hosts, server) => {
  expect(check(hosts, server)).not.toThrow();
});

test.each([
  [[], 'api.example.com', 'api.example.com:443'],
  [['api.example.com'], 'api.example.com:6443', 'api.example.com:6443'],
  [['api.example.com:6443'], 'api.example.com', 'api.example.com:443'],
  [['api.example.com'], 'api.example.com.example.org', 'api.example.com.example.org:443'],
  [['api.example.com'], 'api-example.com', 'api-example.com:443'],
  [['leaf.test'], 'leaf.test.', 'leaf.test.:443'],
  [['*.example.com'], 'example.com', 'example.com:443'],
  [['*.example.com'], 'example.org/.example.com', 'example.org:443'],
  [['*.example.com'], 'example.org#.example.com', 'example.org:443'],
  [['*.example.com'], ':api.example.com@example.org', 'example.org:443'],
  [['192.0.2.*'], '192.0.2.example.org', '192.0.2.example.org:443'],
  [['192.0.2.10'], '192.0.2.010', '192.0.2.8:443'],
  [['192.0.2.*'], '[::ffff:192.0.2.1]', '[::ffff:c000:201]:443'],
  [['[2001:db8::1]'], '[2001:db8::1:443]', '[2001:db8::1:443]:443'],
])('%j refuses %s, as %s', (hosts, server, named) => {
  expect(check(hosts, server)).toThrow(`${named}: it is not in the setting secretSyncHosts`);
});

test.each([
  ...['', 'https://a.example.com', 'a.example.com/k8s', 'me@a.example.com', '.example.com', 'a.example.com,b'].map(
    (entry) => [entry, 'must be host[:port]'],
  ),
  ...['10.0.0.0/8', 'fd00::1', '[fd00::*]', 'a.test:', 'a.test:0', 'a.test:65536', 'a.test:64*', '{a,b}.test'].map(
    (entry) => [entry, 'must be host[:port]'],
  ),
  ['api.example.*', 'no wildcard in its last label'],
  ['10.*', 'four parts'],
  ['10.0.0.256', 'four parts'],
  ['010.0.0.1', 'four parts'],
  ['0x7f.1', 'written as 127.0.0.1'],
  ['[fd00:0::1]', 'written as [fd00::1]'],
  ['[fd00]', 'a host name or an IP address'],
])('synth refuses the entry "%s"', (entry, hint) => {
  const synth = () => new Keyferry(new Chart(new App(), 'chart'), 'keyferry', { secretSyncHosts: ['a.test', entry] });
  expect(synth).toThrow('secretSyncHosts[1]');
  expect(synth).toThrow(hint);
});
