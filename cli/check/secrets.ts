import type { PullCredentialStatus } from '../../operator/api/diagnostics.ts';
import { ANNOTATIONS } from '../../operator/api/names.ts';
import { decodeData, type KubeObject, type Secret } from '../../operator/model/objects.ts';
import { type Owner, ownerOf, stampedOn } from '../../operator/model/owner.ts';
import { PULL_SECRET_TYPE } from '../../operator/model/secret-content.ts';
import { parseDockerConfig } from '../../operator/registry/docker-config.ts';
import { loginsFor } from '../../operator/registry/logins.ts';
import type { Reference } from '../../operator/registry/reference.ts';

export const PULL_SECRET_TYPES = [PULL_SECRET_TYPE, 'kubernetes.io/dockercfg'];

/** What kubelet would make of a Secret. It holds no login. */
export interface SecretSummary {
  readonly name: string;
  readonly is: 'usable' | 'malformed' | 'wrongType' | 'missing';
  readonly registries: readonly string[];
  /** The resource that keyferry delivered it for. */
  readonly source?: Pick<Owner, 'kind' | 'name'> | undefined;
  readonly expiresAt?: string | undefined;
  readonly changedAt?: number;
  readonly isLegacy?: boolean;
}

export function summarizeSecret({ metadata, type, data }: Secret): SecretSummary {
  const isLegacy = type !== PULL_SECRET_TYPE;
  const config = parseDockerConfig(decodeData(data)[isLegacy ? '.dockercfg' : '.dockerconfigjson'] ?? '', isLegacy);
  const offered = config?.entries.filter(({ is }) => is !== 'unusable') ?? [];
  const source = ownerOf(stampedOn(metadata));
  const writes = [metadata.creationTimestamp, ...(metadata.managedFields ?? []).flatMap(({ time }) => time ?? [])];
  return {
    name: metadata.name,
    is: !config || config.entries.some(({ is }) => is === 'malformed') ? 'malformed' : 'usable',
    registries: offered.map(({ registry, endsInSlash }) => (endsInSlash ? `${registry}/` : registry)),
    isLegacy,
    source,
    expiresAt: source && metadata.annotations?.[ANNOTATIONS.expiresAt],
    changedAt: Math.max(...writes.map((time) => new Date(time).getTime())),
  };
}

export type ListedCredential = KubeObject & { readonly status: PullCredentialStatus };

export function summarizeCredential({ metadata, status }: ListedCredential): SecretSummary {
  const { registries, source, expiresAt } = status;
  return { name: metadata.name, is: 'usable', registries, source, expiresAt };
}

/** Whether kubelet would offer a login for one of these registries. */
export function coversImage({ registries }: Pick<SecretSummary, 'registries'>, image: Reference): boolean {
  return registries.some((registry) => loginsFor(image, [{ registry }]).length > 0);
}
