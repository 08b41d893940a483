// What the operator would refuse of an ImagePullSecret, and its schema cannot say.
import { IMAGE_PULL_SECRET, isClosedToTenants, readsSecret } from '../operator/api/image-pull-secret.ts';
import type { Mistake } from './mistakes.ts';

export const CLOSED_NAMESPACE_HINT =
  "must not be kube-system or the operator's namespace; use a RegistryCredential there";

interface TenantManifest {
  readonly metadata: { readonly name?: unknown; readonly namespace?: unknown };
  readonly spec: unknown;
}

/** Where the operator's namespace is not known, only kube-system is closed. */
export function findTenantMistakes({ metadata, spec }: TenantManifest, operatorNamespace = ''): Mistake[] {
  const mistakes: Mistake[] = [];
  if (typeof metadata.namespace === 'string' && isClosedToTenants(metadata.namespace, operatorNamespace)) {
    mistakes.push({ path: ['metadata', 'namespace'], message: CLOSED_NAMESPACE_HINT });
  }
  const parsed = IMAGE_PULL_SECRET.spec.safeParse(spec).data;
  const secretName = parsed?.secretName ?? metadata.name;
  if (parsed && typeof secretName === 'string' && readsSecret(parsed, secretName)) {
    const message = "must differ from the name of a Secret that a login reads; by default it is the resource's name";
    mistakes.push({ path: ['spec', 'secretName'], message });
  }
  return mistakes;
}
