import { ALL_KINDS } from '../../operator/api/features.ts';
import { harborSecretName } from '../../operator/api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION, type StoredServerSpec } from '../../operator/api/harbor.ts';
import { GROUP } from '../../operator/api/names.ts';
import { NAMESPACE, SECRET } from '../../operator/api/resource-type.ts';
import { firstOfEachName } from '../../operator/model/desired-secret.ts';
import { accessSecretOf } from '../../operator/model/harbor/server.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import { credentialsAmong } from './credentials.ts';
import { PlanStep } from './effects.ts';
import type { PlanInput } from './input.ts';
import { sourceRefsOf } from './logins.ts';
import { Lookups } from './lookups.ts';
import { type HeldSecrets, readNamespaces, readPods, readSecrets } from './observed.ts';
import type { PlanReader } from './reader.ts';
import type { PlanReport } from './report.ts';
import { applied, describeChange, type KnownResource, nameOf, ofKind, readResources } from './resources.ts';
import { Scenario } from './scenario.ts';
import { copyFor } from './secrets.ts';
import { compareSettings, serves } from './settings.ts';
import { type LoginSources, readSources } from './sources.ts';
import { PlanWarnings } from './warnings.ts';

export interface PruneScope {
  /** False if the files are only some of the resources. */
  readonly prune: boolean;
  /** The labels of the resources that the files stand for. */
  readonly selector?: string;
}

const NO_SECRETS: HeldSecrets = new Map();

/** Compares three scenarios: the cluster as it is, with the files applied, and with all else pruned too. */
export async function makePlan(reader: PlanReader, input: PlanInput, scope: PruneScope): Promise<PlanReport> {
  const settings = await compareSettings(reader, input.settings);
  // Another implementation may serve the kinds of other groups.
  const types = ALL_KINDS.filter(
    (type) =>
      serves(settings.before, type) ||
      (type.group === GROUP && serves(settings.after, type)) ||
      input.resources.some((resource) => resource.type === type),
  );
  const live = await readResources(reader, types, scope.selector);
  const declared = new Map(input.resources.map((one) => [nameOf(one), applied(one, live.get(nameOf(one)))]));
  const prunable = [...live].filter(([name, { isPrunable }]) => scope.prune && isPrunable && !declared.has(name));
  const [appliedResources, prunableNames] = [new Map([...live, ...declared]), new Set(prunable.map(([name]) => name))];

  const sources = await readSourcesOf(reader, live, appliedResources);
  const before = new Scenario(settings.before, live.values(), sources);
  const after = new Scenario(settings.after, appliedResources.values(), sources);
  const remaining = appliedResources.values().filter((resource) => !prunableNames.has(nameOf(resource)));
  const pruned = prunable.length > 0 ? new Scenario(settings.after, remaining, sources) : after;

  const wantedNames = new Set([before, after].flatMap(secretNamesOf));
  const [namespaces, secrets, pods] = await Promise.all([
    readNamespaces(reader),
    readSecrets(reader, (name) => wantedNames.has(name)),
    readPods(reader),
  ]);

  const lookups = new Lookups(reader);
  const applying = new PlanStep(before, after, lookups, new Set(declared.keys()));
  const [pruning, warnings] = [new PlanStep(after, pruned, lookups), new PlanWarnings(after)];
  for (const namespace of namespaces) {
    const { name } = namespace;
    const held = reader.hasSeen(SECRET, name) ? secrets.get(name) : presumedSecrets(before, namespace);
    const result = await applying.add(namespace, held ?? NO_SECRETS, pods.get(name) ?? []);
    warnings.add(result.transition);
    if (pruned !== after) await pruning.add(namespace, result.secrets, pods.get(name) ?? []);
  }

  const resources = [...declared].flatMap(([name, resource]) => describeChange(resource, live.get(name), reader));
  const isChanged = settings.install !== undefined || resources.length + prunable.length > 0;
  return {
    result: reader.unseen.length > 0 ? 'incomplete' : isChanged ? 'changed' : 'unchanged',
    install: settings.install,
    resources,
    ...applying.effects,
    ifPruned: { resources: [...prunableNames].sort(), ...pruning.effects },
    warnings: [...settings.warnings, ...warnings.about([...declared.values()], reader.hasSeen(NAMESPACE))],
    unseen: reader.unseen,
  };
}

/** There may be thousands of tenants' resources, so their sources are read only if they change. */
function readSourcesOf(
  reader: PlanReader,
  before: ReadonlyMap<string, KnownResource>,
  after: ReadonlyMap<string, KnownResource>,
): Promise<LoginSources> {
  const resources = [...new Set([...before.values(), ...after.values()])].filter(
    (one) => one.type.scope === 'Cluster' || before.get(nameOf(one)) !== after.get(nameOf(one)),
  );
  const keys = ofKind<StoredServerSpec>(resources, HARBOR_SERVER_CONFIGURATION).map(({ spec }) => accessSecretOf(spec));
  return readSources(reader, [...credentialsAmong(resources).map(sourceRefsOf), { keys, copied: [], accounts: [] }]);
}

function secretNamesOf({ credentials, harbor }: Scenario): string[] {
  return [
    ...credentials
      .values()
      .flatMap(({ pullSecret, argoSecrets }) => [pullSecret, ...argoSecrets].map(({ name }) => name)),
    ...harbor.servers.map(({ metadata }) => harborSecretName(metadata.name)),
  ];
}

/** For a caller who may not list Secrets: those that the cluster's resources ask for. */
function presumedSecrets(scenario: Scenario, namespace: NamespaceView): HeldSecrets {
  const { claims } = scenario.claimsIn(namespace, { context: scenario.harbor, secrets: NO_SECRETS });
  return new Map(firstOfEachName(claims).flatMap((claim) => (claim.content ? [[claim.name, copyFor(claim)]] : [])));
}
