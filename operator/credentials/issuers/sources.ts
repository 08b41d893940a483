import { needsPerson, type OperatorError } from '../../base/errors.ts';
import type { IdentitySources, SecretName, SecretText } from './issuer.ts';

export const SOURCE_INVALID = 'SourceInvalid';

export async function readSource(ref: SecretName, { readSecret }: IdentitySources): Promise<SecretText> {
  const text = await readSecret(ref);
  if (!text) throw needsPerson(`read Secret ${ref.namespace}/${ref.name}`, 'it does not exist', 'SourceMissing');
  return text;
}

export function sourceInvalid({ namespace, name }: SecretName, cause: string): OperatorError {
  return needsPerson(`read Secret ${namespace}/${name}`, cause, SOURCE_INVALID);
}
