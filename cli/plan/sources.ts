import pLimit from 'p-limit';
import { SECRET, SERVICE_ACCOUNT } from '../../operator/api/resource-type.ts';
import { type ServiceAccount, viewCachedAccount } from '../../operator/model/accounts.ts';
import { decodeData, keyOf, type Ref, type Secret } from '../../operator/model/objects.ts';
import type { SecretText } from '../../operator/registry/copied-logins.ts';
import { FORBIDDEN } from '../reads.ts';
import type { PlanReader } from './reader.ts';

const READS_IN_FLIGHT = 16;

export interface SourceRefs {
  /** Secrets that logins are copied from, whose registries count. */
  readonly copied: readonly Ref[];
  /** Secrets that need only exist. */
  readonly keys: readonly Ref[];
  readonly accounts: readonly Ref[];
}

/** What logins draw on, by `namespace/name`. What was not read has no entry, and is taken to be sound. */
export interface LoginSources {
  readonly secrets: ReadonlyMap<string, SecretText | 'exists' | 'missing'>;
  readonly accounts: ReadonlyMap<string, 'allowed' | 'unlabelled' | 'missing'>;
}

export async function readSources(reader: PlanReader, all: readonly SourceRefs[]): Promise<LoginSources> {
  const secrets = new Map<string, SecretText | 'exists' | 'missing'>();
  const accounts = new Map<string, 'allowed' | 'unlabelled' | 'missing'>();
  const distinct = (field: keyof SourceRefs): Map<string, Ref> =>
    new Map(all.flatMap((refs) => refs[field]).map((ref) => [keyOf(ref), ref]));
  const copied = distinct('copied');

  async function readSecret([key, ref]: [string, Ref]): Promise<void> {
    const consequence = 'the Secrets that logins read are assumed to be valid, and their registries may not be known';
    const secret = await reader.attempt('get secrets', consequence, (client) =>
      copied.has(key) ? client.get<Secret>(SECRET, ref) : client.getMetadata(SECRET, ref),
    );
    if (secret === undefined) secrets.set(key, 'missing');
    else if (secret !== FORBIDDEN) secrets.set(key, copied.has(key) ? decodeData((secret as Secret).data) : 'exists');
  }
  async function readAccount([key, ref]: [string, Ref]): Promise<void> {
    const consequence = 'the ServiceAccounts that ImagePullSecrets use are assumed to have opted in';
    const account = await reader.attempt('get serviceaccounts', consequence, (client) =>
      client.get<ServiceAccount>(SERVICE_ACCOUNT, ref),
    );
    if (account === undefined) accounts.set(key, 'missing');
    else if (account !== FORBIDDEN)
      accounts.set(key, viewCachedAccount(account).identityUid ? 'allowed' : 'unlabelled');
  }
  const limit = pLimit(READS_IN_FLIGHT);
  await Promise.all([
    limit.map([...new Map([...distinct('keys'), ...copied])], readSecret),
    limit.map([...distinct('accounts')], readAccount),
  ]);
  return { secrets, accounts };
}
