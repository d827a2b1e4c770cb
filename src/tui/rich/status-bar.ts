/** The status line as a list of fields: the classic layout's, or the user's own. */
import { dollars, duration, printableLine, shortCount } from '../../base/text.js';
import { type Figures, gauge, percentOf, styleOfFill } from '../../print/figures.js';
import { paint } from '../../print/output.js';
import { visibleWidth } from '../library.js';
import type { Badges } from './dock.js';
import { clip } from './screen.js';

type Shown = Figures & Badges;

/** When there is too little room, the last of these goes first. */
const FIELDS: Record<string, (shown: Shown) => string | false | null | undefined> = {
  yolo: ({ yolo }) => yolo && paint('red', '⚠ YOLO'),
  model: ({ model }) => `☤ ${clip(printableLine(model.split('/').at(-1) ?? ''), 26)}`,
  duration: ({ startedAt }) => duration(Date.now() - startedAt),
  context_pct({ context, limit, isEstimate }) {
    const fill = percentOf(context, limit);
    return `${gauge(fill, 10)} ${paint(styleOfFill(fill), `${isEstimate ? '~' : ''}${fill}%`)}`;
  },
  bg_tasks: ({ background }) => background > 0 && `▶ ${background}`,
  stash: ({ stashed }) => stashed > 0 && `📌 ${stashed}`,
  cost: ({ cost }) => (cost ? dollars(cost) : 'n/a'),
  context_detail: ({ context, limit, isEstimate }) =>
    `${isEstimate ? '~' : ''}${shortCount(context)}/${shortCount(limit)}`,
  compressions: ({ compressions }) => compressions > 0 && `🗜️ ${compressions}`,
  goal: ({ goalTurns }) => goalTurns !== undefined && `◎ ${goalTurns} left`,
  total_tokens: ({ tokens }) => `${shortCount(tokens)} tok`,
  cache_hit: ({ cacheHit }) => cacheHit !== null && `cache ${cacheHit}%`,
  latency: ({ pace }) => pace && `${(pace.ms / 1000).toFixed(1)}s`,
  tps: ({ pace }) => pace && `${Math.round((1000 * pace.tokens) / Math.max(1, pace.ms))} tok/s`,
  cwd: ({ tree, folder }) => printableLine(tree ?? folder),
  git_branch: ({ branch }) => branch && printableLine(branch),
  title: ({ title }) => title && paint('yellow', clip(printableLine(title), 30)),
};

const CLASSIC = 'model context_detail context_pct cost compressions bg_tasks stash duration title'.split(' ');

export const unknownFields = (names: readonly string[] = []): string[] =>
  names.filter((name) => !Object.hasOwn(FIELDS, name));

/** YOLO is shown whether or not it is listed. */
export function statusBar(width: number, shown: Shown, names: readonly string[] = CLASSIC): string {
  const byNeed = Object.keys(FIELDS);
  const order = [...new Set([...names, 'yolo'])];
  const lineOf = (kept: readonly string[]): string =>
    ` ${order.flatMap((name) => (kept.includes(name) && FIELDS[name]?.(shown)) || []).join(paint('dim', ' │ '))}`;
  while (byNeed.length > 1 && visibleWidth(lineOf(byNeed)) > width) byNeed.pop();
  return lineOf(byNeed);
}
