import { DOCKER_HUB, registryKeyOf } from '../../operator/api/registry-hosts.ts';
import { SECRET, SERVICE_ACCOUNT } from '../../operator/api/resource-type.ts';
import type { Failure } from '../../operator/api/status.ts';
import type { AccountView } from '../../operator/model/accounts.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import { isSameResource } from '../../operator/model/owner.ts';
import { sharedGlobMatcher } from '../../operator/model/selectors.ts';
import { parseReference, type Reference } from '../../operator/registry/reference.ts';
import type { OperatorState } from '../status/rows.ts';
import type { FailedPull } from './failing-pods.ts';
import { faultOf, isBareBackOff, type KubeletFault } from './kubelet-errors.ts';
import type { Provider } from './providers.ts';
import { coversImage, type SecretSummary } from './secrets.ts';

/** kubelet tries a pull again after this long at most. */
export const MAX_BACK_OFF_MS = 300_000;

/** What the cluster shows about one failed pull. */
export interface PullFacts {
  readonly pull: FailedPull;
  readonly namespace: NamespaceView | undefined;
  readonly account: AccountView | undefined;
  /** The namespace's pull Secrets, and what became of the other names that pods list. An absent name is unseen. */
  readonly secrets: ReadonlyMap<string, SecretSummary>;
  readonly providers: readonly Provider[];
  readonly unseen: ReadonlySet<string>;
  readonly operator: OperatorState;
  readonly now: number;
}

export type PullCause =
  | { readonly reason: Exclude<KubeletFault, 'Refused' | 'SecretMalformed'> | 'NoLogin' | 'Unexplained' }
  | { readonly reason: SecretReason; readonly secret: SecretSummary; readonly provider?: Provider | undefined }
  | { readonly reason: 'NamespaceNotSelected' | 'CredentialNotReady'; readonly provider: Provider };

type SecretReason =
  | `Secret${'Malformed' | 'Missing' | 'WrongType' | 'NotListed'}`
  | `Login${'Expired' | 'Refused'}`
  | `Account${'OptedOut' | 'NotSelected'}`
  | 'OwnPullSecrets'
  | 'PodOlderThanEntry';

/** kubelet's error says what happened. Only for a refusal does the cluster have to say why. */
export function diagnose(facts: PullFacts): PullCause {
  const { pull } = facts;
  const [fault, image] = [faultOf(pull.error), parseReference(pull.image)];
  if (!image) return { reason: 'InvalidImageName' };
  if (fault && fault !== 'Refused' && fault !== 'SecretMalformed') return { reason: fault };
  const malformed = listedBy(facts).find(({ is }) => is === 'malformed');
  if (malformed) return { reason: 'SecretMalformed', secret: malformed };
  if (fault === 'Refused') return explainRefusal(facts, image);
  // With kubelet's error lost, only a fault that shows by itself is named.
  const guess = isBareBackOff(pull.error) ? explainRefusal(facts, image) : undefined;
  return guess && !['NoLogin', 'LoginRefused', 'ImageNotFound'].includes(guess.reason) ? guess : UNEXPLAINED;
}

const UNEXPLAINED = { reason: 'Unexplained' } as const;

function listedBy({ pull, secrets }: PullFacts): SecretSummary[] {
  return pull.pullSecrets.flatMap((name) => secrets.get(name) ?? []);
}

function explainRefusal(facts: PullFacts, image: Reference): PullCause {
  const { pull, secrets, account } = facts;
  const fitting = [...secrets.values()].filter((secret) => secret.is === 'usable' && coversImage(secret, image));
  const offered = fitting.filter(({ name }) => pull.pullSecrets.includes(name));
  const unlisted = fitting.filter((secret) => !offered.includes(secret));

  const ours = offered.find(({ source }) => source);
  if (ours) return judgeLogin(facts, ours, image);
  const meant =
    unlisted.find(({ name }) => account?.pullSecrets.includes(name)) ?? unlisted.find(({ source }) => source);
  if (meant) return explainUnlisted(facts, meant);
  if (offered[0]) return { reason: 'LoginRefused', secret: offered[0] };
  // Docker Hub refuses a name that it does not have, and none of its official images is private.
  if (image.host === DOCKER_HUB && image.path.startsWith('library/')) return { reason: 'ImageNotFound' };
  return explainNoLogin(facts, image, unlisted[0]);
}

function judgeLogin(facts: PullFacts, secret: SecretSummary, image: Reference): PullCause {
  const provider = providerOf(facts, secret);
  const login = provider?.row.logins?.[loginIndexOf(provider, image)];
  // The Secret's expiry is that of its first login, which may be another registry's.
  const expiresAt = login && secret.registries.length > login.registries.length ? login.expiresAt : secret.expiresAt;
  if (Date.parse(expiresAt ?? '') <= facts.now) return { reason: 'LoginExpired', secret, provider };
  if (provider && providerFailureOf(provider, facts.pull.namespace, image))
    return { reason: 'CredentialNotReady', provider };
  return { reason: 'LoginRefused', secret, provider };
}

/** The namespace has a Secret for this image, and the pod does not list it. */
function explainUnlisted(facts: PullFacts, secret: SecretSummary): PullCause {
  const { account, namespace, unseen } = facts;
  const provider = providerOf(facts, secret);
  if (hasOwnList(facts)) return { reason: 'OwnPullSecrets', secret };
  if (unseen.has(SERVICE_ACCOUNT.kind)) return UNEXPLAINED;
  if (account?.pullSecrets.includes(secret.name)) return { reason: 'PodOlderThanEntry', secret };
  if (account?.isOptedOut) return { reason: 'AccountOptedOut', secret, provider };
  if (provider && namespace && attaches(provider, facts)) return { reason: 'CredentialNotReady', provider };
  return { reason: 'AccountNotSelected', secret, provider };
}

function explainNoLogin(facts: PullFacts, image: Reference, spare: SecretSummary | undefined): PullCause {
  const { pull, namespace, secrets } = facts;
  const listed = listedBy(facts);
  const able = facts.providers.filter((provider) => namespace && coversImage(provider, image));
  const serving = able.filter((provider) => namespace && provider.accountsIn(namespace));
  const failing = serving.find(
    (provider) => providerFailureOf(provider, pull.namespace, image) ?? !secrets.get(provider.secretName)?.source,
  );
  if (failing) return { reason: 'CredentialNotReady', provider: failing };
  if (listed.length < pull.pullSecrets.length) return UNEXPLAINED;

  const others = able.filter((provider) => !serving.includes(provider));
  const expected = others.find(({ secretName }) => pull.pullSecrets.includes(secretName));
  if (expected) return { reason: 'NamespaceNotSelected', provider: expected };
  if (spare) return { reason: 'SecretNotListed', secret: spare };
  if (others[0]) return { reason: 'NamespaceNotSelected', provider: others[0] };
  // One that keyferry has yet to deliver is for another registry.
  const theirs = listed.filter(({ name }) => !facts.providers.some(({ secretName }) => secretName === name));
  const broken = theirs.find(({ is }) => is === 'wrongType') ?? theirs.find(({ is }) => is === 'missing');
  if (broken) return { reason: broken.is === 'missing' ? 'SecretMissing' : 'SecretWrongType', secret: broken };
  return hasUnreadEntry(facts) ? UNEXPLAINED : { reason: 'NoLogin' };
}

function hasUnreadEntry({ account, secrets, unseen }: PullFacts): boolean {
  return unseen.has(SECRET.kind) && (account?.pullSecrets.some((name = '') => !secrets.has(name)) ?? true);
}

function providerOf({ providers }: PullFacts, { source }: SecretSummary): Provider | undefined {
  return providers.find(({ row }) => isSameResource(row, source));
}

export function hasOwnList({ pull, account }: PullFacts): boolean {
  if (pull.pullSecrets.length === 0) return false;
  return pull.hasOwnList ?? !pull.pullSecrets.every((name) => account?.pullSecrets.includes(name));
}

export function attaches(provider: Provider, { namespace, pull }: PullFacts): boolean {
  return sharedGlobMatcher((namespace && provider.accountsIn(namespace)) ?? [])(pull.account);
}

/** Which of a resource's logins is for this image, or -1. */
export function loginIndexOf({ row }: Provider, image: Reference): number {
  return (row.logins ?? []).findIndex((login) =>
    coversImage({ registries: login.registries.map(registryKeyOf) }, image),
  );
}

/** What keeps a resource from serving this image here. Another namespace's or login's fault does not. */
export function providerFailureOf(
  provider: Provider,
  namespace: string,
  image: Reference,
): Pick<Failure, 'reason' | 'message'> | undefined {
  const { row } = provider;
  const login = row.logins?.[loginIndexOf(provider, image)];
  if (row.ready === 'True') return undefined;
  if (row.ready === 'Unknown') return row;
  if (login?.ready === false) return { reason: row.reason, message: login.message };
  const here = row.failures.find(({ target }) => target === namespace);
  return here ?? (login || row.failingTargets > 0 ? undefined : row);
}

/** Whether kubelet's error is from before the Secret's last change. */
export function isOutdated({ pull, now }: PullFacts, { changedAt = 0 }: SecretSummary): boolean {
  return changedAt > (pull.failedAt ?? Infinity) && changedAt > now - MAX_BACK_OFF_MS;
}
