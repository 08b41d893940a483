import { type CopiedLogins, type CopyConfig, loginsIn } from '../../registry/copied-logins.ts';
import type { Issuer } from './issuer.ts';
import { readSource } from './sources.ts';

/** Copies logins that somebody else keeps in a Secret. They have no expiry, and change when the Secret does. */
export const secretRef: Issuer<CopyConfig, CopiedLogins> = {
  secretsOf: (config) => [config.secretRef],
  scopesOf: ({ secretRef: { namespace, name }, registries }) => [
    { name: registries[0] ?? `Secret ${namespace}/${name}`, registries },
  ],
  accessOf: (config) => config.secretRef,
  identityOf: async (config, sources) => loginsIn(await readSource(config.secretRef, sources), config),
  routeOf: () => '',
  issue: ({ identity }) => Promise.resolve(identity),
};
