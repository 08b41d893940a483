// What delivery would do to each Secret. The operator decides that one cache event at a time, in operator/delivery.
import { HARBOR_SERVER_CONFIGURATION } from '../../operator/api/harbor.ts';
import { isUnclaimed, overrules } from '../../operator/model/desired-secret.ts';
import { isSameResource, type Owner } from '../../operator/model/owner.ts';
import type { SecretClaim } from './claims.ts';
import type { Lookups } from './lookups.ts';
import type { HeldSecret, HeldSecrets, RunningPod } from './observed.ts';
import type { PlannedSecret } from './report.ts';
import { nameOfOwner, NOT_CREATED, refOfOwner } from './resources.ts';
import type { NamespaceClaims } from './scenario.ts';
import { serves } from './settings.ts';

type SecretOutcome = Pick<PlannedSecret, 'action' | 'note'>;

/** One namespace, on the way from one scenario to the next. */
export interface Transition {
  readonly before: NamespaceClaims;
  readonly after: NamespaceClaims;
  readonly secrets: HeldSecrets;
  readonly pods: readonly RunningPod[];
  readonly lookups: Lookups;
}

export interface SecretsForecast {
  readonly changes: PlannedSecret[];
  /** What the namespace has afterwards. */
  readonly secrets: HeldSecrets;
}

export function copyFor({ owner, attachesTo }: SecretClaim, held?: HeldSecret): HeldSecret {
  return { is: 'copy', owner, isAdopted: held?.is === 'foreign' || held?.isAdopted === true, isForArgo: !attachesTo };
}

export async function foreseeSecrets(transition: Transition): Promise<SecretsForecast> {
  const { namespace, claims } = transition.after;
  const secrets = new Map(transition.secrets);
  const changes: PlannedSecret[] = [];
  const record = (name: string, owner: Owner, outcome: SecretOutcome): number =>
    changes.push({ ...outcome, namespace: namespace.name, name, resource: nameOfOwner(owner, namespace.name) });

  for (const claim of claims) {
    const winner = claims.find(({ name }) => name === claim.name) ?? claim;
    const outcome = claim === winner ? await deliver(claim, transition) : contested(claim, winner, namespace.name);
    if (outcome) record(claim.name, claim.owner, outcome);
    if (outcome && outcome.action !== 'skip') secrets.set(claim.name, copyFor(claim, secrets.get(claim.name)));
  }
  // Afterwards, since a former name stays until its successor is written.
  for (const [name, held] of transition.secrets) {
    const { owner } = held;
    const outcome =
      owner &&
      isUnwanted(name, held, transition.after) &&
      (await remove({ ...held, name, owner }, secrets, transition));
    if (!outcome) continue;
    record(name, owner, outcome);
    if (outcome.action === 'delete') secrets.delete(name);
    if (outcome.action === 'release') secrets.set(name, { ...held, is: 'foreign', owner: undefined });
  }
  return { changes, secrets };
}

function contested(claim: SecretClaim, winner: SecretClaim, namespace: string): SecretOutcome {
  const areBothNew = claim.since === NOT_CREATED && winner.since === NOT_CREATED && !claim.owner.namespace;
  const proviso = areBothNew ? ', unless that is created a second later' : '';
  return { action: 'skip', note: `the name goes to ${nameOfOwner(winner.owner, namespace)}${proviso}` };
}

async function deliver(claim: SecretClaim, transition: Transition): Promise<SecretOutcome | undefined> {
  const { after, secrets, lookups } = transition;
  const [held, namespace] = [secrets.get(claim.name), after.namespace.name];
  const isOwn = held?.is === 'copy' && isSameResource(claim.owner, held.owner);
  const obstacle = obstacleTo(claim, held, transition);
  if (obstacle !== undefined || !claim.content) return isOwn ? undefined : { action: 'skip', note: obstacle };
  if (!held) return { action: 'create' };
  if (held.is === 'foreign') {
    const { refusal, proviso } = await lookups.adoptionOf(claim, claim.content, namespace);
    return refusal
      ? { action: 'skip', note: `the existing Secret cannot be adopted: ${refusal}` }
      : { action: 'adopt', note: proviso };
  }
  const notes = describeLogins(claimBehind(claim.name, transition), claim);
  if (isOwn) return notes.length > 0 ? { action: 'update', note: notes.join('; ') } : undefined;
  const from = held.owner ? [`it was for ${nameOfOwner(held.owner, namespace)}`] : [];
  return { action: 'takeOver', note: [...from, ...notes].join('; ') || undefined };
}

function obstacleTo(
  claim: SecretClaim,
  held: HeldSecret | undefined,
  { after, lookups }: Transition,
): string | undefined {
  const namespace = after.namespace.name;
  if (held?.is === 'foreign' && !claim.adopts) return "a Secret that is not keyferry's has the name";
  const holder = held?.owner && !overrules(claim.owner, refOfOwner(held.owner, namespace)) ? held.owner : undefined;
  const suspended = [claim.owner, holder].find((owner) => owner && isSuspended(owner, after));
  if (suspended) return `${nameOfOwner(suspended, namespace)} is suspended`;
  if (holder && !isSameResource(claim.owner, holder) && !lookups.isVisible(holder, namespace))
    return `${nameOfOwner(holder, namespace)} has the name, and you may not see whether it would keep it`;
  return claim.content ? undefined : `there is no login to write: ${claim.obstacle}`;
}

/** What the copy of this name was written for, also under a former name. */
export function claimBehind(name: string, { before, secrets }: Transition): SecretClaim | undefined {
  const own = before.claims.filter(({ owner }) => isSameResource(owner, secrets.get(name)?.owner));
  return own.find((claim) => claim.name === name) ?? own.find(({ attachesTo }) => attachesTo);
}

/** The registries of one claim that the other lacks. None if either's are not known. */
export function registriesOnlyIn(one: SecretClaim | undefined, other: SecretClaim | undefined): string[] {
  return one?.registries?.filter((registry) => other?.registries?.includes(registry) === false) ?? [];
}

function describeLogins(before: SecretClaim | undefined, after: SecretClaim): string[] {
  const [lost, gained] = [registriesOnlyIn(before, after), registriesOnlyIn(after, before)];
  const hasMoved = before !== undefined && before.ownEcrRegion !== after.ownEcrRegion;
  return [
    ...(lost.length > 0 ? [`it loses ${lost.join(', ')}`] : []),
    ...(gained.length > 0 ? [`it gains ${gained.join(', ')}`] : []),
    ...(hasMoved ? ['its registries may change, as only AWS can tell'] : []),
  ];
}

function isUnwanted(name: string, { is, owner }: HeldSecret, wanted: NamespaceClaims): boolean {
  const rivals = wanted.claims.filter((claim) => claim.name === name);
  return is === 'copy' && isUnclaimed(owner, rivals, (rival) => isSuspended(rival, wanted));
}

function isSuspended(owner: Owner, { scenario, namespace }: NamespaceClaims): boolean {
  return scenario.resources.get(nameOfOwner(owner, namespace.name))?.spec.suspend ?? false;
}

type UnwantedCopy = HeldSecret & { readonly name: string; readonly owner: Owner };

async function remove(
  copy: UnwantedCopy,
  written: HeldSecrets,
  transition: Transition,
): Promise<SecretOutcome | undefined> {
  const { before, after, lookups } = transition;
  const name = nameOfOwner(copy.owner, after.namespace.name);
  const [previous, resource] = [before.scenario.resources.get(name), after.scenario.resources.get(name)];
  if (!previous && !resource) return undefined;
  if (!serves(after.scenario.settings, copy.owner)) return { action: 'keep', note: 'its feature is off' };
  if (resource?.spec.suspend) return { action: 'keep', note: 'its resource is suspended' };
  const isFormer = resource !== undefined && hasFormerName(copy, after);
  if (isFormer && (await isStillNeeded(copy, written, transition))) return { action: 'retire' };
  if (!(await lookups.isFromThisInstall(copy.owner))) return { action: 'keep', note: 'an earlier install wrote it' };
  if (!resource) return afterDeletion(copy, transition);
  if (mayBeClaimedAgain(copy, after)) return undefined;
  return isFormer && copy.isAdopted ? { action: 'release', note: 'it was adopted' } : { action: 'delete' };
}

function afterDeletion({ owner, isAdopted }: UnwantedCopy, { before }: Transition): SecretOutcome {
  const resource = before.scenario.resources.get(nameOfOwner(owner, before.namespace.name));
  const { deletionPolicy, suspend } = resource?.type.scope === 'Cluster' ? resource.spec : {};
  if (deletionPolicy === 'Retain') return { action: 'release', note: 'deletionPolicy is Retain' };
  if (suspend) return { action: 'keep', note: 'its resource is suspended' };
  return isAdopted ? { action: 'release', note: 'it was adopted' } : { action: 'delete' };
}

/** Whether the resource cannot tell which Secrets for Argo CD it wants here. */
function mayBeClaimedAgain({ owner, isForArgo }: UnwantedCopy, { scenario, namespace }: NamespaceClaims): boolean {
  const resource = nameOfOwner(owner, namespace.name);
  const { targets, logins = [], pullSecret } = scenario.credentials.get(resource) ?? {};
  const isUnknown = logins.some(
    ({ registries, hasToken }) => registries.length === 0 && !(hasToken && pullSecret?.ownEcrRegion),
  );
  return isForArgo && targets?.argoCD?.namespace === namespace.name && isUnknown;
}

function successorOf({ owner }: UnwantedCopy, { claims }: NamespaceClaims): SecretClaim | undefined {
  return claims.find((claim) => claim.attachesTo && isSameResource(claim.owner, owner));
}

function hasFormerName(copy: UnwantedCopy, wanted: NamespaceClaims): boolean {
  if (copy.isForArgo || wanted.claims.some(({ name }) => name === copy.name)) return false;
  const { kind, name } = copy.owner;
  const isFormerServers = kind === HARBOR_SERVER_CONFIGURATION.kind && wanted.harbor.formerServers.includes(name);
  return isFormerServers || successorOf(copy, wanted) !== undefined;
}

async function isStillNeeded(
  copy: UnwantedCopy,
  written: HeldSecrets,
  { after, pods, lookups }: Transition,
): Promise<boolean> {
  const successor = successorOf(copy, after);
  return (
    (successor !== undefined && !isSameResource(successor.owner, written.get(successor.name)?.owner)) ||
    pods.some(({ pullSecrets }) => pullSecrets.includes(copy.name)) ||
    lookups.isListedByAccount({ namespace: after.namespace.name, name: copy.name })
  );
}
