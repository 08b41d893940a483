import * as pulumi from '@pulumi/pulumi';
import type { Manifest } from '../../constructs/config.ts';
import { InvalidInputError, type Mistake } from '../../constructs/mistakes.ts';
import { DEFAULT_NAMESPACE, OPERATOR_NAME } from '../../operator/api/names.ts';
import { type DeepInput, isPending, resolveKnown } from '../inputs.ts';
import { type AwsAccount, lookUpAccount, registryOf } from './account.ts';
import type { EcrPullRoleArgs } from './args.ts';
import { loadAws } from './aws.ts';
import { addCacheRule, type CachedRegistry, type CacheRewriteOptions, rewriteRuleFor } from './cache.ts';
import { pullPolicy, type TrustKind } from './policies.ts';
import { trustPolicyFor } from './trust.ts';
import { findAccountMismatches, findRoleMistakes } from './validation.ts';

/** An IAM role that can only pull from ECR, and that only one ServiceAccount can assume: the operator's, or a tenant's. */
export class EcrPullRole extends pulumi.ComponentResource {
  readonly roleArn: pulumi.Output<string>;
  readonly roleName: pulumi.Output<string>;
  /** The host of the account's registry in the provider's region, for a login's `registries`. */
  readonly registry: pulumi.Output<string>;
  /** The namespace of the ServiceAccount that it trusts. */
  readonly namespace: string;
  /** That account's name. */
  readonly serviceAccount: string;
  readonly trustKind: TrustKind;
  /** What must exist before a pod starts: the policy, and the Pod Identity association if there is one. */
  readonly prerequisites: pulumi.Resource[];
  /** One for each pull-through cache rule, in their order. */
  readonly cachedRegistries: pulumi.Output<CachedRegistry[]>;
  readonly #caches: { prefix: string; registry: pulumi.Output<CachedRegistry> }[];

  constructor(name: string, args: EcrPullRoleArgs, opts: pulumi.ComponentResourceOptions = {}) {
    throwIfInvalid(name, findRoleMistakes(args));
    const aws = loadAws();
    super('keyferry:index:EcrPullRole', name, {}, opts);

    const { trust, namespace = DEFAULT_NAMESPACE, serviceAccount = OPERATOR_NAME, pullThroughCache = [], tags } = args;
    this.namespace = namespace;
    this.serviceAccount = serviceAccount;
    this.trustKind = trust.oidc ? 'oidc' : 'podIdentity';

    // No policy is written, and no child created, until the outputs among the arguments have passed too.
    const lookedUp = lookUpAccount(this);
    const checked = pulumi.output(checkOnceKnown(name, args, lookedUp));
    const account = checked.apply(() => lookedUp);
    const childOptions = {
      parent: this,
      dependsOn: checked.apply(() => pulumi.output(opts.dependsOn ?? [])).apply(listOf),
    };

    const role = new aws.iam.Role(
      name,
      {
        name: args.roleName,
        description: 'Lets keyferry get pull credentials for Amazon ECR',
        assumeRolePolicy: trustPolicyFor(name, { ...args, namespace, serviceAccount }, account, childOptions),
        permissionsBoundary: args.permissionsBoundary,
        tags,
      },
      childOptions,
    );
    const grants = pulumi.output({
      trustKind: this.trustKind,
      repositories: args.repositories,
      ecrPublic: args.ecrPublic,
      assumeRoles: args.assumeRoles,
      cachePrefixes: pullThroughCache.map(({ prefix }) => prefix),
    });
    const policy = pulumi.all([account, grants]).apply((resolved) => pullPolicy(...resolved));
    this.prerequisites = [new aws.iam.RolePolicy(name, { role: role.name, policy }, childOptions)];

    if (trust.podIdentity) {
      const association = { ...trust.podIdentity, namespace, serviceAccount, roleArn: role.arn, tags };
      this.prerequisites.push(new aws.eks.PodIdentityAssociation(name, association, childOptions));
    }

    this.roleArn = role.arn;
    this.roleName = role.name;
    this.registry = account.apply(registryOf);
    this.#caches = pullThroughCache.map((rule) => ({
      prefix: rule.prefix,
      registry: addCacheRule(name, rule, account, childOptions),
    }));
    this.cachedRegistries = pulumi.all(this.#caches.map(({ registry }) => registry));
    const { roleArn, roleName, registry, cachedRegistries } = this;
    this.registerOutputs({ roleArn, roleName, registry, cachedRegistries });
  }

  /** An ImageRewriteRule for each pull-through cache, for a KeyferryDeployment's `resources`. */
  imageRewriteRules(options: CacheRewriteOptions = {}): DeepInput<Manifest>[] {
    return this.#caches.map(({ prefix, registry }) => rewriteRuleFor(prefix, registry, options));
  }
}

const listOf = (resources: pulumi.Resource | pulumi.Resource[]): pulumi.Resource[] => [resources].flat();

async function checkOnceKnown(name: string, args: EcrPullRoleArgs, account: pulumi.Output<AwsAccount>): Promise<true> {
  const [knownArgs, knownAccount] = await Promise.all([resolveKnown(args), resolveKnown(account)]);
  const mismatches = isPending(knownAccount)
    ? []
    : findAccountMismatches(knownArgs as EcrPullRoleArgs, knownAccount as AwsAccount);
  throwIfInvalid(name, [...findRoleMistakes(knownArgs), ...mismatches]);
  return true;
}

function throwIfInvalid(name: string, mistakes: readonly Mistake[]): void {
  if (mistakes.length > 0) throw new InvalidInputError(`EcrPullRole ${JSON.stringify(name)}`, mistakes);
}
