import * as kubernetes from '@pulumi/kubernetes';
import * as pulumi from '@pulumi/pulumi';
import { fieldOf, type Manifest } from '../../constructs/config.ts';
import { withoutExpansion } from '../../constructs/environment.ts';
import type { Path } from '../../constructs/mistakes.ts';
import { trustedCAs } from '../../constructs/trusted-cas.ts';
import { KEY_SHAPES } from '../../operator/api/inline-keys.ts';
import { CUSTOM_RESOURCE_DEFINITION } from '../../operator/api/resource-type.ts';
import { mapTree } from '../tree.ts';
import { hasPlaceholder } from './unknowns.ts';

type PulumiResourceClass = new (
  name: string,
  args: unknown,
  options: pulumi.CustomResourceOptions,
) => pulumi.CustomResource;

/** Pulumi records an object's kind and name in the clear, in its URN and id. */
const IDENTITY = ['apiVersion', 'kind', 'metadata.name', 'metadata.namespace'];
const SECRET_FIELDS = [...Object.keys(KEY_SHAPES), 'client_secret'];

/** Registers a manifest as a resource, under a name that depends on nothing but the object's own. */
export function registerObject(
  prefix: string,
  object: Manifest,
  secrets: readonly string[],
  options: pulumi.CustomResourceOptions,
): pulumi.CustomResource {
  const { namespace, name } = object.metadata;
  // A CRD's spec holds no setting, so a secret can match there only by chance. Marked secret, the spec would differ in
  // every update: inside a secret, the provider does not translate its x_kubernetes_* keys back.
  const isCrdSpec = (path: Path): boolean => object.kind === CUSTOM_RESOURCE_DEFINITION.kind && path[0] === 'spec';
  const args = mapTree(object, (node, path) =>
    typeof node === 'string' && !isCrdSpec(path) ? inputFor(node, path, secrets) : node,
  );
  const Resource = classOf(object);
  return new Resource(`${prefix}:${namespace === undefined ? name : `${namespace}/${name}`}`, args, options);
}

/** How a secret may be encoded in a manifest: escaped for JSON, for a variable or for both, or as tidied PEM. */
export function encodingsOf(secret: string): string[] {
  const forms = [secret, JSON.stringify(secret).slice(1, -1), trustedCAs.safeParse(secret).data ?? secret];
  return [...new Set([...forms, ...forms.map(withoutExpansion)])];
}

function inputFor(text: string, path: Path, secrets: readonly string[]): unknown {
  if (hasPlaceholder(text)) return pulumi.output(pulumi.unknown);
  if (IDENTITY.includes(path.join('.'))) return text;
  const isInlineKey = SECRET_FIELDS.includes(String(path.at(-1)));
  return isInlineKey || secrets.some((secret) => secret !== '' && text.includes(secret)) ? pulumi.secret(text) : text;
}

/** The SDK's own class for a built-in kind, such as `rbac.v1.Role`, since transforms and policies match on its type. */
function classOf({ apiVersion, kind }: Manifest): PulumiResourceClass {
  const [group = '', version = ''] = (apiVersion.includes('/') ? apiVersion : `core/${apiVersion}`).split('/');
  const path = [group.replace(/(\.authorization)?\.k8s\.io$/, ''), version, kind];
  return (path.reduce(fieldOf, kubernetes) ?? kubernetes.apiextensions.CustomResource) as PulumiResourceClass;
}
