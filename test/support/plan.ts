import { vi } from 'vitest';
import { stringify } from 'yaml';
import { createProgram } from '../../cli/program.ts';

/** Runs `keyferry plan` in this process, which saves a second each time. */
export async function runPlan(kubeconfig, ...args) {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  try {
    await createProgram().parseAsync(['plan', '--kubeconfig', kubeconfig, ...args], { from: 'user' });
    return { code: process.exitCode ?? 0, stdout: log.mock.calls.join('\n') };
  } finally {
    log.mockRestore();
    process.exitCode = undefined;
  }
}

export const manifestsOf = (...objects) => objects.map((object) => stringify(object)).join('---\n');

/** A pull Secret's data, as another tool would write it. */
export const dockerConfigFor = (...registries) => ({
  '.dockerconfigjson': JSON.stringify({
    auths: Object.fromEntries(registries.map((host) => [host, { username: 'old', password: 'an-old-password' }])),
  }),
});
export const PULL_TYPE = { type: 'kubernetes.io/dockerconfigjson' };
