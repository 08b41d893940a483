import * as z from 'zod';
import { ANNOTATIONS } from '../api/names.ts';
import { MIRROR_POD_ANNOTATION } from '../api/rewrite.ts';
import { parseJsonAs } from '../base/json.ts';
import type { Pod } from './pod.ts';

/** A field of a pod that names an image. */
export interface ImageField {
  /** Its key in the annotation of original images. Names are unique among all of a pod's containers. */
  readonly key: string;
  readonly path: string;
  readonly image: string;
}

const originalImages = z.record(z.string(), z.string());

/** The images that may be rewritten. */
export function imageFieldsOf({ metadata, spec }: Pod): ImageField[] {
  // The node runs a mirror pod from its own file, and such a pod may name no Secret.
  if (metadata.annotations?.[MIRROR_POD_ANNOTATION] !== undefined) return [];
  const inContainers = (['initContainers', 'containers', 'ephemeralContainers'] as const).flatMap((list) =>
    (spec[list] ?? []).flatMap(({ name, image, imagePullPolicy }, index) =>
      imageField(name, `/spec/${list}/${index}/image`, image, imagePullPolicy),
    ),
  );
  const inVolumes = (spec.volumes ?? []).flatMap(({ name, image }, index) =>
    imageField(`volume/${name}`, `/spec/volumes/${index}/image/reference`, image?.reference, image?.pullPolicy),
  );
  return [...inContainers, ...inVolumes];
}

/** With `Never`, the node has the image under its old name. */
function imageField(
  key: string,
  path: string,
  image: string | undefined,
  pullPolicy: string | undefined,
): ImageField[] {
  return image && pullPolicy !== 'Never' ? [{ key, path, image }] : [];
}

export function pullSecretsOf({ spec }: Pod): string[] {
  return spec.imagePullSecrets?.flatMap(({ name }) => name ?? []) ?? [];
}

/** The images that the pod was written with, by each field's key. */
export function originalsOf(pod: Pod | undefined): Map<string, string> {
  const annotation = pod?.metadata.annotations?.[ANNOTATIONS.originalImages];
  return new Map(Object.entries(parseJsonAs(originalImages, annotation) ?? {}));
}
