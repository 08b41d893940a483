import { SECRET } from '../api/resource-type.ts';
import { References } from '../kube/cache/references.ts';
import type { ReadClient } from '../kube/client/client.ts';
import type { Runtime } from '../kube/controller/runtime.ts';
import { isLabelledCopy } from '../model/copies.ts';
import { decodeData, type Secret } from '../model/objects.ts';
import { isDeliveredHere } from '../model/owner.ts';
import type { SecretName, SecretText } from '../registry/copied-logins.ts';
import { sourceInvalid } from '../registry/copied-logins.ts';

/** Far above any key or password. The Secret may be in a tenant's namespace, and hold a megabyte. */
const MAX_SECRET_KIB = 128;

/** Room for any usual login. A larger Secret is read again whenever it is needed. */
const MAX_KEPT_BYTES = 4096;
const NOT_KEPT = null;

/** The Secrets that resources take keys and logins from. */
export class SourceSecrets {
  readonly #reader: ReadClient;
  /** A string says why the Secret cannot be a source. */
  readonly #references: References<Secret, SecretText | string | typeof NOT_KEPT>;

  constructor(runtime: Runtime, onChange: (user: string) => void) {
    this.#reader = runtime.reader;
    this.#references = new References(runtime, {
      type: SECRET,
      valueOf: (secret) => {
        const text = textOf(secret);
        return JSON.stringify(text).length > MAX_KEPT_BYTES ? NOT_KEPT : text;
      },
      onChange,
    });
  }

  track(user: string, secrets: readonly SecretName[]): void {
    this.#references.track(user, secrets);
  }

  async read(ref: SecretName): Promise<SecretText | undefined> {
    const { value } = (await this.#references.read(ref)) ?? {};
    const text =
      value === NOT_KEPT ? await this.#reader.get<Secret>(SECRET, ref).then((live) => live && textOf(live)) : value;
    if (typeof text === 'string') throw sourceInvalid(ref, text);
    return text;
  }
}

function textOf({ metadata, data = {} }: Secret): SecretText | string {
  if (isLabelledCopy(metadata) && isDeliveredHere(metadata))
    return 'it is a copy that keyferry delivered, and those are never read back; name the original';
  return JSON.stringify(data).length > MAX_SECRET_KIB * 1024
    ? `it is larger than ${MAX_SECRET_KIB} KiB`
    : decodeData(data);
}
