import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { REPO } from '../operator/synth.ts';
import { attempt } from '../process/run.ts';
import { scratchDirectory } from '../process/scratch.ts';

/** What an example may use without defining it. */
const CONTEXT = `
  declare const Keyferry: typeof import('keyferry').Keyferry;
  declare const EcrPullRole: typeof import('keyferry/pulumi').EcrPullRole;
  declare const KeyferryDeployment: typeof import('keyferry/pulumi').KeyferryDeployment;
  declare const readFileSync: typeof import('node:fs').readFileSync;
  declare const ifElse: typeof import('${REPO}/constructs/expressions/operators.ts').ifElse;
  declare const settings: typeof import('${REPO}/constructs/settings.ts').settings;
  declare const chart: import('cdk8s').Chart;
  declare const provider: import('@pulumi/pulumi').ProviderResource;
  declare const role: import('keyferry/pulumi').EcrPullRole;
  declare const trust: import('keyferry/pulumi').EcrPullRoleArgs['trust'];
  declare const resources: import('keyferry/pulumi').KeyferryDeploymentArgs['resources'];
  declare const hubLogin: { arn: import('@pulumi/pulumi').Output<string> };
  declare const issuer: string, providerArn: string, roleArn: string;
`;

const TSCONFIG = {
  extends: join(REPO, 'tsconfig.json'),
  compilerOptions: {
    noUnusedLocals: false,
    // The source, so that no build of the declarations is needed.
    paths: { keyferry: [join(REPO, 'constructs/index.ts')], 'keyferry/pulumi': [join(REPO, 'stacks/index.ts')] },
  },
  include: ['**/*.ts'],
};

/** Type-checks each `{ name, code }` as a module, all in one run of the compiler, and returns its errors. */
export async function typeErrors(examples) {
  const scratch = scratchDirectory('examples');
  try {
    symlinkSync(join(REPO, 'node_modules'), join(scratch.dir, 'node_modules'));
    scratch.write('package.json', { type: 'module' });
    scratch.write('tsconfig.json', TSCONFIG);
    scratch.write('context.d.ts', CONTEXT);
    for (const { name, code } of examples) scratch.write(`${name}.ts`, code);
    const tsc = join(REPO, 'node_modules/@typescript/native/bin/tsc');
    const { stdout, stderr } = await attempt(tsc, ['--pretty', 'false'], { cwd: scratch.dir });
    return (stdout + stderr).split(/\n(?! )/).filter(Boolean);
  } finally {
    await scratch.remove();
  }
}
