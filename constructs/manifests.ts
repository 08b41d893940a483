import { type ApiObject, App, Chart, Yaml } from 'cdk8s';
import type { Construct } from 'constructs';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AwsEcrCredential } from './aws-ecr-credential.ts';
import type { Config, Manifest } from './config.ts';
import type { ImagePullSecretSpec } from './generated/specs.ts';
import { HarborServerConfiguration, PullSecretBinding } from './harbor.ts';
import { ImagePullSecret } from './image-pull-secret.ts';
import { ImageRewriteRule } from './image-rewrite-rule.ts';
import { Keyferry } from './keyferry.ts';
import { RegistryCredential } from './registry-credential.ts';
import { SecretSync } from './secret-sync.ts';
import { ClusterWorkloadResourceMapping, ServiceBinding } from './service-binding.ts';
import { redirectWarnings, type Warn, warnAboutUnlistedHosts } from './warnings.ts';

type ConstructClass = new (scope: Construct, id: string, props: never) => ApiObject;

const CLASSES: Readonly<Record<string, ConstructClass>> = {
  AWSECRCredential: AwsEcrCredential,
  RegistryCredential,
  ImagePullSecret,
  HarborServerConfiguration,
  PullSecretBinding,
  ImageRewriteRule,
  SecretSync,
  ServiceBinding,
  ClusterWorkloadResourceMapping,
};

export interface Manifests {
  readonly operator: Manifest[];
  readonly resources: Manifest[];
}

/** The objects that a checked config describes. Warnings go to `warn`, or else to standard error. */
export function synthesize(config: Config, warn?: Warn): Manifests {
  const app = new App();
  if (warn) redirectWarnings(app, warn);
  const operator = new Chart(app, 'operator');
  const resources = new Chart(app, 'resources');
  new Keyferry(operator, 'keyferry', config.install);
  for (const [index, { kind, metadata, spec }] of config.resources.entries()) {
    const Resource = CLASSES[kind];
    if (!Resource) throw new Error(`failed to synthesize ${kind} ${metadata.name}: the kind has no construct`);
    const resource = new Resource(resources, String(index), { metadata, spec } as never);
    if (Resource === ImagePullSecret)
      warnAboutUnlistedHosts(resource, spec as ImagePullSecretSpec, config.install.tenantRegistries ?? []);
  }
  return { operator: operator.toJson() as Manifest[], resources: resources.toJson() as Manifest[] };
}

/**
 * Replaces our two files in a folder, and returns those that now exist. The second sorts after the first, so CRDs are
 * applied before their resources. `app.synth()` cannot write that name: it adds a hash to one with a dot.
 */
export function writeManifests({ operator, resources }: Manifests, folder: string): string[] {
  const files = [
    { path: join(folder, 'keyferry.k8s.yaml'), objects: operator },
    { path: join(folder, 'keyferry.resources.k8s.yaml'), objects: resources },
  ];
  mkdirSync(folder, { recursive: true });
  for (const { path, objects } of files) {
    if (objects.length > 0) replaceFile(path, Yaml.stringify(...objects));
    else rmSync(path, { force: true });
  }
  return files.filter(({ objects }) => objects.length > 0).map(({ path }) => path);
}

/** A write that fails halfway would leave fewer objects, and GitOps would prune the rest. */
function replaceFile(path: string, text: string): void {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    writeFileSync(draft, text);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
