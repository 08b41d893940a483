import { colored, counted, plain, type Tone } from '../output.ts';
import { ROWS_ON_A_SCREEN } from '../table.ts';
import type {
  PlanEffects,
  PlannedImage,
  PlannedProject,
  PlannedResource,
  PlannedSecret,
  PlanReport,
  SecretAction,
} from './report.ts';

type DiffMark = '+' | '-' | '~' | '!' | '?';

const TONES: Record<DiffMark, Tone> = { '+': 'good', '-': 'bad', '~': 'unknown', '!': 'unknown', '?': 'unknown' };
const RESOURCE_MARKS = { create: '+', update: '~', unknown: '?' } as const;

/** In the order in which they are shown, losses first. */
const SECRET_ACTIONS: Record<SecretAction, { mark: DiffMark; counted: string; detail?: string }> = {
  delete: { mark: '-', counted: 'to delete' },
  retire: { mark: '-', counted: 'to retire', detail: 'is kept renewed until nothing uses it' },
  create: { mark: '+', counted: 'to create' },
  adopt: { mark: '~', counted: 'to adopt', detail: 'adopted' },
  takeOver: { mark: '~', counted: 'to take over', detail: 'taken over' },
  update: { mark: '~', counted: 'to update' },
  release: {
    mark: '~',
    counted: 'to release',
    detail: "stays without keyferry's labels and annotations, and is not renewed",
  },
  keep: { mark: '!', counted: 'left unchanged', detail: 'stays as it is, and is not renewed' },
  skip: { mark: '!', counted: 'not written', detail: 'not written' },
};
const ORDER = Object.keys(SECRET_ACTIONS) as SecretAction[];

/** One line of the diff, with the lines below it. */
interface DiffEntry {
  readonly mark: DiffMark;
  readonly text: string;
  readonly details?: readonly string[];
  /** Shown on request. */
  readonly names?: readonly string[];
}

/** Marks are in the first column, so that a `diff` block in a pull request colours them. */
export function formatPlan(report: PlanReport, withNames: boolean): string {
  const { install, resources, ifPruned, warnings, unseen } = report;
  const settings = install ? [{ ...install, resource: 'keyferry itself' }] : [];
  const sections: [string, DiffEntry[]][] = [
    ['Resources', resourceEntries([...settings, ...resources].map(resourceEntry))],
    ['Secrets', secretEntries(report.secrets)],
    ['Harbor projects, unless Harbor has them already', projectEntries(report.projects)],
    ['Images, for new pods', imageEntries(report.images)],
    [
      'In the cluster and not in the files. These go only if they are pruned',
      resourceEntries(ifPruned.resources.map((text) => ({ mark: '-', text }))),
    ],
    [
      'If they are pruned',
      [...secretEntries(ifPruned.secrets), ...projectEntries(ifPruned.projects), ...imageEntries(ifPruned.images)],
    ],
    ['Warnings', warnings.map((text) => ({ mark: '!', text }))],
    [
      'Not seen',
      unseen.map(({ request, except, consequence }) => ({
        mark: '?',
        text: `You may not ${request}${except.length > 0 ? ` outside ${except.join(', ')}` : ''}: ${consequence}`,
      })),
    ],
  ];
  const shown = sections.filter(([, entries]) => entries.length > 0);
  const blocks = shown.map(([title, entries]) => [`${title}:`, ...formatEntries(entries, withNames)].join('\n'));
  const hidesNames = shown.some(([, all]) => all.length > ROWS_ON_A_SCREEN || all.some(({ names }) => names?.length));
  return [summaryOf(report), ...blocks, ...(hidesNames && !withNames ? ['--names lists them all.'] : [])].join('\n\n');
}

function formatEntries(entries: readonly DiffEntry[], withNames: boolean): string[] {
  const listed = withNames ? entries : entries.slice(0, ROWS_ON_A_SCREEN);
  const lines = listed.flatMap(({ mark, text, details = [], names = [] }) => [
    colored(TONES[mark], `${mark} ${plain(text)}`),
    ...details.map((detail) => `    ${plain(detail)}`),
    ...(withNames ? names.map((name) => `      ${plain(name)}`) : []),
  ]);
  return listed.length < entries.length ? [...lines, `  and ${entries.length - listed.length} more`] : lines;
}

function summaryOf(report: PlanReport): string {
  const { result, install, resources, ifPruned } = report;
  if (result === 'unchanged') return 'No changes.';
  const changed = resources.filter(({ action }) => action !== 'unknown').length;
  const applying = [
    ...(install && install.action !== 'unknown'
      ? [`keyferry to ${install.action === 'create' ? 'install' : 'update'}`]
      : []),
    ...(changed > 0 ? [`${counted(changed, 'resource')} to apply`] : []),
    ...countsOf(report),
  ];
  const pruning = [`${counted(ifPruned.resources.length, 'resource')} to delete`, ...countsOf(ifPruned)];
  return [
    ...(result === 'incomplete' ? ['This plan is incomplete: you may not read everything that it needs.'] : []),
    ...(applying.length > 0 ? [`Plan: ${applying.join(', ')}.`] : []),
    ...(ifPruned.resources.length > 0 ? [`If pruned: ${pruning.join(', ')}.`] : []),
  ].join('\n');
}

function countsOf({ secrets, projects, images }: PlanEffects): string[] {
  const byAction = Map.groupBy(secrets, ({ action }) => action);
  const pods = new Set(
    secrets.flatMap(({ action, namespace, pods = [] }) =>
      action === 'retire' ? [] : pods.map((pod) => `${namespace}/${pod}`),
    ),
  );
  const counts: [number, string, string][] = [
    ...ORDER.map((action): [number, string, string] => [
      byAction.get(action)?.length ?? 0,
      'Secret',
      SECRET_ACTIONS[action].counted,
    ]),
    [pods.size, 'running pod', 'affected'],
    [projects.length, 'Harbor project', 'to create'],
    [new Set(images.map(({ image }) => image)).size, 'image', 'to rewrite'],
  ];
  return counts.filter(([size]) => size > 0).map(([size, noun, what]) => `${counted(size, noun)} ${what}`);
}

function resourceEntry({ resource, action, fields }: PlannedResource): DiffEntry {
  const detail = action === 'unknown' ? 'may be new, changed or unchanged' : fields?.join(', ');
  return { mark: RESOURCE_MARKS[action], text: detail ? `${resource}: ${detail}` : resource };
}

/** A kind with thousands of resources must not push the others out of sight. */
function resourceEntries(entries: readonly DiffEntry[]): DiffEntry[] {
  return [...Map.groupBy(entries, ({ mark, text }) => `${mark}${text.split('/')[0]}`)].flatMap(([key, all]) =>
    all.length > ROWS_ON_A_SCREEN / 5
      ? [{ mark: key[0] as DiffMark, text: counted(all.length, key.slice(1)), names: all.map(({ text }) => text) }]
      : all,
  );
}

function secretEntries(secrets: readonly PlannedSecret[]): DiffEntry[] {
  const sorted = secrets.toSorted((a, b) => ORDER.indexOf(a.action) - ORDER.indexOf(b.action));
  return groupsOf(sorted, ({ action, name, resource, note }) => [action, name, resource, note]).map((all) => {
    const [{ action, name, resource, note, namespace }] = all;
    const { mark, detail } = SECRET_ACTIONS[action];
    const total = (field: 'pods' | 'otherPods'): number => all.reduce((sum, one) => sum + (one[field]?.length ?? 0), 0);
    const [relying, others] = [total('pods'), total('otherPods')];
    const names = all.flatMap(({ namespace: own, pods = [], otherPods = [] }) => [
      ...(all.length > 1 ? [own] : []),
      ...pods.map((pod) => `  pod ${own}/${pod}`),
      ...otherPods.map((pod) => `  pod ${own}/${pod} (other registries)`),
    ]);
    return {
      mark,
      text: `${name} in ${all.length > 1 ? counted(all.length, 'namespace') : namespace}, for ${resource}`,
      details: [
        [detail, note].filter(Boolean).join(action === 'adopt' ? ', ' : ': '),
        relying > 0 ? `needed by ${counted(relying, 'running pod')}` : '',
        others > 0 ? `listed by ${counted(others, 'running pod')} with images from other registries` : '',
      ].filter(Boolean),
      names,
    };
  });
}

function projectEntries(projects: readonly PlannedProject[]): DiffEntry[] {
  return groupsOf(projects, ({ resource }) => resource).map((all) => ({
    mark: '+',
    text: `${counted(all.length, 'project')}, for ${all[0].resource}`,
    names: all.map(({ namespace, project = 'a name that depends on clusterId' }) => `${namespace}: ${project}`),
  }));
}

function imageEntries(images: readonly PlannedImage[]): DiffEntry[] {
  return groupsOf(images, ({ resource, image, to, checksUpstream }) => [resource, image === to, checksUpstream]).map(
    (all) => {
      const [{ resource, image, to, checksUpstream }] = all;
      const [distinct, pods] = [new Set(all.map((one) => one.image)), new Set(all.flatMap((one) => one.pods))];
      const verb = image === to ? 'no longer rewritten' : 'rewritten';
      return {
        mark: '~',
        text: `${counted(distinct.size, 'image')} of ${counted(pods.size, 'running pod')}, ${verb} by ${resource}`,
        details: checksUpstream ? ['each only if the registry has it'] : [],
        names: all.flatMap((one) => [`${one.from} -> ${one.to}`, ...one.pods.map((pod) => `  pod ${pod}`)]),
      };
    },
  );
}

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => unknown): [T, ...T[]][] {
  return [...Map.groupBy(items, (item) => JSON.stringify(keyOf(item))).values()] as [T, ...T[]][];
}
