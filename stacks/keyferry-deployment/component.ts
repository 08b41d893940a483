import * as pulumi from '@pulumi/pulumi';
import { fieldOf, type Manifest } from '../../constructs/config.ts';
import { formatPath, InvalidInputError } from '../../constructs/mistakes.ts';
import type { KeyferryProps } from '../../constructs/generated/props.ts';
import { DEFAULT_NAMESPACE } from '../../operator/api/names.ts';
import type { DeepInput } from '../inputs.ts';
import { registerObject, encodingsOf } from './objects.ts';
import { dependenciesOf, markUnknowns, resolveInputs, secretsIn, UNKNOWN } from './resolve-inputs.ts';
import { findRoleConflicts, type OperatorRole, withAwsSettings } from './role.ts';
import { objectsOfStage, type Stage, STAGES } from './stages.ts';
import { findKnownMistakes, synthesizeKnown } from './unknowns.ts';

export interface KeyferryDeploymentArgs {
  /**
   * The operator's AWS role. The pods are set up for its kind of trust, and wait for its policy.
   * @default - none, or the one in `install.aws.roleArn`
   */
  readonly role?: OperatorRole;
  /**
   * The props of the `Keyferry` construct.
   * @default {}
   */
  readonly install?: DeepInput<KeyferryProps>;
  /**
   * Whole manifests of keyferry's kinds.
   * @default []
   */
  readonly resources?: DeepInput<readonly Manifest[]>;
}

/** The arguments once they are plain data, in which a part may be unknown. */
interface ResolvedArgs {
  readonly config: unknown;
  readonly role?: { readonly namespace: unknown; readonly serviceAccount: unknown; readonly awsSettings: object };
}

const AWS_KEY_VARIABLES = ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'];

/** The keyferry operator and its resources: the objects that the constructs synthesize. A cluster has one. */
export class KeyferryDeployment extends pulumi.ComponentResource {
  /** Where the operator runs. It resolves once every object is in place. */
  readonly namespace: pulumi.Output<string>;
  readonly #registration: Promise<{ namespace: pulumi.Output<string> }>;

  constructor(name: string, args: KeyferryDeploymentArgs = {}, options: pulumi.ComponentResourceOptions = {}) {
    throwIfInvalid(markUnknowns(inputsOf(args)) as ResolvedArgs, name);
    // Pulumi would record the arguments as they are, inline keys and all.
    super('keyferry:index:KeyferryDeployment', name, {}, options);
    this.#registration = this.#registerObjects(name, args, options);
    this.namespace = pulumi.output(this.#registration).namespace;
    this.registerOutputs({ namespace: this.namespace });
  }

  /** Whatever depends on this component waits for this, and only then looks for its children. */
  protected override async initialize(): Promise<void> {
    // Called by `super()`, before our fields are set.
    await Promise.resolve();
    await this.#registration;
  }

  async #registerObjects(
    name: string,
    args: KeyferryDeploymentArgs,
    { dependsOn = [] }: pulumi.ComponentResourceOptions,
  ): Promise<{ namespace: pulumi.Output<string> }> {
    const values = (await resolveInputs(inputsOf(args))) as ResolvedArgs;
    throwIfInvalid(values, name);
    const warn = (message: string): void => void pulumi.log.warn(message, this);
    const synthesis = synthesizeKnown(configOf(values), subjectOf(name), warn);
    for (const path of synthesis.leftOut) {
      warn(`${formatPath(path)} is not known yet, so this preview is made without it`);
    }

    const stageDependencies: Partial<Record<Stage, readonly pulumi.Input<pulumi.Resource | pulumi.Resource[]>[]>> = {
      workloads: [dependenciesOf(args.role?.roleArn), ...(args.role?.prerequisites ?? [])],
      resources: [dependenciesOf(args.resources)],
    };
    const operatorSecrets = [...(await secretsIn([args.install, args.role?.roleArn])), ...awsKeysIn(values)];
    const resourceSecrets = await secretsIn(args.resources);
    const objects: pulumi.CustomResource[] = [];
    for (const stage of STAGES) {
      // Pulumi flattens nested lists and outputs here, though its types do not say so.
      const after = [
        dependsOn,
        dependenciesOf(args.install),
        ...(stageDependencies[stage] ?? []),
        ...objects,
      ] as pulumi.Resource[];
      const secrets = stage === 'resources' ? resourceSecrets : operatorSecrets.flatMap(encodingsOf);
      for (const object of objectsOfStage(stage, synthesis)) {
        objects.push(registerObject(name, object, secrets, { parent: this, dependsOn: after }));
      }
    }
    return { namespace: pulumi.all(objects.map(({ urn }) => urn)).apply(() => namespaceOf(values)) };
  }
}

function inputsOf({ role, ...config }: KeyferryDeploymentArgs): ResolvedArgs {
  const awsSettings = role?.trustKind === 'oidc' ? { roleArn: role.roleArn } : { podIdentity: true };
  return { config, role: role && { namespace: role.namespace, serviceAccount: role.serviceAccount, awsSettings } };
}

function throwIfInvalid({ config, role }: ResolvedArgs, name: string): void {
  const conflicts = role ? findRoleConflicts(role, fieldOf(config, 'install')) : [];
  const mistakes = [...findKnownMistakes(config), ...conflicts];
  if (mistakes.length > 0) throw new InvalidInputError(subjectOf(name), mistakes);
}

function configOf({ config, role }: ResolvedArgs): unknown {
  if (!role) return config;
  return { ...(config as object), install: withAwsSettings(fieldOf(config, 'install'), role.awsSettings) };
}

function namespaceOf({ config }: ResolvedArgs): string {
  const install = fieldOf(config, 'install');
  const namespace = fieldOf(install, 'namespace') ?? DEFAULT_NAMESPACE;
  return (install === UNKNOWN || namespace === UNKNOWN ? pulumi.unknown : namespace) as string;
}

function awsKeysIn({ config }: ResolvedArgs): string[] {
  const env = fieldOf(fieldOf(config, 'install'), 'env');
  return AWS_KEY_VARIABLES.map((name) => fieldOf(env, name)).filter((key) => typeof key === 'string');
}

function subjectOf(name: string): string {
  return `KeyferryDeployment "${name}"`;
}
