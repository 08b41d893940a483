import * as z from 'zod';
import { readConfigFile } from '../../constructs/config-file.ts';
import { fieldOf } from '../../constructs/config.ts';
import { installSettings } from '../../constructs/install-settings.ts';
import { findMistakes, InvalidInputError, type Mistake, type Path } from '../../constructs/mistakes.ts';
import { specSchema } from '../../constructs/spec-schema.ts';
import { parseYamlStream } from '../../constructs/strict-yaml.ts';
import { findTenantMistakes } from '../../constructs/tenant-rules.ts';
import type { KindDeclaration } from '../../operator/api/declaration.ts';
import { ALL_KINDS } from '../../operator/api/features.ts';
import { namespaceName, objectName } from '../../operator/api/fields.ts';
import { IMAGE_PULL_SECRET } from '../../operator/api/image-pull-secret.ts';
import { apiVersionOf } from '../../operator/api/resource-type.ts';
import type { OperatorEnvironment } from '../../operator/api/settings.ts';
import { plain } from '../output.ts';
import { type ManifestFile, refuseFile } from './files.ts';
import { type DeclaredResource, nameOf, resourceOf } from './resources.ts';
import { isOperatorDeployment, settingsOfConfig, settingsOfDeployment } from './settings.ts';

const GROUPS = [...new Set(ALL_KINDS.map(({ group }) => group))];
const NAME = ['metadata', 'name'];

/** What the files ask for. */
export interface PlanInput {
  readonly resources: readonly DeclaredResource[];
  /** Undefined if they do not hold the operator. */
  readonly settings: OperatorEnvironment | undefined;
}

interface WrittenManifest {
  readonly metadata: { readonly name: string; readonly namespace?: string | null | undefined };
  readonly spec: unknown;
}

/** `namespace` is for a namespaced resource that names none. */
export function inputOfConfig(file: string, namespace: string): PlanInput {
  const { install, resources } = readConfigFile(file);
  return {
    settings: settingsOfConfig(installSettings.parse(install)),
    resources: resources.flatMap((manifest) =>
      ALL_KINDS.filter(({ kind }) => kind === manifest.kind).map((type) => declared(type, manifest, namespace)),
    ),
  };
}

export function inputOfFiles(files: readonly ManifestFile[], namespace: string): PlanInput {
  const resources: DeclaredResource[] = [];
  const places = new Map<string, string>();
  let settings: OperatorEnvironment | undefined;
  let hasManifests = false;
  function add(resource: DeclaredResource, place: string): Mistake[] {
    const other = places.get(nameOf(resource));
    places.set(nameOf(resource), place);
    resources.push(resource);
    return other ? [{ path: NAME, message: `${nameOf(resource)} is also in ${other}` }] : [];
  }

  for (const file of files) {
    const mistakes: Mistake[] = [];
    for (const { object, lineOf } of objectsIn(file)) {
      hasManifests ||= fieldOf(object, 'kind') !== undefined;
      if (isOperatorDeployment(object)) settings = settingsOfDeployment(object);
      const type = typeOf(object);
      const found = type ? findManifestMistakes(type, object) : findNearMisses(object);
      if (type && found.length === 0) {
        const place = `${plain(file.name)} at line ${lineOf(NAME)}`;
        found.push(...add(declared(type, object as WrittenManifest, namespace), place));
      }
      mistakes.push(...found.map(({ path, message }) => ({ path, message: `${message} (line ${lineOf(path)})` })));
    }
    if (mistakes.length > 0) throw new InvalidInputError(plain(file.name), mistakes.slice(0, 100));
  }
  // A failed `helm template` prints nothing. Taken at its word, that would have every resource pruned.
  if (!hasManifests) refuseFile(files.length === 1 ? (files[0]?.name ?? '') : 'the input', 'it holds no manifest');
  return { resources, settings };
}

interface LocatedObject {
  readonly object: unknown;
  readonly lineOf: (path: Path) => number;
}

/** Other projects' manifests need only be YAML. */
function* objectsIn({ name, text }: ManifestFile): Iterable<LocatedObject> {
  const isStrict = (document: string): boolean => GROUPS.some((group) => document.includes(`${group}/v`));
  for (const { value, lineOf, firstLine } of parseYamlStream(text, (...all) => refuseFile(name, ...all), isStrict))
    yield* itemsOf({ object: value, lineOf: (path) => lineOf(path) ?? firstLine });
}

function* itemsOf(located: LocatedObject): Iterable<LocatedObject> {
  const { object, lineOf } = located;
  const isList = String(fieldOf(object, 'kind')).endsWith('List');
  const [items, at] = isList ? [fieldOf(object, 'items'), ['items']] : [object, []];
  if (!Array.isArray(items)) return yield located;
  for (const [index, item] of items.entries())
    yield* itemsOf({ object: item, lineOf: (path) => lineOf([...at, index, ...path]) });
}

function groupOf(object: unknown): string | undefined {
  const apiVersion = fieldOf(object, 'apiVersion');
  return typeof apiVersion === 'string' ? apiVersion.split('/')[0] : undefined;
}

function typeOf(object: unknown): KindDeclaration | undefined {
  return ALL_KINDS.find(({ kind, group }) => kind === fieldOf(object, 'kind') && group === (groupOf(object) ?? group));
}

const schemas = new Map<KindDeclaration, z.ZodType>();

/** Charts and `kubectl get` add metadata and a status, which decide nothing here. */
function findManifestMistakes(type: KindDeclaration, object: unknown): Mistake[] {
  const apiVersions = [type.version, ...(type.otherVersions ?? [])].map((version) =>
    apiVersionOf({ ...type, version }),
  );
  const schema =
    schemas.get(type) ??
    z.strictObject({
      apiVersion: z.literal(apiVersions, `must be ${apiVersions.join(' or ')}`),
      kind: z.string(),
      metadata: z.object({ name: objectName, namespace: namespaceName.nullish() }),
      spec: specSchema(type),
      status: z.unknown().optional(),
    });
  schemas.set(type, schema);
  const mistakes = findMistakes(schema, object);
  return mistakes.length === 0 && type === IMAGE_PULL_SECRET ? findTenantMistakes(object as WrittenManifest) : mistakes;
}

/** What is meant for keyferry, and would be skipped as another project's. */
function findNearMisses(object: unknown): Mistake[] {
  const kinds = ALL_KINDS.filter(({ group }) => group === groupOf(object)).map(({ kind }) => kind);
  if (kinds.length > 0) return [{ path: ['kind'], message: `must be one of ${kinds.join(', ')}` }];
  const listed = fieldOf(object, 'resources');
  const isConfig = fieldOf(object, 'kind') === undefined && Array.isArray(listed) && listed.some(typeOf);
  return isConfig ? [{ path: ['resources'], message: 'this is a config, not a manifest; pass it with --config' }] : [];
}

function declared(type: KindDeclaration, { metadata, spec }: WrittenManifest, namespace: string): DeclaredResource {
  const ref = { name: metadata.name, namespace: metadata.namespace ?? namespace };
  return { ...resourceOf(type, ref, type.spec.parse(spec)), setsSuspend: fieldOf(spec, 'suspend') !== undefined };
}
