/** The lines around the composer. */
import { dollars, duration, printable, printableLine, shortCount } from '../../base/text.js';
import type { SessionState } from '../../gateway/protocol.js';
import { type Figures, gauge, percentOf, styleOfFill } from '../../print/figures.js';
import { paint, type Style } from '../../print/output.js';
import type { BackgroundTask } from '../chat/background-tasks.js';
import { visibleWidth, wrapTextWithAnsi } from '../library.js';
import { clip } from './screen.js';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
export const SPIN_MS = 120;

export interface Activity {
  label: string;
  /** Without it, nothing is moving. */
  since?: number;
  tokens?: number;
}

const oneLine = (text: string, width: number): string =>
  clip(
    printableLine(
      text
        .slice(0, 4 * width)
        .trim()
        .replace(/\s+/g, ' '),
    ),
    width,
  );

export function rule(width: number, left = '', right = ''): string {
  const dashes = (length: number): string => paint('dim', '─'.repeat(Math.max(0, length)));
  const start = left ? `${dashes(2)} ${left} ` : '';
  const room = width - visibleWidth(start) - 6;
  const end = right && room >= 8 ? paint('dim', ` ${oneLine(right, room)} ─`) : '';
  return start + dashes(width - visibleWidth(start + end)) + end;
}

export function activityLine(width: number, activity: Activity | undefined, title: string | null): string {
  if (!activity) return rule(width, '', title ?? '');
  const { label, since, tokens } = activity;
  if (since === undefined) return rule(width, paint('yellow', oneLine(label, width - 6)), title ?? '');
  const facts = ` · ${duration(Date.now() - since)}${tokens && width >= 60 ? ` · ${shortCount(tokens)} tokens` : ''}`;
  const spinner = SPINNER.charAt(Math.floor(Date.now() / SPIN_MS) % SPINNER.length);
  return rule(
    width,
    `${paint('cyan', spinner)} ${oneLine(label, Math.min(60, width - facts.length - 8))}${paint('dim', facts)}`,
    title ?? '',
  );
}

/** The end of a line that is still being written. */
export function unfinishedLines(
  { text, style }: { text: string; style?: Style },
  width: number,
  room: number,
): string[] {
  if (!text) return [];
  const end = printable(text.slice(-4 * width * room).toWellFormed()).replaceAll('\t', '    ');
  return wrapTextWithAnsi(end, Math.max(width, 4))
    .slice(-room)
    .map((line) => paint(style, line));
}

/** What goes on besides the turn, and what waits for it. With too little room, a count of it. */
export function workLines(
  { standing, background, turns }: SessionState,
  backgroundTasks: readonly BackgroundTask[],
  width: number,
  room: number,
): string[] {
  const queued = turns.filter(({ status }) => status === 'queued').slice(turns[0]?.status === 'queued' ? 1 : 0);
  const rows = [
    ...standing.map(
      ({ kind, text, turns_left, every_ms }) =>
        `◎ ${kind}, ${turns_left === null ? `every ${duration(every_ms)}` : `${turns_left} left`}: ${text}`,
    ),
    ...backgroundTasks.map(({ number, prompt }) => `▶ #${number}: ${prompt}`),
    ...background.map(({ command }) => `▶ $ ${command}`),
    ...queued.map(({ prompt }, at) => `⋯ queued ${at + 1}: ${prompt}`),
  ];
  const counts = [
    ...standing.map(({ kind }) => kind),
    backgroundTasks.length + background.length > 0 && `${backgroundTasks.length + background.length} running`,
    queued.length > 0 && `${queued.length} queued`,
  ];
  return (rows.length > room ? [`⋯ ${counts.filter(Boolean).join(' · ')}`] : rows).map((row) =>
    paint('dim', oneLine(row, width)),
  );
}

export interface Badges {
  background: number;
  stashed: number;
  keys: string;
  goalTurns?: number;
  /** Of the model's last reply. */
  pace?: { ms: number; tokens: number };
}

/** The first form that fits. The YOLO badge is in all of them. */
export function statusLine(width: number, figures: Figures, { background, stashed, keys }: Badges): string {
  const { context, limit, isEstimate, tokens, cost, tree, branch, folder, yolo } = figures;
  const fill = percentOf(context, limit);
  const percent = paint(styleOfFill(fill), `${isEstimate ? '~' : ''}${fill}%`);
  const model = (most: number): string => oneLine(figures.model.split('/').at(-1) ?? '', most);
  const place = tree ?? folder;
  const placed = oneLine(branch ? `${place} (${branch})` : place, 80);
  const [spent, price] = [`${shortCount(tokens)} tok`, cost !== null && dollars(cost)];
  const badges = [background > 0 && `▶ ${background}`, stashed > 0 && `📌 ${stashed}`, yolo && paint('red', 'YOLO')];
  // A tree's own branch holds its name.
  const short = branch?.endsWith(`/${place}`) ? branch : branch && !tree ? branch : place;
  const forms = [
    [model(26), `ctx ${gauge(fill, 8)} ${percent} of ${shortCount(limit)}`, spent, price, placed],
    [model(26), `${gauge(fill, 8)} ${percent}`, spent, price, placed],
    [model(20), `${gauge(fill, 8)} ${percent}`, spent, price, oneLine(short, 28)],
    [model(16), percent, spent, price, oneLine(short, 24)],
    [model(16), percent, price, oneLine(place, 16)],
    [model(12), percent, oneLine(place, 15)],
    [model(9), percent, oneLine(place, 9)],
    [model(9), percent],
    [],
  ];
  const lines = forms.map((form) => ` ${[...form, ...badges].filter(Boolean).join(paint('dim', ' · '))}`);
  const line = lines.find((one) => visibleWidth(one) <= width) ?? lines.at(-1) ?? '';
  const gap = width - visibleWidth(line) - visibleWidth(keys) - 1;
  return gap >= 3 ? line + ' '.repeat(gap) + paint('dim', keys) : line;
}
