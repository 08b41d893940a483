import type { V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { OPERATOR_NAME } from '../operator/api/names.ts';
import { bundleFile } from './bundle-file.ts';
import { withoutExpansion } from './environment.ts';
import type { Expression, Lazy } from './expressions/expression.ts';
import { isSet, not, when } from './expressions/operators.ts';
import { componentLabels, namespacedMetadata } from './metadata.ts';
import { settings } from './settings.ts';

/** Client-side `kubectl apply` copies an object into an annotation of at most 256 KiB, and base64 adds a third. */
const PART_BYTES = 180 * 1024;
const MOUNT_PATH = '/keyferry';

export const hasBundle = not(isSet(settings.image));

/** Each part is left out when the operator has an image of its own. */
export interface Bundle {
  readonly configMaps: object[];
  /** Arguments for `node` that check and run it. */
  readonly args: Expression<string[] | undefined>;
  readonly volume: Lazy<V1Volume | undefined>;
  readonly mount: Lazy<V1VolumeMount | undefined>;
}

export function readBundle(): Bundle {
  return bundleOf(readFileSync(bundleFile('operator.cjs.br')), readFileSync(bundleFile('loader.cjs'), 'utf8'));
}

/** Puts the compressed operator in ConfigMaps that are named by its hash, so a new version is a rollout. */
export function bundleOf(packed: Buffer, loaderCode: string): Bundle {
  const sha256 = createHash('sha256').update(packed).digest('hex');
  const parts = Array.from({ length: Math.ceil(packed.length / PART_BYTES) }, (_, index) => ({
    name: `${OPERATOR_NAME}-bundle-${sha256.slice(0, 12)}-${index}`,
    file: `part-${index}`,
    data: packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString('base64'),
  }));
  const loader = withoutExpansion(loaderCode.trim());
  const sources = parts.map(({ name }) => ({ configMap: { name } }));
  return {
    configMaps: parts.map(({ name, file, data }) =>
      when(hasBundle, {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: namespacedMetadata(name, componentLabels('bundle')),
        immutable: true,
        binaryData: { [file]: data },
      }),
    ),
    args: when<string[]>(hasBundle, ['-e', loader, sha256, ...parts.map(({ file }) => `${MOUNT_PATH}/${file}`)]),
    volume: when<V1Volume>(hasBundle, { name: 'bundle', projected: { sources } }),
    mount: when(hasBundle, { name: 'bundle', mountPath: MOUNT_PATH, readOnly: true }),
  };
}
