import { digestOf } from '../../base/text.ts';
import { type CopyConfig, loginsIn } from '../../registry/copied-logins.ts';
import type { LoginSpec } from './issuer.ts';
import { readSource } from './sources.ts';

/** Copies logins that somebody else keeps in a Secret. They have no expiry, and change when the Secret does. */
export function copiedFromSecret(config: CopyConfig): LoginSpec {
  const { secretRef, registries } = config;
  return {
    secrets: [secretRef],
    scopes: [{ name: registries[0] ?? `Secret ${secretRef.namespace}/${secretRef.name}`, registries }],
    accessDigest: digestOf(secretRef),
    async resolve(sources) {
      const copied = loginsIn(await readSource(secretRef, sources), config);
      return { id: digestOf(copied), copied };
    },
  };
}
