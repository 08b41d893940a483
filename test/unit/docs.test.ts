import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { findConfigMistakes } from '../../constructs/config.ts';
import { alertsFor } from '../../constructs/monitoring/alerts.ts';
import { codeBlocks } from '../support/docs.ts';
import { ALL_FEATURES } from '../support/operator/everything.ts';
import { credentialOf } from '../support/operator/resources.ts';
import { REPO } from '../support/operator/synth.ts';

const PAGES = globSync(['*.md', 'docs/*.md'], { cwd: REPO });
const read = (file) => readFileSync(join(REPO, file), 'utf8');
const withResource = (resource) => ({ install: { clusterId: 'docs', features: ALL_FEATURES }, resources: [resource] });
const REGISTRY_CREDENTIAL = {
  apiVersion: 'keyferry.io/v1alpha1',
  kind: 'RegistryCredential',
  metadata: { name: 'example' },
  spec: { secretName: 'pull', namespaces: ['shop'] },
};

/** Other projects' kinds are only parsed. */
function configOf(example) {
  if (/^(keyferry|servicebinding)\.io\//.test(example.apiVersion)) return withResource(example);
  if (example.awsAccess) return withResource(credentialOf('example', example.awsAccess));
  if (example.logins)
    return withResource({ ...REGISTRY_CREDENTIAL, spec: { ...REGISTRY_CREDENTIAL.spec, ...example } });
  return example.install ? example : {};
}

test.each(PAGES)('the YAML examples of %s are valid, and its links lead somewhere', (page) => {
  for (const document of codeBlocks(page, 'yaml').flatMap((block) => parseAllDocuments(block))) {
    expect([...document.errors, ...findConfigMistakes(configOf(document.toJS()))]).toEqual([]);
  }
  const anchorsOf = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replaceAll(/[^-\w ]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(join(REPO, file)) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('every reason and every alert is explained', () => {
  const source = globSync('operator/**/*.ts', { cwd: REPO }).map(read).join();
  const forms =
    /(?:reason: |warning\(|notReady\(|WRITER = |NO_\w+ = )'([A-Z]\w+)'|(?:needsPerson|Outage)\([^;]*?, *\n? *'([A-Z][a-z]+[A-Z]\w+)'/g;
  const reasons = [...source.matchAll(forms)].map(([, one, other]) => one ?? other);
  const harmless = ['CacheBehind', 'NotLeader', 'CaWritten', 'LoggedIn', 'Healthy', 'ResolvedBindingSecret', 'Usable'];
  const manual = PAGES.map(read).join();

  expect(reasons.length).toBeGreaterThan(50);
  expect(
    [...new Set([...reasons, ...alertsFor('any').map(({ alert }) => alert)])].filter(
      (name) => !harmless.includes(name) && !manual.includes(`\`${name}\``),
    ),
  ).toEqual([]);
});
