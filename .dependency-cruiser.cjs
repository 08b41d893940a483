// Imports run one way. docs/architecture.md has the layout.

/** Each imports only those before it. Every other folder of `operator` is a feature. */
const SHARED = ['api', 'base', 'http', 'registry', 'model', 'kube', 'serving', 'aws', 'delivery'];

const inOperator = (...folders) => `^operator/(${folders.join('|')})/`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });
const onlyFrom = (name, from, ...allowed) =>
  forbid(name, { path: from }, { path: '^operator/', pathNot: inOperator(...allowed) });

module.exports = {
  forbidden: [
    forbid('no-cycles', {}, { circular: true }),
    forbid('no-unresolved', {}, { couldNotResolve: true }),
    forbid(
      'api-imports-only-zod',
      { path: '^operator/api/' },
      { pathNot: '^(operator/api/|node_modules/zod/|package\\.json$)' },
    ),
    ...SHARED.map((folder, at) =>
      onlyFrom(`${folder}-imports-only-earlier-folders`, inOperator(folder), ...SHARED.slice(0, at + 1)),
    ),
    onlyFrom('base-knows-no-kubernetes', inOperator('base'), 'base'),
    forbid(
      'model-does-no-io',
      { path: inOperator('model') },
      { path: '^(fs|net|tls|https?|http2|operator/http)(/|$)' },
    ),
    onlyFrom('features-know-no-other-feature', '^operator/([^/]+)/', ...SHARED, '$1'),
    onlyFrom(
      'issuers-know-no-kubernetes',
      inOperator('credentials/issuers'),
      'api',
      'base',
      'http',
      'registry',
      'aws',
      'credentials/issuers',
    ),
    forbid(
      'renewal-knows-no-registry',
      { path: inOperator('credentials/renewal') },
      { path: inOperator('aws', 'credentials/(kinds|issuers)'), pathNot: '/issuer\\.ts$' },
    ),
    forbid('operator-knows-no-installer', { path: '^operator/' }, { path: '^(constructs|stacks)/' }),
    onlyFrom('installers-see-only-the-api', '^(constructs|stacks)/', 'api'),
    forbid('constructs-know-no-pulumi', { path: '^constructs/' }, { path: '^(stacks|node_modules/@pulumi)/' }),
    onlyFrom('cli-knows-no-feature', '^cli/', 'api', 'base', 'http', 'registry', 'model', 'kube/client'),
    forbid('nothing-imports-cli', { pathNot: '^cli/' }, { path: '^cli/' }),
    forbid('nothing-imports-tests', {}, { path: '^(test|demo)/' }),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
