import type * as pulumi from '@pulumi/pulumi';
import { fieldOf } from '../../constructs/config.ts';
import type { Mistake } from '../../constructs/mistakes.ts';
import { DEFAULT_NAMESPACE, OPERATOR_NAME } from '../../operator/api/names.ts';

/** What the operator needs to know of its role. An `EcrPullRole` is one. */
export interface OperatorRole {
  readonly roleArn: pulumi.Input<string>;
  /** The namespace whose ServiceAccount the role trusts. */
  readonly namespace: pulumi.Input<string>;
  /** That account's name, which must be the operator's. */
  readonly serviceAccount?: string;
  readonly trustKind: 'oidc' | 'podIdentity';
  /** What must exist before the role is of any use. */
  readonly prerequisites: readonly pulumi.Resource[];
}

/** Where a role and the settings, neither of them checked yet, disagree. */
export function findRoleConflicts(role: unknown, install: unknown): Mistake[] {
  const [roleNamespace, account = OPERATOR_NAME] = [fieldOf(role, 'namespace'), fieldOf(role, 'serviceAccount')];
  if (account !== OPERATOR_NAME) {
    const message =
      "must be left out of the operator's role; a tenant's role goes into an ImagePullSecret's aws.roleArn";
    return [{ path: ['role', 'serviceAccount'], message }];
  }
  const mistakes: Mistake[] = [];
  if (fieldOf(fieldOf(install, 'aws'), 'roleArn') !== undefined) {
    mistakes.push({ path: ['install', 'aws', 'roleArn'], message: 'must be left out when role is given' });
  }
  const namespace = isRecord(install ?? {}) && (fieldOf(install, 'namespace') ?? DEFAULT_NAMESPACE);
  if (typeof namespace === 'string' && typeof roleNamespace === 'string' && namespace !== roleNamespace) {
    mistakes.push({
      path: ['role', 'namespace'],
      message: `must be the same as install.namespace (${DEFAULT_NAMESPACE} by default), or the role will not trust the operator`,
    });
  }
  return mistakes;
}

/** The settings, with these fields added under `aws`. */
export function withAwsSettings(install: unknown, added: object): unknown {
  const [settings, aws] = [install ?? {}, fieldOf(install, 'aws') ?? {}];
  // Either may be unknown as a whole, and then stays unknown.
  return isRecord(settings) && isRecord(aws) ? { ...settings, aws: { ...aws, ...added } } : install;
}

function isRecord(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
