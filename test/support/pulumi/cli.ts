import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse, stringify } from 'yaml';
import { REPO } from '../operator/synth.ts';
import { attempt } from '../process/run.ts';
import { scratchDirectory } from '../process/scratch.ts';

const PROGRAMS = ['pulumi', 'pulumi-language-nodejs', 'pulumi-resource-kubernetes'];

/** Why the real Pulumi cannot run here, or undefined if it can. Tests download neither it nor its plugins. */
export function whyNoPulumi() {
  const folders = process.env.PATH.split(':');
  const missing = PROGRAMS.find((name) => !folders.some((folder) => existsSync(join(folder, name))));
  return missing && `${missing} is not on the PATH`;
}

/** A copy of a built checkout with a new stack in it, whose state is in a file back end. */
export async function createStack(kubeconfig, checkout = REPO) {
  const scratch = scratchDirectory('pulumi');
  const [project, state] = [join(scratch.dir, 'project'), join(scratch.dir, 'state')];
  function checkOut(source) {
    for (const path of ['Pulumi.yaml', 'package.json', 'stacks', 'build', 'node_modules']) {
      rmSync(join(project, path), { recursive: true, force: true });
      if (path === 'node_modules') symlinkSync(join(source, path), join(project, path));
      else cpSync(join(source, path), join(project, path), { recursive: true });
    }
  }
  checkOut(checkout);
  mkdirSync(state);

  const env = {
    KUBECONFIG: kubeconfig,
    PULUMI_HOME: join(scratch.dir, 'home'),
    PULUMI_BACKEND_URL: pathToFileURL(state).href,
    PULUMI_CONFIG_PASSPHRASE: 'test',
    // Or the whole state, with the bundle in it, is written twice for each object.
    PULUMI_SKIP_CHECKPOINTS: 'true',
    PULUMI_SKIP_UPDATE_CHECK: 'true',
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: 'true',
  };
  const options = { cwd: project, env };
  const tryPulumi = (...args) => attempt('pulumi', ['--non-interactive', ...args], options);
  async function pulumi(...args) {
    const { code, stdout, stderr } = await tryPulumi(...args);
    if (code !== 0) throw new Error(`pulumi ${args.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
    return stdout;
  }
  await pulumi('stack', 'init', 'test');

  return {
    project,
    /** Puts another checkout's code in place, and keeps the stack's config. */
    checkOut,
    pulumi,
    tryPulumi,
    /** `pulumi config set --path` for each entry. */
    configure: (values, flag = '--plaintext') =>
      pulumi('config', 'set-all', '--path', ...Object.entries(values).flatMap((entry) => [flag, entry.join('=')])),
    /** Replaces whole keys, such as `install`, in the stack's file, as a user does in an editor. */
    edit(values) {
      const file = join(project, 'Pulumi.test.yaml');
      const { config = {}, ...rest } = parse(readFileSync(file, 'utf8'));
      for (const [key, value] of Object.entries(values)) config[`keyferry:${key}`] = value;
      writeFileSync(file, stringify({ ...rest, config }, { aliasDuplicateObjects: false }));
    },
    remove: scratch.remove,
  };
}
