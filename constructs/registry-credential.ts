import { JsonPatch } from 'cdk8s';
import type { Construct } from 'constructs';
import { encodeRawKeys } from '../operator/api/inline-keys.ts';
import { REGISTRY_CREDENTIAL } from '../operator/api/registry-credential.ts';
import type { RegistryCredentialSpec } from './generated/specs.ts';
import { KeyferryResource, type ResourceProps } from './resource.ts';

export type RegistryCredentialProps = ResourceProps<RegistryCredentialSpec>;

/** Keeps one pull Secret for any registries fresh in the selected namespaces, and on their ServiceAccounts. */
export class RegistryCredential extends KeyferryResource<RegistryCredentialSpec> {
  constructor(scope: Construct, id: string, props: RegistryCredentialProps) {
    super(scope, id, REGISTRY_CREDENTIAL, props);
    // As for AWSECRCredential, inline keys are written as base64.
    for (const [index, { aws = {} }] of props.spec.logins.entries()) {
      for (const [field, encoded] of Object.entries(encodeRawKeys(aws)))
        this.addJsonPatch(JsonPatch.replace(`/spec/logins/${index}/aws/${field}`, encoded));
    }
  }
}
