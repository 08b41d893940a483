import * as pulumi from '@pulumi/pulumi';
import * as z from 'zod';
import { fieldOf, findConfigMistakes } from '../constructs/config.ts';
import { findMistakes, InvalidInputError } from '../constructs/mistakes.ts';
import { type EcrPullRoleArgs, findRoleMistakes } from './ecr-pull-role/index.ts';
import type { KeyferryDeploymentArgs } from './keyferry-deployment/component.ts';
import { findRoleConflicts } from './keyferry-deployment/role.ts';

export interface StackConfig extends Pick<KeyferryDeploymentArgs, 'install' | 'resources'> {
  readonly role: EcrPullRoleArgs | undefined;
}

/** Pulumi's typings leave this out, and its public getters cannot tell whether a value was set with `--secret`. */
const { isConfigSecret } = pulumi.runtime as unknown as { isConfigSecret: (key: string) => boolean };

const setting = z.unknown().optional();
const knownKeys = z.strictObject({ install: setting, resources: setting, role: setting });

/** Reads the keys that Pulumi.yaml describes, or throws all their mistakes together. */
export function readStackConfig(): StackConfig {
  const config = new pulumi.Config();
  const [install, resources] = [config.getObject('install'), config.getObject('resources')];
  const role = withNamespaceOf(install, config.getObject('role'));

  const mistakes = [
    ...findMistakes(knownKeys, keysOf(config)),
    ...findConfigMistakes({ install, resources }),
    ...(role ? findRoleMistakes(role, ['role']) : []),
    ...(role ? findRoleConflicts(role, install) : []),
  ];
  if (mistakes.length > 0) throw new InvalidInputError(`The config of stack "${pulumi.getStack()}"`, mistakes);

  const keepSecret = (key: string, value: unknown): unknown =>
    isConfigSecret(`${config.name}:${key}`) ? pulumi.secret(value) : value;
  return {
    role,
    install: keepSecret('install', install),
    resources: keepSecret('resources', resources),
  } as StackConfig;
}

/** Pulumi.yaml can make a key optional only by a default, so an empty role is no role. */
function withNamespaceOf(install: unknown, role: unknown): object | undefined {
  if (Object.keys(role ?? {}).length === 0) return undefined;
  const namespace = fieldOf(install, 'namespace');
  return { ...(typeof namespace === 'string' && { namespace }), ...(role as object) };
}

function keysOf({ name }: pulumi.Config): Record<string, string> {
  const entries = Object.entries(pulumi.runtime.allConfig()).filter(([key]) => key.startsWith(`${name}:`));
  return Object.fromEntries(entries.map(([key, value]) => [key.slice(name.length + 1), value]));
}
