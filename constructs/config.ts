import * as z from 'zod';
import type { KindDeclaration } from '../operator/api/declaration.ts';
import { ALL_KINDS, kindNamed } from '../operator/api/features.ts';
import { IMAGE_PULL_SECRET } from '../operator/api/image-pull-secret.ts';
import { DEFAULT_NAMESPACE } from '../operator/api/names.ts';
import { apiVersionOf } from '../operator/api/resource-type.ts';
import { installSettings, switchOf } from './install-settings.ts';
import { findMistakes, InvalidInputError, type Mistake, type Path } from './mistakes.ts';
import type { KeyferryProps } from './generated/props.ts';
import { resourceMetadata } from './resource.ts';
import { specSchema } from './spec-schema.ts';
import { findTenantMistakes } from './tenant-rules.ts';

/** A whole custom resource of one of keyferry's kinds. */
export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: z.input<typeof resourceMetadata>;
  readonly spec: unknown;
}

/** What `keyferry.yaml` holds. */
export interface Config {
  readonly install: KeyferryProps;
  readonly resources: readonly Manifest[];
}

export function manifestSchema(declaration: KindDeclaration): z.ZodType {
  const { kind, group, version, otherVersions = [] } = declaration;
  const apiVersions = [version, ...otherVersions].map((one) => apiVersionOf({ group, version: one }));
  return z.strictObject({
    apiVersion: z.literal(apiVersions, `must be ${apiVersions.join(' or ')}`),
    kind: z.literal(kind),
    metadata: resourceMetadata,
    spec: specSchema(declaration),
  });
}

const outline = z.strictObject({ install: z.unknown().optional(), resources: z.array(z.unknown()).nullish() });

/** Returns the config, or throws all its mistakes together. */
export function checkConfig(value: unknown, subject: string): Config {
  const mistakes = findConfigMistakes(value);
  if (mistakes.length > 0) throw new InvalidInputError(subject, mistakes);
  return { install: installOf(value) as KeyferryProps, resources: (fieldOf(value, 'resources') ?? []) as Manifest[] };
}

export function findConfigMistakes(value: unknown): Mistake[] {
  const install = installOf(value);
  const listed = fieldOf(value, 'resources');
  const resources: unknown[] = Array.isArray(listed) ? listed : [];
  const keys = resources.map(identityOf);
  return [
    ...findMistakes(outline, value ?? {}),
    ...findMistakes(installSettings, install, ['install']),
    ...resources.flatMap((resource, index) => {
      const path = ['resources', index];
      const first = keys.indexOf(keys[index]);
      const isRepeat = keys[index] !== undefined && first < index;
      const repeat = { path: [...path, 'metadata', 'name'], message: `is the name of resources[${first}] too` };
      return [...findResourceMistakes(resource, install, path), ...(isRepeat ? [repeat] : [])];
    }),
  ];
}

/**
 * In YAML, a key whose entries are all commented out is null, and here that means the same as no key. In a resource
 * it stays a mistake: a selector that lost a label would match more.
 */
function installOf(config: unknown): unknown {
  const withoutNulls = (value: unknown): unknown => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    const entries = Object.entries(value).filter(([, entry]) => entry !== null);
    return Object.fromEntries(entries.map(([key, entry]) => [key, withoutNulls(entry)]));
  };
  return withoutNulls(fieldOf(config, 'install') ?? {});
}

function findResourceMistakes(resource: unknown, install: unknown, path: Path): Mistake[] {
  const known = kindNamed(fieldOf(resource, 'kind'));
  if (!known) {
    return [
      {
        path: [...path, 'kind'],
        message: `must be one of ${ALL_KINDS.map(({ kind }) => kind).join(', ')}`,
      },
    ];
  }
  const { feature, declaration } = known;
  const features = fieldOf(install, 'features');
  // Text in place of either is a mistake of its own, or stands for a Pulumi output that has not resolved yet.
  const isUnreadable = typeof install === 'string' || typeof features === 'string';
  const isOff = !isUnreadable && switchOf(feature, features as Record<string, unknown> | undefined) === false;
  const off = {
    path: [...path, 'kind'],
    message: `${declaration.kind} needs install.features.${feature}, which is off`,
  };
  return [
    ...(isOff ? [off] : []),
    ...findMistakes(manifestSchema(declaration), resource, path),
    ...(declaration === IMAGE_PULL_SECRET ? tenantMistakesOf(resource, install, path) : []),
  ];
}

function tenantMistakesOf(resource: unknown, install: unknown, at: Path): Mistake[] {
  const manifest = { metadata: fieldOf(resource, 'metadata') ?? {}, spec: fieldOf(resource, 'spec') };
  const namespace = fieldOf(install, 'namespace');
  return findTenantMistakes(manifest, typeof namespace === 'string' ? namespace : DEFAULT_NAMESPACE).map(
    ({ path, message }) => ({ path: [...at, ...path], message }),
  );
}

function identityOf(resource: unknown): string | undefined {
  const metadata = fieldOf(resource, 'metadata');
  const kind = kindNamed(fieldOf(resource, 'kind'))?.declaration;
  const name = fieldOf(metadata, 'name');
  if (!kind || typeof name !== 'string') return undefined;
  return JSON.stringify([kind.kind, kind.scope === 'Namespaced' && fieldOf(metadata, 'namespace'), name]);
}

/** Reads from a value that has not been checked yet. */
export function fieldOf(value: unknown, key: string): unknown {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>)[key] : undefined;
}
