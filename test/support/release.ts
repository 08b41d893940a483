import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { REPO } from './operator/synth.ts';
import { attempt, run } from './process/run.ts';
import { writeInto } from './process/scratch.ts';

export const FIRST_RELEASE = '56d62a1a765f3bd52dea4b68432d543df4964a55';
/** All that it has. It refuses the switch of any later feature. */
export const FIRST_RELEASE_FEATURES = { harbor: true, nodeTrust: true, secretSync: true, serviceBinding: true };

/** A `synth` for `synthesizeForNode` that runs the command of the release that was built in `dir`. */
export const synthOfRelease = (dir) => async (scratch, config) => {
  scratch.write('keyferry.yaml', config);
  await run(process.execPath, [join(dir, 'build/cli.cjs'), 'synth'], { cwd: scratch.dir });
  return join(scratch.dir, 'dist');
};

/** Builds a commit of this repository's history in the empty folder `dir`, with the packages of its own lockfile. */
export async function buildRelease(commit, dir) {
  const archive = join(dir, 'source.tar');
  const { code, stderr } = await attempt('git', ['archive', '--output', archive, commit], { cwd: REPO });
  if (code !== 0) {
    throw new Error(
      `commit ${commit} is not in this checkout. In a shallow clone, run \`git fetch --unshallow\`. Git says: ${stderr}`,
    );
  }
  await run('tar', ['-xf', archive, '-C', dir]);
  const packagesDir = hasSamePackages(dir) ? REPO : await installPackages(commit, dir);
  symlinkSync(join(packagesDir, 'node_modules'), join(dir, 'node_modules'));
  // Not `npm run build`, which would write into the linked node_modules.
  await run(process.execPath, ['scripts/build.ts'], { cwd: dir });
}

/** Whether this checkout has what the release locked, but for its formatter, in the same place and with the same contents. */
function hasSamePackages(dir) {
  const [ours, theirs] = [REPO, dir].map((root) => JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8')));
  return Object.entries(theirs.packages).every(
    ([path, { version, integrity }]) =>
      ['', 'node_modules/prettier'].includes(path) ||
      (ours.packages[path]?.version === version && ours.packages[path].integrity === integrity),
  );
}

/** Installs once for each machine, and returns the folder that has the node_modules. */
async function installPackages(commit, dir) {
  const cached = join(process.env.KEYFERRY_CACHE, `npm-${commit}`);
  for (const file of ['package.json', 'package-lock.json'])
    if (!existsSync(join(cached, file))) writeInto(cached, file, readFileSync(join(dir, file)));
  const install = 'test -e .complete || (npm ci --ignore-scripts --no-audit --no-fund && touch .complete)';
  await run('flock', [cached, 'sh', '-c', install], { cwd: cached });
  return cached;
}
