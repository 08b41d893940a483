import * as z from 'zod';
import { harborSecretName } from '../../api/harbor-syntax.ts';
import { SECRET } from '../../api/resource-type.ts';
import type { BasicAuth } from '../../base/basic-auth.ts';
import { parseJsonAs } from '../../base/json.ts';
import type { ReadClient } from '../../kube/client/client.ts';
import type { RobotOwner } from '../../model/harbor/keyring.ts';
import { decodeData, type Secret } from '../../model/objects.ts';
import { MAX_PASSWORD_LENGTH } from './robot-secrets.ts';

const login = z.object({ username: z.string(), password: z.string().max(MAX_PASSWORD_LENGTH) });
const dockerConfig = z.object({ auths: z.record(z.string(), login) });

/** What a namespace pulls with now. Its tenant can write that, so only Harbor can tell whether it is true. */
export async function deliveredLogins(reader: ReadClient, { server, namespace }: RobotOwner): Promise<BasicAuth[]> {
  if (namespace === undefined) return [];
  const secret = await reader.get<Secret>(SECRET, { namespace, name: harborSecretName(server) });
  return Object.values(parseJsonAs(dockerConfig, decodeData(secret?.data)['.dockerconfigjson'])?.auths ?? {});
}
