import type { PullCheckSpec, Step } from '../api/diagnostics.ts';
import { LABELS } from '../api/names.ts';
import { SECRET, SERVICE_ACCOUNT } from '../api/resource-type.ts';
import { formatTime } from '../base/text.ts';
import type { DeliveryState } from '../delivery/state.ts';
import type { ReadClient } from '../kube/client/client.ts';
import { type AccountView, type ServiceAccount, viewAccount } from '../model/accounts.ts';
import type { DesiredSecret } from '../model/desired-secret.ts';
import type { NamespaceView } from '../model/namespaces.ts';
import { isSameResource } from '../model/owner.ts';
import { type Login, loginsFor } from '../registry/logins.ts';
import type { Reference } from '../registry/reference.ts';
import type { LoginSource } from '../registry/registries.ts';
import { failed, passed, undetermined } from './steps.ts';

/** What a pod would offer the registry. */
export interface Offer {
  readonly steps: Step[];
  /** keyferry's own, from the master Secrets. */
  readonly logins: readonly Login[];
  /** Whether it would also offer a Secret that we do not read. */
  readonly hasOthers: boolean;
}

export interface SimulatedPod {
  readonly spec: PullCheckSpec;
  readonly namespace: NamespaceView;
  readonly image: Reference;
  /** The Secrets that a rewrite adds. */
  readonly added: readonly string[];
  /** Whether the webhook of `podSecrets` would see it. */
  readonly hasPodSecrets: boolean;
  /** The resources that have logins for the image's registry. */
  readonly loginSources: readonly LoginSource[];
}

/** Far above any real list. Each name that is not ours costs a read. */
const MAX_SECRETS = 64;
const MAX_NAMED_SOURCES = 3;

/** Undefined if the pod could not be created, because its ServiceAccount is missing. */
export async function findOffer(
  state: DeliveryState,
  reader: ReadClient,
  pod: SimulatedPod,
): Promise<Offer | undefined> {
  const { spec, namespace, image, added } = pod;
  const account = await reader.get<ServiceAccount>(SERVICE_ACCOUNT, {
    namespace: namespace.name,
    name: spec.serviceAccount,
  });
  if (!account && !spec.admitted) return undefined;
  const view = account && viewAccount(account);
  const inherited = view?.pullSecrets.flatMap((name) => name || []) ?? [];
  const names = [...new Set([...listOf(spec, inherited), ...added, ...appendedTo(state, pod, view)])];

  const { all, others, missing, unrenewed } = await classifySecrets(state, reader, namespace, names);
  const former = names.filter((name) => state.formerSecret({ namespace: namespace.name, name }));
  const logins = loginsFor(image, all);
  const unlisted =
    logins.length > 0 ? undefined : state.secretsFor(image, namespace).find(({ name }) => !names.includes(name))?.name;
  const steps = [
    passed('serviceAccount', `ServiceAccount ${spec.serviceAccount} lists ${inherited.join(', ') || 'no pull Secret'}`),
    evaluateList(spec, names, unlisted, view),
    ...(names.length > 0 ? [evaluateExistence({ missing, unrenewed }, former)] : []),
    evaluateMatch(image, logins, { all, others }, describeUnserved(state, pod)),
    ...(logins.length > 0 ? [evaluateExpiry(logins)] : []),
  ];
  return { steps, logins, hasOthers: others.length > 0 };
}

function listOf({ imagePullSecrets = [], admitted }: PullCheckSpec, inherited: readonly string[]): readonly string[] {
  return imagePullSecrets.length > 0 || admitted ? imagePullSecrets.map(({ name }) => name) : inherited;
}

/** What `podSecrets` adds to a new pod's list. */
function appendedTo(state: DeliveryState, pod: SimulatedPod, account: AccountView | undefined): string[] {
  const { spec, namespace, image, hasPodSecrets } = pod;
  if (!hasPodSecrets || spec.admitted || !account) return [];
  const wanted = state.desiredOn(account, namespace).map(({ name }) => name);
  return state.secretsFor(image, namespace).flatMap(({ name }) => (wanted.includes(name) ? name : []));
}

/** Returns the logins of those that are ours, the names of others, and the names that no Secret has. */
async function classifySecrets(
  state: DeliveryState,
  reader: ReadClient,
  namespace: NamespaceView,
  names: readonly string[],
): Promise<{ all: Login[]; others: string[]; missing: string[]; unrenewed: DesiredSecret[] }> {
  const found = {
    all: [] as Login[],
    others: names.slice(MAX_SECRETS),
    missing: [] as string[],
    unrenewed: [] as DesiredSecret[],
  };
  const desiredSecrets = state.desiredIn(namespace);
  for (const name of names.slice(0, MAX_SECRETS)) {
    const ref = { namespace: namespace.name, name };
    const desired = desiredSecrets.find((secret) => secret.name === name && secret.attachesTo);
    const { content } = desired ?? state.formerSecret(ref) ?? {};
    if (desired && !content) found.unrenewed.push(desired);
    // A copy that differs from its master may hold anything.
    if (content && (await state.secrets.holds(ref, content))) found.all.push(...content.logins);
    else if (await reader.getMetadata(SECRET, ref)) found.others.push(name);
    else found.missing.push(name);
  }
  return found;
}

function evaluateList(
  spec: PullCheckSpec,
  names: readonly string[],
  unlisted: string | undefined,
  account: AccountView | undefined,
): Step {
  const inherited = account?.pullSecrets ?? [];
  const has = `the pod gets ${names.join(', ') || 'no pull Secret'}`;
  if (unlisted === undefined) return passed('pullSecrets', has);
  const lacks = `${has}, and not ${unlisted}, which has credentials for this registry`;
  if (account?.isOptedOut && !inherited.includes(unlisted))
    return failed(
      'pullSecrets',
      'AccountOptedOut',
      `${lacks}; remove the label ${LABELS.attach} from ServiceAccount ${spec.serviceAccount}, or list it in the pod`,
    );
  if (!inherited.includes(unlisted)) {
    return failed(
      'pullSecrets',
      'AccountNotSelected',
      `${lacks}; add ${spec.serviceAccount} to the resource's serviceAccounts, or list it in the pod`,
    );
  }
  if (!spec.admitted)
    return failed(
      'pullSecrets',
      'OwnPullSecrets',
      `${lacks}; a pod's own imagePullSecrets override its ServiceAccount's, so add it there, or turn on features.podSecrets`,
    );
  // A name that the account does not list may be one that it listed then, or the template's own.
  const isOlder = names.every((name) => inherited.includes(name));
  const remedy = isOlder
    ? 'the pod was created before that was attached to its ServiceAccount, so recreate it'
    : `a pod's list is fixed, so recreate the pod, with ${unlisted} in its template if that has a list of its own`;
  return failed('pullSecrets', isOlder ? 'PodOlderThanEntry' : 'OwnPullSecrets', `${lacks}; ${remedy}`);
}

/** Names the resources that have logins for the registry, if none of them serves the namespace. */
function describeUnserved(state: DeliveryState, { namespace, image, loginSources }: SimulatedPod): string | undefined {
  const claims = state.findClaims(namespace);
  const isServed = loginSources.some((source) => claims.some(({ owner }) => isSameResource(source, owner)));
  if (loginSources.length === 0 || isServed) return undefined;
  const names = loginSources.slice(0, MAX_NAMED_SOURCES).map(({ kind, name }) => `${kind} ${name}`);
  const subject = names.length === 1 ? `${names.join()} has` : `each of ${names.join(', ')} has`;
  return `${subject} credentials for ${image.host}, but does not select namespace ${namespace.name}; ask an administrator to select it`;
}

function evaluateExistence(
  { missing, unrenewed }: { missing: readonly string[]; unrenewed: readonly DesiredSecret[] },
  former: readonly string[],
): Step {
  const causes = unrenewed.map(({ name, owner }) => `${owner.kind} ${owner.name} has no valid credentials for ${name}`);
  const notes = former.map(
    (name) => `; ${name} is a former name, kept until no pod lists it, so recreate the pod with the new one`,
  );
  if (missing.length === 0 && causes.length > 0)
    return failed(
      'secrets',
      'CredentialNotReady',
      `${causes.join(', ')}, so the existing Secret is not renewed; keyferry status says why`,
    );
  if (missing.length === 0) return passed('secrets', `each of them exists${notes.join('')}`);
  return failed(
    'secrets',
    causes.length > 0 ? 'CredentialNotReady' : 'SecretMissing',
    `this namespace has no ${missing.join(', ')}; ${causes.length > 0 ? `${causes.join(', ')}, so` : 'if keyferry should deliver it,'} see keyferry status`,
  );
}

function evaluateMatch(
  { host }: Reference,
  logins: readonly Login[],
  { all, others }: { all: readonly Login[]; others: readonly string[] },
  unserved: string | undefined,
): Step {
  if (logins.length > 0)
    return passed(
      'match',
      `kubelet uses keyferry's credentials for ${logins.map(({ registry }) => registry).join(', then ')}`,
    );
  const known =
    all.length > 0
      ? `keyferry's credentials are for ${all.map(({ registry }) => registry).join(', ')}`
      : 'the pod has no credentials from keyferry';
  if (others.length > 0)
    return undetermined(
      'match',
      'SecretNotRead',
      `${known}, and keyferry does not read ${others.join(', ')}; check whether that covers ${host}${unserved ? `. Or else: ${unserved}` : ''}`,
    );
  return failed(
    'match',
    unserved ? 'NamespaceNotSelected' : 'NoLogin',
    `${known}, so it pulls from ${host} anonymously; ${unserved ?? 'for a private image, host, port and path must match an entry in the Secret exactly'}`,
  );
}

function evaluateExpiry(logins: readonly Login[]): Step {
  const latest = Math.max(...logins.map(({ expiresAt = Infinity }) => expiresAt));
  if (latest === Infinity) return passed('expiry', 'the credentials have no known expiry');
  if (latest > Date.now()) return passed('expiry', `the credentials are valid until ${formatTime(latest)}`);
  return failed(
    'expiry',
    'LoginExpired',
    `the credentials expired at ${formatTime(latest)}; keyferry status says why they were not renewed`,
  );
}
