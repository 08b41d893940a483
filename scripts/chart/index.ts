import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';

/** The Helm chart's files, by their paths from its root. It needs a build, and gives the same bytes each time. */
export function chartFiles(): Map<string, string | Buffer> {
  const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
  const { name, version, description } = JSON.parse(manifest) as Record<string, string>;
  return new Map([['Chart.yaml', stringify({ apiVersion: 'v2', name, description, version, appVersion: version })]]);
}
