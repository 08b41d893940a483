import type { LoginStatus } from '../../operator/api/logins.ts';
import { SELECTS_NOTHING } from '../../operator/api/status.ts';
import { colored, plain } from '../output.ts';
import { formatTable } from '../table.ts';
import { abridge, formatCounts } from './abridge.ts';
import { hasExpired, isHealthy, type StatusRow } from './rows.ts';

const TONES = { True: 'good', False: 'bad', Unknown: 'unknown' } as const;

/** The table, and below it a paragraph for each cause. */
export function formatRows(rows: readonly StatusRow[], now: number): string {
  if (rows.length === 0) return 'No resources.';
  const { listed, counted } = abridge(rows);
  const table = formatTable([
    ['KIND', 'NAME', 'READY', 'REASON', 'TARGETS', 'EXPIRES'],
    ...listed.map((row) => [
      row.kind,
      nameOf(row),
      colored(TONES[row.ready], row.ready),
      warningsOf(row).length > 0 ? colored('unknown', `${plain(row.reason)} (!)`) : plain(row.reason),
      row.targets ?? '',
      expiryOf(row, now),
    ]),
  ]);
  const explained = [...listed, ...counted]
    .map((row, index) => ({ row, lines: explanationOf(row, now), isListed: index < listed.length }))
    .filter(({ lines }) => lines.length > 0);
  const paragraphs = groupByCause(explained, ({ row, lines, isListed }) => ({
    onlyJoins: !isListed,
    text: [row.kind, row.reason, row.failingTargets, ...lines].join('\n'),
    ownNames: [row.namespace, row.name],
  })).map(({ first: { row, lines }, others }) => {
    const targets = row.failingTargets > 1 ? `, in ${row.failingTargets} targets` : '';
    const heading = `${row.kind} ${nameOf(row)}${targets}${others > 0 ? `, and ${others} more with the same cause` : ''}:`;
    return [heading, ...lines.map((line) => `  ${plain(line)}`)].join('\n');
  });
  return [...(listed.length > 0 ? [table] : []), ...formatCounts(counted).map(plain), ...paragraphs].join('\n\n');
}

function nameOf({ namespace, name }: StatusRow): string {
  return namespace ? `${namespace}/${name}` : name;
}

function expiryOf(row: StatusRow, now: number): string {
  if (hasExpired(row, now)) return colored('bad', 'expired');
  return row.expiresAt ? `in ${formatDuration(Date.parse(row.expiresAt) - now)}` : '';
}

function warningsOf({ reason, message, warnings }: StatusRow): string[] {
  return [...(reason === SELECTS_NOTHING ? [message] : []), ...warnings.map((warning) => warning.message)];
}

function explanationOf(row: StatusRow, now: number): string[] {
  return [...(isHealthy(row) ? [] : problemOf(row, now)), ...warningsOf(row).map((message) => `! ${message}`)];
}

function problemOf({ message, failures, failingTargets, logins = [] }: StatusRow, now: number): string[] {
  const causes = groupByCause(failures, (failure) => ({
    text: `${failure.reason} ${failure.message}`,
    ownNames: failure.target.split('/'),
  }));
  const isAboutTarget = failures.some(({ target }) => message.startsWith(`${target}: `));
  const unlisted = failingTargets - new Set(failures.map(({ target }) => target)).size;
  const isAboutLogin = logins.some((login) => !login.ready && message.includes(login.message));
  return [
    ...(isAboutTarget || isAboutLogin ? [] : [message]),
    ...logins.flatMap((login, index) => loginProblemOf(login, index, now) ?? []),
    ...causes.map(
      ({ first, others }) =>
        `${first.target}${others > 0 ? ` and ${others} more` : ''} (${first.reason}): ${first.message}`,
    ),
    ...(unlisted > 0 ? [`and ${unlisted} more, which its status does not list`] : []),
  ];
}

function loginProblemOf(login: LoginStatus, index: number, now: number): string | undefined {
  const { registries, issuer, ready, message, expiresAt } = login;
  const title = `logins[${index}] (${[issuer, ...(registries.length > 0 ? [registries.join(', ')] : [])].join(' for ')})`;
  if (hasExpired(login, now)) return `${title}, expired${ready ? '' : `: ${message}`}`;
  const left = expiresAt === undefined ? '' : `, expires in ${formatDuration(Date.parse(expiresAt) - now)}`;
  return ready ? undefined : `${title}${left}: ${message}`;
}

/** Two items have one cause if their texts differ only where each names itself. One that `onlyJoins` starts no group. */
function groupByCause<Item>(
  items: readonly Item[],
  describe: (item: Item) => { text: string; ownNames: readonly (string | undefined)[]; onlyJoins?: boolean },
): { first: Item; others: number }[] {
  const groups: { first: Item; others: number; words: string[]; ownNames: readonly (string | undefined)[] }[] = [];
  for (const item of items) {
    const { text, ownNames, onlyJoins } = describe(item);
    const words = text.split(/([-\w]+(?:\.[-\w]+)*)/);
    const same = groups.find(
      (group) =>
        group.words.length === words.length &&
        group.words.every(
          (word, index) => word === words[index] || (group.ownNames.includes(word) && ownNames.includes(words[index])),
        ),
    );
    if (same) same.others += 1;
    else if (!onlyJoins) groups.push({ first: item, others: 0, words, ownNames });
  }
  return groups;
}

/** In its two largest units, such as `11h58m`. */
function formatDuration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const parts = [
    `${Math.floor(seconds / 86_400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith('0'));
  return first < 0 ? '0s' : parts.slice(first, first + 2).join('');
}
