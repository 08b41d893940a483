import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { npmTarball } from '../../scripts/release/npm-tarball.ts';
import { REPO } from './operator/synth.ts';
import { attempt, run } from './process/run.ts';
import { scratchDirectory } from './process/scratch.ts';

export const CLI = join(REPO, 'build/cli.cjs');

let packing;

/** Runs the built command against a cluster, as its administrator. The last argument may be `{ input, env }`. */
export function keyferryCommand(cluster, ...args) {
  const options = typeof args.at(-1) === 'object' ? args.pop() : {};
  return attempt(process.execPath, [CLI, ...args], {
    ...options,
    env: { KUBECONFIG: cluster.kubeconfig, ...options.env },
  });
}

/**
 * An empty project outside the checkout, with a release's tarball unpacked in it. Tests reach no registry, so
 * what the package depends on is linked from ours: that, and `extras`, and nothing else.
 */
export async function projectWithPackage(extras = []) {
  const scratch = scratchDirectory('consumer');
  const installed = join(scratch.dir, 'node_modules/keyferry');
  const tarball = scratch.write('keyferry.tgz', await (packing ??= npmTarball()));
  mkdirSync(installed, { recursive: true });
  await run('tar', ['-xf', tarball, '--strip-components=1', '-C', installed]);

  const { dependencies, peerDependencies, peerDependenciesMeta, bin } = JSON.parse(
    readFileSync(join(installed, 'package.json'), 'utf8'),
  );
  const needed = Object.keys({ ...dependencies, ...peerDependencies }).filter(
    (name) => !peerDependenciesMeta[name]?.optional,
  );
  for (const name of [...needed, ...extras]) {
    const link = join(scratch.dir, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(REPO, 'node_modules', name), link);
  }
  const node = (...args) => attempt(process.execPath, args, { cwd: scratch.dir });
  return {
    ...scratch,
    tarball,
    node,
    keyferry: (...args) => attempt(join(installed, bin.keyferry), args, { cwd: scratch.dir }),
  };
}
