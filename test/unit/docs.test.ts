import { existsSync, globSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { alertsFor } from '../../constructs/monitoring/alerts.ts';
import { consoleErrors, shellErrors } from '../support/doc-examples/shell.ts';
import { typeErrors } from '../support/doc-examples/typescript.ts';
import { yamlErrors } from '../support/doc-examples/yaml.ts';
import { FENCED_BLOCK, fencedBlocks, readRepoFile } from '../support/docs.ts';
import { REPO } from '../support/operator/synth.ts';

const PAGES = globSync(['*.md', 'docs/**/*.md'], { cwd: REPO });
const proseOf = (page) => readRepoFile(page).replaceAll(FENCED_BLOCK, '');

function jsonErrors(code) {
  try {
    JSON.parse(code);
    return [];
  } catch (error) {
    return [error.message];
  }
}

const CHECKS = {
  yaml: yamlErrors,
  json: jsonErrors,
  sh: shellErrors,
  console: consoleErrors,
  // All together, in a test of their own.
  ts: () => [],
  // Output and diagrams.
  text: () => [],
};

const errorsIn = ({ language, code }) => CHECKS[language]?.(code) ?? [`there is no check for "${language}"`];

function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replaceAll(/[^-\w ]/g, '')
      .replaceAll(' ', '-'),
  );
}

describe.each(PAGES)('%s', (page) => {
  test('has valid examples', () => {
    const errors = fencedBlocks(readRepoFile(page)).flatMap((block) =>
      errorsIn(block).map((error) => `line ${block.line}: ${error}`),
    );
    expect(errors).toEqual([]);
    expect(proseOf(page), 'a fence is not closed').not.toMatch(/^ *```/m);
  });

  test('has no broken link', () => {
    const broken = [...proseOf(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      return !existsSync(join(REPO, file)) || (anchor && !anchorsOf(file).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });
});

test('the TypeScript examples compile, and a wrong one does not', { timeout: 180_000 }, async () => {
  const examples = PAGES.flatMap((page) =>
    fencedBlocks(readRepoFile(page))
      .filter(({ language }) => language === 'ts')
      .map(({ line, code }) => ({ name: `${page}-line-${line}`, code })),
  );
  const wrong = { name: 'wrong', code: `new Keyferry(chart, 'operator', { replicas: 'two' });` };

  expect(await typeErrors([...examples, wrong])).toEqual([expect.stringMatching(/^wrong\.ts.*TS2322/)]);
});

test.each([
  ['python', 'print()', 'no check'],
  ['', 'kubectl get pods', 'no check'],
  ['json', '{ "a": 1, }', 'JSON'],
  ['yaml', 'install: { replicas: 0 }', 'install.replicas'],
  ['yaml', '{ apiVersion: keyferry.io/v1, kind: RegistryCredential }', 'apiVersion'],
  ['yaml', 'logins: [{ secretRef: { nam: hub } }]', 'logins'],
  ['yaml', 'something: { else: 1 }', 'something'],
  ['yaml', '{ apiVersion: a/v1, kind: HelmRelease, spec: { values: { replicas: two } } }', 'values/replicas'],
  ['sh', 'echo "unclosed', 'unexpected EOF'],
  ['sh', 'npx keyferry sync', 'unknown command'],
  ['sh', 'X=$(keyferry identity \\\n  --jwk | jq .)', 'unknown option'],
  ['sh', 'npm run bnech', 'bnech'],
  ['sh', 'kubectl apply -f - <<EOF\n{ apiVersion: a/v1, kind: PullCheck, spec: {} }\nEOF', 'image'],
  ['console', '$ keyferry status -o wide', 'wide'],
])('a wrong example is caught: %s %j', (language, code, error) => {
  expect(errorsIn({ language, code }).join()).toContain(error);
});

test('every page that the source names exists', () => {
  const files = globSync(['{cli,constructs,demo,operator,scripts,stacks}/**/*.ts', '*.yaml'], { cwd: REPO });
  const named = files.flatMap((file) => readRepoFile(file).match(/\bdocs\/[\w-]+\.md/g) ?? []);

  expect(named).not.toEqual([]);
  expect(named.filter((page) => !PAGES.includes(page))).toEqual([]);
});

test('every reason and every alert is explained', () => {
  const source = globSync('operator/**/*.ts', { cwd: REPO }).map(readRepoFile).join();
  const forms =
    /(?:reason: |warning\(|notReady\(|WRITER = |NO_\w+ = )'([A-Z]\w+)'|(?:needsPerson|Outage)\([^;]*?, *\n? *'([A-Z][a-z]+[A-Z]\w+)'/g;
  const reasons = [...source.matchAll(forms)].map(([, one, other]) => one ?? other);
  const harmless = ['CacheBehind', 'NotLeader', 'CaWritten', 'LoggedIn', 'Healthy', 'ResolvedBindingSecret', 'Usable'];
  const manual = PAGES.map(readRepoFile).join();

  expect(reasons.length).toBeGreaterThan(50);
  expect(
    [...new Set([...reasons, ...alertsFor('any').map(({ alert }) => alert)])].filter(
      (name) => !harmless.includes(name) && !manual.includes(`\`${name}\``),
    ),
  ).toEqual([]);
});
