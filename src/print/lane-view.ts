/** The table of lanes, once or kept up to date. */

import { withWatcher } from '../api/watch.js';
import { pause } from '../base/pause.js';
import { count, dollars, firstFew, printableLine, shortCount } from '../base/text.js';
import { describeDiff, tally } from '../batch/report.js';
import { type Diffstat, isBusy, type LaneState } from '../lane/record.js';
import type { LaneInfo } from '../lane/status.js';
import { subjectOf } from '../lifecycle/commit-work.js';
import type { Workspace } from '../worktree/workspace.js';
import { type Style, showLive } from './output.js';
import { type Cell, clipToWidth, renderTable } from './table.js';

const STYLES: Partial<Record<LaneState, Style>> = {
  working: 'cyan',
  checking: 'cyan',
  'waiting-for-approval': 'yellow',
  done: 'green',
  landed: 'green',
  failed: 'red',
  cancelled: 'yellow',
};

const stateOf = ({ state, status, diffstat }: LaneInfo): string =>
  (status === 'unchanged' && !diffstat?.files) || status === 'timed-out' ? status : state.replaceAll('-', ' ');

function checkCell({ check, verified }: LaneInfo): Cell {
  if (!check) return '';
  if (!check.passed) return { text: 'failed', style: 'red' };
  return verified ? { text: 'passed', style: 'green' } : { text: 'unverified', style: 'yellow' };
}

function pullRequestCell({ pull_request: pull }: LaneInfo): Cell {
  if (!pull) return '';
  const { number, state, draft, ci, review } = pull;
  if (state !== 'open') return { text: `#${number} ${state}`, style: state === 'merged' ? 'green' : 'dim' };
  const parts = [draft && 'draft', ci !== 'none' && `CI ${ci}`, review !== 'none' && review.replace('-', ' ')].filter(
    Boolean,
  );
  const text = `#${number} ${parts.join(', ') || 'open'}`;
  return ci === 'failed' || review === 'changes-requested' ? { text, style: 'red' } : text;
}

const MOST_TASK = 32;

function shortTask(task: string | null): string {
  const characters = [...subjectOf(task ?? '')];
  return characters.length > MOST_TASK ? `${characters.slice(0, MOST_TASK - 1).join('')}…` : characters.join('');
}

/** The table for the day. Those that need a person come first, and below it are the commands to run next. */
export async function renderStatus(lanes: readonly LaneInfo[]): Promise<string[]> {
  const [urgent, rest] = [
    lanes.filter(({ needs_person }) => needs_person),
    lanes.filter(({ needs_person }) => !needs_person),
  ];
  const list = (title: string, chosen: readonly LaneInfo[]): string[] => {
    const commands = [...new Set(chosen.flatMap(({ next }) => next ?? []))];
    return commands.length > 0 ? ['', title, ...commands.map((command) => `  ${printableLine(command)}`)] : [];
  };
  return [
    ...(await renderLanes([...urgent, ...rest])),
    ...list('These need you:', urgent),
    ...list(
      'Ready to land:',
      rest.filter(({ pull_request }) => !pull_request),
    ),
    ...list(
      'Not pushed yet:',
      rest.filter(({ pull_request }) => pull_request),
    ),
  ];
}

/** Our advice names commands of the shell. A chat has slash commands for the same. */
export const withSlashCommands = (text: string): string =>
  text
    .replace(/`?\bhermes (send|sync|land|pr|diff|undo|check|commit|worktree restore)\b([^`\n]*)`?/g, '/$1$2')
    .replaceAll('`hermes status`', '/lanes')
    .replace(/^((?:Next: )?\/(?:land \S+|send \S+ ))(?: --commit|"(…)")$/gm, '$1$2');

export const describeFiles = ({ files, added, deleted }: Diffstat): string =>
  `${count(files, 'file')} +${added} -${deleted}`;

/** For a narrow screen: a few lines for each lane, and no columns. Those that need a person come first. */
export function describeForPhone(all: readonly LaneInfo[], most = 30): string[] {
  const lanes = all.filter(({ state, next }) => state !== 'landed' || next);
  const shown = lanes.toSorted((a, b) => Number(b.needs_person) - Number(a.needs_person)).slice(0, most);
  const lines = shown.flatMap((lane, at) => {
    const { name, diffstat: stat, check, verified, needs_person, activity, task, next, pull_request } = lane;
    const facts = [
      stateOf(lane),
      stat?.files && describeFiles(stat),
      check && (check.passed ? verified && 'check passed' : 'check failed'),
    ];
    const details = [
      shortTask(task),
      (needs_person || isBusy(lane.state)) && activity?.slice(0, 200),
      pull_request?.url,
    ];
    return [
      ...(at > 0 ? [''] : []),
      ...[
        `${needs_person ? '❗' : '•'} ${name}: ${facts.filter(Boolean).join(', ')}`,
        ...details,
        next && withSlashCommands(next),
      ].flatMap((line) => (line ? printableLine(line) : [])),
    ];
  });
  const rest = [
    lanes.length > most && `${lanes.length - most} more`,
    all.length > lanes.length && `${all.length - lanes.length} landed`,
  ].filter(Boolean);
  return rest.length > 0 ? [...lines, ...(lines.length > 0 ? [''] : []), `Not shown: ${rest.join(', ')}.`] : lines;
}

export function renderLanes(lanes: readonly LaneInfo[], width?: number): Promise<string[]> {
  const [hasTasks, hasDrift] = [lanes.some(({ task }) => task), lanes.some(({ behind }) => behind !== null)];
  const hasCosts = lanes.some(({ usage }) => typeof usage?.cost_usd === 'number');
  const hasPulls = lanes.some(({ pull_request }) => pull_request);
  const columns = [
    ...['LANE', 'STATE', 'FILES, LINES', 'CHECK'].map((title) => ({ title })),
    ...(hasPulls ? [{ title: 'PULL REQUEST' }] : []),
    { title: 'TOKENS', right: true },
    ...(hasCosts ? [{ title: 'COST', right: true }] : []),
    ...(hasDrift ? [{ title: 'AHEAD, BEHIND' }] : []),
    { title: 'CONFLICTS' },
    ...(hasTasks ? [{ title: 'TASK' }] : []),
    { title: 'ACTIVITY' },
  ];
  const rows = lanes.map((lane): Cell[] => [
    lane.name,
    { text: stateOf(lane), style: STYLES[lane.state] ?? 'dim' },
    describeDiff(lane.diffstat),
    checkCell(lane),
    ...(hasPulls ? [pullRequestCell(lane)] : []),
    lane.usage?.total_tokens ? shortCount(lane.usage.total_tokens) : '',
    ...(hasCosts ? [typeof lane.usage?.cost_usd === 'number' ? dollars(lane.usage.cost_usd) : ''] : []),
    ...(hasDrift ? [lane.ahead || lane.behind ? `${lane.ahead}, ${lane.behind}` : ''] : []),
    { text: firstFew(lane.conflicts, 2), style: 'red' },
    ...(hasTasks ? [shortTask(lane.task)] : []),
    lane.activity ?? '',
  ]);
  return renderTable(columns, rows, width);
}

const FRAME_MS = 250;

export interface Watch {
  /** Defaults to all current lanes. */
  names?: ReadonlySet<string>;
  signal: AbortSignal;
  show(lanes: LaneInfo[], problem?: string): void | Promise<void>;
}

/** Shows the lanes a few times a second, until `signal` aborts. */
export function watchLanes(workspace: Workspace, { names, signal, show }: Watch): Promise<void> {
  return withWatcher(workspace, { asksForge: !names }, async (watcher) => {
    for (; !signal.aborted; await pause(FRAME_MS, signal)) {
      const chosen = watcher.lanes().filter(({ info, isCurrent }) => (names ? names.has(info.name) : isCurrent));
      await show(
        chosen.map(({ info }) => info),
        watcher.problem,
      );
    }
  });
}

/** A heading, one line for each of `shown`, and a count of all `lanes`. */
export async function fitLanes(
  lanes: readonly LaneInfo[],
  shown: readonly LaneInfo[],
  width: number,
  problem?: string,
): Promise<string[]> {
  const nameWidth = Math.max(10, Math.floor(width / 2.5));
  const shortened = (name: string, most: number): string =>
    name.length > most ? `${name.slice(0, most - 5)}…${name.slice(-4)}`.toWellFormed() : name;
  const narrowed = ({ name, conflicts: [first, ...others], ...lane }: LaneInfo): LaneInfo => ({
    ...lane,
    ...{ task: null, behind: null },
    name: shortened(name, nameWidth),
    conflicts: first ? [shortened(first, 12) + (others.length > 0 ? ` +${others.length}` : '')] : [],
  });
  const table = await renderLanes(shown.map(narrowed), Number.POSITIVE_INFINITY);
  const footer = printableLine(problem ?? tally(lanes.map((lane) => ({ status: stateOf(lane) }))));
  return clipToWidth([...table, footer], width);
}

/** Each line fits the terminal, and so do all of them together: it could not be redrawn otherwise. */
export async function drawLanes(
  stream: NodeJS.WriteStream,
  lanes: readonly LaneInfo[],
  problem?: string,
): Promise<void> {
  const room = Math.max(1, (stream.rows || 24) - 3);
  const urgency = ({ state }: LaneInfo): number =>
    isBusy(state) && state !== 'queued' ? 0 : state === 'failed' ? 1 : 2;
  const urgent = new Set(lanes.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, room));
  showLive(
    stream,
    await fitLanes(
      lanes,
      lanes.filter((lane) => urgent.has(lane)),
      (stream.columns || 80) - 1,
      problem,
    ),
  );
}
