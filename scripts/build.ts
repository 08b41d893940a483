// Builds the operator's bundle, and the programs that put it in manifests. It runs on Node 20 too.
import { build, type BuildOptions, type Plugin } from 'esbuild';
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { brotliCompressSync, constants } from 'node:zlib';
import { bundleOf } from '../constructs/bundle.ts';
import { KEYFERRY_VERSION } from '../operator/api/version.ts';
import { contentsOf } from './bundled-packages.ts';
import { assertHeadroom } from './chart/headroom.ts';
import { configJsonSchema } from './config-schema.ts';
import { noticesFor } from './notices.ts';
import { SBOM_FILE, sbomFor } from './sbom.ts';

const common = {
  bundle: true,
  platform: 'node',
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  mainFields: ['module', 'main'],
  logLevel: 'warning',
  metafile: true,
  // The output names its sources, and must be the same when node_modules is a link.
  preserveSymlinks: true,
} satisfies BuildOptions;

/** One CommonJS build serves `import` and `require`, so a program that uses both gets the same classes. */
const installer = {
  ...common,
  outdir: 'build',
  target: 'node20',
  define: { 'import.meta.url': 'importMetaUrl' },
  banner: { js: `'use strict';\nconst importMetaUrl = require('node:url').pathToFileURL(__filename).href;` },
} satisfies BuildOptions;

/**
 * KubeConfig imports undici and every generated model for API clients that we never make. Left in, they would be half
 * of the bundle.
 */
const withoutApiClients: Plugin = {
  name: 'without-api-clients',
  setup(bundler) {
    const stub = { contents: 'module.exports = {};' };
    // Out of node_modules, or the SBOM would list it.
    bundler.onResolve({ filter: /^undici$/ }, ({ path }) => ({ path, namespace: 'stub' }));
    bundler.onLoad({ filter: /^/, namespace: 'stub' }, () => stub);
    bundler.onLoad({ filter: /@kubernetes[\\/]client-node[\\/]dist[\\/]gen[\\/]index\.js$/ }, () => stub);
  },
};

/** With all of our package.json in the operator, an edit to one of its scripts would roll every pod. */
const onlyOurVersion: Plugin = {
  name: 'only-our-version',
  setup(bundler) {
    const ours = { contents: JSON.stringify({ version: KEYFERRY_VERSION }), loader: 'json' } as const;
    bundler.onLoad({ filter: /package\.json$/ }, ({ path }) => (path === resolve('package.json') ? ours : undefined));
  },
};

/** Has every entry load one built file in place of a module. */
function sharing(filter: RegExp, file: string): Plugin {
  return {
    name: `sharing ${file}`,
    setup: (bundler) =>
      bundler.onResolve({ filter }, ({ kind }) =>
        kind === 'entry-point' ? undefined : { path: `./${file}.cjs`, external: true },
      ),
  };
}

const operator = await build({
  ...common,
  entryPoints: { operator: 'operator/main.ts', loader: 'operator/loader.ts' },
  outdir: 'build/bundle',
  target: 'node22',
  minify: true,
  legalComments: 'eof',
  // The loader gives the bundle `require` and no `import()`.
  supported: { 'dynamic-import': false },
  plugins: [withoutApiClients, onlyOurVersion],
});
const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 22 };
const packed = brotliCompressSync(readFileSync('build/bundle/operator.cjs'), { params });
writeFileSync('build/bundle/operator.cjs.br', packed);
// It makes the chart, so a setting that the chart cannot follow fails here too.
assertHeadroom(bundleOf(packed, readFileSync('build/bundle/loader.cjs', 'utf8')));

const library = await build({
  ...installer,
  entryPoints: {
    index: 'constructs/index.ts',
    mistakes: 'constructs/mistakes.ts',
    app: 'constructs/app.ts',
    pulumi: 'stacks/index.ts',
    program: 'stacks/program.ts',
  },
  packages: 'external',
  // `keyferry` and `keyferry/pulumi` must throw the same InvalidInputError.
  plugins: [sharing(/\/mistakes\.ts$/, 'mistakes'), onlyOurVersion],
});

const cli = await build({
  ...installer,
  entryPoints: { cli: 'cli/main.ts' },
  // What only the command needs is bundled, so that importing the constructs installs none of it.
  external: ['cdk8s', 'constructs', 're2js', 'yaml', 'zod'],
  plugins: [withoutApiClients, onlyOurVersion],
});
chmodSync('build/cli.cjs', 0o755);

writeFileSync('build/keyferry.schema.json', `${JSON.stringify(configJsonSchema(), undefined, 2)}\n`);
const contents = contentsOf([operator, cli, library].map(({ metafile }) => metafile));
writeFileSync('build/THIRD_PARTY_NOTICES', noticesFor(contents));
writeFileSync(SBOM_FILE, `${JSON.stringify(sbomFor(contents), undefined, 2)}\n`);
// The declarations describe CommonJS files.
mkdirSync('build/types', { recursive: true });
writeFileSync('build/types/package.json', '{ "type": "commonjs" }\n');
