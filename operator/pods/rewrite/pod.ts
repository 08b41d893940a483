import { ANNOTATIONS } from '../../api/names.ts';
import type { ChosenRewrite } from '../../model/image-rewriter.ts';
import { appendPullSecrets, type PatchOperation, setAnnotation } from '../../model/json-patch.ts';
import { type ImageField, imageFieldsOf, originalsOf, pullSecretsOf } from '../../model/pod-images.ts';
import type { Pod } from '../../model/pod.ts';

export type ImageChange = Pick<ChosenRewrite, 'image' | 'sources' | 'pullSecrets'> & { readonly field: ImageField };

export interface ClassifiedImages {
  readonly kept: ImageChange[];
  readonly fresh: ImageField[];
}

/**
 * Classifies the images that a request sets. Those that go back to what we rewrote, as when a manifest is applied again,
 * keep the stored image: any other would restart the container. The rest are new.
 */
export function classifyImages(pod: Pod, stored: Pod | undefined): ClassifiedImages {
  if (!stored) return { kept: [], fresh: imageFieldsOf(pod) };
  const running = new Map(imageFieldsOf(stored).map(({ key, image }) => [key, image]));
  const originals = originalsOf(stored);
  const images: ClassifiedImages = { kept: [], fresh: [] };
  for (const field of imageFieldsOf(pod)) {
    const image = running.get(field.key);
    if (image === field.image) continue;
    // An edit that we missed leaves the record out of date. No rewrite changes a name's last part.
    if (image && originals.get(field.key) === field.image && lastPartOf(image) === lastPartOf(field.image))
      images.kept.push({ field, image, sources: [], pullSecrets: [] });
    else images.fresh.push(field);
  }
  return images;
}

export interface PodEdit {
  readonly stored: Pod | undefined;
  /** The images that the request sets anew, rewritten or not. */
  readonly fresh: readonly ImageField[];
  readonly changes: readonly ImageChange[];
  /** Writes the annotation even if it is empty. */
  readonly mustMark: boolean;
}

/** The images, the Secrets that they need, and the record of what they were. */
export function podPatch(pod: Pod, { stored, fresh, changes, mustMark }: PodEdit): PatchOperation[] {
  // We may be called again, after another webhook has added a container.
  const recorded = originalsOf(pod);
  const before = originalsOf(stored);
  const originals = new Map([...before, ...recorded]);
  for (const { key } of fresh) if (originals.get(key) === before.get(key)) originals.delete(key);
  // The request that adds an ephemeral container can change nothing else.
  for (const { field } of changes.filter((change) => !change.field.path.startsWith('/spec/ephemeralContainers/')))
    originals.set(field.key, field.image);

  const record = JSON.stringify(Object.fromEntries(originals));
  const written = pod.metadata.annotations?.[ANNOTATIONS.originalImages];
  const isRecordDue = record !== written && (mustMark || originals.size > 0 || recorded.size > 0);
  const listed = pullSecretsOf(pod);
  const missing = [...new Set(changes.flatMap(({ pullSecrets }) => pullSecrets))].filter(
    (name) => !listed.includes(name),
  );
  return [
    ...changes.map(({ field, image }) => ({ op: 'replace' as const, path: field.path, value: image })),
    ...appendPullSecrets('/spec', pod.spec.imagePullSecrets, missing),
    ...(isRecordDue ? [setAnnotation(pod.metadata, ANNOTATIONS.originalImages, record)] : []),
  ];
}

function lastPartOf(image: string): string {
  return image.slice(image.lastIndexOf('/') + 1);
}
