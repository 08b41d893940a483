import { type Login, loginsFor } from '../registry/logins.ts';
import { parseReference } from '../registry/reference.ts';

/** A delivered pull Secret that a pod's account should list. */
export interface AccountSecret {
  readonly name: string;
  readonly logins: readonly Pick<Login, 'registry'>[];
}

/** The Secrets that have a login for one of the images, and that a pod with this list lacks. */
export function missingSecrets(
  images: readonly string[],
  listed: readonly string[],
  secrets: readonly AccountSecret[],
): string[] {
  const unlisted = secrets.filter(({ name }) => !listed.includes(name));
  if (unlisted.length === 0) return [];
  const references = [...new Set(images)].flatMap((image) => parseReference(image) ?? []);
  return unlisted
    .filter(({ logins }) => references.some((reference) => loginsFor(reference, logins).length > 0))
    .map(({ name }) => name);
}
