import { printableLine } from '../base/text.js';
import { paint, type Style } from './output.js';

export type Cell = string | { text: string; style: Style };

export interface Column {
  title: string;
  right?: boolean;
}

const ESCAPE = '\x1b';
const GAP = 2;
const MIN_LAST_COLUMN = 24;

let stringWidth = (text: string): number => text.length;

/** The library takes as long to load as Node does to start, and ASCII has no need of it. */
async function prepareToMeasure(texts: readonly string[]): Promise<void> {
  if (texts.some((text) => /[^ -~]/.test(text))) stringWidth = (await import('string-width')).default;
}

/** Unlimited in a pipe, so that one row is one line there. */
function terminalWidth(): number {
  const given = /^\d+$/.test(process.env.COLUMNS ?? '') && Number(process.env.COLUMNS);
  return given || (process.stdout.isTTY && process.stdout.columns) || Number.POSITIVE_INFINITY;
}

/** Nothing is cut off, since names get copied: the last column wraps, or moves below its row when there is no room. */
export async function renderTable(
  columns: readonly Column[],
  rows: readonly (readonly Cell[])[],
  width = terminalWidth(),
): Promise<string[]> {
  const heading = columns.map(({ title }): Cell => ({ text: title, style: 'dim' }));
  const cells = [heading, ...rows].map((row) =>
    row.map((cell) =>
      typeof cell === 'string' ? { text: printableLine(cell) } : { ...cell, text: printableLine(cell.text) },
    ),
  ) as { text: string; style?: Style }[][];
  await prepareToMeasure(cells.flat().map(({ text }) => text));
  const widths = columns
    .slice(0, -1)
    .map((_, at) => cells.reduce((most, row) => Math.max(most, stringWidth(row[at]?.text ?? '')), 0));
  const indent = widths.reduce((sum, one) => sum + one + GAP, 0);
  const lastWidth = cells.reduce((most, row) => Math.max(most, stringWidth(row.at(-1)?.text ?? '')), 0);

  return cells.flatMap((row, number) => {
    const last = row.at(-1) ?? { text: '' };
    const tail = (room: number): string[] => breakUp(last.text, room).map((line) => paint(last.style, line));
    if (indent - GAP > width) {
      const [first, ...others] = row.map(({ text }) => text);
      const details = breakUp(others.filter(Boolean).join(', '), width - GAP).map((line) => `  ${line}`);
      return number === 0 ? [] : [...breakUp(first ?? '', width), ...details];
    }
    const lead = widths.map((room, at) => {
      const { text = '', style } = row[at] ?? {};
      const padding = ' '.repeat(room - stringWidth(text));
      return columns[at]?.right ? padding + paint(style, text) : paint(style, text) + padding;
    });
    const start = lead.join(' '.repeat(GAP));
    if (width - indent < Math.min(MIN_LAST_COLUMN, lastWidth)) {
      return [start.trimEnd(), ...(number === 0 ? [] : tail(width - GAP).map((line) => `  ${line}`))];
    }
    const [first = '', ...more] = tail(width - indent);
    return [
      `${start}${lead.length > 0 ? '  ' : ''}${first}`.trimEnd(),
      ...more.map((line) => ' '.repeat(indent) + line),
    ];
  });
}

/** For lines that may hold our own colour codes. */
export async function clipToWidth(lines: readonly string[], width: number): Promise<string[]> {
  const partsOf = (line: string): string[] => line.split(new RegExp(`(${ESCAPE}\\[\\d+m)`));
  await prepareToMeasure(lines.flatMap(partsOf).filter((part) => !part.startsWith(ESCAPE)));
  return lines.map((line) => {
    let room = width;
    const fit = (text: string): string => {
      const segments = [...new Intl.Segmenter().segment(text)].map(({ segment }) => segment);
      const fits = (one: string): boolean => {
        room -= stringWidth(one);
        return room >= 0;
      };
      return segments.filter(fits).join('');
    };
    return partsOf(line)
      .map((part) => (part.startsWith(ESCAPE) ? part : fit(part)))
      .join('');
  });
}

export async function wrap(text: string, indent = 0): Promise<string[]> {
  await prepareToMeasure([text]);
  return breakUp(text, terminalWidth() - indent).map((line) => ' '.repeat(indent) + line);
}

/** Breaks at spaces, and inside a word only if it is longer than a line. */
function breakUp(text: string, width: number): string[] {
  if (stringWidth(text) <= width) return text ? [text] : [];
  const lines = [''];
  for (const word of text.split(' ')) {
    const current = lines.at(-1) ?? '';
    if (current && stringWidth(`${current} ${word}`) > width) lines.push('');
    else if (current) lines[lines.length - 1] += ' ';
    const whole = stringWidth(word) <= width;
    for (const { segment } of whole ? [{ segment: word }] : new Intl.Segmenter().segment(word)) {
      if (stringWidth(lines.at(-1) + segment) > width) lines.push('');
      lines[lines.length - 1] += segment;
    }
  }
  return lines;
}
