import * as pulumi from '@pulumi/pulumi';
import { createHash } from 'node:crypto';
import type { Manifest } from '../../constructs/config.ts';
import type { ImageRewriteRuleSpec } from '../../constructs/generated/specs.ts';
import { DOCKER_HUB, DOCKER_HUB_API, registryKeyOf } from '../../operator/api/registry-hosts.ts';
import { apiVersionOf } from '../../operator/api/resource-type.ts';
import { IMAGE_REWRITE_RULE } from '../../operator/api/rewrite.ts';
import type { DeepInput } from '../inputs.ts';
import { type AwsAccount, registryOf } from './account.ts';
import type { PullThroughCacheRule } from './args.ts';
import { loadAws } from './aws.ts';

/** An image `<upstream>/<name>` can be pulled as `<registryPrefix>/<name>`. */
export interface CachedRegistry {
  /** The host as image names have it, so `docker.io` for Docker Hub. */
  readonly upstream: string;
  /** Such as `111122223333.dkr.ecr.eu-west-1.amazonaws.com/quay`. */
  readonly registryPrefix: string;
}

const isDockerHub = (host: string): boolean => [DOCKER_HUB, DOCKER_HUB_API].includes(registryKeyOf(host));

export function needsLogin(host: string): boolean {
  return (
    isDockerHub(host) || ['cgr.dev', 'ghcr.io', 'registry.gitlab.com'].includes(host) || host.endsWith('.azurecr.io')
  );
}

export function addCacheRule(
  componentName: string,
  rule: PullThroughCacheRule,
  account: pulumi.Output<AwsAccount>,
  opts: pulumi.CustomResourceOptions,
): pulumi.Output<CachedRegistry> {
  const upstream = pulumi.output(rule.upstream);
  const created = new (loadAws().ecr.PullThroughCacheRule)(
    `${componentName}-cache-${rule.prefix}`,
    {
      ecrRepositoryPrefix: rule.prefix,
      upstreamRegistryUrl: upstream.apply((host) => (isDockerHub(host) ? DOCKER_HUB_API : host)),
      credentialArn: rule.credentialArn,
      customRoleArn: rule.customRoleArn,
    },
    // A registry has one rule for a prefix, so the old one must go first.
    { ...opts, deleteBeforeReplace: true },
  );
  const host = account.apply(registryOf);
  return pulumi.output({
    upstream: upstream.apply((name) => (isDockerHub(name) ? DOCKER_HUB : name)),
    // From the resource, so that whatever uses the prefix waits for the rule.
    registryPrefix: pulumi.interpolate`${host}/${created.ecrRepositoryPrefix}`,
  });
}

export type CacheRewriteOptions = Omit<ImageRewriteRuleSpec, 'matches' | 'replace'>;

export function rewriteRuleFor(
  prefix: string,
  cache: pulumi.Output<CachedRegistry>,
  options: CacheRewriteOptions,
): DeepInput<Manifest> {
  // A prefix may have characters that a name may not, and different prefixes need different names.
  const readable = prefix.replaceAll(/[^a-z0-9]+/g, '-');
  const suffix = readable === prefix ? '' : `-${createHash('sha256').update(prefix).digest('hex').slice(0, 6)}`;
  return {
    apiVersion: apiVersionOf(IMAGE_REWRITE_RULE),
    kind: IMAGE_REWRITE_RULE.kind,
    metadata: { name: `ecr-cache-${readable}${suffix}` },
    spec: {
      ...options,
      matches: [cache.upstream.apply((host) => `^${host.replaceAll('.', '\\.')}/`)],
      replace: cache.registryPrefix,
    },
  };
}
