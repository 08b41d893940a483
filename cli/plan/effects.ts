import { hostOf } from '../../operator/api/harbor-syntax.ts';
import { HARBOR_SERVER_CONFIGURATION } from '../../operator/api/harbor.ts';
import type { NamespaceView } from '../../operator/model/namespaces.ts';
import { loginsFor } from '../../operator/registry/logins.ts';
import { parseReference } from '../../operator/registry/reference.ts';
import { hasCopy } from './harbor.ts';
import { ImageChanges } from './images.ts';
import type { Lookups } from './lookups.ts';
import type { HeldSecrets, RunningPod } from './observed.ts';
import type { PlanEffects, PlannedProject, PlannedSecret } from './report.ts';
import type { Scenario } from './scenario.ts';
import { claimBehind, foreseeSecrets, registriesOnlyIn, type Transition } from './secrets.ts';

/** Gathers what a step from one scenario to the next does, one namespace at a time. */
export class PlanStep {
  readonly #before: Scenario;
  readonly #after: Scenario;
  readonly #lookups: Lookups;
  readonly #secrets: PlannedSecret[] = [];
  readonly #projects: PlannedProject[] = [];
  readonly #images: ImageChanges;
  readonly #declared: ReadonlySet<string>;

  /** What keeps a `declared` resource from a namespace is told even if it is no news. */
  constructor(before: Scenario, after: Scenario, lookups: Lookups, declared: ReadonlySet<string> = new Set()) {
    this.#before = before;
    this.#after = after;
    this.#lookups = lookups;
    this.#declared = declared;
    this.#images = new ImageChanges(before, after);
  }

  get effects(): PlanEffects {
    return { secrets: this.#secrets, projects: this.#projects, images: this.#images.all };
  }

  /** Returns what was compared, and the Secrets that the namespace has afterwards. */
  async add(
    namespace: NamespaceView,
    secrets: HeldSecrets,
    pods: readonly RunningPod[],
  ): Promise<{ transition: Transition; secrets: HeldSecrets }> {
    const history = { context: this.#before.harbor, secrets };
    const [before, after] = [this.#before.claimsIn(namespace, history), this.#after.claimsIn(namespace, history)];
    const transition = { before, after, secrets, pods, lookups: this.#lookups };
    const forecast = await foreseeSecrets(transition);

    // What the operator is behind with, such as a login that its issuer refuses, is not this step's doing.
    const isRoutine = ({ resource, action }: PlannedSecret): boolean =>
      !this.#changes(resource) && !(action === 'skip' && this.#declared.has(resource));
    const anyway = forecast.changes.some(isRoutine)
      ? await foreseeSecrets({ ...transition, after: before })
      : undefined;
    const pending = new Set(anyway?.changes.map((change) => JSON.stringify(change)));
    const changes = forecast.changes.filter((change) => !(isRoutine(change) && pending.has(JSON.stringify(change))));

    this.#secrets.push(...changes.map((change) => withPods(change, transition)));
    this.#projects.push(...this.#newProjects(transition));
    await this.#images.add(transition);
    return { transition, secrets: forecast.secrets };
  }

  #changes(resource: string): boolean {
    return this.#before.resources.get(resource) !== this.#after.resources.get(resource);
  }

  #newProjects({ before, after, secrets }: Transition): PlannedProject[] {
    const [old, { server, need } = {}] = [before.harbor.served, after.harbor.served];
    if (!server || need?.is !== 'own' || server.spec.suspend) return [];
    const resource = `${HARBOR_SERVER_CONFIGURATION.kind}/${server.metadata.name}`;
    const wasAsked = old?.need?.project === need.project && hostOf(old.server.spec) === hostOf(server.spec);
    if (wasAsked && (hasCopy(old.server, secrets) || !this.#changes(resource))) return [];
    return [
      { resource, namespace: after.namespace.name, project: this.#after.harbor.clusterId ? need.project : undefined },
    ];
  }
}

/** Most pods list a Secret only because their account does, so they are told from those that pull with it. */
function withPods(change: PlannedSecret, transition: Transition): PlannedSecret {
  const { action, name } = change;
  if (['create', 'adopt', 'skip'].includes(action)) return change;
  const before = claimBehind(name, transition);
  const stays = action === 'update' || action === 'takeOver';
  const after = transition.after.claims.find((claim) => claim.name === name);
  const lost = stays ? registriesOnlyIn(before, after) : before?.registries;
  if (stays && lost?.length === 0) return change;

  const logins = lost?.map((registry) => ({ registry }));
  const needsIt = ({ pulled }: RunningPod['images'][number]): boolean => {
    const image = parseReference(pulled);
    return !logins || (image !== undefined && loginsFor(image, logins).length > 0);
  };
  const listing = transition.pods.filter(({ pullSecrets }) => pullSecrets.includes(name));
  const { relying = [], others = [] } = Object.groupBy(listing, ({ images }) =>
    images.some(needsIt) ? 'relying' : 'others',
  );
  return { ...change, pods: relying.map((pod) => pod.name), otherPods: others.map((pod) => pod.name) };
}
