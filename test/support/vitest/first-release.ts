// A global set-up, because the build may have packages to install, and a test inside the node has no network.
import { scratchDirectory } from '../process/scratch.ts';
import { buildRelease, FIRST_RELEASE } from '../release.ts';

export async function setup(project) {
  const { dir, remove } = scratchDirectory('release');
  // A failure is handed on, so that it fails only the tests that need the release.
  const error = await buildRelease(FIRST_RELEASE, dir).catch(
    ({ message }) => `failed to build the first release: ${message}`,
  );
  project.provide('firstRelease', { dir, error });
  return remove;
}
