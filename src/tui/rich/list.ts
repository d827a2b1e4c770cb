import { printableLine } from '../../base/text.js';
import { paint } from '../../print/output.js';
import { matchesKey } from '../library.js';
import type { Choice } from '../view.js';

/** Where an arrow key moves a selection, if it is one. */
export function moved(key: string, at: number, length: number): number | undefined {
  const step = matchesKey(key, 'up') ? -1 : matchesKey(key, 'down') ? 1 : 0;
  return step === 0 ? undefined : (at + step + length) % Math.max(1, length);
}

/** The first of `room` rows that show the selected one. */
export const windowStart = (at: number, length: number, room: number): number =>
  Math.max(0, Math.min(at - (room >> 1), length - room));

export function drawChoices(choices: readonly Choice[], at: number, room: number): string[] {
  const start = windowStart(at, choices.length, room);
  const lines = choices.slice(start, start + room).map(({ label, detail }, row) => {
    const text = printableLine(label.slice(0, 200));
    return `${start + row === at ? paint('cyan', `› ${text}`) : `  ${text}`}${detail ? `  ${paint('dim', printableLine(detail))}` : ''}`;
  });
  return choices.length > room ? [...lines, paint('dim', `  ${at + 1} of ${choices.length}`)] : lines;
}
