import { SECRET } from '../api/resource-type.ts';
import { References } from '../kube/cache/references.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { isLabelledCopy } from '../model/copies.ts';
import { decodeData, type Secret } from '../model/objects.ts';
import { isDeliveredHere } from '../model/owner.ts';
import type { SecretName, SecretText } from './issuers/issuer.ts';
import { sourceInvalid } from './issuers/sources.ts';

/** Far above any key or password. The Secret may be in a tenant's namespace, and hold a megabyte. */
const MAX_SECRET_KIB = 128;

/** The Secrets that resources take keys and logins from. */
export class SourceSecrets {
  /** A string says why the Secret cannot be a source. */
  readonly #references: References<Secret, SecretText | string>;

  constructor(runtime: Runtime, onChange: (user: string) => void) {
    this.#references = new References(runtime, { type: SECRET, valueOf: textOf, onChange });
  }

  track(user: string, secrets: readonly SecretName[]): void {
    this.#references.track(user, secrets);
  }

  async read(secret: SecretName): Promise<SecretText | undefined> {
    const { value } = (await this.#references.read(secret)) ?? {};
    if (typeof value === 'string') throw sourceInvalid(secret, value);
    return value;
  }
}

function textOf({ metadata, data = {} }: Secret): SecretText | string {
  if (isLabelledCopy(metadata) && isDeliveredHere(metadata))
    return 'it is a copy that keyferry delivered, and those are never read back; name the original';
  return JSON.stringify(data).length > MAX_SECRET_KIB * 1024
    ? `it is larger than ${MAX_SECRET_KIB} KiB`
    : decodeData(data);
}
