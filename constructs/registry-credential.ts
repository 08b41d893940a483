import type { Construct } from 'constructs';
import { REGISTRY_CREDENTIAL } from '../operator/api/registry-credential.ts';
import type { RegistryCredentialSpec } from './generated/specs.ts';
import { KeyferryResource, type ResourceProps } from './resource.ts';

export type RegistryCredentialProps = ResourceProps<RegistryCredentialSpec>;

/** Keeps one pull Secret for any registries fresh in the selected namespaces, and on their ServiceAccounts. */
export class RegistryCredential extends KeyferryResource<RegistryCredentialSpec> {
  constructor(scope: Construct, id: string, props: RegistryCredentialProps) {
    super(scope, id, REGISTRY_CREDENTIAL, props);
  }
}
