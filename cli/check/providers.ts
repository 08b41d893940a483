import type { DeliveryTargets } from '../../operator/api/credential.ts';
import { AWS_ECR_CREDENTIAL, type StoredEcrSpec } from '../../operator/api/ecr.ts';
import { harborSecretName, hostsOf } from '../../operator/api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../../operator/api/harbor.ts';
import { IMAGE_PULL_SECRET } from '../../operator/api/image-pull-secret.ts';
import { REGISTRY_CREDENTIAL } from '../../operator/api/registry-credential.ts';
import { registryKeyOf } from '../../operator/api/registry-hosts.ts';
import { assign, type AssignmentContext, DEFAULT_ACCOUNTS } from '../../operator/model/harbor/assignment.ts';
import type { HarborServer } from '../../operator/model/harbor/server.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import type { Ref } from '../../operator/model/objects.ts';
import { namespaceMatcher, type NamespaceSelection } from '../../operator/model/selection.ts';
import type { Resource } from '../resource.ts';
import type { StatusRow } from '../status/rows.ts';

export const PROVIDER_KINDS = [REGISTRY_CREDENTIAL, AWS_ECR_CREDENTIAL, HARBOR_SERVER_CONFIGURATION, IMAGE_PULL_SECRET];

/** A resource that delivers a pull Secret, whatever its kind. */
export interface Provider {
  readonly row: StatusRow;
  readonly secretName: string;
  readonly registries: readonly string[];
  /** The Secret that each login copies, in the order of `row.logins`. */
  readonly sources: readonly (Ref | undefined)[];
  /** Undefined for a Harbor server, which namespaces choose by annotation. */
  readonly selection: NamespaceSelection | undefined;
  /** Names or globs of the accounts that get the Secret in a namespace that is newly selected. */
  readonly accounts: readonly string[];
  /** The same for one namespace as it is. Undefined if it does not serve that namespace. */
  readonly accountsIn: (namespace: NamespaceView) => readonly string[] | undefined;
}

type ProviderSpec = Partial<DeliveryTargets & Pick<StoredEcrSpec, 'registries' | 'awsAccess'>> & {
  readonly logins?: readonly { readonly registries?: readonly string[]; readonly secretRef?: Ref }[];
};

export function credentialProvider(row: StatusRow, resource: Resource): Provider {
  const spec: ProviderSpec = resource.spec;
  const { logins = [], serviceAccounts = [], secretName = row.name } = spec;
  const selection = row.namespace === undefined ? spec : { namespaces: [row.namespace] };
  const selects = namespaceMatcher(selection);
  const named = [...logins, ...(row.logins ?? [])].flatMap(({ registries = [] }) => registries);
  return {
    row,
    secretName,
    registries: [...named, ...ecrHostsOf(spec)].map(registryKeyOf),
    sources: logins.map(({ secretRef }) => secretRef && { namespace: row.namespace, ...secretRef }),
    selection,
    accounts: serviceAccounts,
    accountsIn: (namespace) => (selects(namespace) ? serviceAccounts : undefined),
  };
}

/** With no list it is the identity's own account, which only a role's name gives away. */
function ecrHostsOf({ registries = [], awsAccess }: ProviderSpec): readonly string[] {
  if (!awsAccess || registries.length > 0) return registries;
  const { roleArn, region } = awsAccess;
  return [`${roleArn?.split(':')[4] ?? '*'}.dkr.ecr.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`];
}

export function harborProvider(row: StatusRow, server: HarborServer, context: AssignmentContext): Provider {
  return {
    row,
    secretName: harborSecretName(row.name),
    registries: hostsOf(server.spec),
    sources: [],
    selection: undefined,
    accounts: DEFAULT_ACCOUNTS,
    accountsIn(namespace) {
      const assignment = assign(namespace, context);
      if (assignment.server !== server) return undefined;
      // The server's status names a mistake in the annotations.
      return assignment.is === 'served' ? assignment.accounts : [];
    },
  };
}
