// `npm run release` in a copy of what git holds, which is also what an install from a git URL builds.
// Its files are compared with this checkout's build, which the other tiers install.
import { Ajv } from 'ajv';
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { chartFiles } from '../../scripts/chart/index.ts';
import { archive } from '../../scripts/release/archive.ts';
import { replaceFolder } from '../../scripts/release/replace-folder.ts';
import { sha256Of } from '../../scripts/sbom.ts';
import { REPO, synthesize } from '../support/operator/synth.ts';
import { run } from '../support/process/run.ts';
import { scratchDirectory } from '../support/process/scratch.ts';

const TARBALL = `keyferry-${manifest.version}.tgz`;
const CHART = `keyferry-chart-${manifest.version}.tgz`;
const SBOM = `keyferry-${manifest.version}.cdx.json`;
const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
const digestOf = (...path) => sha256Of(readFileSync(join(...path)));

async function copyCheckout(clone) {
  const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: REPO });
  for (const file of listed.split('\0').filter((one) => one && existsSync(join(REPO, one))))
    cpSync(join(REPO, file), join(clone.dir, file));
  // Newer than the lockfile, so nothing is installed.
  clone.write('node_modules/.package-lock.json', '{}');
  for (const name of readdirSync(join(REPO, 'node_modules')).filter((one) => one === '.bin' || !one.startsWith('.')))
    symlinkSync(join(REPO, 'node_modules', name), join(clone.dir, 'node_modules', name));
}

describe('a release from another path, umask, time zone and locale, over stale files', () => {
  let clone, release;
  beforeAll(async () => {
    clone = scratchDirectory('clöne of');
    release = join(clone.dir, 'release');
    await copyCheckout(clone);
    for (const folder of ['build', 'build/types', 'release', 'release.tmp/new'])
      clone.write(`${folder}/stale.d.ts`, '');
    const env = { TZ: 'Pacific/Kiritimati', LC_ALL: 'cs_CZ.UTF-8' };
    await run('sh', ['-c', 'umask 077 && npm run release'], { cwd: clone.dir, env });
  }, 300_000);
  afterAll(() => clone.remove());

  test('has four files, and their sums', async () => {
    const files = ['install.yaml', SBOM, TARBALL, CHART];
    expect(readdirSync(release).toSorted()).toEqual(['SHA256SUMS', ...files]);
    const checked = await run('sha256sum', ['--strict', '--check', 'SHA256SUMS'], { cwd: release });
    expect(checked).toBe(files.map((file) => `${file}: OK\n`).join(''));
  });

  test("has this checkout's files in its npm tarball, and no trace of the machine", async () => {
    const options = { cwd: clone.dir, env: { TZ: 'UTC' } };
    await run('tar', ['-xf', join(release, TARBALL)], options);
    const lines = (await run('tar', ['-tvf', join(release, TARBALL)], options)).trim().split('\n');
    const files = lines.map((line) => line.replace(/.* package\//, ''));

    expect(files).toEqual(expect.arrayContaining([manifest.main, manifest.types].map((path) => join(path))));
    expect(files.filter((file) => file.includes('stale'))).toEqual([]);
    expect(files.filter((file) => digestOf(clone.dir, 'package', file) !== digestOf(REPO, file))).toEqual([]);
    expect(lines.filter((line) => !/^-rw-r--r-- 0\/0 +\d+ 1985-10-26 08:15 /.test(line))).toEqual([
      expect.stringMatching(/^-rwxr-xr-x 0\/0 .* package\/build\/cli\.cjs$/),
    ]);
  });

  test("has this checkout's chart, in a folder of its name", async () => {
    expect(digestOf(release, CHART)).toBe(sha256Of(await archive('keyferry', chartFiles())));
    expect(await run('tar', ['-xOf', join(release, CHART), 'keyferry/Chart.yaml'])).toContain(
      `\nversion: ${manifest.version}\n`,
    );
  });

  test('has the default manifests as install.yaml', async () => {
    expect(digestOf(release, 'install.yaml')).toBe(digestOf((await synthesize(clone, {})).file));
  });

  test("has an SBOM that fits CycloneDX's schema", () => {
    const schemas = join(REPO, 'node_modules/@cyclonedx/cyclonedx-library/res/schema');
    const ajv = new Ajv({ strict: false, validateFormats: false });
    for (const file of ['spdx.SNAPSHOT.schema.json', 'jsf-0.82.SNAPSHOT.schema.json'])
      ajv.addSchema({ ...readJson(schemas, file), $id: `http://cyclonedx.org/schema/${file}` });
    const validate = ajv.compile(readJson(schemas, 'bom-1.6.SNAPSHOT.schema.json'));

    validate(readJson(release, SBOM));

    expect(validate.errors).toBeNull();
  });

  test('lists in the SBOM what each bundle holds, and not what was stubbed, shaken out or left to npm', () => {
    const { components, dependencies } = readJson(release, SBOM);
    const byRef = new Map(components.map((one) => [one['bom-ref'], one]));
    const namesIn = (file) => dependencies.find(({ ref }) => ref === file).dependsOn.map((ref) => byRef.get(ref).name);
    const operator = 'build/bundle/operator.cjs';

    expect(byRef.get(operator).hashes).toEqual([{ alg: 'SHA-256', content: digestOf(REPO, operator) }]);
    expect(byRef.get(`pkg:npm/%40aws-sdk/client-ecr@${manifest.devDependencies['@aws-sdk/client-ecr']}`)).toMatchObject(
      {
        licenses: [{ expression: 'Apache-2.0' }],
      },
    );
    expect(namesIn(operator)).toEqual(expect.arrayContaining(['@aws-sdk/client-ecr', 'pino', 'zod']));
    expect(namesIn(operator).filter((name) => ['undici', 'bowser', 'commander', 'vitest'].includes(name))).toEqual([]);

    // This one is not minified, so a comment names the source of each piece.
    const named = readFileSync(join(REPO, 'build/cli.cjs'), 'utf8').matchAll(
      /^\/\/ \S*node_modules\/((@[^/]+\/)?[^/]+)/gm,
    );
    expect(new Set(namesIn('build/cli.cjs'))).toEqual(new Set([...named].map(([, name]) => name)));
  });
});

test('the operator holds nothing of package.json but the version, so no other edit there rolls the pods', () => {
  const bundle = readFileSync(join(REPO, 'build/bundle/operator.cjs'), 'utf8');
  expect(bundle.includes(manifest.description)).toBe(false);
});

test('a write that fails leaves the last release whole, and nothing beside it', () => {
  const scratch = scratchDirectory('failed-release');
  onTestFinished(scratch.remove);
  const last = scratch.write('release/install.yaml', 'last');
  const files = new Map([
    ['install.yaml', 'next'],
    ['no/such/folder', ''],
  ]);

  expect(() => replaceFolder(join(scratch.dir, 'release'), files)).toThrow('ENOENT');

  expect(readdirSync(scratch.dir, { recursive: true })).toEqual(['release', 'release/install.yaml']);
  expect(readFileSync(last, 'utf8')).toBe('last');
});
