import { expect, test } from 'vitest';
import { argoSecretsNamed } from '../../operator/model/credentials/argo-cd.ts';
import { decodeData } from '../../operator/model/objects.ts';
import { dataOf } from '../../operator/model/secret-content.ts';

/** Whether Argo CD 3 logs in for a chart's dependency on `oci://<address>`, by the order in which it looks. */
function logsIn(registry, address) {
  const secrets = argoSecretsNamed('name', registry).map(({ contentFor }) => {
    const content = contentFor({ registry, username: 'me', password: 'pw' });
    const { url, type, enableOCI } = decodeData(dataOf(content));
    const isTemplate = content.labels['argocd.argoproj.io/secret-type'] === 'repo-creds';
    return { url: url.replace('oci://', ''), isOci: type === 'oci' || enableOCI === 'true', isTemplate };
  });
  const found =
    secrets.find(({ isTemplate, url }) => !isTemplate && url === address) ??
    secrets.find(({ isTemplate, url }) => isTemplate && address.startsWith(url)) ??
    secrets.find(
      ({ isTemplate, isOci, url }) => !isTemplate && isOci && (address.startsWith(url) || url.startsWith(address)),
    );
  return found?.isOci ?? false;
}

test.each([
  ['example.com', 'example.com/charts', true],
  ['example.com', 'example.com.example.net/charts', false],
  ['example.com', 'example.co', false],
  ['example.com/acme', 'example.com/acme', true],
  ['example.com/acme', 'example.com/acme/charts', true],
  ['example.com/acme', 'example.com/other', false],
  ['example.com/acme', 'example.co', false],
])('the login for %s goes to a dependency on %s: %s', (registry, address, expected) => {
  expect(logsIn(registry, address)).toBe(expected);
});
