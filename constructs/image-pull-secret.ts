import type { Construct } from 'constructs';
import { IMAGE_PULL_SECRET } from '../operator/api/image-pull-secret.ts';
import type { ImagePullSecretSpec } from './generated/specs.ts';
import { InvalidInputError } from './mistakes.ts';
import { KeyferryResource, type ResourceProps } from './resource.ts';
import { findTenantMistakes } from './tenant-rules.ts';

export type ImagePullSecretProps = ResourceProps<ImagePullSecretSpec>;

/** Keeps a pull Secret fresh in its own namespace, with that namespace's own identity or Secrets. */
export class ImagePullSecret extends KeyferryResource<ImagePullSecretSpec> {
  constructor(scope: Construct, id: string, props: ImagePullSecretProps) {
    super(scope, id, IMAGE_PULL_SECRET, props);
    const mistakes = findTenantMistakes({ metadata: this.metadata, spec: props.spec });
    if (mistakes.length > 0) throw new InvalidInputError(`${this.kind} "${id}"`, mistakes);
  }
}
