import pLimit from 'p-limit';
import * as z from 'zod';
import { PULL_CREDENTIAL, pullCredentialStatus, type PullCredentialStatus } from '../api/diagnostics.ts';
import { compareText, formatTime } from '../base/text.ts';
import type { DeliveryState } from '../delivery/state.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import type { ListedResource, ServedObject } from '../serving/served-resource.ts';

const NAMES_PER_CELL = 3;
/** For copies that this replica has not compared with their masters yet. */
const READS_IN_FLIGHT = 16;

interface PullCredential extends ServedObject {
  readonly status: PullCredentialStatus;
}

/** One object for each delivered Secret. With no feature that delivers any, there is no state and the list is empty. */
export function pullCredentials(state: DeliveryState | undefined): ListedResource<PullCredential> {
  return {
    type: PULL_CREDENTIAL,
    description: 'A Secret that keyferry delivered to this namespace, under the same name. Computed on request.',
    fields: z.object({ status: pullCredentialStatus }),
    columns: [
      {
        name: 'Source',
        description: 'The resource that delivers it.',
        cell: ({ status: { source } }) => `${source.kind}/${source.name}`,
      },
      { name: 'Registries', description: 'Where it logs in.', cell: ({ status }) => abridge(status.registries) },
      {
        name: 'Expires',
        description: 'When it stops working.',
        cell: ({ status }) => status.expiresAt ?? (status.current ? '<none>' : '<unknown>'),
      },
      {
        name: 'Accounts',
        description: 'The ServiceAccounts that list it.',
        cell: ({ status }) => abridge(status.serviceAccounts),
      },
    ],
    async list(name) {
      if (!state) return [];
      const namespaces = name === undefined ? state.namespaces.all() : [state.namespaces.get({ name }) ?? []].flat();
      const delivered = namespaces.toSorted(byName).flatMap((namespace) =>
        state
          .desiredIn(namespace)
          .sort(byName)
          .map((secret) => ({ namespace, secret })),
      );
      const described = await pLimit(READS_IN_FLIGHT).map(delivered, ({ namespace, secret }) =>
        describe(state, namespace.name, secret),
      );
      return described.filter((credential) => credential !== undefined);
    },
  };
}

/** What a credential is comes from its master. A copy, which a tenant can write, only shows that it arrived. */
async function describe(
  state: DeliveryState,
  namespace: string,
  { name, owner, content }: DesiredSecret,
): Promise<PullCredential | undefined> {
  const copy = state.secrets.cache.get({ namespace, name });
  if (copy?.is !== 'copy') return undefined;
  const current = content !== undefined && (await state.secrets.holds(copy, content));
  const accounts = state.accounts.inNamespace(namespace).filter(({ pullSecrets }) => pullSecrets.includes(name));
  const status = {
    source: { kind: owner.kind, name: owner.name },
    registries: content?.logins.map(({ registry }) => registry) ?? [],
    current,
    expiresAt: current && content.expiresAt !== undefined ? formatTime(content.expiresAt) : undefined,
    serviceAccounts: accounts.sort(byName).map((account) => account.name),
  };
  return { metadata: { namespace, name, creationTimestamp: copy.creationTimestamp }, status };
}

function byName(a: { readonly name: string }, b: { readonly name: string }): number {
  return compareText(a.name, b.name);
}

function abridge(names: readonly string[]): string {
  const more = names.length - NAMES_PER_CELL;
  return (names.slice(0, NAMES_PER_CELL).join(',') || '<none>') + (more > 0 ? ` + ${more} more` : '');
}
