import { needsPerson } from '../../base/errors.ts';
import type { SecretName, SecretText } from '../../registry/copied-logins.ts';
import type { IdentitySources } from './issuer.ts';

export async function readSource(ref: SecretName, { readSecret }: IdentitySources): Promise<SecretText> {
  const text = await readSecret(ref);
  if (!text) throw needsPerson(`read Secret ${ref.namespace}/${ref.name}`, 'it does not exist', 'SourceMissing');
  return text;
}
